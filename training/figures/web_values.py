"""The values of web-parameters.csv, awkward ordinary values, and captures in which a browser sends values."""

import csv
import re
import zlib
from pathlib import Path
from random import Random
from typing import NamedTuple
from urllib.parse import quote_plus

from training.traffic import messages, text
from training.traffic.packets import conversation, write_pcap

ORDINARY = "norm"
"""The table's kind for values that are no attack."""
STUDIED, KEPT_BACK = "studied", "kept back"
"""The halves. Rules may be changed after reading mistakes in the first, and never in the second."""

_SERVER = "203.0.113.80", 80
_HOST = "www.shop.example"
_AGENT = (
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0 Safari/537.36"
)
_CHROME = [
    "Host: {host}",
    "Connection: keep-alive",
    "Upgrade-Insecure-Requests: 1",
    "User-Agent: {agent}",
    "Accept: text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,image/apng,*/*;q=0.8",
    "{referer}",
    "Accept-Encoding: gzip, deflate",
    "Accept-Language: en-US,en;q=0.9",
]
_SECONDS_APART = 2
_CLIENTS = 60_000


class Value(NamedTuple):
    text: str
    kind: str
    half: str


def web_parameters(path: Path) -> list[Value]:
    """The rows of the table. Values of one template are all in the same half."""
    with path.open(newline="", encoding="utf-8") as file:
        rows = [(row["payload"], row["attack_type"]) for row in csv.DictReader(file)]
    return [Value(value, kind, half_of(value if kind == ORDINARY else skeleton(value))) for value, kind in rows]


def awkward_values() -> list[Value]:
    """Ordinary values with the signs and words of attacks. They are model-written, and no generator knows them.

    The file has one a line, with "⏎" for a line break.
    """
    lines = Path(__file__).with_name("awkward_values.txt").read_text(encoding="utf-8").splitlines()
    return [Value(line.replace("⏎", "\n"), ORDINARY, half_of(line)) for line in lines]


def half_of(name: str) -> str:
    return (STUDIED, KEPT_BACK)[zlib.crc32(name.encode()) % 2]


def skeleton(value: str) -> str:
    """What the values of one template share: their first different words, without numbers, signs and random names.

    Both ``1') and sleep(5) and ('abcd'='abcd`` and ``-7" and sleep(9)#`` give "and sleep".
    """
    without_names = re.sub(r"""(['"])%?[a-z]{4}\b|\bas [a-z]{4}\b|0x[0-9a-f]+""", " ", value.lower())
    words = dict.fromkeys(re.findall(r"[a-z_]{2,}", without_names))
    return " ".join(list(words)[:6])


def captures(values: list[str], path: Path) -> Path:
    """Write a capture in which a browser sends each value on a connection of its own, by turns in a query and a form.

    The value of a connection is ``values[index_of(its client's address)]``. No two have the same client, up to 60,000.
    """
    rng, packets = Random(0), []
    for index, value in enumerate(values):
        field = f"{rng.choice(('q', 'id', 'name', 'search'))}={quote_plus(value)}"
        target, body = ("/search", field.encode()) if index % 2 else (f"/search?{field}", b"")
        request = messages.request(rng, (_AGENT, _CHROME), _HOST, target, body, referer=True)
        answer = messages.response(rng, f"<html><body>{text.words(rng, 5, 40)}</body></html>".encode())
        client = _client(index), text.ephemeral_port(rng)
        packets += conversation(_SECONDS_APART * index, client, _SERVER, [(0, request), (1, answer)])
    return write_pcap(path, packets)


def _client(index: int) -> str:
    network, host = divmod(index % _CLIENTS, 250)
    return f"10.1.{network}.{host + 1}"


def index_of(client: str) -> int:
    _, _, network, host = map(int, client.split("."))
    return 250 * network + host - 1
