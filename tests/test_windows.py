import tracemalloc
from random import Random

import numpy as np
import pytest
from zeekml.verdicts import ABNORMAL_TRAFFIC

from tests.support import ordinary_packets
from training.traffic import volume
from training.traffic.packets import EPOCH, refused, tcp, write_pcap
from training.traffic.volume import ATTACKER, VICTIM
from zeekml.features import windows
from zeekml.features.extract import extract
from zeekml.features.windows import SOURCE, Windows
from zeekml.pipeline import Pipeline
from zeekml.replay.engines import replay
from zeekml.sensors.builtin import tracker
from zeekml.sensors.capture.files import Capture
from zeekml.sensors.headers import SYN
from zeekml.settings import Options


def probes(count, gap, source=ATTACKER):
    return [(gap * n, tcp((source, 40000), (VICTIM, 1 + n), SYN)) for n in range(count)]


def windows_of(tmp_path, packets):
    windows_ = Windows()
    found = tracker.batches(Capture(write_pcap(tmp_path / "x.pcap", packets)))
    return [window for batch in found for window in windows_.add(extract(batch))]


def incidents_of(tmp_path, packets):
    return replay(Capture(write_pcap(tmp_path / "x.pcap", packets)), "builtin", Options().load()).incidents


def spans(found):
    return [
        (int(w.rows["ports"][0, 1]), int(w.rows["ports"][-1, 1]))
        for w in found
        if w.side == SOURCE and w.host == ATTACKER
    ]


def test_windows_hold_224_flows_and_move_by_112(tmp_path):
    assert spans(windows_of(tmp_path, probes(448, 0.001))) == [(1, 224), (113, 336), (225, 448)]


def test_a_timer_closes_a_window_that_fills_slowly(tmp_path):
    assert spans(windows_of(tmp_path, probes(70, 2))) == [(1, 58)]


def test_verdicts_do_not_depend_on_the_size_of_batches(tmp_path, monkeypatch):
    path = write_pcap(tmp_path / "x.pcap", probes(600, 0.1) + ordinary_packets(0, 400, 0.1, "10.1.1.1"))
    results = []
    for size in (7, 2048):
        monkeypatch.setattr(tracker, "BATCH_SIZE", size)
        settings = Options().load()
        settings.log_all = True
        pipeline = Pipeline(settings)
        replies = [pipeline.process(batch) for batch in tracker.batches(Capture(path), True)]
        results.append(
            [
                sorted(row for reply in replies for row in getattr(reply, part))
                for part in ("connections", "windows", "incidents")
            ]
        )
    assert results[0] == results[1] and all(results[0])


def test_many_windows_that_close_at_once_take_little_memory(tmp_path):
    packets = [
        (n / 1e5, tcp((f"10.1.{n % 600 // 250}.{n % 600 % 250}", 1024 + n), (VICTIM, 80), SYN)) for n in range(600 * 56)
    ]
    pipeline = Pipeline(Options().load())
    *earlier, last = tracker.batches(Capture(write_pcap(tmp_path / "x.pcap", packets)))
    for batch in earlier:
        pipeline.process(batch)
    before = pipeline.tally.windows
    tracemalloc.start()
    pipeline.process(last)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert pipeline.tally.windows - before >= 600 and peak < 30e6


def test_a_spoofed_flood_does_not_evict_a_slow_scanner(tmp_path, monkeypatch):
    monkeypatch.setattr(windows, "MAX_HOSTS", 300)
    monkeypatch.setattr(tracker, "BATCH_SIZE", 100)
    flood = [(10 + n / 100, tcp((f"11.0.{n // 250}.{n % 250}", 5000), ("10.0.0.8", 80), SYN)) for n in range(5000)]
    assert spans(windows_of(tmp_path, probes(60, 1) + flood)) == [(1, 60)]


def test_window_scores_ignore_addresses_source_ports_and_absolute_time(tmp_path):
    def scores(start, source, target, first_port):
        packets = [
            (start + n / 50, tcp((source, first_port + n), (target, 1 + n), SYN, n * first_port)) for n in range(300)
        ]
        return Options().load().models.window.score_windows(windows_of(tmp_path, packets)).score

    np.testing.assert_array_equal(scores(0, "10.0.0.1", "10.0.0.2", 40000), scores(99_999, "fd00::7", "fd00::1", 2000))


@pytest.mark.parametrize("mixed", [False, True], ids=["alone", "a tenth of the traffic"])
@pytest.mark.parametrize(
    "scene",
    [volume.tcp_scan, volume.udp_scan, volume.ping_sweep, volume.tcp_flood, volume.datagram_flood, volume.reflection],
)
def test_scan_or_flood_is_one_notice_on_time_with_the_right_host(scene, mixed, tmp_path):
    packets = scene(Random(scene.__name__), 600)
    starts = sorted(time for time, _ in packets)
    if mixed:
        packets += ordinary_packets(1, 5400, starts[-1] / 5400)
    (incident,) = [i for i in incidents_of(tmp_path, packets) if i.note == ABNORMAL_TRAFFIC]
    assert incident.src == ATTACKER or (incident.src is None and incident.dst == VICTIM)
    assert incident.ts / 1e6 - EPOCH <= starts[499] + 1


def test_an_earlier_attack_on_a_host_does_not_hide_the_next(tmp_path):
    flood = [(n / 1000, tcp((f"11.0.{n // 250}.{n % 250}", 2000 + n), (VICTIM, 80), SYN)) for n in range(600)]
    packets = list(flood)
    for turn, scanner in enumerate(("10.0.0.1", "10.0.0.2", "10.0.0.3"), 1):
        for port in range(1, 400):
            ends, start = ((scanner, 40000), (VICTIM, port)), 4 * turn + port / 100
            packets += [(start, tcp(*ends, SYN)), refused(start, *ends, 0.001)]
    assert [incident.src for incident in incidents_of(tmp_path, packets)] == [None, "10.0.0.1", "10.0.0.2", "10.0.0.3"]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("scene", [volume.busy_server, volume.busy_client])
def test_busy_ordinary_hosts_raise_no_window_notice(scene, seed, tmp_path):
    assert not [i for i in incidents_of(tmp_path, scene(Random(seed), 900)) if i.note == ABNORMAL_TRAFFIC]
