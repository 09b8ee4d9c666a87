"""Rebuilds the default models from the captures of a manifest whose use is "train", and then the figures."""

import argparse
from dataclasses import dataclass
from pathlib import Path

from training import loop
from training.data.cache import cached, digest, of_captures, of_code
from training.data.corpus import extract_all
from training.defaults import names, window
from training.defaults.window_data import Composer, streams
from training.figures import card
from training.figures.folds import publisher_folds
from training.image_trees import comparison
from training.recording import record
from training.session.recipe import Recipe
from training.session.rows import read_corpus
from training.traffic.corpus import generate
from zeekml.errors import ZeekMLError
from zeekml.evaluation.labels import VOLUME_ATTACKS, LabelledCapture, fingerprints, labelled_captures
from zeekml.features import name_lists
from zeekml.scoring.metadata import Metadata


@dataclass
class Rebuild:
    """Each step writes files, and later steps read them."""

    public: list[LabelledCapture]
    recorded: list[LabelledCapture]
    out: Path
    work: Path
    web_parameters: Path | None

    def __post_init__(self) -> None:
        self.folds = publisher_folds(self.public)
        for number, publisher in enumerate(sorted({capture.publisher for capture in self.recorded})):
            self.folds[number % len(self.folds)].add(publisher)
        self.trainable = [capture for capture in self.public + self.recorded if capture.may_train]

    def fold_folder(self, fold: int, method: str = "default") -> Path:
        return self.work / "folds" / f"{method}-{fold}"

    def names(self) -> None:
        names.build(name_lists.FILE)

    def session(self) -> None:
        recipe = Recipe(read_corpus([c for c in self.trainable if c.category not in VOLUME_ATTACKS]), self.folds)
        recipe.save(self.out / "session.onnx", fingerprints(self.trainable))
        for fold in range(len(self.folds)):
            recipe.save(self.fold_folder(fold) / "session.onnx", without_fold=fold)

    def window(self) -> None:
        captures = [capture for capture in self.public if capture.may_train]
        key = digest(of_captures(captures), of_code(extract_all, generate, streams))
        pool = cached(self.work, "streams", key, lambda: streams(extract_all(captures + generate(self.work / "made"))))
        targets = [(self.out, set()), *((self.fold_folder(n), fold) for n, fold in enumerate(self.folds))]
        for number, (folder, left_out) in enumerate(targets):
            groups = {capture.group for capture in captures if capture.publisher in left_out}
            composer = Composer([stream for stream in pool if stream.group not in groups])
            scaler = window.fit_scaler(composer)
            run = digest(key, sorted(groups), of_code(window.train))
            net = window.train(composer, scaler, window.PLAN, loop.Checkpoint(self.work / f"window-{number}.pt", run))
            trained_on = () if left_out else fingerprints(captures)
            metadata = Metadata("window", window.NAME, window.THRESHOLD, scaler=scaler, trained_on=trained_on)
            window.save(net, composer, metadata, folder / "window.onnx")

    def comparison(self) -> None:
        captures = [capture for capture in self.public if capture.may_train]
        paths = [self.fold_folder(fold, "image") / "session.onnx" for fold in range(len(self.folds))]
        comparison.save_folds(captures, generate(self.work / "made"), self.folds, paths)

    def figures(self) -> None:
        default, image = (
            {publisher: self.fold_folder(n, method) for n, fold in enumerate(self.folds) for publisher in fold}
            for method in ("default", "image")
        )
        with (self.work / "figures.md").open("w", encoding="utf-8") as file:
            for table in card.tables(self.public, self.recorded, default, image, self.work):
                print(table, flush=True)
                print(table, file=file)
            if self.web_parameters:
                print(table := card.values_table(self.web_parameters, self.out))
                print(table, file=file)


STEPS = ("names", "session", "window", "comparison", "figures")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.defaults", description=__doc__)
    parser.add_argument("manifest", type=Path, help="captures.tsv")
    parser.add_argument("--root", type=Path, help="the folder of the unpacked captures; default: the manifest's")
    parser.add_argument("--web-parameters", type=Path, help="web-parameters.csv, for the share of its values flagged")
    parser.add_argument("--recordings", type=Path, help="a folder of earlier recordings; default: make them, as root")
    parser.add_argument("--out", type=Path, default=Path("models"), help="default: %(default)s")
    parser.add_argument(
        "--work", type=Path, default=Path("runs/defaults"), help="for all other files; default: %(default)s"
    )
    parser.add_argument("--only", choices=STEPS, nargs="+", default=STEPS, help="the steps to take")
    given = parser.parse_args()

    public = labelled_captures(given.manifest, root=given.root)
    given.work.mkdir(parents=True, exist_ok=True)
    recordings = (given.recordings or given.work / "recordings") / "captures.tsv"
    if not given.recordings and not recordings.exists():
        record(recordings.parent)
    rebuild = Rebuild(public, labelled_captures(recordings), given.out, given.work, given.web_parameters)
    for step in STEPS:
        if step in given.only:
            getattr(rebuild, step)()


if __name__ == "__main__":
    try:
        main()
    except (ZeekMLError, OSError) as error:
        raise SystemExit(str(error)) from error
