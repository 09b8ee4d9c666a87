"""Plays the scenes of ``training.traffic.outbound``. Their seeds here are none that a limit was fitted on."""

from dataclasses import replace
from random import Random
from zlib import crc32

import numpy as np

from tests.support import outcome_of, settings
from training.traffic.packets import write_pcap
from zeekml.pipeline import Pipeline
from zeekml.sensors.batch import OWN_ORIGINATOR, OWN_RESPONDER, SESSION
from zeekml.sensors.builtin.tracker import batches
from zeekml.sensors.capture.files import Capture

HOST = "10.7.0.9"


def packets_of(scene, host=HOST, seed="test", **parameters):
    return scene(Random(f"{seed} {host}"), host, **parameters)


def played(tmp_path, scene, engine="builtin", **parameters):
    return outcome_of(tmp_path, packets_of(scene, **parameters), engine)


def told(notices):
    """Each notice's type, host and label."""
    return {(row.note, row.src, dict(key.split("=") for key in row.sub.split())["label"]) for row in notices}


def only(label):
    return {("ZeekML::Suspicious_Behavior", HOST, label)}


def notices_with_workers(tmp_path, packets, count):
    """Each worker is in charge of a share of the hosts, and the first makes the incidents."""
    workers, notices = [Pipeline(settings()) for _ in range(count)], []
    for batch in batches(Capture(write_pcap(tmp_path / "x.pcap", packets))):
        owners, steps = np.array([crc32(host.encode()) % count for host in batch.hosts], int).reshape(-1, 2), []
        for number, worker in enumerate(workers):
            others = (owners != number) @ np.array([OWN_ORIGINATOR | SESSION, OWN_RESPONDER])
            steps.append(worker.detect(replace(batch, marks=batch.marks & ~others)))
        workers[0].conclude(steps[0], [news for step in steps for news in step.news], batch.clock)
        notices += steps[0].verdicts.notices
    return sorted((row.ts, row.src, row.sub) for row in notices)
