"""Reads the small text files that people write by hand."""

from pathlib import Path

from zeekml.errors import ZeekMLError


def read_text(path: Path, max_bytes: int) -> str:
    """The file as UTF-8 text, with or without a byte-order mark."""
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
        if len(content) > max_bytes:
            raise ZeekMLError(f"{path}: larger than the limit of {max_bytes:,} bytes")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise ZeekMLError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ZeekMLError(f"{path}, line {line}: not UTF-8 text; save the file as UTF-8") from error
