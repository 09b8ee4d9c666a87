"""The two kinds of image."""

from dataclasses import dataclass

import numpy as np

SESSION_SIDE = 28
WINDOW_SIZE = 224
WINDOW_STRIDE = 112


def session_images(payload: np.ndarray) -> np.ndarray:
    """Rows of 784 bytes as grey images."""
    return payload.reshape(-1, SESSION_SIDE, SESSION_SIDE)


@dataclass(frozen=True)
class Scaler:
    """Maps each feature's range in the training data to [-1, 1], and clips what lies outside it."""

    low: np.ndarray
    high: np.ndarray
    log: bool
    """Take log(2 + x) first. Features are -1 at the least."""

    @classmethod
    def fit(cls, flows: np.ndarray, log: bool) -> "Scaler":
        values = cls._compress(flows.reshape(-1, flows.shape[-1]), log)
        return cls(values.min(axis=0), values.max(axis=0), log)

    @staticmethod
    def _compress(flows: np.ndarray, log: bool) -> np.ndarray:
        flows = flows.astype(np.float32, copy=False)
        return np.log(np.maximum(flows, -1) + 2) if log else flows

    def __call__(self, flows: np.ndarray) -> np.ndarray:
        scaled = self._compress(flows, self.log) - self.low
        scaled *= 2 / np.where(self.high > self.low, self.high - self.low, np.float32(np.inf))
        scaled -= 1
        return scaled.clip(-1, 1, out=scaled)


def mirrored(size: int, target: int) -> np.ndarray:
    """Indices that extend ``size`` items to ``target`` by reflection: 0 1 2 2 1 0 0 1 ..."""
    place = np.arange(target) % (2 * size)
    return np.minimum(place, 2 * size - 1 - place)


def window_images(scaled: np.ndarray, width: int = WINDOW_SIZE) -> np.ndarray:
    """Scaled windows (n, 224, features) as images (n, 3, 224, width).

    The channels are the values, their difference from flow to flow, and their difference from feature to
    feature. Columns beyond the features mirror them.
    """
    images = np.empty((len(scaled), 3, scaled.shape[1], width), np.float32)
    values, by_time, by_feature = images.swapaxes(0, 1)
    values[:] = scaled if width == scaled.shape[2] else scaled[:, :, mirrored(scaled.shape[2], width)]
    np.subtract(values[:, 1:], values[:, :-1], out=by_time[:, 1:])
    by_time[:, 0] = -by_time[:, 1]
    # Straight across the ends of the rows, which is quicker. That spoils only the first column.
    flat_values, _, flat_by_feature = images.reshape(len(images), 3, scaled.shape[1] * width).swapaxes(0, 1)
    np.subtract(flat_values[:, 1:], flat_values[:, :-1], out=flat_by_feature[:, 1:])
    by_feature[:, :, 0] = -by_feature[:, :, 1]
    differences = images[:, 1:]
    low, high = differences.min(axis=(2, 3), keepdims=True), differences.max(axis=(2, 3), keepdims=True)
    differences -= (low + high) / 2
    differences *= 2 / np.where(high > low, high - low, np.float32(np.inf))
    return images
