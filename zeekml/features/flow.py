"""The 78 flow features, named and ordered as in CICFlowMeter's CSE-CIC-IDS2018 tables.

Lengths are payload bytes and times are microseconds. docs/features.md defines each feature.
"""

from typing import NamedTuple

import numpy as np

from zeekml.features.arrays import is_run_start, run_lengths, run_starts, start_of_own_run, steps
from zeekml.features.packets import Packets
from zeekml.sensors.batch import SECOND, TCP
from zeekml.sensors.headers import ACK, CWR, ECE, FIN, PSH, RST, SYN, URG

NAMES = (
    "Dst Port", "Protocol", "Flow Duration", "Tot Fwd Pkts", "Tot Bwd Pkts", "TotLen Fwd Pkts",
    "TotLen Bwd Pkts", "Fwd Pkt Len Max", "Fwd Pkt Len Min", "Fwd Pkt Len Mean", "Fwd Pkt Len Std",
    "Bwd Pkt Len Max", "Bwd Pkt Len Min", "Bwd Pkt Len Mean", "Bwd Pkt Len Std", "Flow Byts/s", "Flow Pkts/s",
    "Flow IAT Mean", "Flow IAT Std", "Flow IAT Max", "Flow IAT Min",
    "Fwd IAT Tot", "Fwd IAT Mean", "Fwd IAT Std", "Fwd IAT Max", "Fwd IAT Min",
    "Bwd IAT Tot", "Bwd IAT Mean", "Bwd IAT Std", "Bwd IAT Max", "Bwd IAT Min",
    "Fwd PSH Flags", "Bwd PSH Flags", "Fwd URG Flags", "Bwd URG Flags", "Fwd Header Len", "Bwd Header Len",
    "Fwd Pkts/s", "Bwd Pkts/s", "Pkt Len Min", "Pkt Len Max", "Pkt Len Mean", "Pkt Len Std", "Pkt Len Var",
    "FIN Flag Cnt", "SYN Flag Cnt", "RST Flag Cnt", "PSH Flag Cnt", "ACK Flag Cnt", "URG Flag Cnt",
    "CWE Flag Count", "ECE Flag Cnt", "Down/Up Ratio", "Pkt Size Avg", "Fwd Seg Size Avg", "Bwd Seg Size Avg",
    "Fwd Byts/b Avg", "Fwd Pkts/b Avg", "Fwd Blk Rate Avg", "Bwd Byts/b Avg", "Bwd Pkts/b Avg",
    "Bwd Blk Rate Avg", "Subflow Fwd Pkts", "Subflow Fwd Byts", "Subflow Bwd Pkts", "Subflow Bwd Byts",
    "Init Fwd Win Byts", "Init Bwd Win Byts", "Fwd Act Data Pkts", "Fwd Seg Size Min",
    "Active Mean", "Active Std", "Active Max", "Active Min", "Idle Mean", "Idle Std", "Idle Max", "Idle Min",
)  # fmt: skip
COLUMN = {name: column for column, name in enumerate(NAMES)}

_BULK_PACKETS = 4
_BULK_GAP = _SUBFLOW_GAP = SECOND
_IDLE_GAP = 5 * SECOND
_LONGEST = 1 << 40
_FLAG_NAMES = {
    FIN: "FIN Flag Cnt",
    SYN: "SYN Flag Cnt",
    RST: "RST Flag Cnt",
    PSH: "PSH Flag Cnt",
    ACK: "ACK Flag Cnt",
    URG: "URG Flag Cnt",
    CWR: "CWE Flag Count",
    ECE: "ECE Flag Cnt",
}
_FLAG_BITS = np.array([[bool(flags & flag) for flag in _FLAG_NAMES] for flags in range(256)], np.uint16)

Columns = dict[str, np.ndarray]


class _Stats(NamedTuple):
    size: np.ndarray
    total: np.ndarray
    mean: np.ndarray
    std: np.ndarray
    max: np.ndarray
    min: np.ndarray

    def named(self, what: str) -> Columns:
        return {f"{what} Mean": self.mean, f"{what} Std": self.std, f"{what} Max": self.max, f"{what} Min": self.min}


def flow_features(packets: Packets, protocols: np.ndarray, ports: np.ndarray) -> np.ndarray:
    """One row of 78 per connection. ``ports`` are the forward direction's destination ports."""
    time = _never_back(packets.time, packets.connection)
    gap = steps(time) * ~is_run_start(packets.connection)
    columns = {"Dst Port": ports, "Protocol": protocols}
    columns |= _both_directions(packets, gap)
    columns |= _active_and_idle(packets.connection, gap, packets.connections)

    subflows = 1 + np.bincount(packets.connection[gap > _SUBFLOW_GAP], minlength=packets.connections)
    for name, values in (_each_direction(packets, time, protocols) | _bulk(packets, time)).items():
        forward, backward = values.reshape(2, -1)
        columns[name.format("Fwd")], columns[name.format("Bwd")] = forward, backward
    for way in ("Fwd", "Bwd"):
        count, size = columns[f"Tot {way} Pkts"], columns[f"TotLen {way} Pkts"]
        columns[f"{way} Pkts/s"] = count * _ratio(np.full(len(count), SECOND), columns["Flow Duration"])
        columns[f"Subflow {way} Pkts"] = count / subflows
        columns[f"Subflow {way} Byts"] = size / subflows
    columns["Down/Up Ratio"] = np.floor(_ratio(columns["Tot Bwd Pkts"], columns["Tot Fwd Pkts"]))
    return np.ascontiguousarray(np.array([columns[name] for name in NAMES], np.float32).T)


def _both_directions(packets: Packets, gap: np.ndarray) -> Columns:
    n, connection = packets.connections, packets.connection
    first, has_gap = run_starts(connection), ~is_run_start(connection)
    length = _stats(packets.payload_length, connection, n)
    iat = _stats(gap[has_gap], connection[has_gap], n)
    per_second = _ratio(np.full(n, SECOND), iat.total)
    flag_counts = np.zeros((n, len(_FLAG_NAMES)), np.uint16)
    flag_counts[connection[first]] = np.add.reduceat(_FLAG_BITS.take(packets.flags, axis=0), first)
    return {
        "Flow Duration": iat.total,
        "Flow Byts/s": length.total * per_second,
        "Flow Pkts/s": length.size * per_second,
        **iat.named("Flow IAT"),
        **length.named("Pkt Len"),
        "Pkt Len Var": length.std**2,
        "Pkt Size Avg": length.mean,
        **dict(zip(_FLAG_NAMES.values(), flag_counts.T, strict=True)),
    }


def _sides(packets: Packets) -> np.ndarray:
    """Of n connections, side g is connection g forward, and side n + g is the same connection backward."""
    return packets.connection + packets.connections * packets.backward


def _each_direction(packets: Packets, time: np.ndarray, protocols: np.ndarray) -> Columns:
    """One value per side. The braces in a name stand for Fwd and Bwd."""
    sides = 2 * packets.connections
    by_side = np.concatenate([np.flatnonzero(~packets.backward), np.flatnonzero(packets.backward)])
    side, flags, payload_length = _sides(packets)[by_side], packets.flags[by_side], packets.payload_length[by_side]
    first, has_gap = run_starts(side), ~is_run_start(side)
    length = _stats(payload_length, side, sides)
    iat = _stats(steps(time[by_side])[has_gap], side[has_gap], sides)
    header = packets.header_length[by_side]
    first_window, least_header = np.full(sides, -1), np.zeros(sides)
    least_header[side[first]] = np.minimum.reduceat(header, first)
    first_window[side[first]] = packets.window[by_side[first]]
    return {
        "Tot {} Pkts": length.size,
        "TotLen {} Pkts": length.total,
        **length.named("{} Pkt Len"),
        "{} Seg Size Avg": length.mean,
        "{} IAT Tot": iat.total,
        **iat.named("{} IAT"),
        "{} PSH Flags": np.bincount(side[flags & PSH > 0], minlength=sides),
        "{} URG Flags": np.bincount(side[flags & URG > 0], minlength=sides),
        "{} Header Len": np.bincount(side, header, sides),
        "{} Seg Size Min": least_header,
        "{} Act Data Pkts": np.bincount(side[payload_length > 0], minlength=sides),
        "Init {} Win Byts": np.where(np.concatenate([protocols == TCP] * 2), first_window, -1),
    }


def _never_back(time: np.ndarray, connection: np.ndarray) -> np.ndarray:
    """Times since each connection's first packet, held still where the capture's clock steps back."""
    since = (time - time[start_of_own_run(connection)]).clip(0, _LONGEST - 1)
    # Lifted above all earlier connections, so that one running maximum serves them all.
    lift = connection * _LONGEST
    return np.maximum.accumulate(since + lift) - lift


def _ratio(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.divide(a, b, out=np.zeros(len(a)), where=b > 0)


def _stats(values: np.ndarray, group: np.ndarray, groups: int) -> _Stats:
    """Statistics by sorted group, with the sample standard deviation. An empty group has zeros."""
    table = np.zeros((6, groups))
    if len(values):
        values = values.astype(np.float64)
        first = run_starts(group)
        size = run_lengths(first, len(values))
        total = np.add.reduceat(values, first)
        mean = total / size
        squares = np.add.reduceat((values - mean.repeat(size)) ** 2, first)
        std = np.sqrt(squares / np.maximum(size - 1, 1))
        extremes = np.maximum.reduceat(values, first), np.minimum.reduceat(values, first)
        table[:, group[first]] = size, total, mean, std, *extremes
    return _Stats(*table)


def _bulk(packets: Packets, time: np.ndarray) -> Columns:
    """Per side. A bulk is a run of payload packets in one direction, without a long gap."""
    rows = np.flatnonzero(packets.payload_length)
    side, time = _sides(packets)[rows], time[rows]
    first = np.flatnonzero(is_run_start(side) | (steps(time) > _BULK_GAP))
    count = run_lengths(first, len(rows))
    first, count = first[count >= _BULK_PACKETS], count[count >= _BULK_PACKETS]
    bytes_before = np.concatenate([[0], np.cumsum(packets.payload_length[rows])])

    def sum_by_side(values: np.ndarray | None) -> np.ndarray:
        return np.bincount(side[first], values, 2 * packets.connections)

    bulks = sum_by_side(None)
    volume = sum_by_side(bytes_before[first + count] - bytes_before[first])
    duration = sum_by_side(time[first + count - 1] - time[first])
    return {
        "{} Byts/b Avg": _ratio(volume, bulks),
        "{} Pkts/b Avg": _ratio(sum_by_side(count), bulks),
        "{} Blk Rate Avg": _ratio(volume * SECOND, duration),
    }


def _active_and_idle(connection: np.ndarray, gap: np.ndarray, n: int) -> Columns:
    """Idle gaps, and the stretches of activity that end in one."""
    idle = gap > _IDLE_GAP
    stretch = np.cumsum(is_run_start(connection) | idle) - 1
    active = np.bincount(stretch, gap * ~idle)[stretch[idle] - 1]
    owner = connection[idle]
    return _stats(active[active > 0], owner[active > 0], n).named("Active") | _stats(gap[idle], owner, n).named("Idle")
