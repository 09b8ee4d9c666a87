"""Composes training windows: attacks alone, ordinary traffic alone, and the two mixed at many ratios."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from training.data.corpus import Extracted
from training.traffic import volume
from training.traffic.corpus import SCENES, SESSIONS
from zeekml.evaluation.labels import BENIGN, VOLUME_ATTACKS
from zeekml.features.flow import COLUMN
from zeekml.features.images import WINDOW_SIZE, mirrored
from zeekml.features.windows import ROW, SLOW_FLOWS, SOURCE, TARGET, Stacked, Window, Windows, stack
from zeekml.sensors.batch import END, SECOND, WAIT

_FEWEST_ABNORMAL = 20
_SWEEP_FLOWS = 400


@dataclass(frozen=True)
class Stream:
    """The flows of one host's side in one capture, oldest first."""

    rows: np.ndarray
    side: int
    category: str
    group: str


def streams(corpus: list[Extracted]) -> list[Stream]:
    found = []
    for extracted in corpus:
        capture, flows = extracted.capture, extracted.flows
        if capture.group == SESSIONS:
            continue
        fewest = 4 if capture.category == BENIGN and capture.group != SCENES else SLOW_FLOWS
        for side in (SOURCE, TARGET):
            order = np.argsort(flows["hosts"][:, side], kind="stable")
            hosts, firsts, counts = np.unique(flows["hosts"][order, side], return_index=True, return_counts=True)
            for index in np.flatnonzero(counts >= fewest):
                rows = flows[order[firsts[index] : firsts[index] + counts[index]]]
                if category := _category(extracted, hosts[index].decode(), side, rows):
                    found.append(Stream(rows, side, category, capture.group))
    return found


def windows_of(stream: Stream) -> list[Window]:
    """Cut by the worker's own code, with each flow reported as long after its start as a sensor waits."""
    rows = stream.rows.view(f"V{ROW.itemsize}").tolist()
    reported = (np.maximum.accumulate(stream.rows["start"]) + WAIT).tolist()
    return Windows().slide(((row, now, stream.side, "") for row, now in zip(rows, reported, strict=True)), END)


def _category(extracted: Extracted, host: str, side: int, rows: np.ndarray) -> str | None:
    """None where the capture's label says nothing sure about this host."""
    capture = extracted.capture
    if capture.category == BENIGN:
        return BENIGN
    if capture.category not in VOLUME_ATTACKS:
        sweep = side == SOURCE and len(np.unique(rows["identities"][:, TARGET])) > _SWEEP_FLOWS
        return "scan" if sweep and (rows["flow"][:, COLUMN["Tot Bwd Pkts"]] == 0).mean() > 0.95 else None
    if capture.group == SCENES:
        # The ICMP errors that a UDP scan draws are not an attack on the scanner.
        return None if host == (volume.ATTACKER, volume.VICTIM)[1 - side] else capture.category
    return capture.category if capture.pure and len(rows) > 0.4 * len(extracted.flows) else None


@dataclass(frozen=True)
class Composed:
    windows: Stacked
    category: np.ndarray
    abnormal: np.ndarray
    """For each flow of each window."""


class Composer:
    """With ``mix`` off, a window is a stretch of one stream or of interleaved ordinary ones, and has one label."""

    def __init__(self, pool: list[Stream], mix: bool = True) -> None:
        self._mix = mix
        by_kind: dict[tuple[str, bool], dict[str, list[Stream]]] = defaultdict(lambda: defaultdict(list))
        for stream in pool:
            kind = stream.category if stream.category != BENIGN or len(stream.rows) >= SLOW_FLOWS else "short"
            by_kind[kind, stream.group == SCENES][stream.group].append(stream)
        self._groups = {kind: list(groups.values()) for kind, groups in by_kind.items()}
        self._attacks = [kind for kind in self._groups if kind[0] in VOLUME_ATTACKS]
        weights = np.array([(0.3 if kind == "bruteforce" else 1) * (2 if made else 1) for kind, made in self._attacks])
        self._attack_weights = weights / weights.sum()
        self._ordinary = [kind for kind in self._groups if kind[0] == BENIGN]
        self._by_service: dict[tuple[float, float], list[np.ndarray]] = defaultdict(list)
        for stream in pool:
            if stream.category == BENIGN and stream.group != SCENES and stream.side == SOURCE:
                flow = stream.rows["flow"]
                answered = stream.rows[flow[:, COLUMN["TotLen Bwd Pkts"]] > 0]
                for port, protocol in ((53, 17), (80, 6), (443, 6), (443, 17), (123, 17)):
                    rows = answered[(answered["flow"][:, :2] == (port, protocol)).all(axis=1)]
                    self._by_service[port, protocol] += [rows] if len(rows) else []
        self._services = [parts for parts in self._by_service.values() if parts]

    def draw(self, rng: np.random.Generator, count: int) -> Composed:
        """Half are attacks."""
        windows, categories, abnormal = [], [], []
        for index in range(count):
            size = WINDOW_SIZE if rng.random() < 0.6 else int(rng.integers(SLOW_FLOWS, WINDOW_SIZE))
            if index % 2:
                stream = self._pick(rng, self._attacks[rng.choice(len(self._attacks), p=self._attack_weights)])
                side, category = stream.side, stream.category
                rows, marks = self._attack(rng, stream, size)
            else:
                side, category = int(rng.integers(2)), BENIGN
                rows, side = self._benign(rng, size, side, any_side=True)
                marks = np.zeros(len(rows), bool)
            windows.append(Window.of(side, rows))
            categories.append(category)
            abnormal.append(marks[mirrored(len(marks), WINDOW_SIZE)])
        return Composed(stack(windows), np.array(categories), np.array(abnormal))

    def _pick(self, rng: np.random.Generator, kind: tuple[str, bool]) -> Stream:
        group = self._groups[kind][rng.integers(len(self._groups[kind]))]
        return group[rng.integers(len(group))]

    def _attack(self, rng: np.random.Generator, stream: Stream, size: int) -> tuple[np.ndarray, np.ndarray]:
        own = size
        if self._mix and rng.random() < 0.55:
            own = int(np.exp(rng.uniform(np.log(_FEWEST_ABNORMAL), np.log(size))))
        rows = _stretch(rng, stream.rows, own)
        if own == size or size - len(rows) < 2:
            return rows, np.ones(len(rows), bool)
        others = self._benign(rng, size - len(rows), stream.side)[0]
        span = max(np.ptp(rows["start"]), 1) * rng.choice((1, 1, 10 ** rng.uniform(0, 3)))
        others["start"] = others["start"] * (span / max(others["start"].max(), 1))
        rows["start"] += int((span - rows["start"].max()) * rng.random())
        if stream.side == TARGET and rng.random() < 0.5:
            others["ports"][:, TARGET] = rows["ports"][0, TARGET]
        both = np.concatenate([rows, others])
        order = np.argsort(both["start"], kind="stable")
        return both[order], order < len(rows)

    def _benign(self, rng: np.random.Generator, size: int, side: int, any_side: bool = False) -> tuple[np.ndarray, int]:
        style = rng.random()
        if style < 0.6 or not self._services:
            for _ in range(20):
                stream = self._pick(rng, self._ordinary[rng.integers(len(self._ordinary))])
                if any_side or stream.side == side:
                    break
            return _stretch(rng, stream.rows, size), stream.side
        if side == SOURCE and ("short", False) in self._groups and style < 0.85:
            return self._gateway(rng, size), side
        return self._one_service(rng, size, side), side

    def _gateway(self, rng: np.random.Generator, size: int) -> np.ndarray:
        """Several hosts behind one address."""
        parts, missing = [], size
        for _ in range(10 * size):
            stream = self._pick(
                rng, (BENIGN if rng.random() < 0.5 and (BENIGN, False) in self._groups else "short", False)
            )
            if missing and stream.side == SOURCE:
                parts.append(_stretch(rng, stream.rows, min(missing, int(rng.integers(5, 120)))))
                missing -= len(parts[-1])
            if not missing:
                break
        rows = np.concatenate(parts)
        rows["start"] = rows["start"] * 10 ** rng.uniform(-2.5, 0)
        return rows[np.argsort(rows["start"], kind="stable")]

    def _one_service(self, rng: np.random.Generator, size: int, side: int) -> np.ndarray:
        """Real flows of one service, as a busy server or its busy client would have them."""
        service = self._services[rng.integers(len(self._services))]
        parts = [service[index] for index in rng.integers(len(service), size=rng.choice((1, 3, 12)))]
        rows = np.concatenate([part[rng.integers(len(part), size=size // len(parts) + 1)] for part in parts])
        rows = rows[rng.permutation(len(rows))[:size]]
        rows["start"] = np.cumsum(rng.exponential(SECOND / 10 ** rng.uniform(-0.5, 4.5), size))
        rows["identities"][:, 1 - side] = rng.integers(rng.choice((1, 5, 50, 10**6)), size=size) << 32
        rows["ports"][:, SOURCE] = rng.integers(1024, 65536, size)
        return rows


def _stretch(rng: np.random.Generator, rows: np.ndarray, size: int) -> np.ndarray:
    """A copy of up to ``size`` consecutive flows, with times from zero."""
    first = rng.integers(max(len(rows) - size, 0) + 1)
    part = rows[first : first + size].copy()
    part["start"] -= part["start"].min()
    return part
