"""Errors whose message is meant for the user, as one line."""

from zeekml import __version__


class ZeekMLError(Exception):
    """Something that the user can mend."""


class CaptureError(ZeekMLError):
    """A capture cannot be read."""


class ModelError(ZeekMLError):
    """A model or calibration cannot be used."""


class SiteError(ZeekMLError):
    """The site's memory cannot be read or written."""

    def __init__(self, message: str, is_mended: bool = False) -> None:
        super().__init__(message)
        self.is_mended = is_mended
        """A damaged file has been set aside, so the next try has a fresh one."""


class MessageError(ZeekMLError):
    """A message from Zeek is malformed."""


def version_mismatch(scripts: str) -> ZeekMLError:
    return ZeekMLError(
        f"the Zeek scripts are version {scripts!s:.20} but the worker is {__version__}; install the same "
        "version of both"
    )
