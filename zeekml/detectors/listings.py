"""A client that has a Windows host list all of its RPC services. That tells as much as a scan of its ports."""

from zeekml.detectors.base import Context
from zeekml.detectors.behaviour import Behaviour, signal_about
from zeekml.detectors.signals import ENOUGH, Signal
from zeekml.features.activity import Activity
from zeekml.features.remote_control import LISTING
from zeekml.incidents.kinds import SCAN
from zeekml.sensors.batch import DAY
from zeekml.state import Table

TOLD = DAY
"""An inventory that runs each hour does not open an incident each time."""
MAX_PAIRS = 20_000


class ListingDetector(Behaviour):
    name = "listings"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._told = Table(bool, TOLD, MAX_PAIRS)

    def watch(self, activity: Activity) -> None:
        for report in activity.reports(activity.owns_source & (activity.controls & LISTING > 0)):
            pair = f"{report.source} {report.target}"
            if not self._told.get(pair, report.time):
                self._told.put(pair, True, report.time)
                self.report(signal_about(report, label=SCAN, strength=ENOUGH, facts={"service": "dce_rpc"}))

    @staticmethod
    def describe(signal: Signal) -> str:
        return "it asked for the list of all RPC services"
