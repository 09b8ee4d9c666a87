"""Unpacks captures, logs and tables while they are read. A file's first bytes say how, never its name.

Libraries are imported when a file needs them, so that other commands start no slower.
"""

import io
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import Any

SUFFIXES = ("gz", "bz2", "xz", "zst", "zstd", "lz4", "zip")
_ZSTD_WINDOW_BITS = 31
"""What ``zstd --long`` may write."""


class CannotUnpack(OSError):
    """The compressed data is damaged, or is an archive that does not hold exactly one readable file."""


def _gzip(file: io.BufferedReader) -> Any:
    import gzip

    return gzip.open(file)


def _bzip2(file: io.BufferedReader) -> Any:
    import bz2

    return bz2.open(file)


def _xz(file: io.BufferedReader) -> Any:
    import lzma

    return lzma.open(file)


def _zstd(file: io.BufferedReader) -> Any:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    return zstd.open(file, options={zstd.DecompressionParameter.window_log_max: _ZSTD_WINDOW_BITS})


def _lz4(file: io.BufferedReader) -> Any:
    import lz4.frame

    return lz4.frame.open(file)


def _zip(file: io.BufferedReader, suffix: str) -> Any:
    import zipfile

    if not file.seekable():
        raise CannotUnpack("a zip file cannot be read from a pipe; name the file, or pipe it through funzip")
    archive = zipfile.ZipFile(file)
    # macOS adds hidden files to every archive.
    members = [m for m in archive.infolist() if not m.is_dir() and not PurePosixPath(m.filename).name.startswith(".")]
    members = [member for member in members if member.filename.lower().endswith(suffix)] or members
    if len(members) != 1:
        raise CannotUnpack(f"this zip file holds {len(members):,} files, not one; unpack it first")
    if members[0].flag_bits & 1:
        raise CannotUnpack("this zip file has a password; unpack it first")
    return archive.open(members[0])


def unpacked(file: io.BufferedReader, member_suffix: str = "") -> io.BufferedReader:
    """What the file holds; the caller still closes ``file``. ``member_suffix`` chooses among the files of a zip.

    Reading raises ``EOFError`` where compressed data is cut off, and ``CannotUnpack`` where it is damaged.
    """
    formats: list[tuple[bytes, str, Callable[[io.BufferedReader], Any]]] = [
        (b"\x1f\x8b", "gzip", _gzip),
        (b"BZh", "bzip2", _bzip2),
        (b"\xfd7zXZ\0", "xz", _xz),
        (b"\x28\xb5\x2f\xfd", "zstd", _zstd),
        (b"\x50\x2a\x4d\x18", "zstd", _zstd),  # as pzstd begins
        (b"\x04\x22\x4d\x18", "lz4", _lz4),
        (b"PK\x03\x04", "zip", lambda file: _zip(file, member_suffix)),
    ]
    # A pipe may so far have brought only a part of the magic number.
    head = file.peek(6)
    for magic, name, unpack in formats:
        if head and magic.startswith(head[: len(magic)]):
            with _damage_named(name):
                return io.BufferedReader(_Unpacking(unpack(file), name))
    return file


@contextmanager
def _damage_named(name: str) -> Iterator[None]:
    """The libraries' errors share no base class but ``Exception``."""
    try:
        yield
    except (EOFError, CannotUnpack, ImportError):
        raise
    except Exception as error:
        raise CannotUnpack(f"damaged {name} data ({error})") from error


class _Unpacking(io.RawIOBase):
    def __init__(self, stream: io.BufferedIOBase, name: str) -> None:
        self._stream, self._name = stream, name

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _damage_named(self._name):
            piece = self._stream.read1(len(buffer))
        buffer[: len(piece)] = piece
        return len(piece)
