"""Changes what tells a payload's source and year apart, so that a model cannot lean on it."""

import re
from random import Random

import numpy as np

from training.traffic import messages, text
from zeekml.features.protocols.service import identify
from zeekml.features.sessions import PACKET_FIELDS
from zeekml.sensors.batch import SESSION_BYTES, TCP

_AGENT = re.compile(rb"(?<=\nUser-Agent: )Mozilla/[45]\.0 \([^\r\n]*")
_SERVER = re.compile(rb"(?<=\nServer: )[^\r\n]*")
_DATE = re.compile(rb"[A-Z][a-z]{2}, \d\d[ -][A-Z][a-z]{2}[ -]\d{4} \d\d:\d\d:\d\d GMT")
_LANGUAGE = re.compile(rb"(?<=\nAccept-Language: )[a-zA-Z-]+")
_ADDRESS = re.compile(r"[\d.]+|.*:.*")
AGENT_SWAPS = 0.6


def disguised(images: np.ndarray, lengths: np.ndarray, seed: int) -> np.ndarray:
    """Swap browsers' user agents, host names, servers, languages and dates for made-up ones."""
    rng = Random(seed)
    result = images.reshape(-1, SESSION_BYTES).copy()
    for row, length in zip(result, lengths.tolist(), strict=True):
        payload = row[:length].tobytes()
        service = identify(payload, TCP, (0, 0))
        if service.server and not _ADDRESS.fullmatch(service.server) and rng.random() < 0.6:
            name = text.host_name(rng)
            if service.name == "ssl":
                name = (text.words(rng, 60, 60, "") + name)[-len(service.server) :]
            payload = payload.replace(service.server.encode(), name.encode())
        if service.name == "http":
            if rng.random() < AGENT_SWAPS:
                payload = _AGENT.sub(messages.browser(rng)[0].encode(), payload)
            if rng.random() < 0.7:
                payload = _SERVER.sub(rng.choice(messages.SERVERS).encode(), payload)
            payload = _LANGUAGE.sub(rng.choice(messages.LANGUAGES).encode(), payload)
            payload = _DATE.sub(lambda _: messages.date(rng).encode(), payload)
        row[:] = np.frombuffer(payload[:SESSION_BYTES].ljust(SESSION_BYTES, b"\0"), np.uint8)
    return result.reshape(images.shape)


def retimed(packets: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The same packets on a faster or slower machine and, for half of them, with the server farther away."""
    result, shape = packets.copy(), (len(packets), 1)
    direction, gap = (result[:, :, PACKET_FIELDS.index(name)] for name in ("direction", "gap"))
    answer = (direction < 0) & (np.roll(direction, 1, axis=1) > 0)
    gap += answer * 10 ** rng.uniform(-2.5, -0.5, shape) * (rng.random(shape) < 0.5)
    gap *= 10 ** rng.normal(0, 0.15, shape)
    return result
