"""Check Zeek, the scripts, the models and a real round trip, and say how to mend what fails."""

import argparse
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from zeekml import __version__, bundled
from zeekml.commands import options
from zeekml.errors import ZeekMLError


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_files(parser)
    parser.epilog = "Run it as the user that runs Zeek, with the same PATH and ZEEKPATH."


def run(arguments: argparse.Namespace) -> int:
    from zeekml.replay.zeek import installed_version
    from zeekml.settings import load_and_check

    def models() -> str:
        loaded = load_and_check(options.given(arguments)).models
        return f"{loaded.session.metadata.name}, {loaded.window.metadata.name}"

    models_work = _check("models", models, "mend or leave out the file named, or install zeekml again")
    zeek_works = (
        _check(
            "Zeek", installed_version, "install Zeek 8.0 or later and put it on PATH; `zeekml scan` works without it"
        )
        and _check(
            "scripts",
            _scripts,
            f'run `zkg install` on the checkout, or: export ZEEKPATH="$(zeek-config --zeekpath):{bundled.SCRIPTS}"',
        )
        and _check(
            "round trip",
            _round_trip,
            "put `zeekml` on Zeek's PATH or redef ZeekML::command, and allow connections on loopback",
        )
    )
    return int(not (models_work and zeek_works))


def _check(name: str, check: Callable[[], str], remedy: str) -> bool:
    from zeekml.output.terminal import printable

    try:
        print(printable(f"ok      {name}: {check()}"))
    except (ZeekMLError, OSError, subprocess.TimeoutExpired) as error:
        print(printable(f"FAILED  {name}: {error}"), f"        to mend it: {remedy}", sep="\n")
        return False
    return True


def _zeek(folder: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    command = [shutil.which("zeek") or "zeek", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", timeout=60)


def _scripts() -> str:
    with tempfile.TemporaryDirectory() as folder:
        said = _zeek(folder, "zeekml", "-e", "print ZeekML::version;")
    if said.returncode:
        raise ZeekMLError(f"`@load zeekml` fails: {said.stderr.strip()}")
    if said.stdout.strip() != __version__:
        raise ZeekMLError(f"they are version {said.stdout.strip()}, but the worker is {__version__}")
    return f"version {__version__}"


def _round_trip() -> str:
    from training.traffic.packets import conversation, write_pcap
    from zeekml.output.read import read_log

    with tempfile.TemporaryDirectory() as folder:
        packets = conversation(0, ("192.0.2.1", 40000), ("192.0.2.2", 7), [(0, b"hello"), (1, b"hello")])
        write_pcap(Path(folder, "probe.pcap"), packets)
        said = _zeek(folder, "-r", "probe.pcap", "zeekml", "ZeekML::log_all=T")
        log = Path(folder, "zeekml.log")
        if not log.exists() or [("score" in row) for row in read_log(log)] != [True]:
            complaints = [line.partition("zeekml: ")[2] for line in said.stderr.splitlines() if "zeekml: " in line]
            raise ZeekMLError(complaints[0] if complaints else f"no verdict came back: {said.stderr.strip()}")
    return "Zeek started a worker and got a verdict"
