"""Session images by class: from folders of captures, as USTC-TFC2016 and Bot-IoT are published, or from a file."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from zeekml.errors import ZeekMLError
from zeekml.features.extract import extract
from zeekml.parallel import each
from zeekml.sensors.batch import FIRST, SESSION_BYTES, UDP, Batch
from zeekml.sensors.builtin.tracker import batches
from zeekml.sensors.capture.files import Capture
from zeekml.sensors.capture.find import find_captures

TEST_SHARE = 0.1


@dataclass(frozen=True)
class ClassImages:
    payload: np.ndarray
    fine: np.ndarray
    """USTC-TFC2016 has 20 such classes and Bot-IoT has 10."""
    coarse: np.ndarray
    """They have 2 and 3."""
    is_test: np.ndarray


def load(source: Path, with_headers: bool = False) -> ClassImages:
    """A folder holds COARSE/FINE.pcap or COARSE/FINE/*.pcap. Duplicates go before the split is made."""
    if source.is_file():
        if with_headers:
            raise ZeekMLError(f"{source} holds payload only; headers need a folder of captures")
        stored = np.load(source)
        coarse = np.where(stored["y"] < 10, "Benign", "Malware")
        return ClassImages(stored["x"], stored["class_names"][stored["y"]], coarse, stored["is_test"])
    captures = find_captures([source])
    folders = [capture.relative_to(source).parts for capture in captures]
    if any(len(parts) < 2 for parts in folders):
        raise ZeekMLError(f"{source}: captures belong in COARSE/FINE.pcap or COARSE/FINE/")
    images = list(each(partial(session_images, with_headers=with_headers), captures, "reading captures"))
    counts = list(map(len, images))
    fine = np.repeat([f"{parts[0]}/{Path(parts[1]).stem}" for parts in folders], counts)
    coarse = np.repeat(["DoS" if parts[0].lower() in ("dos", "ddos") else parts[0] for parts in folders], counts)
    payload = np.concatenate(images)
    unique = np.sort(np.unique(payload.view(f"V{SESSION_BYTES}"), return_index=True)[1])
    is_test = np.random.default_rng(0).random(len(unique)) < TEST_SHARE
    return ClassImages(payload[unique], fine[unique], coarse[unique], is_test)


def session_images(capture: Path, with_headers: bool = False) -> np.ndarray:
    """One row of 784 bytes for each pair of endpoints, however long they pause."""
    parts = []
    for batch in batches(Capture(capture), timeless=True):
        if with_headers:
            parts.append(np.frombuffer(b"".join(_with_headers(batch)), np.uint8).reshape(-1, SESSION_BYTES))
        else:
            parts.append(extract(batch).first_sessions().payload)
    return np.concatenate(parts)


def _with_headers(batch: Batch) -> Iterator[bytes]:
    """The paper's bytes: whole IP packets without duplicates, and UDP headers padded to 20 bytes."""
    frames = map(batch.frames.__getitem__, map(slice, batch.frame_starts.tolist(), batch.frame_ends.tolist()))
    columns = batch.packet_counts, batch.protocols, batch.has(FIRST)
    for count, protocol, is_first in zip(*(column.tolist() for column in columns), strict=True):
        session = b""
        for packet in dict.fromkeys([next(frames) for _ in range(count)]):
            after_udp = 8 + (40 if packet[0] >> 4 == 6 else (packet[0] & 15) * 4)
            session += packet[:after_udp] + bytes(12 * (protocol == UDP)) + packet[after_udp:]
        if session and is_first:
            yield session[:SESSION_BYTES].ljust(SESSION_BYTES, b"\0")
