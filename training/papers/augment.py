"""The session paper's augmentation of rare classes."""

import numpy as np
from scipy import ndimage

RARE = 0.5
"""A class below this share of the median class size is filled up to it."""


def with_rare_classes_augmented(
    images: np.ndarray, labels: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    rng, sizes = np.random.default_rng(seed), np.bincount(labels)
    wanted = int(RARE * np.median(sizes))
    extra = [
        rng.choice(np.flatnonzero(labels == label), wanted - size)
        for label, size in enumerate(sizes)
        if 0 < size < wanted
    ]
    if not extra:
        return images, labels
    rows = np.concatenate(extra)
    copies = images[rows].astype(np.float32)
    flipped, mirrored, noisy, filtered = rng.permutation(len(rows)) % 4 == np.arange(4)[:, None]
    copies[flipped] = copies[flipped, ::-1]
    copies[mirrored] = copies[mirrored, :, ::-1]
    copies[noisy] += rng.normal(0, 4, copies[noisy].shape)
    copies[filtered] = ndimage.gaussian_filter(copies[filtered], (0, 0.5, 0.5))
    return np.concatenate([images, copies.round().clip(0, 255).astype(np.uint8)]), np.concatenate(
        [labels, labels[rows]]
    )
