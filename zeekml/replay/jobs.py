"""Scans captures into folders of logs."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from zeekml.errors import ZeekMLError
from zeekml.output.outcome import Outcome
from zeekml.replay.engines import replay
from zeekml.sensors.capture.files import STDIN, Capture
from zeekml.sensors.capture.find import distinct_names, find_captures
from zeekml.settings import Options, load_and_check, load_once


@dataclass(frozen=True)
class Job:
    capture: Path
    out: Path
    engine: str
    options: Options
    log_all: bool
    alone: bool


def scan_all(
    paths: list[Path], out: Path, engine: str, options: Options, log_all: bool
) -> Iterator[tuple[Job, Outcome | Exception]]:
    """A capture that fails yields its error, and does not stop the others."""
    captures = find_captures(paths)
    load_and_check(options)
    if len(paths) == 1 and not paths[0].is_dir():
        job = Job(captures[0], out, engine, options, log_all, True)
        yield job, _scan(job)
        return
    from zeekml.parallel import each

    if STDIN in captures:
        raise ZeekMLError("standard input can only be scanned alone")
    names = distinct_names(captures)
    jobs = [
        Job(capture, out / name, engine, options, log_all, False) for capture, name in zip(captures, names, strict=True)
    ]
    yield from zip(jobs, each(_scan, jobs, "captures"), strict=True)


def _scan(job: Job) -> Outcome | Exception:
    size = job.capture.stat().st_size if job.capture.is_file() else None
    hidden = None if job.alone else True
    with tqdm(total=size, unit="B", unit_scale=True, delay=0.5, leave=False, disable=hidden) as bar:
        try:
            capture = Capture(job.capture, lambda position: bar.update(position - bar.n))
            _make_empty_folder(job.out)
            settings = load_once(job.options)
            settings.log_all = job.log_all
            return replay(capture, job.engine, settings, job.out)
        except (ZeekMLError, OSError) as error:
            return error


def _make_empty_folder(out: Path) -> None:
    if out.exists() and not out.is_dir():
        raise ZeekMLError(f"{out} is a file; --out needs a folder")
    out.mkdir(parents=True, exist_ok=True)
    if old := next(out.glob("*.log"), None):
        raise ZeekMLError(f"{out} already holds logs, such as {old.name}; remove them or choose another --out")
