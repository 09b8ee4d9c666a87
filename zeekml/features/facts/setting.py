"""Facts that every session has: its kind of protocol, its port, and where its ends are."""

from typing import NamedTuple

from zeekml.features.facts.name import NameFacts
from zeekml.features.name_lists import POPULAR, UNLISTED
from zeekml.features.protocols import http, tls
from zeekml.features.surroundings import Surroundings
from zeekml.features.talks import Talk
from zeekml.sensors.batch import UDP

WEB_PORTS = frozenset((80, 443))
_HOME_PORTS = {
    "http": {80, 3128, 8080},
    "ssl": {443, 465, 563, 636, 853, 989, 990, 993, 995, 3269, 5061, 5223, 5228, 5671, 5986, 6697, 8443, 8883},
    "quic": {443, 853},
    "ssh": {22},
    "smtp": {25, 465, 587},
    "ftp": {21},
}
"""Where a service is usually found. One that is not here is at home anywhere."""
_EPHEMERAL = 32768
_FEWEST_BYTES = 3
"""Less is a keep-alive, or all that a sensor kept."""
_MOST_DOUBT = 4
_RANDOM_SPELLING = 12


class SettingFacts(NamedTuple):
    http: bool
    tls: bool
    """Or QUIC."""
    dns: bool
    icmp: bool
    unknown_protocol: bool
    mail_or_ftp: bool
    irc: bool
    udp: bool
    midstream: bool
    to_group: bool
    server_inside: bool
    """Not for a resolver or a proxy, unless the name that it is asked for is a local one."""
    web_port: bool
    system_port: bool
    passing_port: bool
    unusual_port: bool
    looked_up: bool
    never_looked_up: bool
    """The client's other lookups are seen, but none gave this outside address."""
    asked_own_address: bool
    server_doubt: int
    """0 inside or popular, 1 listed or cut off, 2 unlisted, 3 without a name, 4 dynamic, random, or an impostor."""
    impostor: bool
    """An inside server goes by a popular site's name, and was not looked up. That name then has no facts."""


def setting_facts(talk: Talk, around: Surroundings, name: NameFacts, is_impostor: bool) -> SettingFacts:
    service, port, direct = talk.service.name, around.port, not talk.service.indirect
    server_inside = around.server_inside if direct else name.local
    has_port = direct and service != "icmp"
    return SettingFacts(
        service == "http",
        service == "ssl" or service == "quic",
        service == "dns",
        service == "icmp",
        service is None and len(talk.said) + len(talk.answer) >= _FEWEST_BYTES,
        service == "smtp" or service == "ftp",
        service == "irc",
        talk.protocol == UDP,
        around.midstream,
        around.to_group,
        server_inside,
        port in WEB_PORTS or not has_port,
        port < 1024 or not has_port,
        port >= _EPHEMERAL and has_port,
        direct and service in _HOME_PORTS and port not in _HOME_PORTS[service],
        direct and around.looked_up_as is not None,
        direct and around.sees_lookups and around.looked_up_as is None and not server_inside,
        around.asked_own_address and service != "dns",
        _MOST_DOUBT if is_impostor else 0 if server_inside else _doubt(name, talk),
        is_impostor,
    )


def _doubt(name: NameFacts, talk: Talk) -> int:
    if name.dynamic or (name.rank == UNLISTED and name.domain_oddness > _RANDOM_SPELLING):
        return _MOST_DOUBT
    if name.named:
        return POPULAR - name.rank
    return 1 if _may_have_lost_name(talk) else 3


def _may_have_lost_name(talk: Talk) -> bool:
    if talk.service.server is not None:
        return False
    if talk.service.name == "ssl":
        return not tls.hello_of(talk.said).whole
    if talk.service.name == "http":
        return talk.said.startswith(b"HTTP/") or not http.message(talk.said).whole
    return talk.service.name == "quic"
