"""Fills an ``Activity`` from a batch's features."""

from collections import defaultdict

import numpy as np

from zeekml.detectors.abnormal_flows import outcomes
from zeekml.features.activity import EMPTY, SERVED, SILENT, Activity, Echo, are_pings, texts
from zeekml.features.arrays import is_among
from zeekml.features.extract import Features
from zeekml.features.facts.raw import ping_facts
from zeekml.features.fingerprints import fingerprint_of
from zeekml.features.logins import Message, logins_of
from zeekml.features.protocols.service import DNS_PORTS
from zeekml.features.questions import queries_of, requests_of
from zeekml.features.remote_control import controls_of
from zeekml.features.surroundings import Given
from zeekml.sensors.batch import ENDED, FIRST, LATER, OWN_ORIGINATOR, OWN_RESPONDER, SESSION, TCP, UDP
from zeekml.site.networks import Networks

_WITHOUT_LOGINS = frozenset(("http", "http2", "ssl", "quic", "dtls", "dns", "ntp", "dhcp", "ssdp", "snmp", "syslog"))
_PORTS_WITHOUT_LOGINS = (53, 80, 123, 443)
"""For later reports, which have no service."""
_DATAGRAM_LOGIN_PORTS = (88, 5060)
_RPC_SERVICES, _RPC_PORTS = ("smb", "dce_rpc"), (135, 139, 445)


def activity_of(features: Features, given: Given, margins: np.ndarray, networks: Networks) -> Activity:
    """``margins`` has one for each of the features' sessions."""
    batch, is_later = features.batch, features.batch.has(LATER)
    # A sensor that starts in the middle of many lookups on one socket may see an answer first.
    are_lookups = (
        (batch.ports[:, 1] == DNS_PORTS[0]) & (features.totals[:, :2] > 1).all(axis=1) & (batch.protocols == UDP)
    )
    is_swapped = (features.packets.swapped != features.source_serves) & ~are_lookups

    def from_source(pairs: np.ndarray) -> np.ndarray:
        """From one row per report, with the originator first, to the source's column and the target's."""
        return np.where(is_swapped, pairs.T[::-1], pairs.T)

    source, target = from_source(texts(features.hosts).reshape(-1, 2))
    source_port, port = from_source(batch.ports)
    owns_source, owns_target = from_source(np.column_stack([batch.has(OWN_ORIGINATOR), batch.has(OWN_RESPONDER)]))
    packets_sent, packets_received = from_source(features.totals[:, :2])
    bytes_sent, bytes_received = from_source(features.totals[:, 2:])
    bytes_sent_before, bytes_received_before = from_source(batch.totals_before[:, 2:])
    by_totals = np.where(
        packets_received == 0, SILENT, np.where((bytes_sent > 0) & (bytes_received > 0), SERVED, EMPTY)
    )
    source_inside, target_inside, to_group = networks.places(source.tolist(), target.tolist())
    margin = np.full(len(batch), np.nan)
    np.fmax.at(margin, features.sessions.report, margins)
    names, is_ping = _names(features, given), are_pings(batch.protocols, source_port)

    return Activity(
        clock=batch.clock,
        uid=texts(batch.uids),
        time=batch.reported,
        start=batch.starts,
        latest=features.latest,
        is_first=batch.has(FIRST),
        has_ended=batch.has(ENDED),
        source=source,
        target=target,
        source_port=source_port,
        port=port,
        protocol=batch.protocols,
        is_swapped=is_swapped,
        owns_source=owns_source,
        owns_target=owns_target,
        source_inside=source_inside,
        target_inside=target_inside,
        to_group=to_group,
        outcome=np.where(is_later, by_totals, outcomes(features.own.flow)),
        is_reaction=features.is_reaction,
        is_midstream=(batch.protocols == TCP) & ~features.packets.opened & ~is_later,
        packets_sent=packets_sent,
        packets_received=packets_received,
        bytes_sent=bytes_sent,
        bytes_received=bytes_received,
        packets_before=batch.totals_before[:, :2].sum(axis=1),
        bytes_sent_before=bytes_sent_before,
        bytes_received_before=bytes_received_before,
        margin=margin,
        filler=_filler(features, is_ping),
        echoes=_echoes(features, is_ping),
        queries=queries_of(features),
        requests=requests_of(features),
        **names | _dialogues(features, names["service"]),  # type: ignore[arg-type]
    )


def _names(features: Features, given: Given) -> dict[str, np.ndarray]:
    """A report with several sessions goes by its first."""
    size, (looked_up_as, sees_lookups) = len(features.batch), given
    service, server, client, fingerprint = np.full((4, size), None)
    indirect = np.zeros(size, bool)
    reports, firsts = np.unique(features.sessions.report, return_index=True)
    talks = list(map(features.talks.__getitem__, firsts.tolist()))
    services = [talk.service for talk in talks]
    service[reports] = texts([each.name for each in services])
    server[reports] = texts([each.server_name() for each in services])
    client[reports] = texts([each.client for each in services])
    fingerprint[reports] = texts(list(map(fingerprint_of, talks)))
    indirect[reports] = [each.indirect for each in services]
    is_named = server.astype(bool)
    return {
        "service": service,
        "server": np.where(is_named | indirect, server, looked_up_as),
        "is_named": is_named,
        "indirect": indirect,
        "client": client,
        "fingerprint": fingerprint,
        "never_looked_up": sees_lookups & ~looked_up_as.astype(bool),
    }


def _echoes(features: Features, is_ping: np.ndarray) -> list[Echo]:
    packets = features.packets
    rows = np.flatnonzero(is_ping[packets.connection] & (packets.payload_captured > 0))
    columns = (
        column[rows].tolist() for column in (packets.connection, packets.payload_start, packets.payload_captured)
    )
    return [Echo(row, packets.buffer.data[at : at + length]) for row, at, length in zip(*columns, strict=True)]


def _dialogues(features: Features, services: np.ndarray) -> dict[str, np.ndarray]:
    """What shows in the packets behind a connection's opening: logins, and remote control."""
    batch, packets, ports = features.batch, features.packets, features.ports[:, 1]
    is_wanted = ~np.fromiter(map(_WITHOUT_LOGINS.__contains__, services.tolist()), bool, len(batch))
    is_wanted &= batch.has(SESSION) | batch.has(LATER) & ~is_among(ports, _PORTS_WITHOUT_LOGINS)
    is_login_datagram = is_among(ports, _DATAGRAM_LOGIN_PORTS) | (services == "sip")
    is_wanted &= (batch.protocols == TCP) | (batch.protocols == UDP) & is_login_datagram
    rows = np.flatnonzero(is_wanted[packets.connection] & (packets.payload_length > 0))
    columns = packets.connection, packets.backward, packets.payload_length, packets.payload_start
    ends = (packets.payload_start + packets.payload_captured)[rows].tolist()
    dialogues: dict[int, list[Message]] = defaultdict(list)
    for report, from_server, length, start, end in zip(*(c[rows].tolist() for c in columns), ends, strict=True):
        dialogues[report].append((from_server, length, packets.buffer.data[start:end]))

    refusals, is_accepted, credentials, controls = np.zeros((4, len(batch)), np.int64)
    for report, messages in dialogues.items():
        refusals[report], is_accepted[report], credentials[report] = logins_of(services[report], messages)
        if services[report] in _RPC_SERVICES or ports[report] in _RPC_PORTS:
            controls[report] = controls_of(messages)
    return {"refusals": refusals, "is_accepted": is_accepted > 0, "credentials": credentials, "controls": controls}


def _filler(features: Features, is_ping: np.ndarray) -> np.ndarray:
    filler, reports = np.full(len(is_ping), np.nan), features.sessions.report
    for session in np.flatnonzero(is_ping[reports]).tolist():
        if features.talks[session].said:
            filler[reports[session]] = ping_facts(features.talks[session]).ping_filler
    return filler
