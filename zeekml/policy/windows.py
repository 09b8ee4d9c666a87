"""Turns window scores into rows of zeekml_window.log and ``Abnormal_Traffic`` incidents."""

from collections import Counter

import numpy as np

from zeekml.features.flow import COLUMN
from zeekml.features.windows import SOURCE, TARGET, Window
from zeekml.incidents.allowlist import AllowList
from zeekml.policy.evidence import EXAMPLES
from zeekml.policy.findings import Finding
from zeekml.policy.incidents import Incidents
from zeekml.scoring.models import Scores
from zeekml.settings import Settings
from zeekml.verdicts import ABNORMAL_TRAFFIC, Address, Incident, Tally, Time, Verdicts, WindowVerdict

SIDES = {SOURCE: "source", TARGET: "target"}
_FEWEST_FLOWS = 16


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
            if not (flagged or settings.log_all):
                continue
            starts = window.rows["start"]
            first, last = Time(int(starts.min())), Time(int(starts.max()))
            if flagged:
                finding = finding_of(window, scores, index)
                label, reason = finding.label, finding.reason()
                if is_allowed(finding, settings.allowlist):
                    flagged, label = False, "allowed"
                elif new := self._incidents.add(window.closed, window.side, finding):
                    out.incidents.append(_incident(last, *new, finding, score, settings.models.window.metadata.name))
            self._tally.flagged_windows += flagged
            if flagged or settings.log_all:
                host, side, flows = Address(window.host), SIDES[window.side], len(starts)
                out.windows.append(WindowVerdict(last, host, side, score, flagged, label, first, flows, reason))


def is_allowed(finding: Finding, allowlist: AllowList) -> bool:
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


def _incident(ts: Time, key: str, flows: int, finding: Finding, score: float, model: str) -> Incident:
    source, target = (Address(host) if host else None for host in (finding.source, finding.target))
    who = " ".join(f"{word} {host}" for word, host in (("from", source), ("against", target)) if host)
    uids = b",".join(finding.rows["uid"][:EXAMPLES]).decode()
    sub = f"score={score:.6f} model={model} label={finding.label} uids={uids}"
    msg = f"{finding.label} traffic {who}: {finding.reason()}"
    return Incident(ts, ABNORMAL_TRAFFIC, key, source, target, flows, msg, sub, None)
