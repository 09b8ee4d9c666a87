"""What has been learnt about the site or one host, as lines of text."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta

from zeekml.incidents.phrases import counted, listed
from zeekml.sensors.batch import DAY
from zeekml.site.habits import FEW_HOSTS, FIRST_DAYS, Habits
from zeekml.site.roles import Role, roles_of
from zeekml.site.store import Store
from zeekml.site.uses import ANY, PLAIN, PROXY

SHOWN = 15
MEGABYTE = 1_000_000

_HOSTS_AND_SINCE = f"count(DISTINCT host), min(first_seen) / {DAY}"
_LISTS = {
    "servers": ("server", "server != ''"),
    "outside services": ("port", f"server = '' AND port != '' AND verdict = {PLAIN}"),
    "clients, by fingerprint": ("fingerprint", "server = '' AND port = ''"),
}
"""By title: what is listed, and the rows of ``uses`` that have it."""


def site_overview(store: Store, most: int = SHOWN) -> Iterator[str]:
    habits = _at_end(store)
    ((days, first, last),) = store.rows("SELECT count(*), min(day), max(day) FROM days")
    if not days:
        yield f"{store.path}: nothing has been learnt yet"
        return
    ((hosts, servers),) = store.rows("SELECT count(DISTINCT host), count(DISTINCT server) FROM uses WHERE server != ''")
    yield f"{store.path}: {counted(days, 'day')} with traffic, from {_date(first)} to {_date(last)}"
    yield f"{counted(hosts, 'host')}, {counted(servers, 'server')}, {store.size() / MEGABYTE:,.1f} MB"
    if days < FIRST_DAYS:
        yield f"it is still learning: the roles and habits of single hosts take {FIRST_DAYS} days"

    roles = [(host, _in_words(role)) for host in _candidates(habits) for role in roles_of(host, habits)]
    yield from _table("hosts with a role", sorted(roles, key=lambda pair: pair[1]), len(roles))
    for title, (column, condition) in _LISTS.items():
        query = f"SELECT {column}, {_HOSTS_AND_SINCE} FROM uses WHERE {condition} GROUP BY 1 ORDER BY 2 DESC, 1"
        rows = [(name, counted(hosts, "host"), f"since {_date(since)}") for name, hosts, since in store.rows(query)]
        yield from _table(title, rows, most)


def host_overview(store: Store, address: str, most: int = SHOWN) -> Iterator[str]:
    """On every VLAN."""
    query = "SELECT {0} FROM uses WHERE {0} = ?1 OR {0} GLOB ?1 || '%*'"
    names = store.rows(f"{query.format('host')} UNION {query.format('server')}", address)
    if not names:
        yield f"{store.path}: nothing is known of {address}"
    for (host,) in names:
        yield from _one_host(_at_end(store), host, most)


def _one_host(habits: Habits, host: str, most: int) -> Iterator[str]:
    rows = habits.store.rows
    ((first, last),) = rows(f"SELECT min(first_seen) / {DAY}, max(last_day) FROM uses WHERE ? IN (host, server)", host)
    yield f"{host}: seen from {_date(first)} to {_date(last)}"
    yield from (f"it is a {_in_words(role)}" for role in roles_of(host, habits))
    if usual := habits.usually_sends(host):
        yield f"on a busy day it sends {usual / MEGABYTE:,.1f} MB"

    query = f"SELECT port, {_HOSTS_AND_SINCE} FROM uses WHERE server = ? AND port != '' GROUP BY 1 ORDER BY 2 DESC, 1"
    served = [(port, counted(hosts, "host"), f"since {_date(since)}") for port, hosts, since in rows(query, host)]
    yield from _table("it serves", served, most)

    query = f"SELECT server, port, max(days), min(first_seen) / {DAY} FROM uses WHERE host = ? AND server != ''"
    query += " AND port != ''"
    reached = rows(f"{query} GROUP BY 1, 2 ORDER BY 3 DESC, 4, 1", host)
    lines = [(server, port, f"on {counted(days, 'day')}", f"since {_date(day)}") for server, port, days, day in reached]
    yield from _table("it reaches", lines, most)
    is_new = {server: habits.of_server(server).is_new_and_rare for server, *_ in reached}
    yield from _table("of those, new and rare at this site", [line for line in lines if is_new[line[0]]], most)

    query = "SELECT fingerprint, min(first_seen) FROM uses WHERE server = ?1 AND port = ?1 AND host = ?2 GROUP BY 1"
    clients = [(name, f"since {_date(since // DAY)}") for name, since in rows(query, ANY, host)]
    yield from _table("its clients, by fingerprint", clients, most)


def _at_end(store: Store) -> Habits:
    """As the morning after the last day that was learnt would see them."""
    ((last,),) = store.rows("SELECT max(day) FROM days")
    return Habits(store, ((last or 0) + 1) * DAY)


def _candidates(habits: Habits) -> list[str]:
    """The hosts that are worth asking about their roles."""
    busy = "SELECT {0} FROM uses WHERE {1} GROUP BY {2} HAVING count(*) >= ?1"
    queries = (
        busy.format("host", f"is_inside AND first_seen < {habits.old_before}", "host, port"),
        busy.format("host", f"server = '' AND port = '' AND {habits.is_habit}", "host"),
        busy.format("server", f"is_inside AND (port = '53/udp' OR fingerprint = '{PROXY}')", "server"),
    )
    return [host for (host,) in habits.store.rows(" UNION ".join(queries), FEW_HOSTS)]


def _in_words(role: Role) -> str:
    return f"{role.name}, on {listed(role.ports, 8)}" if role.ports else role.name


def _table(title: str, rows: Sequence[tuple[str, ...]], most: int) -> Iterator[str]:
    if not rows:
        return
    yield ""
    yield f"{title} (the first {most:,} of {len(rows):,}):" if len(rows) > most else f"{title}:"
    widths = [max(map(len, column)) for column in zip(*rows[:most], strict=True)]
    for row in rows[:most]:
        yield "  " + "  ".join(map(str.ljust, row, widths)).rstrip()


def _date(day: int) -> str:
    return (date(1970, 1, 1) + timedelta(day)).isoformat()
