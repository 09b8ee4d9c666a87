"""Labels per capture, from a manifest or from folder names."""

import csv
import hashlib
import io
import ipaddress
import re
from dataclasses import dataclass
from pathlib import Path

from zeekml.capture.find import find_captures
from zeekml.errors import ZeekMLError
from zeekml.textfile import read_text

BENIGN = "benign"
CATEGORIES = (BENIGN, "malware", "scan", "dos", "bruteforce", "web", "exfil", "lateral")
PAYLOAD_ATTACKS = ("malware", "web", "exfil", "lateral")
"""What the session model is there to find."""
VOLUME_ATTACKS = ("scan", "dos", "bruteforce")
"""What the window model is there to find."""

MAX_MANIFEST_BYTES = 64 << 20
_SYNONYMS = {"normal": BENIGN, "background": BENIGN, "0": BENIGN, "ddos": "dos", "flood": "dos", "portscan": "scan"}
_OTHER_ATTACK = ("attack", "malicious")


@dataclass(frozen=True)
class LabelledCapture:
    path: Path
    category: str
    group: str
    """Captures that resemble each other. A group is never split between training and validation."""
    pure: bool = True
    """Nearly every connection is of the category. Otherwise only the capture as a whole has a label."""
    attackers: frozenset[str] = frozenset()


def category_of(label: str) -> str:
    """One spelling for a label as people write it: "Brute Force" is "bruteforce", "Normal" is "benign"."""
    plain = re.sub(r"[\W_]+", "", label.lower())
    return _SYNONYMS.get(plain, plain) if _SYNONYMS.get(plain, plain) in CATEGORIES else " ".join(label.lower().split())


def fingerprint(path: Path) -> str:
    """Recognises a capture that a model was trained on, by its size and first megabyte."""
    with path.open("rb") as file:
        return hashlib.sha256(b"%d" % path.stat().st_size + file.read(1 << 20)).hexdigest()[:12]


def labelled_captures(source: Path, split: str | None = None, root: Path | None = None) -> list[LabelledCapture]:
    """``source`` is a manifest, or a folder laid out as CATEGORY/[GROUP/]capture."""
    captures = _from_folders(source / (split or "")) if source.is_dir() else _from_manifest(source, split, root)
    if not captures:
        raise ZeekMLError(f"{source} names no captures" + (f" of the split {split!r}" if split else ""))
    return captures


def ordinary_unless_labelled(source: Path) -> list[LabelledCapture]:
    """A manifest, or a folder with a category's subfolder, gives its labels. Anything else is benign."""
    subfolders = [category_of(path.name) for path in source.glob("*") if path.is_dir()]
    if source.suffix.lower() in (".csv", ".tsv") or set(subfolders) & {*CATEGORIES, *_OTHER_ATTACK}:
        return labelled_captures(source)
    return [LabelledCapture(path, BENIGN, str(path)) for path in find_captures([source])]


def _from_folders(folder: Path) -> list[LabelledCapture]:
    if not folder.is_dir():
        raise ZeekMLError(f"{folder}: no such folder")
    captures = []
    for path in find_captures([folder]):
        parts = path.relative_to(folder).parts
        category = category_of(parts[0])
        if len(parts) < 2 or category not in CATEGORIES + _OTHER_ATTACK:
            raise ZeekMLError(
                f"{path} has no label: put it in a folder named one of {', '.join(CATEGORIES + _OTHER_ATTACK)}"
            )
        captures.append(LabelledCapture(path, category, parts[1]))
    return captures


def _from_manifest(manifest: Path, split: str | None, root: Path | None) -> list[LabelledCapture]:
    text = read_text(manifest, MAX_MANIFEST_BYTES).lstrip()
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=max("\t;,", key=text.partition("\n")[0].count), skipinitialspace=True
    )
    captures: dict[Path, LabelledCapture] = {}
    try:
        header = [name.strip().lower() for name in next(reader, [])]
        header = ["category" if name == "label" and "category" not in header else name for name in header]
        for needed in ("file", "category", *(["split"] if split else [])):
            if header.count(needed) != 1:
                raise ValueError(f"a manifest needs one column named {needed!r}")
        for cells in reader:
            if any(map(str.strip, cells[len(header) :])):
                raise ValueError("more cells than the header has")
            row = dict(zip(header, map(str.strip, cells), strict=False))
            if any(row.values()) and (not split or row.get("split", "").lower() == split.lower()):
                capture = _from_row(row, root or manifest.parent)
                if captures.setdefault(capture.path, capture) != capture:
                    raise ValueError(f"{row['file']} is listed twice, with different labels")
    except (csv.Error, ValueError) as error:
        raise ZeekMLError(f"{manifest}, line {max(reader.line_num, 1)}: {error}") from error
    return list(captures.values())


def _from_row(row: dict[str, str], root: Path) -> LabelledCapture:
    if not row.get("file") or not row.get("category"):
        raise ValueError("the file or the category is missing")
    purity = row.get("purity", "").lower() or "pure"
    if purity not in ("pure", "mixed"):
        raise ValueError(f"the purity is pure or mixed, not {purity!r}")
    path = root / row["file"]
    if not path.is_file():
        raise ValueError(f"{path} does not exist")
    attackers = frozenset(
        str(ipaddress.ip_address(host)) for host in re.findall(r"[^\s,;]+", row.get("attacker_ips", ""))
    )
    return LabelledCapture(
        path, category_of(row["category"]), row.get("group") or row["file"], purity == "pure", attackers
    )
