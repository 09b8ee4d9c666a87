"""Labels per connection, from a table of flows as public data sets ship them."""

import ipaddress
import re
from functools import lru_cache
from pathlib import Path

from zeekml.errors import ZeekMLError
from zeekml.evaluation import tables
from zeekml.evaluation.labels import label_reader

_COLUMNS = {
    "source address": r"(ipv4)?(src|source|s|idorig)(ip|addr|address|h)",
    "source port": r"(l4)?(src|source|s|idorig)(port|p)",
    "destination address": r"(ipv4)?(dst|dest|destination|d|idresp)(ip|addr|address|h)",
    "destination port": r"(l4)?(dst|dest|destination|d|ds|idresp)(port|p)",
}
AMBIGUOUS = ""
"""The table gives these endpoints more than one label. Its times cannot settle that: they name no time zone."""

Key = tuple[tuple[str, int], ...]


def key_of(hosts: tuple[str, str], ports: tuple[int, int]) -> Key:
    return tuple(sorted(zip(hosts, ports, strict=True)))


def read_flow_labels(path: Path) -> tuple[dict[Key, str], list[str]]:
    """Categories by endpoints, in either direction, and warnings about the rows that were left out."""
    lines = tables.rows(path)
    header = tables.plain_header(next(lines, (0, []))[1])
    bare = [re.sub(r"[^a-z0-9]", "", name) for name in header]
    columns = []
    for what, pattern in _COLUMNS.items():
        found = [position for position, name in enumerate(bare) if re.fullmatch(pattern, name)]
        if not found:
            raise ZeekMLError(f"{path}: no column for the {what}, so its flows cannot be found in a capture")
        columns.append(found[0])
    label_of = label_reader(path, header)

    labels: dict[Key, str] = {}
    unreadable = []
    for number, cells in lines:
        try:
            source, source_port, destination, destination_port = (cells[column].strip() for column in columns)
            key = key_of((_address(source), _address(destination)), (_port(source_port), _port(destination_port)))
            label = label_of(cells)
        except (IndexError, ValueError, OverflowError):
            label = ""
        if not label:
            unreadable.append(number)
        elif labels.setdefault(key, label) != label:
            labels[key] = AMBIGUOUS
    if not labels:
        raise ZeekMLError(f"{path}: no row has readable addresses, ports and a label")
    warning = (
        f"{path}: {len(unreadable):,} rows cannot be read, the first on line {unreadable[0]}" if unreadable else ""
    )
    return labels, [warning] if warning else []


@lru_cache(1 << 16)
def _address(text: str) -> str:
    return str(ipaddress.ip_address(text))


def _port(text: str) -> int:
    return int(text, 16) if text.startswith("0x") else int(float(text.strip("-") or 0))
