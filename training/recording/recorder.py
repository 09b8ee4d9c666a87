"""Plays each scene in a sandbox of its own, and lists the captures in a manifest."""

import logging
import os
import subprocess
import sys
import time
from collections.abc import Collection
from pathlib import Path

from training.recording import packages
from training.recording.scene import Scene
from training.recording.scenes import SCENES

log = logging.getLogger(__name__)

SCENE_SECONDS = 600
SANDBOX = (
    "setpriv --pdeathsig KILL --bounding-set -sys_time "
    "unshare --net --mount --uts --ipc --pid --fork --kill-child --mount-proc"
).split()
"""The scene is process 1 of new namespaces. However it ends, the kernel ends its servers and removes its networks."""


class RecordingError(Exception):
    pass


def record(out: Path, only: Collection[str] | None = None) -> Path:
    """Records the scenes named, or all, and returns the manifest. It also lists what earlier runs left in ``out``.

    A scene whose programs are missing is skipped. One that fails raises ``RecordingError`` once the rest are done.
    """
    if unknown := set(only or ()) - set(SCENES):
        raise RecordingError(f"no such scene: {', '.join(sorted(unknown))}")
    if os.geteuid() != 0:
        raise RecordingError("only root can make the network namespaces")
    if missing := packages.missing(packages.BASE):
        raise RecordingError(f"every scene needs the Debian packages {' '.join(missing)}")
    out.mkdir(parents=True, exist_ok=True)
    manifest = _write_manifest(out)
    failed = []
    for name in SCENES if only is None else only:
        if missing := packages.missing(SCENES[name].packages):
            log.warning("%s: skipped; install the Debian packages %s", name, " ".join(missing))
            continue
        started = time.monotonic()
        try:
            _record_scene(SCENES[name], out)
        except RecordingError as error:
            log.error("%s: FAILED\n%s", name, error)
            failed.append(name)
        else:
            log.info("%s: recorded in %.0f s", name, time.monotonic() - started)
            _write_manifest(out)
    if failed:
        raise RecordingError(f"these scenes failed: {', '.join(failed)}")
    return manifest


def _record_scene(scene: Scene, out: Path) -> None:
    unfinished = out / f".{scene.file}.part"
    # Nothing of the caller's environment, such as a proxy or a package index, may steer the programs.
    environment = {"PATH": packages.PATH, "PYTHONPATH": str(Path(__file__).parents[2]), "LANG": "C.UTF-8"}
    try:
        with unfinished.open("wb") as capture:
            played = subprocess.run(
                [*SANDBOX, sys.executable, "-m", "training.recording.sandbox", scene.name],
                env=environment,
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=capture,
                stderr=subprocess.PIPE,
                timeout=SCENE_SECONDS,
            )
        if played.returncode:
            raise RecordingError(played.stderr.decode(errors="replace"))
        unfinished.replace(out / scene.file)
    except subprocess.TimeoutExpired as error:
        raise RecordingError(f"not finished after {SCENE_SECONDS} seconds") from error
    finally:
        unfinished.unlink(missing_ok=True)


def _write_manifest(out: Path) -> Path:
    rows = [("file", "group", "publisher", "use", "category", "purity")]
    for scene in SCENES.values():
        if (out / scene.file).is_file():
            publisher = f"recorded-{scene.name}"
            rows.append((scene.file, publisher, publisher, scene.use, "benign", "pure"))
    unfinished = out / ".captures.tsv.part"
    unfinished.write_text("".join("\t".join(row) + "\n" for row in rows))
    return unfinished.replace(out / "captures.tsv")
