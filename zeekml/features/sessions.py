"""What a session model scores: the first payload of a connection, or a later exchange in it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from zeekml.features.activity import texts
from zeekml.features.arrays import is_run_start, start_of_own_run, steps
from zeekml.features.flow import flow_features
from zeekml.features.images import session_images
from zeekml.features.packets import Packets
from zeekml.features.payload import session_bytes
from zeekml.sensors.batch import PACKET_BUDGET, SECOND, SESSION_BYTES, UDP

PACKET_FIELDS = ("direction", "payload_length", "gap", "flags")
"""Direction is 1 forward, -1 backward and 0 after the last packet. The gap is in seconds."""

PRIVILEGED, _EPHEMERAL = 1024, 32768
INPUTS = ("image", "packets", "flow")


@dataclass(frozen=True)
class Sessions:
    """A model takes only some of their inputs, so each is worked out when it is first asked for."""

    report: np.ndarray
    """Each session's row in the batch."""
    texts: np.ndarray
    """Its payload, as ``bytes``."""
    length: np.ndarray
    _make_pattern: Callable[[], np.ndarray]
    _make_flow: Callable[[], np.ndarray]

    @classmethod
    def of(cls, packets: Packets, report: np.ndarray, protocols: np.ndarray, ports: np.ndarray) -> "Sessions":
        """One for each of the packets' connections. ``ports`` are the forward direction's."""
        source, destination = ports.T
        is_chosen = (packets.opened | (protocols == UDP)) & (source >= PRIVILEGED) & (destination < _EPHEMERAL)
        service_port = destination * ((destination < PRIVILEGED) | is_chosen)
        payload, length = session_bytes(packets, protocols)
        make_flow = partial(flow_features, packets, protocols, service_port)
        return cls(report, texts(payload), length, partial(_pattern, packets), make_flow)

    def __len__(self) -> int:
        return len(self.report)

    @cached_property
    def payload(self) -> np.ndarray:
        """A row of 784 bytes for each, padded with zeros."""
        return self.texts.astype(f"S{SESSION_BYTES}").view(np.uint8).reshape(-1, SESSION_BYTES)

    @cached_property
    def pattern(self) -> np.ndarray:
        """``PACKET_FIELDS`` of the first 32 packets."""
        return self._make_pattern()

    @cached_property
    def flow(self) -> np.ndarray:
        """The 78 features. "Dst Port" is 0 where the port may be ephemeral."""
        return self._make_flow()

    def take(self, rows: np.ndarray | slice) -> "Sessions":
        return Sessions(
            self.report[rows], self.texts[rows], self.length[rows], lambda: self.pattern[rows], lambda: self.flow[rows]
        )

    def followed_by(self, more: "Sessions") -> "Sessions":
        def both(name: str) -> np.ndarray:
            return np.concatenate([getattr(self, name), getattr(more, name)])

        return Sessions(both("report"), both("texts"), both("length"), partial(both, "pattern"), partial(both, "flow"))

    def inputs(self, names: Collection[str] = INPUTS) -> dict[str, np.ndarray]:
        """What a session model may take, by the name of its input."""
        makers = lambda: session_images(self.payload), lambda: self.pattern, lambda: self.flow
        return {name: make() for name, make in zip(INPUTS, makers, strict=True) if name in names}

    def text(self, row: int) -> bytes:
        return self.texts[row]


def _pattern(packets: Packets) -> np.ndarray:
    position = np.arange(len(packets.connection)) - start_of_own_run(packets.connection)
    direction = np.where(packets.backward, -1, 1)
    gap = steps(packets.time).clip(0) * ~is_run_start(packets.connection) / SECOND
    values = np.array([direction, packets.payload_length, gap, packets.flags], np.float32).T
    pattern = np.zeros((packets.connections, PACKET_BUDGET, len(PACKET_FIELDS)), np.float32)
    kept = position < PACKET_BUDGET
    pattern[packets.connection[kept], position[kept]] = values[kept]
    return pattern
