"""A clip is what the built-in sensor reports of some connections, in a form that can be moved in time and address."""

import socket
import tempfile
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from training.traffic.packets import Packet, write_pcap
from zeekml.sensors.batch import FIRST, TCP, UDP, WAIT, Batch
from zeekml.sensors.builtin import tracker
from zeekml.sensors.capture.files import Capture
from zeekml.sensors.headers import Bytes

MOST_REPORTS = 2048
COLUMNS = ("ports", "protocols", "starts", "reported", "marks", "totals", "totals_before", "latest", "packet_counts")
"""Those of a ``Batch`` that a clip has under the same name."""
REPORT = np.dtype(
    [("story", "i4"), ("connection", "i4"), ("sample", "i4"), ("hosts", "u4", 2), ("ports", "i4", 2)]
    + [(name, "i2") for name in ("protocols", "marks", "packet_counts")]
    + [(name, "i8") for name in ("starts", "reported", "latest")]
    + [("totals", "i8", 4), ("totals_before", "i8", 4)]
)
PACKET = np.dtype([("time", "i8"), ("length", "i4"), ("backward", "?")])
"""The time counts from the connection's start. A backward packet is the responder's."""

Clip = np.ndarray
"""Of ``REPORT``, in the order of reporting. Hosts are IPv4 addresses as numbers."""


class Sample(NamedTuple):
    """The packets of one report. All copies of the report share them."""

    frames: bytes
    packets: bytes


def number(address: str) -> int:
    return int.from_bytes(socket.inet_aton(address), "big")


def dotted(address: int) -> str:
    return socket.inet_ntoa(int(address).to_bytes(4, "big"))


def is_private(address: int) -> bool:
    return address >> 24 in (10, 127) or address >> 20 == 0xAC1 or address >> 16 in (0xC0A8, 0xA9FE)


def is_one_host(address: int) -> bool:
    return 0 < address >> 24 < 224 and address & 255 != 255


def firsts(clip: Clip) -> Clip:
    """One report for each connection."""
    return clip[clip["marks"] & FIRST > 0]


def only(clip: Clip, connections: np.ndarray) -> Clip:
    """All reports of these connections, the first of which now begins at time 0."""
    part = clip[np.isin(clip["connection"], connections)]
    return shifted(part, WAIT - part["reported"].min()) if len(part) else part


def shifted(clip: Clip, by: int | np.ndarray) -> Clip:
    moved = clip.copy()
    for name in ("starts", "reported", "latest"):
        moved[name] += by
    return moved


def are_lookups(clip: Clip) -> np.ndarray:
    return (clip["ports"][:, 1] == 53) & (clip["protocols"] == UDP)


def have_ports(clip: Clip) -> np.ndarray:
    return np.isin(clip["protocols"], (TCP, UDP))


class Library:
    """Makes clips, and holds their packets."""

    def __init__(self) -> None:
        self.samples = [Sample(b"", b"")]

    def read(self, path: Path) -> Clip:
        """The IPv4 connections among the capture's first reports."""
        batch = next(tracker.batches(Capture(path)))
        clip = np.zeros(len(batch), REPORT)
        for name in COLUMNS:
            clip[name] = getattr(batch, name)
        clip["connection"] = [int(uid[1:]) for uid in batch.uids]
        clip["hosts"] = np.reshape([0 if ":" in host else number(host) for host in batch.hosts], (-1, 2))
        clip["sample"] = len(self.samples) + np.arange(len(batch))
        self.samples += _samples(batch, clip)[:MOST_REPORTS]
        clip = clip[:MOST_REPORTS]
        return only(clip, clip["connection"][clip["hosts"].all(axis=1)])

    def make(self, packets: Iterable[Packet]) -> Clip:
        with tempfile.TemporaryDirectory() as folder:
            return self.read(write_pcap(Path(folder, "made.pcap"), packets))


def _samples(batch: Batch, clip: Clip) -> list[Sample]:
    report = np.repeat(np.arange(len(batch)), batch.packet_counts)
    buffer, at, hosts = Bytes(batch.frames), batch.frame_starts, clip["hosts"][report]
    from_other_port = buffer.u16(at + 4 * (buffer.u8(at) & 15)) != batch.ports[report, 0]
    packets = np.zeros(len(report), PACKET)
    packets["time"] = batch.times - batch.starts[report]
    packets["length"] = batch.frame_ends - at
    packets["backward"] = np.where(hosts[:, 0] == hosts[:, 1], from_other_port, buffer.u32(at + 12) != hosts[:, 0])
    bounds = np.cumsum([0, *batch.packet_counts]).tolist()
    offsets = [*at.tolist(), len(batch.frames)]
    return [
        Sample(batch.frames[offsets[first] : offsets[last]], packets[first:last].tobytes())
        for first, last in pairwise(bounds)
    ]


def as_batch(reports: Clip, samples: list[Sample], clock: int) -> Batch:
    """The packets get their report's times, addresses and originator's port. Checksums are left as they were."""
    own = [samples[index] for index in reports["sample"].tolist()]
    frames = np.frombuffer(b"".join(sample.frames for sample in own), np.uint8).copy()
    packets = np.frombuffer(b"".join(sample.packets for sample in own), PACKET)
    report = np.repeat(np.arange(len(reports)), reports["packet_counts"])
    ends = np.cumsum(packets["length"], dtype=np.int64)
    starts = ends - packets["length"]

    def write(at: np.ndarray, values: np.ndarray, kind: str) -> None:
        size = np.dtype(kind).itemsize
        frames[at[:, None] + np.arange(size)] = values.astype(kind).view(np.uint8).reshape(-1, size)

    # A later report may hold an empty frame, which only separates two others.
    rows = np.flatnonzero(packets["length"])
    at, backward, owner = starts[rows], packets["backward"][rows].astype(int), report[rows]
    write(at + 12, reports["hosts"][owner, backward], ">u4")
    write(at + 16, reports["hosts"][owner, 1 - backward], ">u4")
    port_at = at + 4 * (frames[at] & 15) + 2 * backward
    has_port = have_ports(reports)[owner] & (port_at + 2 <= ends[rows])
    write(port_at[has_port], reports["ports"][owner[has_port], 0], ">u2")

    return Batch(
        clock=clock,
        uids=list(map("C{}x{}".format, reports["story"].tolist(), reports["connection"].tolist())),
        hosts=list(map(dotted, reports["hosts"].ravel().tolist())),
        vlans=[],
        times=packets["time"] + reports["starts"][report],
        frame_starts=starts,
        frame_ends=ends,
        frames=frames.tobytes(),
        **{name: reports[name].astype(np.int64) for name in COLUMNS},
    )


def story_of(uid: str) -> int:
    return int(uid[1:].partition("x")[0])
