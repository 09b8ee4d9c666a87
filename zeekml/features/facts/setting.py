"""Facts that every session has: its kind of protocol, its port, and where its ends are."""

from functools import lru_cache

from zeekml.features.facts.base import Facts
from zeekml.features.facts.name import NO_NAME, NameFacts, name_facts
from zeekml.features.name_lists import POPULAR, UNLISTED
from zeekml.features.protocols import http, tls
from zeekml.features.protocols.service import Service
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


class SettingFacts(Facts, frozen=True):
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


def setting_facts(talk: Talk, around: Surroundings) -> tuple[Facts, ...]:
    """With the facts of the server's name, if it has one."""
    service = talk.service
    is_unknown = service.name is None and len(talk.said) + len(talk.answer) >= _FEWEST_BYTES
    lost_name = service.server is None and _may_have_lost_name(talk)
    return _setting_and_name(service, around, talk.protocol, is_unknown, lost_name)


@lru_cache(1 << 13)
def _setting_and_name(
    spoken: Service, around: Surroundings, protocol: int, is_unknown: bool, lost_name: bool
) -> tuple[Facts, ...]:
    service, port, direct = spoken.name, around.port, not spoken.indirect
    name = _name_of(spoken, around)
    is_impostor = name.rank == POPULAR and around.server_inside and direct and not around.looked_up_as
    server_inside = around.server_inside if direct else name.local
    has_port = direct and service != "icmp"
    setting = SettingFacts(
        service == "http",
        service == "ssl" or service == "quic",
        service == "dns",
        service == "icmp",
        is_unknown,
        service == "smtp" or service == "ftp",
        service == "irc",
        protocol == UDP,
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
        _MOST_DOUBT if is_impostor else 0 if server_inside else _doubt(name, lost_name),
        is_impostor,
    )
    return (setting, name) if name.named and not is_impostor else (setting,)


def _name_of(service: Service, around: Surroundings) -> NameFacts:
    if around.to_group:
        return NO_NAME
    own_name = None if service.names_address() else service.server
    name = own_name or (None if service.indirect else around.looked_up_as)
    return name_facts(name) if name else NO_NAME


def _doubt(name: NameFacts, lost_name: bool) -> int:
    if name.dynamic or (name.rank == UNLISTED and name.domain_oddness > _RANDOM_SPELLING):
        return _MOST_DOUBT
    if name.named:
        return POPULAR - name.rank
    return 1 if lost_name else 3


def _may_have_lost_name(talk: Talk) -> bool:
    if talk.service.name == "ssl":
        return not tls.hello_of(talk.said).whole
    if talk.service.name == "http":
        return talk.said.startswith(b"HTTP/") or not http.message(talk.said).whole
    return talk.service.name == "quic"
