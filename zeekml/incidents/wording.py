"""Puts an incident into words: as a row of zeekml_incident.log, and as a notice."""

from collections.abc import Iterable, Iterator, Mapping

from zeekml.detectors.base import Detector
from zeekml.detectors.signals import FAINT, SOURCE, Signal
from zeekml.incidents.incident import ALL, MAX_NAMES, Finding, Incident
from zeekml.incidents.kinds import BY_NUMBER, note_of, technique
from zeekml.incidents.phrases import NAME, counted, how_long, listed
from zeekml.incidents.rules import label_term
from zeekml.incidents.severity import LOW
from zeekml.incidents.totals import Distinct
from zeekml.output.rows import CLOSED, Address, Enum, IncidentRow, NoticeRow, Signed, Time
from zeekml.sensors.batch import END, MINUTE, SECOND
from zeekml.site.hosts import address_of, vlan_of, vlan_tags
from zeekml.site.words import site_in_words

MAIN = 10
"""Peers and ports in a row."""
NAMED_IN_REASON = 5

Detectors = Mapping[str, type[Detector]]


def incident_row(incident: Incident, state: str, detectors: Detectors) -> IncidentRow:
    ranked, in_order, totals = incident.ranked(), list(incident.findings.values()), incident.totals_of(ALL)
    host, connections, peers = _culprit(incident) or incident.host, _connections(incident), _peers(incident)
    vlan, inner_vlan = (Signed(tag) if tag else None for tag in vlan_tags(vlan_of(host or "")))
    last = max(totals.last, *(finding.signal.ts for finding in ranked))
    return IncidentRow(
        ts=Time(max(incident.last_signal, last) if state == CLOSED else incident.last_signal),
        incident=incident.id,
        state=state,
        host=_address(host),
        role=SOURCE if _culprit(incident) else incident.role,
        severity=incident.severity or LOW,
        labels=_unique(finding.signal.label for finding in ranked),
        techniques=_techniques(incident),
        direction=_direction(incident),
        first_ts=Time(min(totals.first, *(finding.signal.first_ts for finding in ranked))),
        last_ts=Time(last),
        connections=connections,
        peers=min(max(peers.number(), 1), connections),
        reason=_reason(incident, ranked[0], detectors),
        uids=list(incident.uids),
        main_peers=_unique(map(address_of, peers.commonest(MAIN))),
        main_ports=_unique(totals.ports.commonest(MAIN)),
        servers=_unique(address_of(finding.subject) for finding in in_order)[:MAX_NAMES],
        forwarded_for=list(map(Address, incident.clients)),
        packets=totals.packets,
        orig_bytes=totals.orig_bytes,
        resp_bytes=totals.resp_bytes,
        score=ranked[0].signal.score,
        detectors=_unique(finding.signal.detector for finding in ranked),
        vlan=vlan,
        inner_vlan=inner_vlan,
        rules=_unique(cover.text() for cover in incident.covers.values()),
        held_back=incident.held_back or None,
        steps=_steps(incident, ranked[0]),
    )


def _steps(incident: Incident, lead: Finding) -> list[str]:
    """When each kind of attack on each server or victim began, earliest first."""
    began: dict[str, int] = {}
    for finding in _worth_telling(incident, lead):
        signal, step = finding.signal, f"{label_term(finding.signal.label)} {address_of(finding.subject)}".strip()
        counted_from = incident.totals_of(signal.kind).first if signal.kind in BY_NUMBER else END
        began[step] = min(began.get(step, END), signal.first_ts, counted_from)
    return [
        f"{began[step] / SECOND:.3f} {step}" for step in sorted(began, key=lambda step: (began[step], step))[:MAX_NAMES]
    ]


def notice_row(incident: Incident, lead: Finding, detectors: Detectors) -> NoticeRow:
    """``lead`` is the finding that the notice is raised for."""
    signal, connection, detector = lead.signal, lead.signal.connection, detectors[lead.signal.detector]
    keys = {
        "score": f"{signal.score:.6f}",
        "model": signal.model,
        "label": signal.label,
        "community_id": connection and connection.community_id,
        "uids": ",".join(_unique([*signal.uids, *incident.uids])[: max(len(incident.uids), 1)]),
        "incident": incident.id,
        "severity": incident.severity,
        "direction": lead.strongest.origin.direction,
        "techniques": ",".join(_techniques(incident)) or "-",
        "server": signal.server,
        "forwarded_for": signal.client,
        "vlan": vlan_of(signal.host),
    }
    return NoticeRow(
        ts=Time(signal.ts),
        uid=connection and connection.uid,
        id=connection and connection.id,
        proto=connection and connection.proto,
        p=connection and connection.id.resp_p,
        note=Enum(f"ZeekML::{detector.note or note_of(signal.label)}"),
        msg=_reason(incident, lead, detectors),
        sub=" ".join(f"{key}={value}" for key, value in keys.items() if value),
        src=_address(_culprit(incident)),
        dst=_address(_far_end(incident, signal)),
        n=_connections(incident),
    )


def with_budget(notice: NoticeRow, waited: int, now: int, held_back: int) -> NoticeRow:
    """Says how long the notice waited for its turn, and how many others have not had theirs."""
    if waited >= MINUTE:
        notice = notice._replace(ts=Time(now), msg=f"{notice.msg}; the budget held this back for {how_long(waited)}")
    if not held_back:
        return notice
    others = f"{counted(held_back, 'weaker incident')} held back in the last day: see zeekml_incident.log"
    return notice._replace(msg=f"{notice.msg} [{others}]", sub=f"{notice.sub} held_back={held_back}")


def _culprit(incident: Incident) -> str | None:
    """The background has one for as long as only one host has scanned."""
    if incident.host:
        return incident.host if incident.role == SOURCE else None
    sources = incident.totals_of(ALL).sources
    return sources.commonest(1)[0] if sources.number() == 1 else None


def _far_end(incident: Incident, signal: Signal) -> str | None:
    """A resolver or a proxy only passed the question on, and must not be blocked for it."""
    if _culprit(incident):
        return None if signal.indirect else signal.peer
    return incident.host


def _peers(incident: Incident) -> Distinct:
    totals = incident.totals_of(ALL)
    return totals.targets if _culprit(incident) else totals.sources


def _connections(incident: Incident) -> int:
    """On a very busy network, the first connections may be gone from the ledger by the time of the first signal."""
    by_detectors = (finding.connections for finding in incident.findings.values())
    return max(1, incident.totals_of(ALL).connections, *by_detectors)


def _direction(incident: Incident) -> str:
    """That of the strongest finding, and not the way to a resolver or a proxy if there is another."""
    return min(incident.ranked(), key=lambda finding: finding.signal.indirect).strongest.origin.direction


def _techniques(incident: Incident) -> list[str]:
    return _unique(technique(finding.signal, finding.strongest.origin.direction) for finding in incident.ranked())


def _reason(incident: Incident, lead: Finding, detectors: Detectors) -> str:
    """The lead in full, and then each other kind of attack in brief."""
    signal = lead.signal
    parts = [_contact(signal), detectors[signal.detector].describe(signal), *_extent(incident, lead)]
    parts += site_in_words(signal)
    told = {signal.kind}
    for other in _worth_telling(incident, lead):
        if other.signal.kind not in told:
            told.add(other.signal.kind)
            brief = "; ".join(filter(None, [_contact(other.signal), *_extent(incident, other)]))
            against = f" against {address_of(other.subject)}" * bool(other.subject and not other.signal.connection)
            parts.append(f"also {other.signal.label}{against}: {brief}".removesuffix(": "))
    return f"{signal.label} traffic {_who(incident, signal)}: {'; '.join(filter(None, parts))}".removesuffix(": ")


def _worth_telling(incident: Incident, lead: Finding) -> list[Finding]:
    """Beside real evidence, a host's ordinary timers are left unsaid."""
    return [other for other in incident.ranked() if other.signal.strength > FAINT or lead.signal.strength <= FAINT]


def _who(incident: Incident, signal: Signal) -> str:
    culprit = _culprit(incident)
    if not culprit:
        return f"against {_shown(incident.host)}" if incident.host else "from outside hosts"
    who = f"from {_shown(culprit)}"
    if incident.clients:
        who += f" (on behalf of {listed(incident.clients, NAMED_IN_REASON)}, its X-Forwarded-For header claims)"
    if signal.peer and not signal.connection:
        who += f" against {address_of(signal.peer)}"
    return who if incident.host else f"{who}, outside the site"


def _contact(signal: Signal) -> str:
    """For example: http to example.com (192.0.2.1) port 80."""
    if not signal.connection or not signal.peer:
        return ""
    service, peer = signal.facts.get("service", "connection"), address_of(signal.peer)
    if signal.indirect and signal.server:
        return f"{service} for {signal.server} through {peer}"
    server = f"{signal.server} ({peer})" if signal.server else peer
    port = "".join(f" port {port.partition('/')[0]}" for port in signal.ports[:1] if "/" in port)
    return f"{service} to {server}{port}"


def _extent(incident: Incident, lead: Finding) -> Iterator[str]:
    """The totals of the lead's kind of attack, and who else is in it."""
    totals = incident.totals_of(lead.signal.kind)
    # Each connection is counted for one kind only, and another may have taken these.
    if totals.connections < 0.9 * lead.connections and lead.connections > 1:
        yield counted(lead.connections, "connection")
    elif totals.connections > 1:
        is_lookup = lead.signal.indirect and lead.signal.facts.get("service") == "dns"
        yield totals.spread().in_words(NAME if is_lookup else "server" if lead.signal.connection else "host")
    others = _unique(
        address_of(finding.subject)
        for finding in sorted(_worth_telling(incident, lead), key=lambda finding: finding.is_told)
        if finding.signal.kind == lead.signal.kind and finding.subject != lead.subject
    )
    if others:
        yield f"the other {'servers' if lead.signal.connection else 'targets'}: {listed(others, NAMED_IN_REASON)}"
    if not _culprit(incident) and totals.sources.number() > 1:
        yield f"the busiest sources: {listed(list(map(address_of, totals.sources.commonest(3))), 3)}"


def _shown(host: str) -> str:
    return f"{address_of(host)} on VLAN {vlan_of(host)}" if vlan_of(host) else host


def _address(host: str | None) -> Address | None:
    return Address(address_of(host)) if host else None


def _unique(names: Iterable[str | None]) -> list[str]:
    return list(dict.fromkeys(filter(None, names)))
