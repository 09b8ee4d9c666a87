"""Works out the model card's tables, as Markdown."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import pandas as pd

from training.figures import web_values
from training.figures.replays import ModelsOf, Noticed, flagged_values, noticed, replay_all, replay_swapped
from training.session.budget import LONG_TIMELINE
from zeekml.evaluation.labels import BENIGN, PAYLOAD_ATTACKS, VOLUME_ATTACKS, LabelledCapture
from zeekml.replay.rotation import MERGE, timelines

RECENT = 2020
_YEARS = {"up to 2015": (0, 2015), "2016 to 2019": (2016, 2019), f"from {RECENT} on": (RECENT, 9999)}
_SWAPPED = ("malware", "web")


def _frame(captures: list[LabelledCapture], results: list[Noticed]) -> pd.DataFrame:
    return pd.DataFrame(map(vars, captures)).join(pd.DataFrame(results))


def share(rows: pd.DataFrame, column: str) -> float:
    """Of captures with a notice, as a mean over publishers."""
    return float((rows[column] > 0).groupby(rows.publisher).mean().mean())


def _table(title: str, rows: Mapping[str, Mapping[str, object]]) -> str:
    columns = list(next(iter(rows.values())))
    lines = [[title, *columns], ["---"] * (1 + len(columns))]
    lines += [
        [name, *(f"{v:.2f}" if isinstance(v, float) else str(v) for v in row.values())] for name, row in rows.items()
    ]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _attack_sets(frame: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
    for category in PAYLOAD_ATTACKS + VOLUME_ATTACKS:
        yield category, frame.category == category
    for category in _SWAPPED:
        for years, (first, last) in _YEARS.items():
            yield f"{category}, {years}", (frame.category == category) & frame.year.between(first, last)
        yield f"{category}, for evaluation only", (frame.category == category) & ~frame.may_train


def tables(
    public: list[LabelledCapture], recorded: list[LabelledCapture], models: ModelsOf, image_trees: ModelsOf, work: Path
) -> Iterator[str]:
    """``work`` gets a table with a row for each capture."""
    captures = [capture for capture in public if capture.group != LONG_TIMELINE] + recorded
    frame = _frame(captures, replay_all(captures, models))
    frame["by_image"] = [result.by_session for result in replay_all(captures, image_trees)]
    frame.drop(columns="attackers").to_csv(work / "notices.tsv", sep="\t", index=False)
    columns = {"all detectors": "notices", "session model alone": "by_session", "image trees alone": "by_image"}

    rows: dict[str, dict[str, object]] = {}
    for name, chosen in _attack_sets(frame):
        if chosen.any():
            sizes = {"publishers": frame.publisher[chosen].nunique(), "captures": int(chosen.sum())}
            rows[name] = sizes | {title: share(frame[chosen], column) for title, column in columns.items()}
    yield _table("share of captures noticed", rows)

    is_recorded = frame.index >= len(captures) - len(recorded)
    benign = {
        "public captures": frame[(frame.category == BENIGN) & ~is_recorded],
        "recorded programs": frame[is_recorded & frame.may_train],
        "recorded programs that are kept back": frame[is_recorded & ~frame.may_train],
    }
    rows = {
        name: {"connections": f"{part.connections.sum():,}"}
        | {
            title: f"{part[column].sum()} ({part[column].sum() * 1e5 / part.connections.sum():.1f})"
            for title, column in columns.items()
        }
        for name, part in benign.items()
        if len(part)
    }
    yield _table("false notices (per 100,000 connections)", rows)

    if pieces := [capture for capture in public if capture.group == LONG_TIMELINE]:
        (timeline,) = timelines([piece.path for piece in pieces], MERGE)
        whole = noticed(timeline.open(), models[pieces[0].publisher])
        yield (
            f"`{LONG_TIMELINE}`, as one timeline of {whole.days:.1f} days: {whole.notices} notices, "
            f"{whole.notices / whole.days:.1f} a day; {whole.by_session} by the session model alone.\n"
        )

    attacks = [capture for capture in public if capture.category in _SWAPPED]
    swapped = {name: _frame(attacks, results) for name, results in replay_swapped(attacks, models).items()}
    rows = {
        name: {category: share(part[part.category == category], "by_session") for category in _SWAPPED}
        for name, part in ({"nothing": frame} | swapped).items()
    }
    yield _table("share noticed by the session model when", rows)


def values_table(table: Path, models: Path) -> str:
    """``table`` is web-parameters.csv."""
    awkward = [value._replace(kind="awkward ordinary values") for value in web_values.awkward_values()]
    values = pd.DataFrame(web_values.web_parameters(table) + awkward)
    values["flagged"] = flagged_values(values.text.tolist(), models)
    attacks = values[~values.kind.isin((web_values.ORDINARY, awkward[0].kind))].assign(kind="all attacks")
    rows = {
        str(kind): {
            f"{half} half": f"{part.flagged.mean():.1%} of {len(part):,}"
            for half, part in of_kind.groupby("half", sort=True)
        }
        for kind, of_kind in pd.concat([values, attacks]).groupby("kind")
    }
    return _table("values flagged", rows)
