import statistics
import tarfile
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import CLIENT, SERVER, features_of, ordinary_packets
from training.data.class_folders import session_images
from training.traffic.packets import Route, conversation, exchange, tcp, udp, write_pcap
from zeekml.features.extract import extract
from zeekml.features.flow import NAMES
from zeekml.features.images import Scaler, mirrored, window_images
from zeekml.sensors.batch import FIRST
from zeekml.sensors.builtin.tracker import batches
from zeekml.sensors.capture.files import Capture
from zeekml.sensors.headers import ACK, CWR, ECE, FIN, PSH, RST, SYN, URG


def test_known_flow_worked_out_by_hand(tmp_path):
    packets = [
        (0.0, tcp(CLIENT, SERVER, SYN, 0, window=1000, options=20)),
        (0.1, tcp(SERVER, CLIENT, SYN | ACK, 0, 1, window=2000)),
        (0.2, tcp(CLIENT, SERVER, ACK | PSH, 1, 1, b"a" * 100)),
        *[(0.5 + 0.1 * n, tcp(SERVER, CLIENT, ACK, 1 + 300 * n, 101, b"b" * 300)) for n in range(4)],
        (2.0, tcp(CLIENT, SERVER, FIN | ACK, 101, 1201)),
    ]
    found = dict(zip(NAMES, features_of(tmp_path, packets).own.flow[0].tolist(), strict=True))
    expected = {
        "Dst Port": 80, "Protocol": 6, "Flow Duration": 2e6, "Tot Fwd Pkts": 3, "Tot Bwd Pkts": 5,
        "TotLen Fwd Pkts": 100, "TotLen Bwd Pkts": 1200, "Fwd Pkt Len Std": 57.735, "Bwd Pkt Len Mean": 240,
        "Flow Byts/s": 650, "Flow Pkts/s": 4, "Flow IAT Max": 1.2e6, "Fwd IAT Mean": 1e6, "Bwd IAT Tot": 7e5,
        "Fwd Header Len": 80, "Pkt Len Var": 22678.57, "SYN Flag Cnt": 2, "ACK Flag Cnt": 7, "Down/Up Ratio": 1,
        "Bwd Byts/b Avg": 1200, "Bwd Pkts/b Avg": 4, "Bwd Blk Rate Avg": 4000, "Subflow Bwd Byts": 600,
        "Init Fwd Win Byts": 1000, "Init Bwd Win Byts": 2000, "Fwd Act Data Pkts": 1, "Fwd Seg Size Min": 20,
    }  # fmt: skip
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-5)


def one_by_one(packets):
    """The 78 features of (microseconds, backward, length, flags) rows, from their definitions."""

    def summary(values):
        if not values:
            return [0, 0, 0, 0]
        return [statistics.mean(values), statistics.stdev(values) if values[1:] else 0, max(values), min(values)]

    def gaps(rows):
        return [b[0] - a[0] for a, b in pairwise(rows)]

    def per(a, b):
        return a / b if b else 0

    def bulk(backward):
        runs = []
        for row in (row for row in packets if row[2]):
            if not runs or runs[-1][-1][1] != row[1] or row[0] - runs[-1][-1][0] > 1e6:
                runs.append([])
            runs[-1].append(row)
        runs = [run for run in runs if len(run) >= 4 and run[0][1] == backward]
        volume = sum(row[2] for run in runs for row in run)
        return [
            per(volume, len(runs)),
            per(sum(map(len, runs)), len(runs)),
            per(volume * 1e6, sum(sum(gaps(run)) for run in runs)),
        ]

    fwd, bwd = ([row for row in packets if row[1] == side] for side in (0, 1))
    f, b, both = (summary([row[2] for row in rows]) for rows in (fwd, bwd, packets))
    f_total, b_total = (sum(row[2] for row in rows) for rows in (fwd, bwd))
    duration, subflows = sum(gaps(packets)), 1 + sum(gap > 1e6 for gap in gaps(packets))
    active, idle, stretch = [], [], 0
    for gap in gaps(packets):
        if gap > 5e6:
            active, idle, stretch = active + [stretch] * (stretch > 0), [*idle, gap], 0
        else:
            stretch += gap

    def flagged(rows, flag):
        return sum(bool(row[3] & flag) for row in rows)

    return [
        80,
        6,
        duration,
        len(fwd),
        len(bwd),
        f_total,
        b_total,
        *f[2:],
        *f[:2],
        *b[2:],
        *b[:2],
        per((f_total + b_total) * 1e6, duration),
        per(len(packets) * 1e6, duration),
        *summary(gaps(packets)),
        sum(gaps(fwd)),
        *summary(gaps(fwd)),
        sum(gaps(bwd)),
        *summary(gaps(bwd)),
        flagged(fwd, PSH),
        flagged(bwd, PSH),
        flagged(fwd, URG),
        flagged(bwd, URG),
        20 * len(fwd),
        20 * len(bwd),
        per(len(fwd) * 1e6, duration),
        per(len(bwd) * 1e6, duration),
        both[3],
        both[2],
        *both[:2],
        both[1] ** 2,
        *(flagged(packets, flag) for flag in (FIN, SYN, RST, PSH, ACK, URG, CWR, ECE)),
        len(bwd) // len(fwd),
        both[0],
        f[0],
        b[0],
        *bulk(0),
        *bulk(1),
        len(fwd) / subflows,
        f_total / subflows,
        len(bwd) / subflows,
        b_total / subflows,
        64240,
        64240 if bwd else -1,
        sum(row[2] > 0 for row in fwd),
        20,
        *summary(active),
        *summary(idle),
    ]


STEP = st.tuples(
    st.sampled_from([0, 7, 300, 90_000, 1_500_000, 6_000_000]),
    st.sampled_from([0, 0, 1]),
    st.sampled_from([0, 1, 90, 1400]),
    st.sampled_from([ACK, ACK | PSH, ACK | URG | ECE, ACK | CWR, ACK | FIN, RST]),
)


@given(st.lists(st.lists(STEP, min_size=1, max_size=32), min_size=1, max_size=4))
def test_all_78_features_match_their_definitions(tmp_path, flows):
    packets, expected = [], []
    for number, steps in enumerate(flows):
        times = np.cumsum([step[0] for step in steps]).tolist()
        flow = [
            (time, step[1] if index else 0, *step[2:])
            for index, (time, step) in enumerate(zip(times, steps, strict=True))
        ]
        ends = (CLIENT[0], 40000 + number), SERVER
        packets += [
            (1000 * number + time / 1e6, tcp(ends[side], ends[1 - side], flags, index, payload=bytes(size)))
            for index, (time, side, size, flags) in enumerate(flow)
        ]
        expected.append(one_by_one(flow))
    (batch,) = batches(Capture(write_pcap(tmp_path / "x.pcap", packets)), timeless=True)
    np.testing.assert_allclose(extract(batch).own.flow[batch.has(FIRST)], expected, rtol=1e-5, atol=1e-4)


@given(st.binary(min_size=1, max_size=1200), st.integers(0, 2**32 - 1), st.data())
def test_any_order_and_overlap_of_segments_gives_the_stream(tmp_path, stream, first, data):
    cuts = sorted({0, len(stream), *data.draw(st.lists(st.integers(0, len(stream)), max_size=12))})
    repeats = data.draw(st.lists(st.tuples(st.integers(0, len(stream)), st.integers(0, len(stream))), max_size=8))
    spans = data.draw(st.permutations([*pairwise(cuts), *map(sorted, repeats)]))
    packets = [(n / 1000, tcp(CLIENT, SERVER, ACK, first + a, 1, stream[a:b])) for n, (a, b) in enumerate(spans)]
    features = features_of(tmp_path, packets)
    assert features.own.payload[0].tobytes() == stream[:784].ljust(784, b"\0")
    assert features.own.length[0] == min(len(stream), 784)


def test_a_connection_does_not_depend_on_its_neighbours_in_the_batch(tmp_path):
    own = conversation(0, CLIENT, SERVER, [(0, b"ask"), (1, b"tell")])
    alone, among = features_of(tmp_path, own), features_of(tmp_path, own + ordinary_packets(0, 30, 0.01))
    for name in ("payload", "pattern", "flow"):
        np.testing.assert_array_equal(getattr(alone.own, name)[0], getattr(among.own, name)[0])


@given(st.integers(0, 10**7), st.integers(1024, 65535), st.integers(0, 2**32 - 1), st.ip_addresses(network="fd00::/16"))
def test_addresses_sequence_numbers_ephemeral_ports_and_times_reach_no_model(tmp_path, start, port, sequence, address):
    def inputs(start, client, server, sequences):
        opened = conversation(start, client, (server, 8080), [(0, b"ask"), (1, b"tell")], Route(), sequences=sequences)
        answer_only = [(start + 1, udp((server, 53), client, b"late"))]
        midstream = [(start + 2, tcp((server, 443), client, ACK, *sequences, b"data"))]
        return features_of(tmp_path, opened + answer_only + midstream).sessions.inputs()

    usual = inputs(0, CLIENT, SERVER[0], (1, 2))
    changed = inputs(start, (str(address), port), "fe80::1", (sequence, 7))
    for name in usual:
        np.testing.assert_array_equal(usual[name], changed[name])


def test_forward_is_the_sender_whatever_the_ports_suggest(tmp_path):
    features = features_of(tmp_path, exchange(0, ("10.0.0.9", 123), ("10.0.0.1", 50000), [(0, b"unasked")]))
    assert features.batch.hosts == ["10.0.0.1", "10.0.0.9"]
    assert features.packets.swapped.tolist() == [True] and features.ports.tolist() == [[123, 50000]]


def test_window_image_follows_the_paper():
    scaled = np.random.default_rng(0).uniform(-1, 1, (1, 224, 78)).astype(np.float32)
    values = np.pad(scaled[0], ((0, 0), (0, 146)), "symmetric")
    by_time = np.vstack([values[0] - values[1], np.diff(values, axis=0)])
    by_feature = np.column_stack([values[:, 0] - values[:, 1], np.diff(values, axis=1)])
    expected = [values, *(2 * (d - d.min()) / np.ptp(d) - 1 for d in (by_time, by_feature))]
    np.testing.assert_allclose(window_images(scaled)[0], expected, atol=1e-5)
    assert mirrored(3, 8).tolist() == [0, 1, 2, 2, 1, 0, 0, 1]


def test_scaler_clips_and_ignores_constant_features():
    scaler = Scaler.fit(np.array([[0, 5], [10, 5]]), log=False)
    assert scaler(np.array([[5, 5], [99, 99], [-1, 0]])).tolist() == [[0, -1], [1, -1], [-1, -1]]


def test_ustc_images_equal_the_published_ones(shared_data, tmp_path):
    with tarfile.open(shared_data / "ustc-tfc2016-pcaps.tar.xz") as archive:
        for member in (member for member in archive if member.isfile()):
            (tmp_path / member.name.rpartition("/")[2]).write_bytes(archive.extractfile(member).read())
    stored = np.load(shared_data / "ustc-tfc2016-payload.npz")
    images, names, matched = stored["x"], stored["class_names"][stored["y"]], 0
    for name in ("Facetime", "Tinba"):
        published = {row.tobytes() for row in images[names == name]}
        assert published <= {row.tobytes() for row in session_images(tmp_path / f"{name}.pcap")}
        matched += len(published)
    assert matched == 14_504
