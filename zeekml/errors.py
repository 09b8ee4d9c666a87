"""Errors whose message is meant for the user, as one line."""


class ZeekMLError(Exception):
    """Something that the user can mend."""


class CaptureError(ZeekMLError):
    """A capture cannot be read."""


class ModelError(ZeekMLError):
    """A model or calibration cannot be used."""


class MessageError(ZeekMLError):
    """A message from Zeek is malformed."""
