"""Turns session scores into rows of zeekml.log and ``Malicious_Connection`` incidents."""

from typing import NamedTuple

import communityid
import numpy as np

from zeekml.features.extract import Features
from zeekml.features.protocols.service import Service, identify
from zeekml.policy.evidence import MAX_DESTINATIONS, Case, Evidence
from zeekml.scoring.models import Model, Scores
from zeekml.scoring.occlusion import decisive, describe
from zeekml.sensors.batch import ICMP, ICMP6, SESSION, TCP, UDP
from zeekml.settings import Settings
from zeekml.verdicts import MALICIOUS_CONNECTION, Address, ConnectionVerdict, Incident, Tally, Time, Verdicts

_COMMUNITY_ID = communityid.CommunityID()


class _Flagged(NamedTuple):
    verdict: ConnectionVerdict
    inputs: dict[str, np.ndarray]
    length: int


class SessionPolicy:
    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._evidence: Evidence[_Flagged] = Evidence()

    def judge(self, features: Features, scored: np.ndarray, scores: Scores, settings: Settings, out: Verdicts) -> None:
        """``scores`` belong to the rows ``scored`` of ``features``."""
        batch, threshold = features.batch, settings.threshold("session")
        position = np.full(len(batch), -1)
        position[scored] = np.arange(len(scored))
        rows = np.flatnonzero(batch.duties & SESSION) if settings.log_all else scored[scores.score >= threshold]
        table = np.column_stack(
            [rows, position[rows], batch.starts[rows], batch.protocols[rows], batch.ports[rows], features.totals(rows)]
        )
        values = scores.score.tolist()
        for row, at, start, protocol, orig_p, resp_p, *totals in table.tolist():
            orig_h, resp_h = map(Address, batch.hosts[2 * row : 2 * row + 2])
            score = values[at] if at >= 0 else None
            flagged, label, service, community_id = False, None, Service(), None
            if score is not None and score >= threshold:
                length = int(features.payload_length[row])
                service = identify(features.payload[row, :length].tobytes(), protocol, (orig_p, resp_p))
                if rule := settings.allowlist.rule_for((orig_h, resp_h), resp_p, protocol, service.server):
                    settings.allowlist.hits[rule] += 1
                    label = "allowed"
                else:
                    flagged, label = True, scores.label[at] or None
                    community_id = _community_id(protocol, orig_h, resp_h, orig_p, resp_p)
            verdict = ConnectionVerdict(
                Time(start), batch.uids[row], orig_h, orig_p, resp_h, resp_p, protocol, score, flagged, label,
                *service, community_id, *totals,
            )  # fmt: skip
            if flagged or settings.log_all:
                out.connections.append(verdict)
            if flagged:
                self._tally.flagged += 1
                item = _Flagged(verdict, features.session_inputs(np.array([row])), length)
                self._evidence.add(int(batch.exported[row]), orig_h, resp_h, verdict.uid, values[at], threshold, item)
        out.incidents += [_incident(case, settings.models.session) for case in self._evidence.ready(batch.clock)]


def _community_id(protocol: int, orig_h: str, resp_h: str, orig_p: int, resp_p: int) -> str | None:
    if protocol not in (TCP, UDP, ICMP, ICMP6):
        return None
    return _COMMUNITY_ID.calc(communityid.FlowTuple(protocol, orig_h, resp_h, orig_p, resp_p))


def _incident(case: Case[_Flagged], model: Model) -> Incident:
    verdict, inputs, length = case.strongest
    label = verdict.label or "malicious"
    target = verdict.server_name or verdict.resp_h
    what = f"{verdict.service or 'connection'} to {target} port {verdict.resp_p}"
    msg = f"{label} traffic from {case.host}: {what}; the evidence is in {describe(decisive(model, inputs, length))}"
    if case.connections > 1:
        hosts = len(case.weights)
        more = " or more" if hosts == MAX_DESTINATIONS else ""
        msg += f"; {case.connections:,} flagged connections to {hosts}{more} host{'s' * (hosts > 1)}"
    sub = (
        f"score={case.score:.6f} model={model.metadata.name} label={label} "
        f"community_id={verdict.community_id} uids={','.join(case.uids)}"
    )
    return Incident(
        verdict.ts, MALICIOUS_CONNECTION, case.host, verdict.orig_h, verdict.resp_h, case.connections, msg, sub, verdict
    )
