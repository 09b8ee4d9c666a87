"""An incident's servers and names, for other tools: as CSV, or for Zeek's Intelligence framework."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from zeekml.detectors.servers import INSIDE, WELL_KNOWN, kind_of_name
from zeekml.incidents.kinds import BY_NUMBER, GUESSING
from zeekml.output.rows import IncidentRow
from zeekml.output.story.cases import Case
from zeekml.output.story.chapters import CROWD, DOMAIN, Chapter
from zeekml.output.story.connections import is_address
from zeekml.output.story.words import when
from zeekml.output.terminal import printable
from zeekml.site.hosts import is_group
from zeekml.site.networks import INBOUND, INTERNAL, OUTBOUND, Networks

ADDRESS, NAME = "address", "name"
FEW_NAMES = 5
"""More lookups than this below one domain are told as the domain."""

CSV_HEADER = "indicator,type,role,ports,first_seen,labels,severity,host,incident"
INTEL_HEADER = "#fields\tindicator\tindicator_type\tmeta.source\tmeta.desc"
_INTEL_TYPES = {ADDRESS: "Intel::ADDR", NAME: "Intel::DOMAIN"}
_HOST_NAME = re.compile(r"(?=.{1,253}\Z)(?:[a-z0-9_][a-z0-9_-]{0,62}\.)+[a-z][a-z0-9-]{0,62}")
_POPULAR, _RELAY, _OURS = "a popular name", "a resolver or a proxy", "inside the site"
_AGAINST_VICTIM = {"web", "lateral"}


class Indicator(NamedTuple):
    value: str
    type: str
    role: str
    """``server``, or ``attacker`` for an outside host that came to the site."""
    ports: list[str]
    first: int
    labels: list[str]
    left_out: str
    """Why it must not be blocked, if so."""


def indicators_of(case: Case, chapters: list[Chapter], networks: Networks) -> list[Indicator]:
    """Each once, the earliest first, with those that are left out."""
    row, found = case.row, {}
    if case.is_culprit and row.direction == INBOUND:
        return [
            Indicator(
                str(row.host), ADDRESS, "attacker", [], row.first_ts, row.labels, _against_attacker(row, networks)
            )
        ]
    resolvers = {each.target for each in case.connections if each.is_lookup}
    for chapter in chapters:
        if chapter.is_evidence and chapter.kind != CROWD:
            for value, left_out in _of_chapter(case, chapter, networks):
                left_out = _RELAY if value in resolvers else left_out
                kind = ADDRESS if is_address(value) else NAME
                ports = [port for port in chapter.ports if "/" in port] if chapter.addresses else []
                indicator = Indicator(value, kind, "server", ports, chapter.first, chapter.labels, left_out)
                # An address that also serves a popular name is shared with others.
                if value not in found or left_out:
                    found[value] = indicator
    return list(found.values())


def _against_attacker(row: IncidentRow, networks: Networks) -> str:
    if str(row.host) in networks:
        return _OURS
    return "a flood's source, which may be forged" * (set(row.labels) <= set(BY_NUMBER) - {GUESSING})


def _of_chapter(case: Case, chapter: Chapter, networks: Networks) -> Iterator[tuple[str, str]]:
    labels = set(chapter.labels)
    # The session model's label is a guess, and a web attack on an outside server is more often malware.
    is_victim = bool(labels) and labels <= _AGAINST_VICTIM and case.row.direction != OUTBOUND
    # A request to a proxy can name an address.
    addresses = list(filter(is_address, [*chapter.addresses, *chapter.names]))
    names = [name for name in chapter.names if not is_address(name)]
    if chapter.kind == DOMAIN and (len(names) > FEW_NAMES or any(name.startswith("*.") for name in names)):
        names = [chapter.subject] if chapter.subject else []
    reasons = list(map(_against_name, names))
    for name, reason in zip(names, reasons, strict=True):
        yield name, "the victim" if is_victim else reason
    for address in addresses:
        if is_victim:
            yield address, "the victim"
        elif address in networks or is_group(address) or _is_neighbour(case, chapter):
            yield address, _OURS
        else:
            yield address, "serves a popular name" * (_POPULAR in reasons)
    for relay in chapter.relays:
        yield relay, _RELAY


def _is_neighbour(case: Case, chapter: Chapter) -> bool:
    """The sensor knew the site's public addresses, even where this command is not told them.

    The way to a resolver or a proxy says nothing about the server.
    """
    is_direct = not (chapter.relays or chapter.lookups)
    return case.row.direction == INTERNAL and case.row.servers == [chapter.subject] and is_direct


def _against_name(name: str) -> str:
    kind = kind_of_name(name)
    if "." in name and not _HOST_NAME.fullmatch(name):
        return "no valid host name"
    return _POPULAR if kind == WELL_KNOWN else "a local name" if kind == INSIDE or "." not in name else ""


def as_csv(found: Iterable[tuple[Case, Indicator]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(CSV_HEADER.split(","))
    for case, each in found:
        row, first = case.row, when(each.first).replace(" ", "T")
        about = " ".join(each.labels), row.severity, row.host or "", row.incident
        writer.writerow(map(_cell, (each.value, each.type, each.role, " ".join(each.ports), first, *about)))
    return text.getvalue()


def _cell(text: str) -> str:
    """A spreadsheet would take it for a formula otherwise."""
    return "'" * text.lstrip().startswith(("=", "+", "-", "@")) + printable(text)


def as_intel(found: Iterable[tuple[Case, Indicator]]) -> str:
    """Zeek keeps one description for an indicator and a source, so each has one line."""
    cases: dict[tuple[str, str], list[str]] = {}
    for case, each in found:
        about = f"{' and '.join(each.labels or case.row.labels)} of {case.row.host} in {case.row.incident}"
        cases.setdefault((each.value, _INTEL_TYPES[each.type]), []).append(printable(about).replace("\\", "?"))
    lines = ("\t".join([*key, "zeekml", "; ".join(about[:FEW_NAMES])]) for key, about in cases.items())
    return "".join(f"{line}\n" for line in (INTEL_HEADER, *lines))


def is_own_list(head: bytes) -> bool:
    first, _, rest = head.decode(errors="replace").partition("\n")
    whole_lines = rest.split("\n")[:-1]
    return first == CSV_HEADER or (first == INTEL_HEADER and all("\tzeekml\t" in line for line in whole_lines))
