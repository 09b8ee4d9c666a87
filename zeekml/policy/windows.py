"""Turns window scores into rows of zeekml_window.log and ``Abnormal_Traffic`` incidents."""

from collections import Counter

import numpy as np

from zeekml.features.flow import COLUMN
from zeekml.features.windows import SOURCE, TARGET, Window
from zeekml.policy.allowlist import AllowList
from zeekml.policy.evidence import EXAMPLES, QUIET
from zeekml.policy.findings import FLOOD, Finding
from zeekml.policy.settings import Settings
from zeekml.scoring.models import Scores
from zeekml.verdicts import ABNORMAL_TRAFFIC, Address, Incident, Tally, Time, Verdicts, WindowVerdict

MAX_INCIDENTS = 50_000
"""How many open incidents are remembered, so that they are not reported again."""
SIDES = {SOURCE: "source", TARGET: "target"}
_FEWEST_FLOWS = 16


class Incidents:
    """Decides which findings are new."""

    def __init__(self) -> None:
        self._reported: dict[str, int] = {}

    def key_if_new(self, now: int, side: int, finding: Finding) -> str | None:
        """A flood belongs to its victim and anything else to its source, so either is one incident.

        What one host does is left to that host's own window, which may be with another worker.
        """
        if side == TARGET and finding.source is not None:
            return None
        on_target = f"on {finding.target}"
        key = (
            on_target
            if side == TARGET or (finding.label == FLOOD and finding.target)
            else f"by {finding.source}"
        )
        if any(now - self._reported.get(known, -QUIET - 1) <= QUIET for known in (key, on_target)):
            return None
        self._reported.pop(key, None)
        self._reported[key] = now
        if len(self._reported) > MAX_INCIDENTS:
            del self._reported[next(iter(self._reported))]
        return key


def finding_of(window: Window, scores: Scores, index: int) -> Finding:
    """The flows that the model holds abnormal, or all of them if it does not say."""
    rows = window.rows
    if scores.rows is not None:
        by_flow = scores.rows[index, : len(rows)]
        rows = rows[by_flow >= min(0.5, np.sort(by_flow)[-_FEWEST_FLOWS])]
    return Finding.of(scores.label[index] or "abnormal", rows)


class WindowPolicy:
    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._incidents = Incidents()

    def judge(self, windows: list[Window], scores: Scores, settings: Settings, out: Verdicts) -> None:
        threshold = settings.threshold("window")
        for index, (window, score) in enumerate(zip(windows, scores.score.tolist(), strict=True)):
            flagged, label, reason = score >= threshold, None, None
            first, last = Time(int(window.rows["start"].min())), Time(int(window.rows["start"].max()))
            if flagged:
                finding = finding_of(window, scores, index)
                label, reason = finding.label, finding.reason()
                if _allowed(finding, settings.allowlist):
                    flagged, label = False, "allowed"
                elif key := self._incidents.key_if_new(window.closed, window.side, finding):
                    out.incidents.append(
                        _incident(last, key, finding, score, settings.models.window.metadata.name)
                    )
            self._tally.flagged_windows += flagged
            if flagged or settings.log_all:
                host, side, flows = Address(window.host), SIDES[window.side], len(window.rows)
                out.windows.append(
                    WindowVerdict(last, host, side, score, flagged, label, first, flows, reason)
                )


def _allowed(finding: Finding, allowlist: AllowList) -> bool:
    """Rules must cover nine in ten of the abnormal flows: one allowed port does not excuse a scan."""
    if not allowlist:
        return False
    rows = finding.rows
    protocols = rows["flow"][:, COLUMN["Protocol"]].astype(int).tolist()
    flows = Counter(
        zip(*rows["hosts"].astype(str).T.tolist(), rows["ports"][:, TARGET].tolist(), protocols, strict=True)
    )
    rules: Counter[str] = Counter()
    for (source, target, port, protocol), count in flows.items():
        if rule := allowlist.rule_for((source, target), port, protocol):
            rules[rule] += count
    if rules.total() < 0.9 * len(rows):
        return False
    allowlist.hits[rules.most_common(1)[0][0]] += 1
    return True


def _incident(ts: Time, key: str, finding: Finding, score: float, model: str) -> Incident:
    source, target = (Address(host) if host else None for host in (finding.source, finding.target))
    who = " ".join(f"{word} {host}" for word, host in (("from", source), ("against", target)) if host)
    uids = b",".join(finding.rows["uid"][:EXAMPLES]).decode()
    sub = f"score={score:.6f} model={model} label={finding.label} uids={uids}"
    msg = f"{finding.label} traffic {who}: {finding.reason()}"
    return Incident(ts, ABNORMAL_TRAFFIC, key, source, target, len(finding.rows), msg, sub, None)
