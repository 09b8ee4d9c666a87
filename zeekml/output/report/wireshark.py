"""Display filters that select all of an incident's connections, or of one chapter's."""

import re

from zeekml.incidents.cover import Cover
from zeekml.output.story.cases import Case
from zeekml.output.story.chapters import CROWD, DOMAIN, Chapter
from zeekml.output.story.connections import is_address
from zeekml.sensors.batch import SECOND

MAX_TERMS = 100
_PLAIN_NAME = re.compile(r"[a-z0-9_.-]{1,253}")
_PORT = re.compile(r"(\d{1,5})/(tcp|udp)")


def display_filter(case: Case, chapters: list[Chapter]) -> str:
    """Only addresses, numbers and plain names go into it, so nothing from the wire can add a term."""
    terms = list(dict.fromkeys(term for chapter in chapters for term in _terms(case, chapter)))
    # Without its servers, it selects all that the host did meanwhile.
    parts = [_address(case.row.host or ""), _any(terms) if len(terms) <= MAX_TERMS and all(terms) else ""]
    first = min([case.row.first_ts, *(chapter.first for chapter in chapters)])
    ends = (max(each.start, each.latest) for chapter in chapters for each in chapter.connections)
    parts.append(f"frame.time_epoch >= {first // SECOND}")
    # The packets that end a connection may come long after its last payload.
    if all(chapter.kind == CROWD for chapter in chapters):
        parts.append(f"frame.time_epoch <= {max([case.until, *ends]) // SECOND + 2}")
    return " && ".join(filter(None, parts))


def _terms(case: Case, chapter: Chapter) -> list[str]:
    if chapter.kind == CROWD:
        return [_of_crowd(cover, case.is_culprit) for cover in chapter.covers]
    if chapter.kind == DOMAIN and (len(chapter.names) != 1 or not _PLAIN_NAME.fullmatch(chapter.names[0])):
        return [
            f'lower(dns.qry.name) contains "{chapter.subject}"' if _PLAIN_NAME.fullmatch(chapter.subject) else "dns"
        ]
    names = [name for name in chapter.names if _PLAIN_NAME.fullmatch(name)]
    proxies = chapter.relays if any(not port.startswith("53/") for port in chapter.ports) else []
    addresses = [*chapter.addresses, *proxies]
    return [*(f'lower(dns.qry.name) == "{name}"' for name in names), *filter(None, map(_address, addresses))] or [""]


def _of_crowd(cover: Cover, is_of_culprit: bool) -> str:
    """As in the incident's totals: all with one peer, or else all on the attack's ports."""
    return _address(cover.target * is_of_culprit) or _ports(cover.ports)


def _address(text: str) -> str:
    return f"{'ipv6' if ':' in text else 'ip'}.addr == {text}" if is_address(text) else ""


def _ports(ports: tuple[str, ...]) -> str:
    terms = []
    for port in ports:
        if found := _PORT.fullmatch(port):
            terms.append(f"{found[2]}.port == {found[1]}")
        elif port in ("tcp", "udp", "icmp"):
            terms += [port, *["icmpv6"] * (port == "icmp")]
    return _any(terms)


def _any(terms: list[str]) -> str:
    return f"({' || '.join(terms)})" if len(terms) > 1 else "".join(terms)
