"""Each module here that defines a ``Detector`` is in use. docs/architecture.md shows how to write one."""

import importlib
import inspect
import pkgutil
from typing import TYPE_CHECKING

# Importing ``signals`` runs this file. The settings need that module, and ``base`` needs the settings.
if TYPE_CHECKING:
    from zeekml.detectors.base import Detector


def all_detectors() -> "dict[str, type[Detector]]":
    """By name."""
    from zeekml.detectors.base import Detector

    found = {}
    for listed in pkgutil.iter_modules(__path__, f"{__name__}."):
        for value in vars(importlib.import_module(listed.name)).values():
            is_detector = isinstance(value, type) and issubclass(value, Detector) and not inspect.isabstract(value)
            if is_detector and value.__module__ == listed.name:
                found[value.name] = value
    return found
