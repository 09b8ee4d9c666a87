"""The 78 flow features, named and ordered as in CICFlowMeter's CSE-CIC-IDS2018 tables.

Lengths are payload bytes and times are microseconds. docs/features.md defines each feature.
"""

from typing import NamedTuple

import numpy as np

from zeekml.features.packets import Packets, is_run_start, run_starts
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
_FLAGS = (FIN, SYN, RST, PSH, ACK, URG, CWR, ECE)
_FLAG_COLUMNS = (np.arange(256)[:, None] & _FLAGS > 0).astype(np.uint16)


class _Stats(NamedTuple):
    size: np.ndarray
    total: np.ndarray
    mean: np.ndarray
    std: np.ndarray
    max: np.ndarray
    min: np.ndarray


def flow_features(packets: Packets, protocols: np.ndarray, ports: np.ndarray) -> np.ndarray:
    """One row of 78 per connection. ``ports`` are the forward direction's destination ports."""
    n, connection = packets.connections, packets.connection
    time = _never_back(packets.time, connection)
    later = ~is_run_start(connection)
    gap = np.diff(time, prepend=0) * later
    length = _stats(packets.payload_length, connection, n)
    iat = _stats(gap[later], connection[later], n)
    duration = iat.total

    # Group g is connection g forward, and group n + g is the same connection backward.
    order = np.concatenate([np.flatnonzero(~packets.backward), np.flatnonzero(packets.backward)])
    side = (connection + n * packets.backward)[order]
    side_later = ~is_run_start(side)
    first = np.flatnonzero(~side_later)
    fwd, bwd = _halves(_stats(packets.payload_length[order], side, 2 * n))
    fwd_iat, bwd_iat = _halves(_stats(np.diff(time[order], prepend=0)[side_later], side[side_later], 2 * n))
    fwd_header, bwd_header = _halves(_stats(packets.header_length[order], side, 2 * n))
    flags = np.zeros((2 * n, len(_FLAGS)), np.uint16)
    flags[side[first]] = np.add.reduceat(_FLAG_COLUMNS[packets.flags[order]], first)
    psh, urg = flags[:, _FLAGS.index(PSH)], flags[:, _FLAGS.index(URG)]
    window = np.full(2 * n, -1)
    window[side[first]] = packets.window[order[first]]
    window = np.where(protocols == TCP, window.reshape(2, n), -1)

    subflows = 1 + np.bincount(connection[gap > _SUBFLOW_GAP], minlength=n)
    with_data = np.bincount(connection[(packets.payload_length > 0) & ~packets.backward], minlength=n)
    bulk = _bulk(packets, time)
    per_second = _ratio(np.full(n, SECOND), duration)
    columns = [
        ports, protocols, duration, fwd.size, bwd.size, fwd.total, bwd.total,
        fwd.max, fwd.min, fwd.mean, fwd.std, bwd.max, bwd.min, bwd.mean, bwd.std,
        length.total * per_second, length.size * per_second, *iat[2:], *fwd_iat[1:], *bwd_iat[1:],
        psh[:n], psh[n:], urg[:n], urg[n:], fwd_header.total, bwd_header.total,
        fwd.size * per_second, bwd.size * per_second, length.min, length.max, length.mean, length.std,
        length.std**2, *(flags[:n] + flags[n:]).T, np.floor(_ratio(bwd.size, fwd.size)), length.mean,
        fwd.mean, bwd.mean, *bulk[:, :n], *bulk[:, n:],
        fwd.size / subflows, fwd.total / subflows, bwd.size / subflows, bwd.total / subflows,
        *window, with_data, fwd_header.min, *_active_and_idle(connection, gap, n),
    ]  # fmt: skip
    return np.ascontiguousarray(np.array(columns, np.float32).T)


def _never_back(time: np.ndarray, connection: np.ndarray) -> np.ndarray:
    """Times since each connection's first packet, held still where the capture's clock steps back."""
    starts = is_run_start(connection)
    since = (time - time[starts][np.cumsum(starts) - 1]).clip(0, (1 << 40) - 1)
    return np.maximum.accumulate(since + (connection << 40)) - (connection << 40)


def _ratio(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.divide(a, b, out=np.zeros(len(a)), where=b > 0)


def _stats(values: np.ndarray, group: np.ndarray, groups: int) -> _Stats:
    """Statistics by sorted group, with the sample standard deviation. An empty group has zeros."""
    table = np.zeros((6, groups))
    if len(values):
        values = values.astype(np.float64)
        first = run_starts(group)
        size = np.diff(first, append=len(values))
        total = np.add.reduceat(values, first)
        mean = total / size
        squares = np.add.reduceat((values - np.repeat(mean, size)) ** 2, first)
        std = np.sqrt(squares / np.maximum(size - 1, 1))
        extremes = np.maximum.reduceat(values, first), np.minimum.reduceat(values, first)
        table[:, group[first]] = size, total, mean, std, *extremes
    return _Stats(*table)


def _halves(stats: _Stats) -> tuple[_Stats, _Stats]:
    n = len(stats.size) // 2
    return _Stats(*(column[:n] for column in stats)), _Stats(*(column[n:] for column in stats))


def _bulk(packets: Packets, time: np.ndarray) -> np.ndarray:
    """Bytes per bulk, packets per bulk and bytes per second, by side."""
    rows = np.flatnonzero(packets.payload_length)
    sides = 2 * packets.connections
    side, time = (packets.connection + packets.connections * packets.backward)[rows], time[rows]
    first = np.flatnonzero(is_run_start(side) | (np.diff(time, prepend=0) > _BULK_GAP))
    size = np.diff(first, append=len(rows))
    first, size = first[size >= _BULK_PACKETS], size[size >= _BULK_PACKETS]
    before = np.concatenate([[0], np.cumsum(packets.payload_length[rows])])
    bulks, count, volume, duration = (
        np.bincount(side[first], weights, sides)
        for weights in (None, size, before[first + size] - before[first], time[first + size - 1] - time[first])
    )
    return np.array([_ratio(volume, bulks), _ratio(count, bulks), _ratio(volume * SECOND, duration)])


def _active_and_idle(connection: np.ndarray, gap: np.ndarray, n: int) -> list[np.ndarray]:
    """Idle gaps, and the stretches of activity that end in one."""
    idle = gap > _IDLE_GAP
    if not idle.any():
        return [np.zeros(n)] * 8
    stretch = np.cumsum(is_run_start(connection) | idle) - 1
    active = np.bincount(stretch, gap * ~idle)[stretch[idle] - 1]
    owner = connection[idle]
    return [*_stats(active[active > 0], owner[active > 0], n)[2:], *_stats(gap[idle], owner, n)[2:]]
