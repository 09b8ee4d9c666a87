"""Finds the connections that signals are about, in the activity that gave rise to them."""

from functools import cached_property

import numpy as np

from zeekml.detectors.signals import Signal
from zeekml.features.activity import Activity
from zeekml.features.remote_control import BACKUP_KEY, REPLICATION
from zeekml.site.uses import Sighting, is_own, sightings


class Connections:
    def __init__(self, activity: Activity) -> None:
        self._activity = activity

    @cached_property
    def _rows(self) -> dict[str, int]:
        """By uid, of the connections that the site's hosts began. The first report of each is the one that counts."""
        rows = np.flatnonzero(is_own(self._activity))[::-1]
        return dict(zip(self._activity.uid[rows].tolist(), rows.tolist(), strict=True))

    def behind(self, signal: Signal) -> Sighting | None:
        row = self._rows.get(signal.connection.uid) if signal.connection else None
        if row is None:
            return None
        sighting = Sighting._make(next(sightings(self._activity, np.array([row]))))
        # A later report has no names, but its detector has kept them.
        return sighting._replace(server=signal.server, indirect=signal.indirect) if signal.server else sighting

    def ends_inside(self, signal: Signal) -> bool:
        """Whether its latest connection went to one of the site's hosts."""
        row = self._rows.get(signal.uids[-1]) if signal.uids else None
        return row is not None and bool(self._activity.target_inside[row])

    @cached_property
    def copying_passwords(self) -> set[str]:
        """By uid."""
        return set(self._activity.uid[self._activity.controls & (REPLICATION | BACKUP_KEY) > 0].tolist())
