"""Pings that carry data. A ping's filling is the same every time, and its reply is a copy."""

from dataclasses import dataclass, field
from itertools import groupby, pairwise

from zeekml.detectors.base import Context
from zeekml.detectors.behaviour import Behaviour, signal_about
from zeekml.detectors.signals import ENOUGH, Signal
from zeekml.features.activity import Activity, Report
from zeekml.incidents.phrases import counted
from zeekml.sensors.batch import HOUR, MINUTE
from zeekml.state import Table

MESSAGES, BYTES = 3, 200
"""So many pings, each with other data, and so much of it in all, earn a notice."""
SMALL = 32
"""Some devices test their gateway with a random number in a ping of this size, so those count only if they leave."""
REPLIES = 20
"""Without payload, as from logs, it takes so many replies that cannot be copies of their requests."""
STAMP = 16
"""A ping may begin with so many bytes of time and counters."""
NEW_BYTES = 12
"""Behind those, so many must differ from every earlier ping's. Some programs put a stamp further in."""
COMPARED = 128
FILLING_STEPS = 4
"""A filling repeats a byte or counts on, so there are only so many different steps from one byte to the next."""
WORDS = 4
"""A ping with so many words and a line break holds a piece of a file, or what a command printed."""
MEMORY, TELL_AGAIN = 3 * HOUR, 10 * MINUTE
MAX_PAIRS = 10_000


@dataclass(slots=True)
class _Pings:
    first: int
    cargoes: list[bytes] = field(default_factory=list)
    """The latest that were new."""
    count: int = 0
    size: int = 0
    told_at: int = 0


class IcmpTunnelDetector(Behaviour):
    name = "icmp_tunnels"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._pairs = Table(_Pings, MEMORY, MAX_PAIRS, lambda pings: pings.count)

    def watch(self, activity: Activity) -> None:
        payloads = {row: [echo.payload for echo in echoes] for row, echoes in groupby(activity.echoes, lambda e: e.row)}
        rows = activity.in_order(activity.is_ping & activity.owns_source & ~activity.to_group).tolist()
        for row, report in zip(rows, activity.at(rows), strict=True):
            large = [each for each in payloads.get(row, ()) if len(each) > SMALL or not report.target_inside]
            cargoes = [cargo for payload in large if _is_data(cargo := payload[STAMP:][:COMPARED])]
            are_no_copies = _are_no_copies(report)
            has_text = any(map(_is_text, large))
            if not cargoes and not are_no_copies and not has_text:
                continue
            key, now = f"{report.source} {report.target}", report.time
            pings = self._pairs.put(key, self._pairs.get(key, now) or _Pings(report.start), now)
            for cargo in cargoes:
                if all(_differences(cargo, earlier) >= NEW_BYTES for earlier in pings.cargoes):
                    pings.cargoes = [*pings.cargoes[-MESSAGES:], cargo]
                    pings.count, pings.size = pings.count + 1, pings.size + len(cargo)
            carries_data = pings.count >= MESSAGES and pings.size >= BYTES
            if (carries_data or are_no_copies or has_text) and now - pings.told_at >= TELL_AGAIN:
                pings.told_at = now
                self._tell(pings, report, has_text)

    def _tell(self, pings: _Pings, report: Report, has_text: bool) -> None:
        facts: dict[str, str | int | float] = {
            "service": "icmp",
            "different": pings.count,
            "text": int(has_text),
            "requests": report.packets_sent,
            "replies": report.packets_received,
            "sent": report.bytes_sent,
            "received": report.bytes_received,
        }
        self.report(
            signal_about(report, label="tunnel", strength=ENOUGH, facts=facts, first_ts=min(pings.first, report.start))
        )

    @staticmethod
    def describe(signal: Signal) -> str:
        facts = signal.facts
        if int(facts["different"]) >= MESSAGES:
            return f"{facts['different']} of the pings that were read each held other data"
        if facts.get("text"):
            return "a ping held lines of text"
        return (
            f"{counted(int(facts['requests']), 'ping')} carried {facts['sent']:,} bytes,"
            f" but their {facts['replies']:,} replies {facts['received']:,}"
        )


def _is_data(cargo: bytes) -> bool:
    return (
        len(cargo) >= NEW_BYTES and len({(after - before) % 256 for before, after in pairwise(cargo)}) > FILLING_STEPS
    )


def _is_text(payload: bytes) -> bool:
    """Monitors fill their pings with their own name, but not with lines."""
    if b"\n" not in payload:
        return False
    text = payload.decode(errors="surrogateescape")
    words = text.split()
    return len(words) >= WORDS and "".join(words).isprintable()


def _differences(one: bytes, other: bytes) -> int:
    return sum(a != b for a, b in zip(one, other, strict=False))


def _are_no_copies(report: Report) -> bool:
    """Replies may be lost, doubled or cut to one length. But they are never longer, nor of sizes of their own."""
    requests, replies, sent, received = (
        report.packets_sent, report.packets_received, report.bytes_sent, report.bytes_received
    )  # fmt: skip
    if replies < REPLIES or not requests:
        return False
    are_longer = received / replies > 1.1 * sent / requests
    vary = received % replies != 0
    return are_longer or (vary and replies >= requests and received * requests != sent * replies)
