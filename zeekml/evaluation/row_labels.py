"""The label of a row in a table of flows, which may have several columns for it."""

from collections.abc import Collection
from functools import lru_cache
from pathlib import Path

from zeekml.errors import ZeekMLError
from zeekml.evaluation.label_words import BENIGN, OTHER_ATTACK, category_of, meaning
from zeekml.evaluation.tables import column_key

_NAMES = ("attackcat", "type", "category", "attack", "label", "detailedlabel")
"""The one that names an attack best comes first."""
_ALSO_FOR_TRAFFIC = ("type", "category")
"""Some tools give the kind of application under these names."""
_BLANK = ("", "-", "(empty)")

Labels = tuple[str, ...]
"""One row's cells in the columns of labels."""


def label_columns(path: Path, header: list[str]) -> list[int]:
    keys = list(map(column_key, header))
    for name in _NAMES:
        if keys.count(name) > 1:
            raise ZeekMLError(f"{path}: {keys.count(name)} columns are named {header[keys.index(name)]!r}; keep one")
    columns = [keys.index(name) for name in _NAMES if name in keys]
    if not columns:
        raise ZeekMLError(f"{path}: no column of labels, such as 'label'")
    return columns


@lru_cache(1 << 12)
def row_category(labels: Labels) -> str:
    """The category, or the attack's name. Raises ``ValueError`` if the cells do not say which, or disagree."""
    given = [label.strip() for label in labels if label.strip() not in _BLANK]
    if not given:
        raise ValueError("no label")
    is_benign = {found == BENIGN for found in map(meaning, given) if found}
    quoted = " and ".join(repr(label[:60]) for label in given)
    if not is_benign:
        raise ValueError(f"the unknown label {quoted}")
    if len(is_benign) > 1:
        raise ValueError(f"the contradictory labels {quoted}")
    if is_benign == {True}:
        return BENIGN
    # Once one cell says that it is an attack, another may call it anything.
    names = [meaning(label) or category_of(label) for label in given]
    return next((name for name in names if name not in OTHER_ATTACK and not name.isdigit()), OTHER_ATTACK[0])


def about_traffic(names: list[str], rows: Collection[Labels]) -> list[int]:
    """The positions of those columns that hold no labels after all: they say "Web", say, of a benign row."""
    doubtful = [at for at, name in enumerate(names) if column_key(name) in _ALSO_FOR_TRAFFIC]
    benign = [row for row in rows if any(meaning(cell) == BENIGN for at, cell in enumerate(row) if at not in doubtful)]
    return [at for at in doubtful if any(row[at] not in _BLANK and meaning(row[at]) != BENIGN for row in benign)]
