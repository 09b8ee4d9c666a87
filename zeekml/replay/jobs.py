"""Scans captures into folders of logs."""

import shutil
import tempfile
from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from zeekml.errors import ZeekMLError
from zeekml.output import coverage
from zeekml.output.outcome import Outcome
from zeekml.output.progress import bytes_bar
from zeekml.output.split import split_logs
from zeekml.output.story.traffic import Recording
from zeekml.output.unfinished import check_free, unfinished
from zeekml.parallel import each
from zeekml.replay.engines import replay
from zeekml.replay.outline import Outline, outline
from zeekml.replay.rotation import AUTO, timelines
from zeekml.sensors.capture.find import distinct_names, find_captures
from zeekml.sensors.capture.timeline import Timeline, size_of
from zeekml.settings import Options, load_and_check, load_once

_BYTES_WORTH_A_POOL = 256 << 20


@dataclass(frozen=True)
class Job:
    timeline: Timeline
    folders: tuple[Path, ...]
    """For the logs of each of the timeline's files, relative to ``out``."""
    out: Path
    staging: Path
    """Stands for ``out`` until the whole scan is over."""
    engine: str
    options: Options
    log_all: bool
    alone: bool


def scan_all(
    paths: list[Path], out: Path, engine: str, options: Options, log_all: bool, joining: str = AUTO
) -> Generator[tuple[Job, Outcome | Exception], None, None]:
    """A job that fails yields its error, and does not stop the others. Logs appear once all have been yielded."""
    captures = find_captures(paths)
    load_and_check(options)
    is_one_file = len(paths) == 1 and not paths[0].is_dir()
    folder_of = dict(zip(captures, [Path()] if is_one_file else distinct_names(captures), strict=True))
    with unfinished(out) as staging:
        found = timelines(captures, joining, _outline_all)
        jobs = [
            Job(
                one,
                tuple(map(folder_of.__getitem__, one.files)),
                out,
                staging,
                engine,
                options,
                log_all,
                len(found) == 1,
            )
            for one in found
        ]
        # With a memory, each timeline is judged by what those before it have taught.
        with closing(each(_scan, jobs, "captures", _killed, one_by_one=bool(options.site))) as outcomes:
            for job, outcome in zip(jobs, outcomes, strict=True):
                if isinstance(outcome, Exception):
                    for folder in job.folders:
                        shutil.rmtree(staging / folder, ignore_errors=True)
                yield job, outcome


def _outline_all(files: list[Path]) -> Iterable[Outline | None]:
    if sum(map(size_of, files)) < _BYTES_WORTH_A_POOL:
        return map(outline, files)
    return list(each(outline, files, "ordering files"))


def _killed(job: Job, cause: str) -> Exception:
    return ZeekMLError(f"{job.timeline}: not scanned: {cause}")


def _scan(job: Job) -> Outcome | Exception:
    size = sum(map(size_of, job.timeline.files)) or None
    with bytes_bar(size, hidden=not job.alone) as bar:
        try:
            for folder in job.folders:
                check_free(job.out / folder)
            capture = job.timeline.open(lambda position: bar.update(position - bar.n))
            settings = load_once(job.options)
            settings.log_all = job.log_all
            together = Path(tempfile.mkdtemp(dir=job.staging.parent))
            recording = Recording()
            outcome = replay(capture, job.engine, settings, together, lambda step: recording.add(step.activity))
            coverage.record(outcome.tally, outcome.warnings, together)
            _deal_out(together, job)
        except (ZeekMLError, OSError) as error:
            return error
    return replace(outcome, traffic=recording.activities) if outcome.notices else outcome


def _deal_out(together: Path, job: Job) -> None:
    folders = [job.staging / folder for folder in job.folders]
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)
    split_logs(together, folders, job.timeline.file_at)
