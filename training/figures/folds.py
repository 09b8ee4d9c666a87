"""Shares the publishers out among folds."""

import numpy as np

from zeekml.evaluation.labels import LabelledCapture

FOLDS = 5


def publisher_folds(captures: list[LabelledCapture], count: int = FOLDS) -> list[set[str]]:
    """Each fold gets a like share of every category's publishers. It goes by the manifest alone."""
    publishers, publisher_of = np.unique([capture.publisher for capture in captures], return_inverse=True)
    categories, category_of = np.unique([capture.category for capture in captures], return_inverse=True)
    sizes = np.zeros((len(publishers), len(categories)))
    np.add.at(sizes, (publisher_of, category_of), 1)
    sizes = np.sqrt(sizes) / np.sqrt(sizes).sum(axis=0)
    folds: list[set[str]] = [set() for _ in range(count)]
    load = np.zeros((count, len(categories)))
    for publisher in np.argsort(-sizes.sum(axis=1), kind="stable"):
        lightest = int(np.argmin(load @ sizes[publisher]))
        folds[lightest].add(str(publishers[publisher]))
        load[lightest] += sizes[publisher]
    return folds
