"""Measure the models on labelled captures.

SOURCE is a manifest with the columns `file` and `category`, or a folder with one subfolder per category
(benign, malware, scan, dos, bruteforce, web, exfil, lateral or attack). With --flows, it is a capture or a
folder of them, and the table labels each connection.
"""

import argparse
import json
import logging
from functools import partial
from pathlib import Path

from zeekml.commands import options

logger = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="SOURCE", help="see above")
    parser.add_argument("--out", type=Path, metavar="DIR", help="also write evaluation.json and plots here")
    parser.add_argument("--split", help="only the manifest's rows of this split, or this subfolder")
    parser.add_argument("--root", type=Path, metavar="DIR", help="where the manifest's files are (default: beside it)")
    parser.add_argument(
        "--flows", type=Path, metavar="TABLE", help="a table with addresses, ports and a label per flow"
    )
    options.add_engine(parser, "builtin")
    options.add_files(parser)
    options.add_local_nets(parser)
    parser.epilog = "example: zeekml evaluate data/captures.tsv --split test --out evaluation"


def run(arguments: argparse.Namespace) -> int:
    from zeekml.errors import ZeekMLError
    from zeekml.evaluation import connections, incidents, present
    from zeekml.evaluation.labels import CATEGORIES, OTHER_ATTACK, LabelledCapture, fingerprints, labelled_captures
    from zeekml.evaluation.observe import flow_labels, observe
    from zeekml.output.terminal import printable
    from zeekml.parallel import each
    from zeekml.replay.engines import choose_engine
    from zeekml.sensors.capture.find import find_captures
    from zeekml.settings import load_and_check

    out, given, warnings = arguments.out, options.given(arguments), []
    if out and (out / "evaluation.json").exists():
        raise ZeekMLError(f"{out} already holds an evaluation; remove it or choose another --out")
    engine, described = choose_engine(arguments.engine)
    settings = load_and_check(given)
    if arguments.flows:
        captures = [
            LabelledCapture(path, "attack", str(path), pure=False) for path in find_captures([arguments.source])
        ]
        warnings += flow_labels(arguments.flows)[1]
    else:
        captures = labelled_captures(arguments.source, arguments.split, arguments.root)

    results = list(each(partial(observe, engine=engine, options=given, table=arguments.flows), captures, "captures"))
    scored = connections.Scored.of(results)
    if arguments.flows and (unlabelled := sum(len(result.scores) for result in results) - len(scored.score)):
        warnings.append(
            f"{unlabelled:,} connections with payload have no label in the table, or two, and were left out"
        )
    if unknown := sorted({capture.category for capture in captures} - {*CATEGORIES, *OTHER_ATTACK}):
        warnings.append(f"these attacks are of no category, and have rows of their own: {', '.join(unknown[:20])}")
    if troubled := [result for result in results if result.warnings]:
        warnings.append(
            f"{len(troubled):,} captures had warnings, such as {troubled[0].capture.path}: {troubled[0].warnings[0]}"
        )
    evaluated = set(fingerprints(captures))
    models = [model.metadata for model in (settings.models.session, settings.models.window)]
    for model in models:
        if overlap := len(evaluated.intersection(model.trained_on)):
            warnings.append(f"{model.name} was trained on {overlap:,} of these captures, so its figures are too good")

    slices = scored.slices()
    evaluation = {
        "engine": described,
        "models": {model.kind: {"name": model.name, "threshold": settings.threshold(model.kind)} for model in models},
        "captures": len(captures),
        "connections": {name: connections.figures(part) for name, part in slices.items()},
        "notices": incidents.figures(results, bool(arguments.flows)),
        "warnings": warnings,
    }
    print(*map(printable, present.text(evaluation)), sep="\n")
    for warning in warnings:
        logger.warning("%s", warning)
    if out:
        out.mkdir(parents=True, exist_ok=True)
        (out / "evaluation.json").write_text(json.dumps(evaluation, indent=2) + "\n")
        present.plots(slices, out)
    return 0
