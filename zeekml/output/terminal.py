"""What commands say on the terminal. Text from the wire, or from file names, cannot steer it."""

import logging
import sys

from zeekml.output.progress import write_above_bars


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


class _ToStandardError(logging.Handler):
    """Writes above any progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "zeekml: warning: " if record.levelno == logging.WARNING else "zeekml: "
        lines = [prefix + record.getMessage()]
        if record.exc_info:
            lines += logging.Formatter().formatException(record.exc_info).splitlines()
        write_above_bars("\n".join(map(printable, lines)), sys.stderr)


def log_to_standard_error() -> None:
    logger = logging.getLogger("zeekml")
    logger.handlers = [_ToStandardError()]
    logger.setLevel(logging.INFO)
