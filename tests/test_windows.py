import tracemalloc

import numpy as np

from tests.support import settings
from training.traffic.packets import tcp, write_pcap
from training.traffic.volume import ATTACKER, VICTIM
from zeekml.features import windows
from zeekml.features.extract import extract
from zeekml.features.windows import SOURCE, Windows, stack
from zeekml.pipeline import Pipeline
from zeekml.sensors.builtin import tracker
from zeekml.sensors.capture.files import Capture
from zeekml.sensors.headers import SYN


def probes(count, gap, source=ATTACKER):
    return [(gap * n, tcp((source, 40000), (VICTIM, 1 + n), SYN)) for n in range(count)]


def windows_of(tmp_path, packets):
    windows_ = Windows()
    found = tracker.batches(Capture(write_pcap(tmp_path / "x.pcap", packets)))
    return [window for batch in found for window in windows_.add(extract(batch))]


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


def test_many_windows_that_close_at_once_take_little_memory(tmp_path):
    packets = [
        (n / 1e5, tcp((f"10.1.{n % 600 // 250}.{n % 600 % 250}", 1024 + n), (VICTIM, 80), SYN)) for n in range(600 * 56)
    ]
    pipeline = Pipeline(settings())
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


def test_what_a_window_model_sees_ignores_addresses_source_ports_and_absolute_time(tmp_path):
    def inputs(start, source, target, first_port):
        packets = [
            (start + n / 50, tcp((source, first_port + n), (target, 1 + n), SYN, n * first_port)) for n in range(300)
        ]
        return stack(windows_of(tmp_path, packets))

    one, other = inputs(0, "10.0.0.1", "10.0.0.2", 40000), inputs(99_999, "fd00::7", "fd00::1", 2000)
    np.testing.assert_array_equal(one.flow, other.flow)
    np.testing.assert_array_equal(one.context, other.context)
