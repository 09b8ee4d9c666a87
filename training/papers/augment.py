"""The session paper's augmentation of rare classes, and one of our own against learning ciphertext by heart."""

import numpy as np
from scipy import ndimage

_APPLICATION_DATA, _RECORD_HEADER = 0x17, 5

RARE = 0.5
"""A class below this share of the median class size is filled up to it."""


def with_rare_classes_augmented(images: np.ndarray, labels: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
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


def looks_random(images: np.ndarray) -> np.ndarray:
    """Whether each payload has nearly as many different bytes as ciphertext of its length would."""
    payloads = [image.tobytes().rstrip(b"\0") for image in images]
    lengths, distinct = np.array([(len(payload), len(set(payload))) for payload in payloads]).reshape(-1, 2).T
    return (lengths >= 16) & (distinct >= 0.9 * 256 * (1 - (255 / 256) ** lengths))


def scrambled(images: np.ndarray, chosen: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Renews the chosen payloads' bytes after a TLS record's header, in place. Zeros stay, and with them the length."""
    payloads = images.reshape(len(images), -1)
    chosen = chosen & (payloads[:, 0] == _APPLICATION_DATA)
    rest = payloads[chosen, _RECORD_HEADER:]
    payloads[chosen, _RECORD_HEADER:] = rng.integers(1, 256, rest.shape, np.uint8) * (rest > 0)
    return images
