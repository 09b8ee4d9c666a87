"""A host that sends far more to a rare outside server than it gets back, in one connection or in many."""

from dataclasses import dataclass
from typing import NamedTuple

from zeekml.detectors.base import Context
from zeekml.detectors.behaviour import Behaviour, signal_about
from zeekml.detectors.servers import FEW_HOSTS, IN_WORDS, PLACE, RARITY, are_well_known, kind_of_server
from zeekml.detectors.signals import ENOUGH, FAINT, Crowd, Signal
from zeekml.features.activity import Activity, Report
from zeekml.incidents.phrases import how_long
from zeekml.sensors.batch import DAY, HOUR, MINUTE, TCP
from zeekml.state import Table

MEGABYTE = 1_000_000
LARGE = 50 * MEGABYTE
"""This earns a notice; half as much does to a dynamic name."""
EARLY = 5 * MEGABYTE
"""This makes a low incident. That also shows in time whether many hosts send to the server."""
LOPSIDED = 10
"""The host sent this many times as much as it got."""
PIECE = 20_000
"""A report that adds fewer bytes is left out, as most do."""
FEW_ALIKE = 10
"""Where more hosts have large uploads to rare servers, those are ordinary at the site."""
PAUSE = 6 * HOUR
"""After this, another upload begins. It is not unusual if the one before was at least half as large."""
UPLOAD_PORTS = frozenset((25, 465, 587, 514, 554, 873, 1194, 1935, 3478, 5044, 5349, 6180, 6514, 8007, 9103, 9997))
"""Mail, logs, backups, video and private networks."""
MEMORY, TELL_AGAIN = 8 * DAY, 30 * MINUTE
MAX_UPLOADS, MAX_CONNECTIONS = 20_000, 40_000

_FIELDS = "time", "uid", "service", "protocol", "has_ended"


class _Opening(NamedTuple):
    server: str | None
    service: str | None
    indirect: bool


@dataclass(slots=True)
class _Upload:
    first: int
    latest: int
    usual: int = 0
    """The size of the largest earlier upload."""
    sent: int = 0
    received: int = 0
    told_at: int = 0
    told_strength: float = 0


class UploadDetector(Behaviour):
    name = "uploads"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._uploads = Table(_Upload, MEMORY, MAX_UPLOADS, lambda upload: max(upload.sent, upload.usual) // 1000)
        self._openings = Table(_Opening, HOUR, MAX_CONNECTIONS)
        """Of the connections to rare servers that go on, as their later reports name no server."""

    def watch(self, activity: Activity) -> None:
        a = activity
        sent, received = a.bytes_sent - a.bytes_sent_before, a.bytes_received - a.bytes_received_before
        is_opening = (a.bytes_sent_before + a.bytes_received_before == 0) & (sent + received > 0)
        # Without a connection's start, it is not known which end is the client.
        may_count = a.owns_source & ~a.to_group & ~a.is_reaction & ~a.is_midstream & (a.port != 53)
        may_count &= ~a.target_inside | (a.source_inside & (a.indirect | ~is_opening))
        may_count &= ~(is_opening & are_well_known(a))
        is_piece = sent + received >= PIECE
        # What is over at once and sent little neither begins an upload nor goes on.
        may_count &= ~(is_opening & a.has_ended & (sent < PIECE))
        rows = a.in_order(may_count & (is_piece | (is_opening != a.has_ended)))
        extras = zip(is_opening[rows].tolist(), is_piece[rows].tolist(), rows.tolist(), strict=True)
        for values, place, (opens, counts, row) in zip(
            a.columns(rows, *_FIELDS), a.columns(rows, *PLACE), extras, strict=True
        ):
            now, uid, service, protocol, has_ended = values
            if not opens:
                opening = self._openings.get(uid, now)
            # Calls and private networks run over UDP. Of that, only QUIC is a transfer.
            elif RARITY[kind_of_server(*place)] and (protocol == TCP or service == "quic"):
                opening = _Opening(place[0], service, place[4])
            else:
                continue
            if opening is None:
                continue
            if has_ended:
                self._openings.pop(uid)
            else:
                self._openings.put(uid, opening, now)
            if counts and (sent[row] >= PIECE or f"{place[1]} {opening.server or place[2]}" in self._uploads.names()):
                self._add(a.report(row)._replace(**opening._asdict()))

    def _add(self, report: Report) -> None:
        now, server = report.time, report.server or report.target
        key, sent = f"{report.source} {server}", report.bytes_sent - report.bytes_sent_before
        upload = self._uploads.get(key, now)
        if report.port in UPLOAD_PORTS or (upload is None and sent < PIECE):
            return
        if upload is None or now - upload.latest > PAUSE:
            upload = _Upload(report.start, now, max(upload.sent, upload.usual) if upload else 0)
        upload.sent += sent
        upload.received += report.bytes_received - report.bytes_received_before
        upload.latest = now
        self._uploads.put(key, upload, now)
        if upload.sent < max(EARLY, LOPSIDED * upload.received):
            return

        kind = kind_of_server(report.server, report.source, report.target, report.target_inside, report.indirect)
        is_large = upload.sent * RARITY[kind] >= LARGE
        strength = ENOUGH if is_large and upload.sent > 2 * upload.usual else FAINT
        if strength <= upload.told_strength and now - upload.told_at < TELL_AGAIN:
            return
        upload.told_at, upload.told_strength = now, strength
        facts: dict[str, str | int | float] = {
            "service": report.service or "connection",
            "sent": upload.sent,
            "received": upload.received,
            "duration": max(report.latest - upload.first, 0),
            "kind": kind,
        }
        crowds = [Crowd(f"uploads to {server}", report.source, FEW_HOSTS, is_of_server=True)]
        crowds += [Crowd(f"large uploads to {kind} servers", report.source, FEW_ALIKE)] * is_large
        self.report(
            signal_about(
                report,
                label="exfil",
                strength=strength,
                facts=facts,
                first_ts=min(upload.first, report.start),
                crowds=tuple(crowds),
            )
        )

    @staticmethod
    def describe(signal: Signal) -> str:
        facts = signal.facts
        sent, received = (int(facts[way]) / MEGABYTE for way in ("sent", "received"))
        duration = how_long(int(facts["duration"]))
        return f"{sent:,.0f} MB sent and {received:,.1f} MB received in {duration}; {IN_WORDS[str(facts['kind'])]}"
