"""Computes all per-connection features of a batch."""

from dataclasses import dataclass

import numpy as np

from zeekml.features.flow import COLUMN, flow_features
from zeekml.features.images import session_images
from zeekml.features.packets import Packets, decode, is_run_start
from zeekml.features.payload import session_bytes
from zeekml.sensors.batch import PACKET_BUDGET, SECOND, SESSION, UDP, Batch

PACKET_FIELDS = ("direction", "payload_length", "gap", "flags")
"""Direction is 1 forward, -1 backward and 0 after the last packet. The gap is in seconds."""

_PRIVILEGED, _EPHEMERAL = 1024, 32768


@dataclass(frozen=True)
class Features:
    """One row per connection of ``batch``."""

    batch: Batch
    swapped: np.ndarray
    """The forward direction is from the batch's responder."""
    ports: np.ndarray
    """Source and destination port of the forward direction."""
    payload: np.ndarray
    payload_length: np.ndarray
    pattern: np.ndarray
    """``PACKET_FIELDS`` of the first 32 packets."""
    flow: np.ndarray
    """The 78 features. "Dst Port" is 0 where the port may be ephemeral."""

    def scorable(self) -> np.ndarray:
        """The rows that the session model is to score."""
        return np.flatnonzero((self.batch.duties & SESSION > 0) & (self.payload_length > 0))

    def session_inputs(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """All that a session model may take, by the name of its input."""
        return {"image": session_images(self.payload[rows]), "packets": self.pattern[rows], "flow": self.flow[rows]}

    def totals(self, rows: np.ndarray) -> np.ndarray:
        """As ``Batch.totals``, but never less than the packets show."""
        shown = self.flow[rows, COLUMN["Tot Fwd Pkts"] : COLUMN["TotLen Bwd Pkts"] + 1].astype(np.int64)
        return np.maximum(self.batch.totals[rows], np.where(self.swapped[rows, None], shown[:, [1, 0, 3, 2]], shown))

    def flow_table(self) -> np.ndarray:
        """The 78 features with every destination port, for people."""
        table = self.flow.copy()
        table[:, COLUMN["Dst Port"]] = self.ports[:, 1]
        return table


def extract(batch: Batch) -> Features:
    packets = decode(batch)
    ports = np.where(packets.swapped[:, None], batch.ports[:, ::-1], batch.ports)
    source, destination = ports.T
    chosen = (packets.opened | (batch.protocols == UDP)) & (source >= _PRIVILEGED) & (destination < _EPHEMERAL)
    service_port = destination * ((destination < _PRIVILEGED) | chosen)
    payload, lengths = session_bytes(packets, batch.protocols)
    flow = flow_features(packets, batch.protocols, service_port)
    return Features(batch, packets.swapped, ports, payload, lengths, _pattern(packets), flow)


def _pattern(packets: Packets) -> np.ndarray:
    starts = is_run_start(packets.connection)
    position = np.arange(len(starts)) - np.flatnonzero(starts)[np.cumsum(starts) - 1]
    gap = np.diff(packets.time, prepend=0).clip(0) * ~starts / SECOND
    fields = np.array([1 - 2 * packets.backward, packets.payload_length, gap, packets.flags], np.float32).T
    pattern = np.zeros((packets.connections, PACKET_BUDGET, len(PACKET_FIELDS)), np.float32)
    kept = position < PACKET_BUDGET
    pattern[packets.connection[kept], position[kept]] = fields[kept]
    return pattern
