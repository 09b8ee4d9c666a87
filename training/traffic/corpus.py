"""Writes the generated part of the training data, as labelled captures."""

from functools import partial
from pathlib import Path
from random import Random

from training.data.cache import digest, of_code
from training.traffic import intrusions, ordinary, text, volume
from training.traffic.packets import write_pcap
from zeekml.evaluation.labels import BENIGN, LabelledCapture
from zeekml.parallel import each

SESSIONS, SCENES = "generated-sessions", "generated-scenes"
"""Their groups."""

_SESSION_CAPTURES = {BENIGN: 24, "web": 8, "malware": 12, "exfil": 3}
_SESSIONS_PER_CAPTURE = 400
_SCENE_CAPTURES = {BENIGN: 300, "scan": 200, "dos": 240, "bruteforce": 30}
_CONNECTIONS_PER_SCENE = 260


def generate(folder: Path, seed: str = "", every: int = 1) -> list[LabelledCapture]:
    """Each capture is seeded by ``seed`` and its name. Those that this very code has written before are kept.

    The default models learn from the empty seed. ``every`` makes the corpus that many times smaller.
    """
    folder /= digest(of_code(generate), seed)
    folder.mkdir(parents=True, exist_ok=True)
    captures = [
        LabelledCapture(folder / f"{group}-{category}-{number}.pcap", category, group)
        for group, counts in ((SESSIONS, _SESSION_CAPTURES), (SCENES, _SCENE_CAPTURES))
        for category, count in counts.items()
        for number in range(0, count, every)
    ]
    missing = [capture for capture in captures if not capture.path.exists()]
    list(each(partial(_write, seed=seed), missing, "generating traffic"))
    return captures


def _write(capture: LabelledCapture, seed: str) -> None:
    rng = Random(seed + capture.path.name)
    if capture.group == SCENES:
        packets = rng.choice(volume.SCENES[capture.category])(rng, _CONNECTIONS_PER_SCENE)
    else:
        generators = intrusions.GENERATORS.get(capture.category, ordinary.GENERATORS)
        packets = []
        for start in range(_SESSIONS_PER_CAPTURE):
            packets += rng.choice(generators)(rng).packets(rng, start, text.private_address(rng), text.address(rng))
    write_pcap(capture.path.with_suffix(".part"), packets).rename(capture.path)
