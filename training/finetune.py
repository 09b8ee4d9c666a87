"""Fine-tunes the default models on a site's captures, and compares old and new on what was held back."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from training.data.corpus import Extracted, extract_all
from training.defaults import window
from training.defaults.window_data import Composer, streams, windows_of
from training.image_trees.data import session_set
from training.session import tuning
from training.traffic.corpus import SCENES, generate
from zeekml.errors import ZeekMLError
from zeekml.evaluation.labels import BENIGN, LabelledCapture, fingerprints
from zeekml.scoring.models import Models, model_paths

HELD_BACK = 4
"""One part in this many."""
UNSEEN_SEED = "held back"
"""For generated traffic that neither the default models nor the new ones have learnt from."""
FEWEST_CONNECTIONS = 40
PER_CAPTURE = 50_000


def split(corpus: list[Extracted]) -> tuple[list[Extracted], list[Extracted]]:
    """Whole groups are held back where a category has enough of them, and otherwise the end of each capture."""
    groups: dict[str, set[str]] = defaultdict(set)
    for extracted in corpus:
        groups[extracted.capture.category].add(extracted.capture.group)
    held_groups = {category: set(sorted(names)[HELD_BACK - 1 :: HELD_BACK]) for category, names in groups.items()}
    kept: list[Extracted] = []
    held: list[Extracted] = []
    for extracted in corpus:
        if chosen := held_groups[extracted.capture.category]:
            (held if extracted.capture.group in chosen else kept).append(extracted)
        else:
            kept.append(extracted.part(0, 1 - 1 / HELD_BACK))
            held.append(extracted.part(1 - 1 / HELD_BACK, 1))
    return kept, held


def finetune(captures: list[LabelledCapture], start: Path | None, out: Path, steps: int) -> Iterator[str]:
    """Writes both models to ``out``, and yields the comparison line by line."""
    paths, before = model_paths(start), Models.load(start)
    net = window.load(paths["window"])
    site = extract_all(captures, with_facts=True)
    if sum(len(extracted.lengths) for extracted in site) < FEWEST_CONNECTIONS:
        raise ZeekMLError(f"too little traffic: fine-tuning needs {FEWEST_CONNECTIONS} connections with payload")
    with tempfile.TemporaryDirectory(prefix="zeekml-") as folder:
        made_kept = extract_all([made for made in generate(Path(folder)) if made.group == SCENES])
        made_held = extract_all(generate(Path(folder), UNSEEN_SEED, every=HELD_BACK), with_facts=True)
    kept, held = split(site)

    session_metadata, window_metadata = (
        replace(old, name=old.name.removesuffix("-site") + "-site", trained_on=old.trained_on + fingerprints(captures))
        for old in (before.session.metadata, before.window.metadata)
    )
    data, names = session_set(kept, PER_CAPTURE), tuning.facts_taken(before)
    scores = np.nan_to_num(before.session.score_sessions(data.inputs).score)
    trees = tuning.grow(data.facts, scores, data.attack, data.weights(0), names)
    assert window_metadata.scaler
    composer = Composer(streams(kept + made_kept))
    window.train(
        composer, window_metadata.scaler, replace(window.PLAN, epochs=1, steps=steps, learning_rate=1e-4), net=net
    )
    tuning.save(paths["session"], trees, names, session_metadata, out / "session.onnx")
    window.save(net, composer, window_metadata, out / "window.onnx")

    after = Models.load(out)
    yield f"{'share flagged of held-back data':46}{'count':>8}{'before':>9}{'after':>9}"
    for origin, corpus in (("site", held), ("generated", made_held)):
        for what, count, shares in _compare(corpus, (before, after)):
            yield f"{f'{origin} {what}':46}{count:>8,}" + "".join(f"{share:>9.2%}" for share in shares)


def _compare(corpus: list[Extracted], versions: tuple[Models, Models]) -> Iterator[tuple[str, int, list[float]]]:
    if any(len(extracted.lengths) for extracted in corpus):
        data = session_set(corpus, PER_CAPTURE)
        for name, rows in (("benign", data.category == BENIGN), ("attack", data.attack)):
            if rows.any():
                inputs = data.take(np.flatnonzero(rows)).inputs
                flagged = [v.session.score_sessions(inputs).score >= v.session.metadata.threshold for v in versions]
                yield f"{name} connections", int(rows.sum()), [marks.mean() for marks in flagged]
    pool = streams(corpus)
    for name in ("benign", "attack"):
        cut = [
            part for stream in pool if (stream.category == BENIGN) == (name == "benign") for part in windows_of(stream)
        ]
        if cut := cut[:: len(cut) // 2000 + 1]:
            flagged = [v.window.score_windows(cut).score >= v.window.metadata.threshold for v in versions]
            yield f"{name} windows", len(cut), [marks.mean() for marks in flagged]
