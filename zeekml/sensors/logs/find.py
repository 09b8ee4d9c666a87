"""Tells whether the user named Zeek's logs, and which of them can be read."""

import re
from pathlib import Path

from zeekml.errors import ZeekMLError
from zeekml.output.read import SENSOR_STREAMS, find_logs, stream_of
from zeekml.sensors.capture.compressed import unpacked
from zeekml.sensors.capture.find import holds_captures

CONN = SENSOR_STREAMS[0]

_HEAD = 1 << 14
_LOG = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:#separator|#fields|\{)")
_PATH = re.compile(rb'(?:^#path\t|"_path": ?")(\w+)', re.MULTILINE)
_OWN_FIELDS = {CONN: b"conn_state", "dns": b"trans_id", "http": b"trans_depth", "ssl": b"established"}

LogFiles = dict[str, list[Path]]
"""By stream, such as "conn"."""


def find_zeek_logs(paths: list[Path]) -> LogFiles:
    """Empty if captures are meant. A folder that holds both stands for its captures."""
    heads = {path: head for path in paths if path.is_file() and _LOG.match(head := _head(path))}
    folders = [path for path in paths if path.is_dir() and not holds_captures(path)]
    found = {stream: find_logs(folders, stream) for stream in SENSOR_STREAMS}
    if not heads and not any(found.values()):
        return {}
    if others := [path for path in paths if path not in heads and path not in folders and not _is_empty_log(path)]:
        problem = "is no Zeek log; scan captures and logs apart" if others[0].exists() else "does not exist"
        raise ZeekMLError(f"{others[0]} {problem}")
    known = {file.resolve() for files in found.values() for file in files}
    for path, head in heads.items():
        files = found.get(_stream_in(head) or stream_of(path) or "")
        if files is not None and path.resolve() not in known:
            known.add(path.resolve())
            files.append(path)
    if not any(found.values()):
        raise ZeekMLError(f"{paths[0]}: of Zeek's logs, only these can be scanned: {', '.join(SENSOR_STREAMS)}")
    return {stream: files for stream, files in found.items() if files}


def _head(path: Path) -> bytes:
    """Whoever reads the file later will say what is wrong with it."""
    try:
        with path.open("rb") as file:
            return unpacked(file).read1(_HEAD)
    except (OSError, EOFError):
        return b""


def _is_empty_log(path: Path) -> bool:
    return path.is_file() and path.suffix == ".log" and not path.stat().st_size


def _stream_in(head: bytes) -> str | None:
    if named := _PATH.search(head):
        return named[1].decode()
    return next((stream for stream, field in _OWN_FIELDS.items() if field in head), None)
