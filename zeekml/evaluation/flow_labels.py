"""Labels per connection, from a table of flows as public data sets ship them."""

import ipaddress
import re
from collections import Counter, defaultdict
from functools import lru_cache
from pathlib import Path

from zeekml.errors import ZeekMLError
from zeekml.evaluation import tables
from zeekml.evaluation.row_labels import Labels, about_traffic, label_columns, row_category

_COLUMNS = {
    "source address": r"(ipv4)?(src|source|s|idorig)(ip|addr|address|h)",
    "source port": r"(l4)?(src|source|s|idorig)(port|p)",
    "destination address": r"(ipv4)?(dst|dest|destination|d|idresp)(ip|addr|address|h)",
    "destination port": r"(l4)?(dst|dest|destination|d|ds|idresp)(port|p)",
}
_CAUSES_NAMED = 10
AMBIGUOUS = ""
"""The table gives these endpoints more than one label. Its times cannot settle that: they name no time zone."""

Key = tuple[tuple[str, int], ...]


def key_of(hosts: tuple[str, str], ports: tuple[int, int]) -> Key:
    return tuple(sorted(zip(hosts, ports, strict=True)))


def read_flow_labels(path: Path) -> tuple[dict[Key, str], list[str]]:
    """Categories by endpoints, in either direction, and warnings about the rows that were left out."""
    lines = tables.rows(path)
    header = tables.plain_header(next(lines, (0, []))[1])
    endpoints, columns = _endpoint_columns(path, header), label_columns(path, header)

    flows: defaultdict[Labels, list[Key]] = defaultdict(list)
    unreadable = []
    for number, cells in lines:
        try:
            if "".join(cells[len(header) :]).strip():
                raise ValueError("more cells than the header has")
            source, source_port, destination, destination_port = (cells[column].strip() for column in endpoints)
            key = key_of((_address(source), _address(destination)), (_port(source_port), _port(destination_port)))
            flows[tuple(cells[column].strip() for column in columns)].append(key)
        except (IndexError, ValueError):
            unreadable.append(number)

    names = [header[column] for column in columns]
    ignored = about_traffic(names, flows)
    labels, left_out = _categories(flows, ignored)
    warnings = [f"{len(unreadable):,} rows cannot be read, the first on line {unreadable[0]}"] if unreadable else []
    if left_out:
        causes = [f"{count:,} with {cause}" for cause, count in left_out.most_common(_CAUSES_NAMED)]
        causes += ["and others"] * (len(left_out) > _CAUSES_NAMED)
        warnings.append(f"{left_out.total():,} rows were left out: {', '.join(causes)}")
    if not labels:
        advice = "label each flow 'benign' or 'attack', or with a category"
        problem = "no row has readable addresses, ports and a known label"
        raise ZeekMLError(f"{path}: {'; '.join([problem, *warnings, advice])}")
    warnings += [
        f"the column {names[at]!r} has other values for benign rows, so it was not taken for labels" for at in ignored
    ]
    return labels, [f"{path}: {warning}" for warning in warnings]


def _endpoint_columns(path: Path, header: list[str]) -> list[int]:
    columns = []
    for what, pattern in _COLUMNS.items():
        found = [at for at, name in enumerate(header) if re.fullmatch(pattern, tables.column_key(name))]
        if not found:
            raise ZeekMLError(f"{path}: the first row must be the header, and names no column for the {what}")
        if len(found) > 1:
            raise ZeekMLError(
                f"{path}: {' and '.join(repr(header[at]) for at in found)} may each be the {what}; keep one"
            )
        columns += found
    return columns


def _categories(flows: dict[Labels, list[Key]], ignored: list[int]) -> tuple[dict[Key, str], Counter[str]]:
    """The category of each flow, and by cause how many rows have none."""
    labels: dict[Key, str] = {}
    left_out: Counter[str] = Counter()
    for cells, keys in flows.items():
        try:
            category = row_category(tuple(cell for at, cell in enumerate(cells) if at not in ignored))
        except ValueError as error:
            left_out[str(error)] += len(keys)
            continue
        for key in keys:
            if labels.setdefault(key, category) != category:
                labels[key] = AMBIGUOUS
    return labels, left_out


@lru_cache(1 << 16)
def _address(text: str) -> str:
    return str(ipaddress.ip_address(text))


def _port(text: str) -> int:
    """Flows without ports have a dash or nothing. Tables that went through pandas have 80.0."""
    return int(text, 16) if text.startswith("0x") else int(text.removesuffix(".0").strip("-") or 0)
