"""Labelled captures from a manifest or from folder names."""

import hashlib
import ipaddress
import re
from dataclasses import dataclass
from pathlib import Path

from zeekml.errors import ZeekMLError
from zeekml.evaluation import tables
from zeekml.evaluation.label_words import BENIGN, CATEGORIES, OTHER_ATTACK, category_of, meaning
from zeekml.sensors.capture.find import find_captures

PAYLOAD_ATTACKS = ("malware", "web", "exfil", "lateral")
"""What the session model is there to find."""
VOLUME_ATTACKS = ("scan", "dos", "bruteforce")
"""What the window model is there to find."""

_COLUMNS = {
    **{name: name for name in ("file", "category", "split", "group", "purity", "use", "publisher", "year")},
    **dict.fromkeys(("attackerips", "attackerip", "attackers", "attacker"), "attacker_ips"),
}
"""A manifest's columns, by their ``column_key``. It may have others."""


@dataclass(frozen=True)
class LabelledCapture:
    path: Path
    category: str
    group: str
    """Captures that resemble each other. A group is never split between training and validation."""
    pure: bool = True
    """Nearly every connection is of the category. Otherwise only the capture as a whole has a label."""
    attackers: frozenset[str] = frozenset()
    may_train: bool = True
    """A manifest's ``use`` column can keep a capture for evaluation."""
    publisher: str = ""
    """Who recorded it. In a manifest that does not say, each group counts as one."""
    year: int | None = None


def fingerprints(captures: list[LabelledCapture]) -> tuple[str, ...]:
    """They recognise the captures that a model was trained on, by their size and first megabyte."""
    found = set()
    for capture in captures:
        with capture.path.open("rb") as file:
            found.add(hashlib.sha256(b"%d" % capture.path.stat().st_size + file.read(1 << 20)).hexdigest()[:12])
    return tuple(sorted(found))


def labelled_captures(source: Path, split: str | None = None, root: Path | None = None) -> list[LabelledCapture]:
    """``source`` is a manifest, or a folder laid out as CATEGORY/[GROUP/]capture."""
    captures = _from_folders(source / (split or "")) if source.is_dir() else _from_manifest(source, split, root)
    if not captures:
        raise ZeekMLError(f"{source} names no captures" + (f" of the split {split!r}" if split else ""))
    return captures


def ordinary_unless_labelled(source: Path) -> list[LabelledCapture]:
    """A manifest, or a folder with a category's subfolder, gives its labels. Anything else is benign."""
    subfolders = [category_of(path.name) for path in source.glob("*") if path.is_dir()]
    if source.suffix.lower() in (".csv", ".tsv") or set(subfolders) & {*CATEGORIES, *OTHER_ATTACK}:
        return labelled_captures(source)
    return [LabelledCapture(path, BENIGN, str(path)) for path in find_captures([source])]


def _from_folders(folder: Path) -> list[LabelledCapture]:
    if not folder.is_dir():
        raise ZeekMLError(f"{folder}: no such folder")
    captures = []
    for path in find_captures([folder]):
        parts = path.relative_to(folder).parts
        category = category_of(parts[0])
        if len(parts) < 2 or category not in CATEGORIES + OTHER_ATTACK:
            raise ZeekMLError(
                f"{path} has no label: put it in a folder named one of {', '.join(CATEGORIES + OTHER_ATTACK)}"
            )
        captures.append(LabelledCapture(path, category, parts[1]))
    return captures


def _from_manifest(manifest: Path, split: str | None, root: Path | None) -> list[LabelledCapture]:
    lines = tables.rows(manifest)
    number, cells = next(lines, (1, []))
    captures: dict[Path, LabelledCapture] = {}
    try:
        header = _manifest_header(cells, ["file", "category", *(["split"] if split else [])])
        for number, cells in lines:  # noqa: B007
            if any(map(str.strip, cells[len(header) :])):
                raise ValueError("more cells than the header has")
            row = dict(zip(header, map(str.strip, cells), strict=False))
            if split and not row.get("split"):
                raise ValueError("the split is missing")
            if not split or row.get("split", "").lower() == split.lower():
                capture = _from_row(row, root or manifest.parent)
                if captures.setdefault(capture.path, capture) != capture:
                    raise ValueError(f"{row['file']} is listed twice, with different labels")
    except ValueError as error:
        raise ZeekMLError(f"{manifest}, line {number}: {error}") from error
    return list(captures.values())


def _manifest_header(cells: list[str], needed: list[str]) -> list[str]:
    """Our name for each column; "" for those that are not ours."""
    keys = list(map(tables.column_key, cells))
    names = _COLUMNS if "category" in keys else _COLUMNS | {"label": "category"}
    header = [names.get(key, "") for key in keys]
    for name in needed:
        if name not in header:
            raise ValueError(f"the first line must be a header with one column named {name!r}")
    for name in filter(None, header):
        if header.count(name) > 1:
            raise ValueError(f"{header.count(name)} columns stand for {name!r}; keep one")
    return header


def _from_row(row: dict[str, str], root: Path) -> LabelledCapture:
    if not row.get("file") or not row.get("category"):
        raise ValueError("the file or the category is missing")
    category = meaning(row["category"])
    if not category:
        raise ValueError(
            f"{row['category'][:60]!r} is no known label; use one of {', '.join(CATEGORIES + OTHER_ATTACK)}"
        )
    use = row.get("use", "").lower() or "train"
    if use not in ("train", "evaluate"):
        raise ValueError(f"the use is train or evaluate, not {use!r}")
    purity = row.get("purity", "").lower() or "pure"
    if purity not in ("pure", "mixed"):
        raise ValueError(f"the purity is pure or mixed, not {purity!r}")
    path = root / row["file"]
    if not path.is_file():
        raise ValueError(f"{path} does not exist")
    attackers = frozenset(
        str(ipaddress.ip_address(host)) for host in re.findall(r"[^\s,;]+", row.get("attacker_ips", ""))
    )
    group, year = row.get("group") or row["file"], row.get("year", "")
    origin = row.get("publisher") or group, int(year) if re.fullmatch(r"[0-9]{4}", year) else None
    return LabelledCapture(path, category, group, purity == "pure", attackers, use == "train", *origin)
