"""Excuses the scans, logins and remote control that a host has always had: its job, or an old password."""

from zeekml.detectors.signals import FAINT, Contact, Signal
from zeekml.incidents.kinds import GUESSING, LATERAL, SCAN
from zeekml.sensors.batch import HOUR
from zeekml.site.habits import Habits
from zeekml.site.memory import Memory
from zeekml.site.roles import HELP_DESK, MANAGED_HOSTS, MANAGER, MONITOR, RPC_MAPPER, Role
from zeekml.site.signal_connections import Connections
from zeekml.site.uses import ANY, SIGNALLED, Use

MOSTLY = 0.8
FEW_FAILURES = 24
"""In a day. So many logins guess no password, unless they are sprayed over servers that are strange to the host."""


def by_role(signal: Signal, roles: list[Role], connections: Connections, habits: Habits, memory: Memory) -> Signal:
    if signal.label == LATERAL and not connections.copying_passwords.isdisjoint(signal.uids):
        return signal
    is_usual_sweep = _is_usual_sweep(signal, connections, habits, memory)
    job = next((role for role in roles if _is_its_job(signal, role, habits, is_usual_sweep)), None)
    if job:
        return signal.weighed(FAINT, {"job": job.name})
    signal = (_by_stale_password if signal.label == GUESSING else _by_shared_habit)(signal, habits, memory)
    if signal.strength > FAINT and (_is_usual_round(signal, habits) or _are_few_slips(signal, habits)):
        return signal.weighed(FAINT, {"acquainted": 1})
    return signal


def _is_leisurely(signal: Signal) -> bool:
    """At a person's pace."""
    return signal.ts - signal.first_ts >= HOUR


def _strangers(signal: Signal, habits: Habits) -> list[Contact]:
    return [each for each in signal.all_contacts() if not habits.has_reached(signal.host, each.target, each.port)]


def _is_usual_round(signal: Signal, habits: Habits, helps_on: tuple[str, ...] = ()) -> bool:
    """A day's ordinary work adds up to sessions with several hosts. A help desk also meets new ones, on its ports."""
    if signal.label != LATERAL or signal.peer or not _is_leisurely(signal):
        return False
    return 2 * sum(each.port not in helps_on for each in _strangers(signal, habits)) <= len(signal.contacts)


def _are_few_slips(signal: Signal, habits: Habits) -> bool:
    """It also adds up to some failed or short logins."""
    is_few = signal.detector == "guessing" and int(signal.facts["failures"]) < FEW_FAILURES
    return is_few and _is_leisurely(signal) and not _strangers(signal, habits)


def _is_usual_sweep(signal: Signal, connections: Connections, habits: Habits, memory: Memory) -> bool:
    """The host has long been searching the site for hosts with this port."""
    if signal.label != SCAN or signal.peer or len(signal.ports) != 1 or not connections.ends_inside(signal):
        return False
    memory.learn_use(Use(ANY, signal.ports[0], ANY, SIGNALLED, signal.host, is_inside=False), signal.time)
    return habits.is_habit_of(signal.host, ANY, signal.ports[0], [SIGNALLED])


def _is_its_job(signal: Signal, role: Role, habits: Habits, is_usual_sweep: bool) -> bool:
    """Whether a host with a role only does what it always does."""
    if role.name == HELP_DESK:
        return _is_usual_round(signal, habits, role.ports)
    contacts = signal.all_contacts()
    if role.name == MANAGER and signal.label == LATERAL:
        # A call goes to whatever port the mapper has named.
        contacts = tuple(each if each.port in MANAGED_HOSTS else each._replace(port=RPC_MAPPER) for each in contacts)
    on_its_ports = [contact for contact in contacts if contact.port in role.ports]
    if not contacts or len(on_its_ports) < MOSTLY * len(contacts):
        return False
    if role.name == MONITOR and is_usual_sweep:
        return True
    known = sum(habits.has_reached(signal.host, contact.target, contact.port) for contact in on_its_ports)
    if role.name == MANAGER and signal.label == LATERAL:
        # Hosts come and go, and get other addresses.
        is_one_more = bool(signal.peer) and all(contact.port in role.main_ports for contact in contacts)
        return is_one_more or 2 * known >= len(contacts)
    # Its hosts may be down, and a check or a short command can look like a failed login.
    is_in_vain = signal.label == SCAN or (signal.label == GUESSING and signal.facts.get("how") == "brief")
    return is_in_vain and known >= MOSTLY * len(contacts)


def _by_stale_password(signal: Signal, habits: Habits, memory: Memory) -> Signal:
    """A program of the site that has long failed to log in, slowly and at one server, has an old password."""
    if not signal.facts.get("may_be_stale") or not signal.peer or len(signal.ports) != 1:
        return signal
    host, server, port = signal.host, signal.peer, signal.ports[0]
    memory.learn_use(Use(server, port, ANY, SIGNALLED, host, is_inside=False), signal.time)
    is_own_habit = habits.is_habit_of(host, server, port, [SIGNALLED])
    if is_own_habit or habits.of_sessions(server, port, ANY, [SIGNALLED]).is_usual:
        return signal.weighed(FAINT, {"stale_password": 1})
    return signal


def _by_shared_habit(signal: Signal, habits: Habits, memory: Memory) -> Signal:
    """Many hosts have long probed or controlled this one server in the same way, so some program of the site does."""
    way = signal.facts.get("chief_means") or signal.facts.get("what")
    if signal.label not in (LATERAL, SCAN) or not signal.peer or not way:
        return signal
    use = Use(signal.peer, ANY, f"{signal.label}: {way}", SIGNALLED, signal.host, is_inside=False)
    memory.learn_use(use, signal.time)
    alike = habits.of_sessions(use.server, use.port, use.fingerprint, [SIGNALLED])
    return signal.weighed(FAINT, {"shared_habit": alike.hosts}) if alike.is_usual else signal
