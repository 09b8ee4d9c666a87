"""Floods, by counting: of connections that come to nothing, and of one request over and over."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from zeekml.detectors.abnormal_flows import DATAGRAM_SERVICES
from zeekml.detectors.base import Context
from zeekml.detectors.behaviour import Behaviour
from zeekml.detectors.signals import ENOUGH, SOURCE, TARGET, Contact, Signal, port_name
from zeekml.features.activity import SERVED, Activity
from zeekml.incidents.kinds import FLOOD
from zeekml.sensors.batch import SECOND, TCP, UDP

SLOT = 10 * SECOND
"""Connections are counted in slots of this length."""
FEWEST = 500
"""In one slot, to one target."""
EVERYDAY_FACTOR = 10
"""It takes so many times more where a busy site has such numbers: see ``_needed``."""
MOST = 0.8
"""The share of a flood's connections that are alike: in coming to nothing, in their size, or in their port."""
SIZE_STEP = 32
MAX_ROWS = 200_000
"""Of one slot. A flood shows in those."""
EXAMPLES = 64

WEB_PORTS = (80, 443, 3000, 8000, 8080, 8443, 8888)
_COLUMNS = (
    "uid", "start", "source", "target", "port", "protocol", "outcome", "bytes_sent", "is_reaction", "source_inside",
    "target_inside", "owns_source", "owns_target",
)  # fmt: skip

Rows = dict[str, np.ndarray]


class FloodDetector(Behaviour):
    name = "floods"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._slots: dict[int, list[Rows]] = {}
        """By when each ends."""

    def watch(self, activity: Activity) -> None:
        rows = activity.in_order(activity.is_first & ~activity.to_group)
        ends = -(-activity.time[rows] // SLOT) * SLOT
        distinct, firsts = np.unique(ends, return_index=True)
        for end, part in zip(distinct.tolist(), np.split(rows, firsts[1:]), strict=False):
            parts = self._slots.setdefault(end, [])
            room = MAX_ROWS - sum(len(each["uid"]) for each in parts)
            # A slot that has both begun and ended here with few connections needs no closer look.
            if room and (parts or end > activity.clock or len(part) >= FEWEST):
                parts.append({name: getattr(activity, name)[part[:room]] for name in _COLUMNS})
        for end in sorted(end for end in self._slots if end <= activity.clock):
            parts = self._slots.pop(end)
            if sum(len(each["uid"]) for each in parts) >= FEWEST:
                self._judge({name: np.concatenate([each[name] for each in parts]) for name in _COLUMNS}, end)

    def _judge(self, slot: Rows, now: int) -> None:
        """One host's flood is for its own worker to find, and that of many for the victim's."""
        for to_target in _crowds(slot, "target"):
            by_few = 0
            for from_source in _crowds(to_target, "source"):
                if _share(from_source["port"]) < MOST or from_source["is_reaction"].mean() > 1 - MOST:
                    # A port scan, or the answers to one.
                    by_few += len(from_source["uid"])
                elif how := _how_it_floods(from_source, from_many=False):
                    by_few += len(from_source["uid"])
                    if from_source["owns_source"][0]:
                        self.report(_signal(from_source, SOURCE, how, now))
            is_from_many = 2 * by_few < len(to_target["uid"]) and _share(to_target["source"]) < MOST
            if is_from_many and to_target["owns_target"][0] and (how := _how_it_floods(to_target, from_many=True)):
                self.report(_signal(to_target, TARGET, how, now))

    @staticmethod
    def describe(signal: Signal) -> str:
        what = "of nearly one size" if signal.facts["how"] == "alike" else "that came to nothing"
        return f"{signal.facts['count']:,} connections {what} within {SLOT // SECOND} s"


def _crowds(rows: Rows, column: str) -> Iterator[Rows]:
    """The rows of each host that has enough of them."""
    for host, count in Counter(rows[column].tolist()).items():
        if count >= FEWEST:
            wanted = np.flatnonzero(rows[column] == host)
            yield {name: values[wanted] for name, values in rows.items()}


def _share(values: np.ndarray) -> float:
    """Of the commonest."""
    return max(Counter(values.tolist()).values()) / len(values)


def _how_it_floods(rows: Rows, from_many: bool) -> str | None:
    count, is_served = len(rows["uid"]), rows["outcome"] == SERVED
    is_internal = (rows["source_inside"] & rows["target_inside"]).mean() > 0.5
    if is_served.mean() <= 1 - MOST:
        is_to_service = ((rows["protocol"] == UDP) & np.isin(rows["port"], DATAGRAM_SERVICES)).mean() > 0.5
        return "empty" if count >= _needed(is_to_service or (from_many and is_internal)) else None
    is_web = (rows["protocol"] == TCP) & np.isin(rows["port"], WEB_PORTS)
    is_alike = is_web.mean() >= MOST and _share(rows["bytes_sent"] // SIZE_STEP) >= MOST
    return "alike" if is_alike and count >= _needed(from_many or is_internal) else None


def _needed(is_everyday: bool) -> int:
    """Everyday are logs and queries without a visible answer, clients that retry a dead server, a crowd that loads
    one page, and services that call each other."""
    return FEWEST * EVERYDAY_FACTOR if is_everyday else FEWEST


def _signal(rows: Rows, role: str, how: str, now: int) -> Signal:
    if how == "empty":
        rows = {name: values[rows["outcome"] != SERVED] for name, values in rows.items()}
    count = len(rows["uid"])
    sample = (rows[name][:: count // EXAMPLES + 1].tolist() for name in ("source", "target", "port", "protocol"))
    contacts = [Contact(source, target, port_name(*port)) for source, target, *port in zip(*sample, strict=True)]
    port, alike = Counter(contact.port for contact in contacts).most_common(1)[0]
    return Signal(
        time=now,
        label=FLOOD,
        host=rows[role][0],
        role=role,
        peer=rows["target"][0] if role == SOURCE else None,
        strength=ENOUGH,
        uids=tuple(rows["uid"][:5]),
        facts={"how": how, "count": count},
        first_ts=int(rows["start"].min()),
        ts=int(rows["start"].max()),
        connections=count,
        ports=(port,) if alike >= MOST * len(contacts) else (),
        outcome=int(np.bincount(rows["outcome"]).argmax()),
        contacts=tuple(contacts),
    )
