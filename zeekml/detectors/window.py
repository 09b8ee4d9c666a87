"""Scores each host's recent flows with the window model, for scans, floods and password guessing."""

from dataclasses import dataclass

import numpy as np

from zeekml.detectors import signals
from zeekml.detectors.abnormal_flows import DOMINANT, AbnormalFlows, outcomes
from zeekml.detectors.base import Context, Detector
from zeekml.detectors.signals import ENOUGH, Signal
from zeekml.features.activity import RESET, SERVED, SILENT
from zeekml.features.extract import Features
from zeekml.features.windows import FORGET, SOURCE, TARGET, Window, Windows
from zeekml.incidents.kinds import FLOOD, GUESSING, SCAN
from zeekml.incidents.phrases import Spread
from zeekml.output.rows import ABNORMAL_TRAFFIC, ALLOWED, Address, Signed, Time, WindowRow
from zeekml.scoring.models import NO_SCORES
from zeekml.site.hosts import address_of, vlan_of, vlan_tags
from zeekml.site.networks import Networks
from zeekml.state import Table

ENOUGH_FLOWS = 80
"""Abnormal flows, each counted once although windows overlap."""
MANY_SOURCES = 5
"""Fewer scanners or guessers are reported one by one."""
UNNAMED_LABEL = "abnormal"
"""For a model without classes."""
MAX_ATTACKS = 50_000
EXAMPLES = 5

ROLES = {SOURCE: signals.SOURCE, TARGET: signals.TARGET}
_PLAIN_WEB_PORTS = {"80/tcp", "8000/tcp", "8080/tcp", "3128/tcp"}


@dataclass(slots=True)
class _Attack:
    """What one host does to one peer, or to many."""

    label: str
    proposed_label: str
    flows: int = 0

    def settle_label(self, label: str) -> None:
        """The model has to name another kind of attack twice in a row."""
        if label == self.proposed_label != self.label:
            self.label, self.flows = label, 0
        self.proposed_label = label


class WindowDetector(Detector):
    name = "window"
    note = ABNORMAL_TRAFFIC
    gather = 0

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.windows: list[Window] = []
        self.scores = NO_SCORES
        """Both are of the latest batch."""
        self._sliding = Windows()
        self._attacks = Table(_Attack, FORGET, MAX_ATTACKS)
        self._lately_flagged = Table(bool, FORGET, MAX_ATTACKS)

    def model_name(self) -> str:
        return self.context.settings.models.window.metadata.name

    def observe(self, features: Features) -> None:
        settings, tally = self.context.settings, self.context.tally
        self.windows = self._sliding.add(features)
        self.scores = settings.models.window.score_windows(self.windows)
        tally.windows += len(self.windows)
        tally.missing_scores += settings.models.window.count_missing(self.scores)
        is_suspect = self.scores.score >= settings.threshold("window")
        for index in np.flatnonzero(is_suspect | settings.log_all).tolist():
            row = _plain_row(self.windows[index], self.scores.logged(index))
            if is_suspect[index]:
                row = self._judge(index, row)
            tally.flagged_windows += row.flagged
            if row.flagged or settings.log_all:
                self.context.verdicts.windows.append(row)

    def _judge(self, index: int, row: WindowRow) -> WindowRow:
        window, scores = self.windows[index], self.scores
        flows = AbnormalFlows.of(window, None if scores.rows is None else scores.rows[index])
        label, score = scores.label[index] or UNNAMED_LABEL, float(scores.score[index])
        # One connection each floods nobody.
        if label == FLOOD and window.side == SOURCE and flows.targets >= DOMINANT * len(flows.rows):
            label = SCAN
        are_reactions = flows.are_reactions(label == FLOOD)
        if are_reactions and not self._is_reflected_flood(window, label):
            return row
        if _is_harmless(window, flows, label, self.context.settings.networks):
            return row

        # Windows overlap, and what an earlier one showed may have been another attack.
        name = f"{window.side} {window.host}"
        news = flows.fresh() if self._lately_flagged.get(name, window.closed) else flows
        self._lately_flagged.put(name, True, window.closed)
        if window.side == SOURCE:
            parts = [part for part in news.by_victim() if label != GUESSING or not _only_looks_like_guessing(part)]
            if not parts:
                return row
            verdicts = [self._accuse(window, part, part.target, label, score) for part in parts]
        else:
            verdicts = [self._accuse(window, news, None if are_reactions else news.source, label, score)]
        return row._replace(flagged=any(verdicts), label=label if any(verdicts) else ALLOWED, reason=_reason(flows))

    def _accuse(self, window: Window, flows: AbnormalFlows, peer: str | None, label: str, score: float) -> bool:
        """Returns False if the allow-list overrules it."""
        name = f"{window.side} {window.host} {peer}"
        attack = self._attacks.put(name, self._attacks.get(name, window.closed) or _Attack(label, label), window.closed)
        attack.settle_label(label)
        count = attack.flows + int(flows.is_fresh.sum()) if attack.flows else len(flows.rows)
        signal = _signal(window, flows, peer, attack.label, count, score)

        # What one host does, or a few, is left to their own windows, which may be with other workers.
        is_left_to_source = window.side == TARGET and (peer or (label != FLOOD and flows.sources < MANY_SOURCES))
        stands = not self.context.settings.allowlist.overrules(signal) if is_left_to_source else self.report(signal)
        if stands:
            attack.flows = count
        return stands

    def _is_reflected_flood(self, window: Window, label: str) -> bool:
        """Those who only answer are never to blame. Their answers are an attack on whoever did not ask for them."""
        has_asked = self._lately_flagged.get(f"{SOURCE} {window.host}", window.closed)
        return window.side == TARGET and label == FLOOD and not has_asked


def _is_harmless(window: Window, flows: AbnormalFlows, label: str, networks: Networks) -> bool:
    """The model judges the flows' shape. Where only their number can make them an attack, it must be high enough."""
    if flows.are_chatter(window.side) or flows.are_health_checks() or flows.are_retries(window.side, networks):
        return True
    if window.side == SOURCE and (flows.are_calls_to_peers(window) or flows.are_calls_to_outside(networks)):
        return True
    if window.side == TARGET and flows.are_answered_pings():
        return True
    if label == GUESSING and _only_looks_like_guessing(flows):
        return True
    # A busy server of the site looks attacked by its many clients. Each of those has a window of its own.
    is_slow_scan = label == SCAN and flows.are_polls()
    if window.side == TARGET and (label == GUESSING or is_slow_scan) and flows.are_from_inside(networks):
        return True
    # Many ports or many targets speak against a scanner, however slow, unless its other flows show ordinary use.
    if label != FLOOD and not (window.side == TARGET and flows.few_ports()):
        is_mostly_served = (outcomes(window.rows["flow"]) == SERVED).mean() > 0.5
        return is_mostly_served and flows.may_only_lack_answers(window)
    # Password guessing does its harm with few packets.
    return (label in (FLOOD, SCAN) and flows.are_a_trickle()) or flows.may_only_lack_answers(window)


def _only_looks_like_guessing(flows: AbnormalFlows) -> bool:
    """Polls and a busy client of a web server have its shape. Both are left to the detector that reads refusals."""
    return flows.are_polls() or sum(flows.ports[port] for port in _PLAIN_WEB_PORTS) >= DOMINANT * len(flows.rows)


def _plain_row(window: Window, score: float | None) -> WindowRow:
    starts = window.rows["start"]
    vlan, inner_vlan = (Signed(tag) if tag else None for tag in vlan_tags(vlan_of(window.host)))
    return WindowRow(
        ts=Time(int(starts.max())),
        host=Address(address_of(window.host)),
        side=ROLES[window.side],
        score=score,
        flagged=False,
        label=None,
        first_ts=Time(int(starts.min())),
        flows=len(starts),
        reason=None,
        vlan=vlan,
        inner_vlan=inner_vlan,
    )


def _signal(window: Window, flows: AbnormalFlows, peer: str | None, label: str, count: int, score: float) -> Signal:
    return Signal(
        time=window.closed,
        label=label,
        host=window.host,
        role=ROLES[window.side],
        peer=peer,
        strength=ENOUGH * min(count / ENOUGH_FLOWS, 1),
        score=score,
        uids=tuple(uid.decode() for uid in flows.rows["uid"][:EXAMPLES]),
        first_ts=int(flows.rows["start"].min()),
        ts=int(flows.rows["start"].max()),
        connections=int(flows.is_fresh.sum()),
        ports=flows.few_ports(),
        outcome=int(flows.outcomes.argmax()),
        contacts=flows.contacts,
    )


def _reason(flows: AbnormalFlows) -> str:
    return Spread(
        connections=len(flows.rows),
        sources=flows.sources,
        targets=flows.targets,
        ports=len(flows.ports),
        main_port=next(iter(flows.ports)),
        duration=int(np.ptp(flows.rows["start"])),
        silent=int(flows.outcomes[SILENT]),
        reset=int(flows.outcomes[RESET]),
    ).in_words()
