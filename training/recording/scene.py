"""A scene is a function that sets up servers and uses them. It becomes one capture."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from training.recording.lab import Lab

Use = Literal["train", "evaluate"]
Play = Callable[[Lab], None]


@dataclass(frozen=True)
class Scene:
    name: str
    use: Use
    packages: tuple[str, ...]
    play: Play

    @property
    def file(self) -> str:
        return f"{self.name}.pcap"


def scene(use: Use, packages: str) -> Callable[[Play], Scene]:
    """Makes a scene of a function, under the function's name. ``packages`` are Debian's, separated by spaces."""
    return lambda play: Scene(play.__name__.replace("_", "-"), use, tuple(packages.split()), play)
