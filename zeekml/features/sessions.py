"""What a session model scores: the first payload of a connection, or a later exchange in it."""

from dataclasses import dataclass, fields

import numpy as np

from zeekml.features.flow import flow_features
from zeekml.features.images import session_images
from zeekml.features.packets import Packets, is_run_start, start_of_own_run
from zeekml.features.payload import session_bytes
from zeekml.sensors.batch import PACKET_BUDGET, SECOND, UDP

PACKET_FIELDS = ("direction", "payload_length", "gap", "flags")
"""Direction is 1 forward, -1 backward and 0 after the last packet. The gap is in seconds."""

PRIVILEGED, _EPHEMERAL = 1024, 32768


@dataclass(frozen=True)
class Sessions:
    report: np.ndarray
    """Each session's row in the batch."""
    payload: np.ndarray
    length: np.ndarray
    """How many bytes of ``payload`` are not padding."""
    pattern: np.ndarray
    """``PACKET_FIELDS`` of the first 32 packets."""
    flow: np.ndarray
    """The 78 features. "Dst Port" is 0 where the port may be ephemeral."""

    @classmethod
    def of(cls, packets: Packets, report: np.ndarray, protocols: np.ndarray, ports: np.ndarray) -> "Sessions":
        """One for each of the packets' connections. ``ports`` are the forward direction's."""
        source, destination = ports.T
        is_chosen = (packets.opened | (protocols == UDP)) & (source >= PRIVILEGED) & (destination < _EPHEMERAL)
        service_port = destination * ((destination < PRIVILEGED) | is_chosen)
        payload, length = session_bytes(packets, protocols)
        return cls(report, payload, length, _pattern(packets), flow_features(packets, protocols, service_port))

    def __len__(self) -> int:
        return len(self.report)

    def take(self, rows: np.ndarray | slice) -> "Sessions":
        return Sessions(*(getattr(self, column.name)[rows] for column in fields(self)))

    def followed_by(self, more: "Sessions") -> "Sessions":
        return Sessions(*(np.concatenate([getattr(self, c.name), getattr(more, c.name)]) for c in fields(self)))

    def inputs(self) -> dict[str, np.ndarray]:
        """All that a session model may take, by the name of its input."""
        return {"image": session_images(self.payload), "packets": self.pattern, "flow": self.flow}

    def text(self, row: int) -> bytes:
        return self.payload[row, : self.length[row]].tobytes()


def _pattern(packets: Packets) -> np.ndarray:
    position = np.arange(len(packets.connection)) - start_of_own_run(packets.connection)
    direction = np.where(packets.backward, -1, 1)
    gap = np.diff(packets.time, prepend=0).clip(0) * ~is_run_start(packets.connection) / SECOND
    values = np.array([direction, packets.payload_length, gap, packets.flags], np.float32).T
    pattern = np.zeros((packets.connections, PACKET_BUDGET, len(PACKET_FIELDS)), np.float32)
    kept = position < PACKET_BUDGET
    pattern[packets.connection[kept], position[kept]] = values[kept]
    return pattern
