"""What the site's own servers do, and what comes in from the Internet.

A session is a real one from the benign captures, on the same port. Only pings, bare handshakes and probes are made up.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from benchmarks.week import clips
from benchmarks.week.casting import CLIENT, PEER
from benchmarks.week.clips import Clip
from benchmarks.week.programs import Recorded
from benchmarks.week.site import ALWAYS, DAYS, DEVICE, PHONE, PUBLIC, SERVER, WORKSTATION, beats, moments
from benchmarks.week.timeline import BACKGROUND, ORDINARY, Play, Story, Timeline
from training.traffic import text
from training.traffic.packets import Route, conversation, icmp, tcp
from zeekml.sensors.batch import DAY, ENDED, FIRST, HOUR, LATER, MINUTE, SECOND, SESSION, TCP, UDP
from zeekml.sensors.headers import SYN

SSH, SMB, RPC, RDP, WINRM, HTTP, TLS = ((TCP, port) for port in (22, 445, 135, 3389, 5985, 80, 443))
KERBEROS, LDAP, SMTP, IMAP, MYSQL = ((TCP, port) for port in (88, 389, 25, 143, 3306))
NTP, SNMP = (UDP, 123), (UDP, 161)
SOUGHT_PORTS = (21, 22, 23, 25, 80, 443, 445, 1433, 2323, 3306, 3389, 5060, 5555, 5900, 6379, 8080, 8443)
VARIETY = 8
"""How many different sessions a service has."""

Service = tuple[int, int]
Call = tuple[int, int, int]
"""When, from which address, and to which."""
_ENDS = (clips.dotted(CLIENT), 50000), clips.dotted(PEER)


class Services:
    def __init__(self, timeline: Timeline, pool: Sequence[Recorded], pace: float) -> None:
        """At a ``pace`` of 0.5, monitors and visitors come half as often."""
        self._timeline, self._site, self._rng, self._pool, self._pace = (
            timeline,
            timeline.site,
            timeline.rng,
            pool,
            pace,
        )
        self._servers = [host for host in self._site.hosts if host.kind not in (WORKSTATION, PHONE, DEVICE)]
        self._found: dict[tuple[Service, bool], list[Clip]] = {}

    def add_all(self) -> None:
        self._office()
        self._monitors()
        self._management()
        self._backups()
        self._public_services()
        self._probes()

    def _office(self) -> None:
        rng, site = self._rng, self._site
        logons = [(begin, host.address) for host in site.all(WORKSTATION) for begin, _ in host.in_use]
        for step, service in enumerate((KERBEROS, LDAP, SMB)):
            directory = site.the("directory").address
            self._call("logons", service, [(time + step * SECOND, host, directory) for time, host in logons])
        for name, service, kinds, role, a_day in (
            ("shared files", SMB, [WORKSTATION], "file server", 3),
            ("mailboxes", IMAP, [WORKSTATION, PHONE], "mail server", 3),
            ("sent mail", SMTP, [WORKSTATION], "mail server", 1),
            ("the intranet", HTTP, [WORKSTATION], SERVER, 2),
        ):
            server = site.the(role).address
            calls = [
                (time, host.address, server)
                for host in site.all(*kinds)
                for time in moments(rng, host.in_use, a_day * len(host.in_use))
            ]
            self._call(name, service, calls)
        for name, service, hosts, role, period in (
            ("clocks", NTP, site.all(SERVER, DEVICE), "gateway", 4 * HOUR),
            ("applications", MYSQL, site.all(SERVER)[:4], "database", 30 * MINUTE),
        ):
            server = site.the(role).address
            self._call(name, service, [(t, h.address, server) for h in hosts for t in beats(rng, ALWAYS, period)])

    def _monitors(self) -> None:
        """One watches the servers. The other watches the devices, of which some are dead."""
        first, second = (host.address for host in self._site.all("monitor"))
        servers = [host.address for host in self._servers if host.address != first]
        devices = [host.address for host in self._site.all(DEVICE)]
        dead = len(devices) // 12
        ping = [
            (0.001 * side, icmp(*map(clips.dotted, ends), kind, payload=bytes(range(56))))
            for side, (ends, kind) in enumerate((((CLIENT, PEER), 8), ((PEER, CLIENT), 0)))
        ]
        handshake = conversation(0, _ENDS[0], (_ENDS[1], 22), [], Route(0.001))

        def rounds(monitor: int, targets: list[int], period: int) -> list[Call]:
            times = beats(self._rng, ALWAYS, round(period / self._pace))
            return [(time + turn * SECOND, monitor, target) for time in times for turn, target in enumerate(targets)]

        make = self._timeline.library.make
        self._play("pings of servers", make(ping), rounds(first, servers, 30 * MINUTE))
        self._play("checks of a port", make(handshake), rounds(first, servers, HOUR))
        self._call("checks of a page", HTTP, rounds(first, [self._site.the("web server").address], 5 * MINUTE))
        self._play("pings of dead devices", make(ping[:1]), rounds(second, devices[:dead], HOUR))
        self._call("polls of devices", SNMP, rounds(second, devices[dead:], HOUR))

    def _management(self) -> None:
        rng, workstations = self._rng, self._site.all(WORKSTATION)
        windows, unix = (host.address for host in self._site.all("management"))
        servers = [host.address for host in self._servers if host.address != unix]
        noons = [day * DAY + 11 * HOUR + 2 * turn * SECOND for day in range(DAYS) for turn in range(len(workstations))]
        visits = [
            (time, host.address)
            for time, host in zip(noons, workstations * DAYS, strict=True)
            if any(begin <= time < end for begin, end in host.on)
        ]
        for step, service in enumerate((RPC, SMB, WINRM)):
            self._call("the daily inventory", service, [(t + step * SECOND // 2, windows, host) for t, host in visits])
        runs = beats(rng, ALWAYS, 6 * HOUR)
        self._call("configuration", SSH, [(t + n * SECOND, unix, s) for t in runs for n, s in enumerate(servers)])
        for administrator, (name, service, targets) in zip(
            workstations,
            (("an administrator", SSH, servers), ("the help desk", RDP, [host.address for host in workstations[2:]])),
            strict=False,
        ):
            times = moments(rng, administrator.in_use, 8 * len(administrator.in_use))
            self._call(name, service, [(time, administrator.address, rng.choice(targets)) for time in times])

    def _backups(self) -> None:
        """Each night the backup server fetches from every server, and then sends to a real outside one."""
        rng, backup = self._rng, self._site.the("backup").address
        servers = [host.address for host in self._servers if host.address != backup]
        fetches, sends = self._sessions(SSH)[:1], self._sessions(TLS, outside=True)[:1]
        for night in range(HOUR, DAYS * DAY, DAY):
            for fetch in fetches:
                calls = [(night + turn * 2 * MINUTE, backup, server) for turn, server in enumerate(servers)]
                self._play("backups", _grown(fetch, 1, rng.randint(10**8, 10**9), 2 * MINUTE), calls)
            for send in sends:
                grown, storage = _grown(send, 0, rng.randint(2 * 10**9, 3 * 10**9), HOUR), int(send["hosts"][0, 1])
                self._play("off-site backups", grown, [(night + 3 * HOUR, backup, storage)])

    def _public_services(self) -> None:
        rng, site = self._rng, self._site
        mail, web = site.the("mail server").address, site.the("web server").address
        strangers = [clips.number(text.address(rng)) for _ in range(3000)]

        def visits(count: int) -> Iterable[tuple[int, int]]:
            """A few strangers come often, and most once."""
            times = moments(rng, ALWAYS, round(count * self._pace))
            return [(time, strangers[int(len(strangers) * rng.random() ** 3)]) for time in times]

        self._call("mail from outside", SMTP, [(time, stranger, mail) for time, stranger in visits(3000)])
        self._call("mail to outside", SMTP, [(time, mail, stranger) for time, stranger in visits(1500)])
        for service in (HTTP, TLS):
            self._call("visitors", service, [(time, stranger, web) for time, stranger in visits(3000)])

    def _probes(self) -> None:
        """Sweeps of the whole public range, within seconds or over an hour, and lone probes. Nothing answers."""
        rng, addresses = self._rng, range(PUBLIC + 1, PUBLIC + 255)
        for port in SOUGHT_PORTS:
            calls = [
                (time, clips.number(text.address(rng)), rng.choice(addresses))
                for time in moments(rng, ALWAYS, round(400 * self._pace))
            ]
            for time in moments(rng, ALWAYS, round(3 * self._pace + rng.random() - 0.5)):
                scanner, gap = clips.number(text.address(rng)), rng.choice((SECOND // 100, SECOND, 15 * SECOND))
                calls += [(time + turn * gap, scanner, target) for turn, target in enumerate(addresses)]
            probe = self._timeline.library.make([(0, tcp(_ENDS[0], (_ENDS[1], port), SYN))])
            self._play("scans from the Internet", probe, calls, BACKGROUND)

    def _call(self, name: str, service: Service, calls: Sequence[Call]) -> None:
        """Each client keeps to one of a few sessions."""
        sessions = self._sessions(service)
        for turn, session in enumerate(sessions):
            own = [call for call in calls if call[1] % len(sessions) == turn]
            self._play(f"{name}, port {service[1]}", session, own)

    def _play(self, name: str, clip: Clip, calls: Sequence[Call], kind: str = ORDINARY) -> None:
        clip = clip.copy()
        clip["hosts"] = CLIENT, PEER
        plays = [Play(time, {CLIENT: client, PEER: server}) for time, client, server in calls]
        self._timeline.play(Story(kind, name), clip, plays)

    def _sessions(self, service: Service, outside: bool = False) -> list[Clip]:
        """The first minutes of a few real ones, at random; none if the captures have none.

        Many samples of a protocol show a login that fails, so they are drawn from the quarter that carried most.
        """
        if (service, outside) not in self._found:
            found = [_largest(recorded.clip, service) for recorded in self._pool]
            fitting = [session for session in found if len(session) and self._fits(session, service, outside)]
            fitting.sort(key=lambda session: -session["totals"][-1, 2:].sum())
            self._found[service, outside] = fitting[: (len(fitting) + 3) // 4]
        sessions = self._found[service, outside]
        return self._rng.sample(sessions, min(len(sessions), VARIETY))

    def _fits(self, session: Clip, service: Service, outside: bool) -> bool:
        """A web session names its server, so the site's own servers get those of inside ones. They serve pages."""
        if service in (HTTP, TLS) and clips.is_private(int(session["hosts"][0, 1])) == outside:
            return False
        frames = self._timeline.library.samples[session["sample"][0]].frames
        return service != HTTP or all(part in frames for part in (b"GET /", b" 200 OK", b"text/html"))


def _largest(clip: Clip, service: Service) -> Clip:
    """Of the connections in which both ends spoke."""
    fitting = (clip["protocols"] == service[0]) & (clip["ports"][:, 1] == service[1])
    fitting &= (clip["marks"] & (FIRST | SESSION) == FIRST | SESSION) & clip["totals"][:, 2:].all(axis=1)
    if not fitting.any():
        return clip[:0]
    session = clips.only(clip, clip["connection"][np.argmax(clip["totals"][:, 2:].sum(axis=1) * fitting)])
    return session[session["reported"] < 2 * MINUTE]


def _grown(session: Clip, side: int, size: int, duration: int) -> Clip:
    """The session goes on until that side has sent so many bytes more. Of TLS and SSH, a sensor tells only totals."""
    first, end = session[:1].copy(), session[:1].copy()
    first["marks"] &= ~ENDED
    end["marks"] = end["marks"] & ~(FIRST | SESSION) | LATER | ENDED
    end["sample"] = end["packet_counts"] = 0
    end["reported"] += duration
    end["latest"] += duration
    end["totals_before"] = first["totals"]
    end["totals"][0, [side, 1 - side, 2 + side]] += size // 1448, size // 2896, size
    return np.concatenate([first, end])
