"""Labelled images for the session paper's experiments: images, the name of each one's class, and which are held out."""

from pathlib import Path

import numpy as np

from training.data import class_folders
from training.data.cache import cached, digest, of_captures, of_code
from training.data.corpus import extract_all, training_captures
from training.image_trees.data import folds, session_set
from zeekml.evaluation.labels import BENIGN
from zeekml.features.images import session_images

Labelled = tuple[np.ndarray, np.ndarray, np.ndarray]


def from_classes(source: Path, fine: bool, with_headers: bool) -> Labelled:
    loaded = class_folders.load(source, with_headers)
    return (session_images(loaded.payload), np.char.lower(loaded.fine if fine else loaded.coarse), loaded.is_test)


def from_captures(manifest: Path, out: Path) -> Labelled:
    """The train split, weighted as for the default model. A quarter of its groups is held out."""

    captures = training_captures(manifest)

    def prepare() -> Labelled:
        data = session_set(extract_all(captures))
        data = data.take(np.flatnonzero(data.pure | (data.service == "http") | ~data.attack))
        held = folds(data) == 0
        kept = np.flatnonzero(~held)
        drawn = np.random.default_rng(0).choice(kept, len(kept), p=data.take(kept).weights(0))
        rows = np.concatenate([np.sort(drawn), np.flatnonzero(held)])
        return data.image[rows], np.where(data.attack, data.category, BENIGN)[rows], held[rows]

    return cached(out, "sessions", digest(of_captures(captures), of_code(from_captures)), prepare)
