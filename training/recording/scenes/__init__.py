"""Every scene of this folder's modules, by name."""

import importlib
import pkgutil

from training.recording.scene import Scene

SCENES: dict[str, Scene] = {
    value.name: value
    for module in pkgutil.iter_modules(__path__)
    for value in vars(importlib.import_module(f"{__name__}.{module.name}")).values()
    if isinstance(value, Scene)
}
