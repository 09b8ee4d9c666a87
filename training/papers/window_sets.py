"""Balanced windows for the window paper's experiments. Data is split first, and windows are cut afterwards."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from training.data.cache import cached, digest, of_captures, of_code, of_files
from training.data.corpus import extract_all, training_captures
from training.data.flow_tables import read_table
from training.defaults.window_data import Composer, Stream, streams
from training.traffic.corpus import SCENES, generate
from zeekml.errors import ZeekMLError
from zeekml.evaluation.labels import BENIGN, labelled_captures
from zeekml.features.flow import COLUMN
from zeekml.features.images import WINDOW_SIZE, WINDOW_STRIDE, mirrored

DrawWindows = Callable[[np.random.Generator, int], tuple[np.ndarray, np.ndarray]]
"""Returns raw windows and whether each is abnormal; half are."""


@dataclass(frozen=True)
class WindowSets:
    train: DrawWindows
    validation: DrawWindows
    test: DrawWindows


def from_captures(manifest: Path, out: Path) -> WindowSets:
    """Train on the train split and generated traffic, validate on a fifth of its groups, and test on the test split."""

    splits = training_captures(manifest), labelled_captures(manifest, "test")

    def prepare() -> list[list[Stream]]:
        return [streams(extract_all(captures)) for captures in (splits[0] + generate(out / "generated"), splits[1])]

    def draw_from(pool: list[Stream]) -> DrawWindows:
        composer = Composer(pool, mix=False)

        def draw(rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
            composed = composer.draw(rng, count)
            return composed.windows.flow, composed.category != BENIGN

        return draw

    train, test = cached(out, "streams", digest(*map(of_captures, splits), of_code(from_captures)), prepare)
    # This network sees no times and no hosts, so to it a dead service or a stream of logs is a flood.
    train = [
        s
        for s in train
        if (s.group, s.category) != (SCENES, BENIGN) or s.rows["flow"][:, COLUMN["TotLen Bwd Pkts"]].any()
    ]
    attack_groups = sorted({stream.group for stream in train if stream.category != BENIGN} - {SCENES})
    other_groups = {stream.group for stream in train} - {SCENES, *attack_groups}
    held = {*attack_groups[::5], *(group for group in other_groups if zlib.crc32(group.encode()) % 5 == 0)}
    return WindowSets(
        draw_from([stream for stream in train if stream.group not in held]),
        draw_from([stream for stream in train if stream.group in held]),
        draw_from(test),
    )


def from_tables(paths: list[Path], out: Path, max_rows: int) -> WindowSets:
    """Each label's flows, without duplicates and in time order, are split 60:10:30. A window has one label."""
    key = digest(of_files(paths), max_rows, of_code(from_tables))
    by_label = cached(out, "tables", key, lambda: _read(paths, out, max_rows))
    if BENIGN not in by_label or len(by_label) < 2:
        raise ZeekMLError("the tables must hold benign flows and attacks")

    def draw_from(low: float, high: float) -> DrawWindows:
        parts = {label: rows[int(low * len(rows)) : int(high * len(rows))] for label, rows in by_label.items()}
        cuts: dict[bool, list[np.ndarray]] = defaultdict(list)
        for label, rows in parts.items():
            cuts[label != BENIGN] += [rows[at : at + WINDOW_SIZE] for at in range(0, len(rows), WINDOW_STRIDE)]

        def draw(rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
            abnormal = np.arange(count) % 2 == 1
            chosen = [cuts[kind][rng.integers(len(cuts[kind]))] for kind in abnormal.tolist()]
            return np.array([rows[mirrored(len(rows), WINDOW_SIZE)] for rows in chosen]), abnormal

        return draw

    return WindowSets(draw_from(0, 0.6), draw_from(0.6, 0.7), draw_from(0.7, 1))


def _read(paths: list[Path], out: Path, max_rows: int) -> dict[str, np.ndarray]:
    kept: dict[str, list[np.ndarray]] = defaultdict(list)
    counts: Counter[str] = Counter()
    names = set()
    out.mkdir(parents=True, exist_ok=True)
    with (out / "repairs.txt").open("w") as log:

        def report(path: Path, line: int, what: str) -> None:
            counts[what.partition(":")[0]] += 1
            log.write(f"{path}:{line}: {what}\n")

        for path in paths:
            for chunk in read_table(path, report):
                names.add(chunk.names)
                if len(names) > 1:
                    raise ZeekMLError(f"{path} has other features than the tables before it")
                table = np.column_stack([np.nan_to_num(chunk.times), chunk.features])
                for label in np.unique(chunk.labels).tolist():
                    room = max_rows - sum(map(len, kept[label]))
                    kept[label].append(table[chunk.labels == label][:room])
    print(f"{counts['repaired']:,} rows repaired and {counts['dropped']:,} dropped; {out / 'repairs.txt'} lists them")
    by_label = {}
    for label, parts in kept.items():
        table = np.concatenate(parts)
        rows = np.ascontiguousarray(table[np.argsort(table[:, 0], kind="stable"), 1:], np.float32)
        by_label[label] = rows[np.sort(np.unique(rows.view(f"V{rows[0].nbytes}"), return_index=True)[1])]
    return by_label
