"""Errors whose message is meant for the user, as one line."""

from zeekml import __version__


class ZeekMLError(Exception):
    """Something that the user can mend."""


class CaptureError(ZeekMLError):
    """A capture cannot be read."""


class ModelError(ZeekMLError):
    """A model or calibration cannot be used."""


class MessageError(ZeekMLError):
    """A message from Zeek is malformed."""


def version_mismatch(scripts: str) -> ZeekMLError:
    return ZeekMLError(
        f"the Zeek scripts are version {scripts!s:.20} but the worker is {__version__}; install the same "
        "version of both"
    )
