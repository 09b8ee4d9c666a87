"""Fine-tune the models on a site's captures, and compare them with the old ones on held-back data.

Captures and folders of captures are taken as ordinary traffic. To add attacks, give a manifest or a
folder with a subfolder per category, as for `zeekml evaluate`. Nothing switches to the new models until
you name their folder in --models or ZeekML::models.
"""

import argparse
from pathlib import Path

from zeekml.commands import options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", nargs="+", type=Path, metavar="SOURCE", help="see above")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="for the new models; it must hold none yet"
    )
    options.add_models(parser)
    parser.add_argument("--steps", type=int, default=400, help="batches for the window model (default: %(default)s)")
    parser.epilog = "example: zeekml train last-week/ --out site-models"


def run(arguments: argparse.Namespace) -> int:
    from training.finetune import finetune
    from zeekml.errors import ZeekMLError
    from zeekml.evaluation.labels import BENIGN, ordinary_unless_labelled

    if any(arguments.out.glob("*.onnx")):
        raise ZeekMLError(f"{arguments.out} already holds models; remove them or choose another --out")
    if arguments.steps < 1:
        raise ZeekMLError("--steps must be at least 1")
    captures = [capture for source in arguments.sources for capture in ordinary_unless_labelled(source)]
    ordinary = sum(capture.category == BENIGN for capture in captures)
    print(
        f"training on {ordinary:,} captures of ordinary traffic and {len(captures) - ordinary:,} of attacks", flush=True
    )
    for line in finetune(captures, arguments.models, arguments.out, arguments.steps):
        print(line)
    print(f"wrote {arguments.out}; try it with: zeekml scan CAPTURE --out DIR --models {arguments.out}")
    return 0
