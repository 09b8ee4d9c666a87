"""Where zeekml keeps what is its own."""

import os
from pathlib import Path
from typing import NamedTuple

SITE_FILE = "site.sqlite"
NO_SITE = "none"


def state_folder() -> Path:
    """It need not exist yet."""
    home = os.path.expanduser("~")
    usual = Path("/nonexistent" if home == "~" else home, ".local", "state")
    return Path(os.environ.get("XDG_STATE_HOME") or usual) / "zeekml"


def default_site() -> Path:
    """The memory of a live sensor that was given no other place."""
    return state_folder() / SITE_FILE


class SitePlace(NamedTuple):
    """Where a worker keeps the site's memory."""

    named: Path | None
    spare_folder: Path | None = None
    """For a user without a home to write to, as a service often has."""

    def path(self, is_live: bool) -> Path | None:
        """A replay has a memory only if one is named, so that reruns agree."""
        if self.named or not is_live:
            return None if str(self.named) == NO_SITE else self.named
        nearest = next(folder for folder in default_site().parents if os.path.exists(folder))
        return default_site() if os.access(nearest, os.W_OK) else (self.spare_folder or Path()) / f"zeekml-{SITE_FILE}"
