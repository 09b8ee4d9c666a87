"""Scores each connection's first payload, and its later requests, with the session model."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

import communityid
import numpy as np

from zeekml.detectors.base import Context, Detector
from zeekml.detectors.signals import ENOUGH, Signal, port_name
from zeekml.features.extract import Features
from zeekml.features.facts import distinct_facts, injection_of
from zeekml.features.injection import PHRASES
from zeekml.features.sessions import INPUTS, Sessions
from zeekml.output.connection_log import ConnectionLog, plain_rows, rank
from zeekml.output.rows import ALLOWED, MALICIOUS_CONNECTION, Address, ConnectionId, ConnectionRow
from zeekml.scoring.drift import Drift
from zeekml.scoring.models import NO_SCORES, Scores
from zeekml.scoring.occlusion import decisive
from zeekml.scoring.reasons import INJECTION, REASONS, reasons
from zeekml.sensors.batch import HOUR, ICMP, ICMP6, TCP, UDP
from zeekml.state import Table

UNNAMED_LABEL = "malicious"
"""For a model without classes."""
MAX_EXPLAINED_SERVERS = 16
MAX_HOSTS = 10_000

_PLACES: dict[object, str] = {"path": "its path", "parameter": "a parameter", "header": "a header", "body": "its body"}
_COMMUNITY_ID = communityid.CommunityID()


def strength(score: float, threshold: float) -> float:
    """1, plus the log-odds by which the score passes the threshold."""
    return 1 + _log_odds(score) - _log_odds(threshold)


@lru_cache(1 << 13)
def _log_odds(score: float) -> float:
    score = min(max(score, 1e-6), 1 - 1e-6)
    return math.log(score / (1 - score))


@dataclass(slots=True)
class _Explained:
    best_score: float = -1
    servers: set[str] = field(default_factory=set)


class SessionDetector(Detector):
    name = "session"
    note = MALICIOUS_CONNECTION
    guesses_labels = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.scores = NO_SCORES
        """Of the latest batch's sessions."""
        self.inputs: dict[str, np.ndarray] = {}
        """What those scores were made from."""
        self._sessions: Sessions | None = None
        self.flagged: set[int] = set()
        """The reports of that batch with a flagged session."""
        self.drift = Drift()
        self._log = ConnectionLog()
        self._explained = Table(_Explained, HOUR, MAX_HOSTS)

    def model_name(self) -> str:
        return self.context.settings.models.session.metadata.name

    def observe(self, features: Features) -> None:
        settings, tally = self.context.settings, self.context.tally
        self._sessions = features.sessions
        self.inputs, self.scores = self._score(features)
        tally.missing_scores += settings.models.session.count_missing(self.scores)
        firsts = features.count_first_sessions()
        self.drift.add(self.scores.score[:firsts])
        tally.scored += firsts + features.late_starters()

        judged: dict[int, ConnectionRow] = {}
        for report, row in self._judge(features):
            if report not in judged or rank(row) > rank(judged[report]):
                judged[report] = row
        self.flagged = {report for report, row in judged.items() if row.flagged}
        if not settings.log_all:
            judged = {report: judged[report] for report in self.flagged}
        tally.flagged += self._log.add(features, judged, settings.log_all, self.context.verdicts)

    def _score(self, features: Features) -> tuple[dict[str, np.ndarray], Scores]:
        model = self.context.settings.models.session
        inputs = features.sessions.inputs(list(filter(model.takes, INPUTS)))
        if not model.takes("facts"):
            return inputs, model.score_sessions(inputs)
        table, rows = distinct_facts(features.talks, self.context.surroundings)
        facts = {"facts": table[rows]}
        if inputs:
            return inputs | facts, model.score_sessions(inputs | facts)
        # The model takes nothing else, so sessions with equal facts have one score.
        return facts, model.score_sessions({"facts": table}).take(rows)

    def margins(self) -> np.ndarray:
        """For each of the latest batch's sessions: the log-odds by which its score is above the threshold."""
        threshold = self.context.settings.threshold("session")
        scores, which = np.unique(self.scores.score, return_inverse=True)
        return np.array([strength(score, threshold) - 1 for score in scores.tolist()])[which]

    def inputs_of(self, session: int) -> dict[str, np.ndarray]:
        """All of a session's, also those that the model does not take."""
        assert self._sessions is not None
        return _one_row(self._sessions.inputs() | self.inputs, session)

    def _judge(self, features: Features) -> Iterator[tuple[int, ConnectionRow]]:
        """A row for each session that may be logged, with its report."""
        settings, report_of = self.context.settings, features.sessions.report
        # An ICMP error quotes another host's packet, so what it holds says nothing against its sender.
        is_suspect = (self.scores.score >= settings.threshold("session")) & ~features.is_icmp_error[report_of]
        sessions = np.flatnonzero(is_suspect | settings.log_all)
        columns = sessions, report_of[sessions], is_suspect[sessions]
        rows = plain_rows(features, report_of[sessions])
        for row, session, report, suspect in zip(rows, *(c.tolist() for c in columns), strict=True):
            if suspect:
                yield report, self._accuse(features, session, row, float(self.scores.score[session]))
            else:
                yield report, row._replace(score=self.scores.logged(session))

    def _accuse(self, features: Features, session: int, row: ConnectionRow, score: float) -> ConnectionRow:
        report, service = int(features.sessions.report[session]), features.services[session]
        row = row._replace(
            score=score,
            flagged=True,
            label=self.scores.label[session] or None,
            service=service.name,
            server_name=service.server,
            community_id=_community_id(row.id),
            forwarded_for=Address(service.client) if service.client else None,
        )
        host, peer = features.hosts[2 * report : 2 * report + 2]
        port = row.id.resp_p
        if features.source_serves[report] and not features.packets.swapped[report]:
            host, peer, port = peer, host, row.id.orig_p
        weight = strength(score, self.context.settings.threshold("session"))
        facts: dict[str, str | int | float] = {"service": service.name or "connection"}
        now, server = int(features.batch.reported[report]), service.server or peer
        if self._needs_explaining(f"{host} {service.client}", server, score, weight >= ENOUGH, now):
            facts |= self._explain(features, session)
        signal = Signal.about(
            features,
            report,
            service,
            label=row.label or UNNAMED_LABEL,
            strength=weight,
            score=score,
            host=host,
            peer=peer,
            ports=(port_name(port, row.id.ip_proto),),
            connection=row,
            facts=facts,
        )
        return row if self.report(signal) else row._replace(flagged=False, label=ALLOWED, community_id=None)

    def _needs_explaining(self, host: str, server: str, score: float, is_strong: bool, now: int) -> bool:
        """An explanation costs many more scores, so only a connection that a notice may name gets one."""
        explained = self._explained.put(host, self._explained.get(host, now) or _Explained(), now)
        is_best = score > explained.best_score
        is_new = is_strong and server not in explained.servers and len(explained.servers) < MAX_EXPLAINED_SERVERS
        explained.best_score = max(score, explained.best_score)
        if is_new:
            explained.servers.add(server)
        return is_best or is_new

    def _explain(self, features: Features, session: int) -> dict[str, str | int | float]:
        model = self.context.settings.models.session
        if model.takes("facts"):
            found = reasons(model, _one_row(self.inputs, session))
            if INJECTION in found:
                injection = injection_of(features.talks[session])
                return {"reasons": " ".join(found), "injection": injection.kind, "place": injection.place}
            return {"reasons": " ".join(found)}
        span = decisive(model, self.inputs_of(session), int(features.sessions.length[session]))
        if span is None:
            return {"decisive": "pattern"}
        return {"decisive": "payload", "first_byte": span.start, "last_byte": span.stop - 1}

    @staticmethod
    def strength_at(signal: Signal, threshold: float) -> float:
        return strength(signal.score, threshold)

    @staticmethod
    def describe(signal: Signal) -> str:
        facts = signal.facts
        if "reasons" in facts:
            words = {key: REASONS[key].words for key in str(facts["reasons"]).split() if key in REASONS}
            if INJECTION in words:
                words[INJECTION] = f"the request holds {PHRASES[str(facts['injection'])]} in {_PLACES[facts['place']]}"
            return "; ".join(words.values())
        if facts.get("decisive") == "payload":
            return f"the evidence is in payload bytes {facts['first_byte']}-{facts['last_byte']}"
        return "the evidence is in the sizes and timing of the packets" if "decisive" in facts else ""


def _one_row(inputs: dict[str, np.ndarray], row: int) -> dict[str, np.ndarray]:
    return {name: values[row : row + 1].copy() for name, values in inputs.items()}


def _community_id(id: ConnectionId) -> str | None:
    if id.ip_proto not in (TCP, UDP, ICMP, ICMP6):
        return None
    return _COMMUNITY_ID.calc(communityid.FlowTuple(id.ip_proto, id.orig_h, id.resp_h, id.orig_p, id.resp_p))
