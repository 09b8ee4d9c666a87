"""What the detectors of behaviour share. They read an ``Activity``, so they run on packets and on Zeek's logs alike."""

from abc import abstractmethod
from typing import Any

from zeekml.detectors.base import Detector
from zeekml.detectors.signals import Signal, port_name
from zeekml.features.activity import Activity, Report
from zeekml.features.extract import Features
from zeekml.output.rows import Address, ConnectionId, ConnectionRow, Port, Time, transport_name
from zeekml.site.hosts import address_of, vlan_of


class Behaviour(Detector):
    def observe(self, features: Features) -> None:
        """It is given what the other detectors have made of the features, in ``watch``."""

    @abstractmethod
    def watch(self, activity: Activity) -> None:
        """Called for every batch, with or without reports. Time has passed up to ``activity.clock``."""


def signal_about(report: Report, **fields: Any) -> Signal:
    """A signal against the source of one connection. ``fields`` has at least a label and a strength.

    One about many connections gives ``first_ts``, ``connections`` and ``uids`` as well.
    """
    usual: dict[str, Any] = {
        "time": report.time,
        "host": report.source,
        "peer": report.target,
        "uids": (report.uid,),
        "first_ts": report.start,
        "ts": report.start,
        "connections": int(report.is_first),
        "ports": (port_name(report.port, report.protocol),),
        "outcome": report.outcome,
        "server": report.server,
        "indirect": report.indirect,
        "client": report.client,
        "connection": _row_of(report),
    }
    return Signal(**usual | fields)


def _row_of(report: Report) -> ConnectionRow:
    ends = [
        (report.source, report.source_port, report.packets_sent, report.bytes_sent),
        (report.target, report.port, report.packets_received, report.bytes_received),
    ]
    (orig_h, orig_p, orig_pkts, orig_bytes), (resp_h, resp_p, resp_pkts, resp_bytes) = (
        ends[::-1] if report.is_swapped else ends
    )
    originator, responder = Address(address_of(orig_h)), Address(address_of(resp_h))
    return ConnectionRow(
        ts=Time(report.start),
        uid=report.uid,
        id=ConnectionId(originator, Port(orig_p), responder, Port(resp_p), report.protocol, vlan_of(orig_h)),
        proto=transport_name(report.protocol),
        score=None,
        flagged=False,
        label=None,
        service=report.service,
        server_name=report.server,
        community_id=None,
        orig_pkts=orig_pkts,
        resp_pkts=resp_pkts,
        orig_bytes=orig_bytes,
        resp_bytes=resp_bytes,
    )
