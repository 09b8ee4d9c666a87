"""Which hosts are the site's resolvers, proxies, gateways, monitors, management servers and help desks."""

from typing import NamedTuple

from zeekml.sensors.batch import DAY
from zeekml.site.habits import EARLIER_DAYS, FEW_HOSTS, Habits
from zeekml.site.uses import PROXY

RESOLVER, GATEWAY, MONITOR, MANAGER = "resolver", "gateway", "monitor", "management server"
HELP_DESK = "help desk"
GO_BETWEENS = (RESOLVER, PROXY, GATEWAY)
"""These act for many hosts."""

RPC_MAPPER = "135/tcp"
MANAGED_HOSTS = {
    **dict.fromkeys(("22/tcp", "23/tcp", "3389/tcp", "5900/tcp", "5985/tcp", "5986/tcp"), 8),
    **dict.fromkeys((RPC_MAPPER, "139/tcp", "445/tcp"), 16),
}
"""A management server is in the habit of reaching so many inside hosts on one of these ports."""
MONITORED_HOSTS = 10
"""The same for a monitor, on any other."""
HELPED_HOSTS = 4
"""A help desk meets so many new hosts a day."""
GATEWAY_CLIENTS = 60
"""One machine seldom runs so many different client programs."""


class Role(NamedTuple):
    name: str
    ports: tuple[str, ...] = ()
    """On which a monitor or a management server reaches its hosts."""
    main_ports: tuple[str, ...] = ()
    """Of a management server: those on which it reaches many."""


def _meets_other_hosts(host: str, port: str, habits: Habits) -> bool:
    """On two days before today. The first must be old, but a person may have been away on the other old ones."""
    query = "SELECT min(first_seen) FROM uses WHERE is_inside AND host = ? AND port = ? AND first_seen < ?"
    query += f" GROUP BY first_seen / {DAY} HAVING count(DISTINCT server) >= ?"
    starts = [start for (start,) in habits.store.rows(query, host, port, habits.today * DAY, HELPED_HOSTS)]
    return len(starts) >= EARLIER_DAYS and min(starts) < habits.old_before


def roles_of(host: str, habits: Habits) -> list[Role]:
    rows = habits.store.rows
    query = "SELECT port, count(DISTINCT server) FROM uses WHERE is_inside AND host = ?"
    reached = dict(rows(f"{query} AND {habits.is_habit} GROUP BY port", host))
    helped = tuple(port for port in MANAGED_HOSTS if _meets_other_hosts(host, port, habits))
    main = tuple(port for port, many in MANAGED_HOSTS.items() if reached.get(port, 0) >= many)
    # One that reaches many hosts by WinRM may reach only some of them by SMB as well.
    managed = tuple(port for port in reached if port in MANAGED_HOSTS)
    polled = tuple(port for port, count in reached.items() if port not in MANAGED_HOSTS and count >= MONITORED_HOSTS)

    query = "SELECT count(DISTINCT host) FROM uses WHERE server = ? AND is_inside AND first_seen < ?"
    ((asking,),) = rows(f"{query} AND port = '53/udp'", host, habits.old_before)
    ((proxied,),) = rows(f"{query} AND fingerprint = ?", host, habits.old_before, PROXY)
    query = "SELECT count(DISTINCT fingerprint) FROM uses INDEXED BY clients WHERE server = '' AND port = ''"
    ((clients,),) = rows(f"{query} AND host = ? AND {habits.is_habit}", host)

    holds = {
        Role(RESOLVER): asking >= FEW_HOSTS,
        Role(PROXY): proxied >= FEW_HOSTS,
        Role(GATEWAY): clients >= GATEWAY_CLIENTS and proxied < FEW_HOSTS,
        Role(MONITOR, polled): bool(polled),
        Role(MANAGER, managed, main): bool(main),
        Role(HELP_DESK, helped): bool(helped) and not main,
    }
    return [role for role, is_so in holds.items() if is_so]
