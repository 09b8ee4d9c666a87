"""Runs a paper's comparison and ablation. Finished models and epochs are kept in --out, so a rerun resumes."""

import argparse
import json
import math
from pathlib import Path

import numpy as np

from training import loop
from training.data.cache import digest, of_captures, of_code, of_files
from training.data.corpus import training_captures
from training.nets.im_mobilenet import COMPONENTS
from training.papers import results, session, session_sets, window, window_sets
from training.papers.augment import with_rare_classes_augmented
from zeekml.errors import ZeekMLError
from zeekml.evaluation.labels import fingerprints, labelled_captures

_MAY_CHANGE = ("only", "loaders", "out", "run", "components", "imagenet", "compile")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m training.papers", description=__doc__)
    papers = parser.add_subparsers(required=True)
    style = argparse.ArgumentDefaultsHelpFormatter
    first = papers.add_parser("window", help="IM-MobileNetV3", formatter_class=style)
    second = papers.add_parser("session", help="MobileNetV3 with coordinate attention", formatter_class=style)
    for paper, run, epochs, batch_size in ((first, _window, 6, 16), (second, _session, 50, 128)):
        paper.set_defaults(run=run)
        paper.add_argument("--out", type=Path, required=True, help="for tables, checkpoints and the exported model")
        paper.add_argument("--only", nargs="+", metavar="MODEL", help="run these rows of the table")
        paper.add_argument("--epochs", type=int, default=epochs, help="per model")
        paper.add_argument("--batch-size", type=int, default=batch_size, help="over all processes")
        paper.add_argument("--learning-rate", type=float, default=1e-3, help="Adam's")
        paper.add_argument("--seed", type=int, default=0, help="for weights and batches")
        paper.add_argument("--loaders", type=int, default=0, help="processes that draw batches")
        paper.add_argument("--compile", action="store_true", help="compile, and compute in bfloat16; for a GPU")

    data = first.add_mutually_exclusive_group(required=True)
    data.add_argument(
        "--captures", type=Path, metavar="MANIFEST", help="labelled captures with a train and a test split"
    )
    data.add_argument("--tables", type=Path, nargs="+", metavar="CSV", help="the flow tables of one data set")
    first.add_argument("--max-rows", type=int, default=200_000, help="kept per label of the tables")
    first.add_argument("--steps", type=int, default=50, help="per epoch")
    first.add_argument("--test-windows", type=int, default=1000, help="how many are drawn")
    first.add_argument(
        "--components",
        nargs="+",
        default=[COMPONENTS[:n] for n in range(6)],
        metavar="LETTERS",
        help="the variants to train, such as ACDE",
    )
    first.add_argument("--log-scale", action="store_true", help="take logarithms before the paper's min-max scaling")
    first.add_argument("--noise", type=float, default=0.0, help="deviation of the noise added to training images")
    first.add_argument("--imagenet", type=Path, metavar="FILE", help="the weights; by default they are downloaded")
    first.add_argument("--from-scratch", action="store_true", help="leave out the transfer from ImageNet")

    data = second.add_mutually_exclusive_group(required=True)
    data.add_argument("--data", type=Path, help="a folder of captures by class, or USTC-TFC2016's payload images")
    data.add_argument(
        "--captures", type=Path, metavar="MANIFEST", help="labelled captures, of which the train split is used"
    )
    second.add_argument(
        "--classes", choices=("coarse", "fine"), default="fine", help="2 or 20 for USTC-TFC2016, 3 or 10 for Bot-IoT"
    )
    second.add_argument(
        "--headers", action="store_true", help="the paper's header-inclusive bytes; for comparison only"
    )
    second.add_argument("--schedule", choices=("constant", "cosine"), default="constant", help="of the learning rate")
    second.add_argument("--embedding", action="store_true", help="not in the paper: learnt colours in place of grey")
    second.add_argument("--scramble", action="store_true", help="not in the paper: renew ciphertext in each batch")
    second.add_argument("--width", type=float, default=0.25, help="factor")
    second.add_argument("--resolution", type=float, default=4 / 7, help="factor, of 224")
    return parser


def _plan(arguments: argparse.Namespace, steps: int, schedule: str) -> loop.Plan:
    return loop.Plan(
        arguments.epochs,
        steps,
        arguments.batch_size,
        arguments.learning_rate,
        0,
        schedule,
        arguments.seed,
        arguments.loaders,
        arguments.compile,
    )


def _trained_on(arguments: argparse.Namespace) -> tuple[str, ...]:
    return fingerprints(training_captures(arguments.captures)) if arguments.captures else ()


def _key(arguments: argparse.Namespace) -> str:
    code = of_code(_key)
    if arguments.captures:
        return digest(code, of_captures(labelled_captures(arguments.captures)))
    named = getattr(arguments, "tables", None) or [arguments.data]
    files = [file for path in named for file in (sorted(path.rglob("*")) if path.is_dir() else [path])]
    return digest(code, files, of_files(file for file in files if file.is_file()))


def _window(arguments: argparse.Namespace) -> None:
    out = arguments.out
    if set("".join(arguments.components)) - set(COMPONENTS):
        raise ZeekMLError(f"components are letters of {COMPONENTS}")
    if arguments.captures:
        sets = window_sets.from_captures(arguments.captures, out)
    else:
        sets = window_sets.from_tables(arguments.tables, out, arguments.max_rows)
    experiment = window.Experiment(
        sets, _plan(arguments, arguments.steps, "constant"), out, arguments.test_windows, arguments.log_scale,
        arguments.noise, arguments.imagenet, not arguments.from_scratch, _trained_on(arguments), _key(arguments),
    )  # fmt: skip
    results.run_all(experiment.entries(arguments.components), arguments.only, out, experiment.key)


def _session(arguments: argparse.Namespace) -> None:
    if arguments.captures:
        images, names, held = session_sets.from_captures(arguments.captures, arguments.out)
    else:
        images, names, held = session_sets.from_classes(arguments.data, arguments.classes == "fine", arguments.headers)
    classes, labels = np.unique(names, return_inverse=True)
    train = with_rare_classes_augmented(images[~held], labels[~held], arguments.seed)
    plan = _plan(arguments, math.ceil(len(train[1]) / arguments.batch_size), arguments.schedule)
    experiment = session.Experiment(
        classes.tolist(),
        train,
        (images[held], labels[held]),
        plan,
        arguments.out,
        arguments.width,
        arguments.resolution,
        arguments.embedding,
        arguments.scramble,
        _trained_on(arguments),
        _key(arguments),
    )
    results.run_all(experiment.entries(), arguments.only, arguments.out, experiment.key)


def _claim(arguments: argparse.Namespace) -> None:
    """A folder serves one set of options, so that results of different runs are never mixed."""
    options = json.dumps(
        {name: value for name, value in vars(arguments).items() if name not in _MAY_CHANGE}, default=str
    )
    file = arguments.out / "options.json"
    if file.exists() and file.read_text() not in (options, ""):
        raise ZeekMLError(f"{arguments.out} holds a run with other options; choose another --out")
    arguments.out.mkdir(parents=True, exist_ok=True)
    file.write_text(options)


if __name__ == "__main__":
    given = _parser().parse_args()
    try:
        _claim(given)
        given.run(given)
    except (ZeekMLError, OSError) as error:
        raise SystemExit(str(error)) from error
