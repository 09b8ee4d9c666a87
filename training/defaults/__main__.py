"""Rebuilds the default models from the train split of a manifest. It never reads the test split."""

import argparse
import json
from pathlib import Path

from training import loop
from training.data.cache import cached, digest, of_captures, of_code
from training.data.corpus import extract_all, training_captures
from training.defaults import baseline, session, validate, window
from training.image_trees.data import SessionSet, session_set
from training.defaults.window_data import Composer, Stream, streams
from training.traffic.corpus import generate
from zeekml.errors import ZeekMLError
from zeekml.evaluation.labels import fingerprints
from zeekml.scoring.metadata import KINDS, Metadata


def _session(data: SessionSet, trained_on: tuple[str, ...], arguments: argparse.Namespace) -> None:
    scores = validate.out_of_fold(data, lambda train, held: session.scores(session.train(train), held))
    figures = validate.SessionResults(data, scores).figures()
    print("session model, cross-validated:", json.dumps(figures, indent=2), flush=True)
    if arguments.card:
        compared = validate.SessionResults(data, validate.out_of_fold(data, baseline.score_held)).figures()
        print("boosted-tree baseline:", json.dumps(compared, indent=2), flush=True)
    metadata = Metadata("session", "session-forest-1", figures["threshold"], trained_on=trained_on)
    session.save(session.train(data), metadata, arguments.out / "session.onnx")


def _window(pool: list[Stream], data_key: str, trained_on: tuple[str, ...], arguments: argparse.Namespace) -> None:
    composer = Composer(pool)
    scaler = window.fit_scaler(composer)
    checkpoint = loop.Checkpoint(arguments.work / "window.pt", digest(data_key, of_code(window.train)))
    net = window.train(composer, scaler, window.PLAN, checkpoint)
    metadata = Metadata("window", "window-set-1", window.THRESHOLD, scaler=scaler, trained_on=trained_on)
    window.save(net, composer, metadata, arguments.out / "window.onnx")
    if arguments.card:
        figures = validate.window_figures(pool, scaler, window.PLAN, window.THRESHOLD)
        print("window model, cross-validated share flagged:", json.dumps(figures, indent=2))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.defaults", description=__doc__)
    parser.add_argument("manifest", type=Path, help="captures.tsv, beside the unpacked captures")
    parser.add_argument("--out", type=Path, default=Path("models"), help="default: %(default)s")
    parser.add_argument(
        "--work",
        type=Path,
        default=Path("runs/defaults"),
        help="for prepared data and checkpoints; default: %(default)s",
    )
    parser.add_argument("--only", choices=KINDS, help="rebuild one of the two")
    parser.add_argument(
        "--card", action="store_true", help="also work out the model cards' other cross-validated figures"
    )
    arguments = parser.parse_args()
    captures = training_captures(arguments.manifest)
    trained_on = fingerprints(captures)

    def prepare() -> tuple[SessionSet, list[Stream]]:
        corpus = extract_all(captures + generate(arguments.work / "generated"))
        return session_set(corpus), streams(corpus)

    data_key = digest(of_captures(captures), of_code(extract_all, generate, session_set, streams))
    data, pool = cached(arguments.work, "prepared", data_key, prepare)
    if arguments.only != "window":
        _session(data, trained_on, arguments)
    if arguments.only != "session":
        _window(pool, data_key, trained_on, arguments)


if __name__ == "__main__":
    try:
        main()
    except (ZeekMLError, OSError) as error:
        raise SystemExit(str(error)) from error
