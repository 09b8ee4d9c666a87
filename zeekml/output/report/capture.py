"""Replays the capture once, for the incidents' connections and for what the models saw of them."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from zeekml.detectors.session import SessionDetector
from zeekml.detectors.window import WindowDetector
from zeekml.features.extract import Features
from zeekml.features.flow import NAMES
from zeekml.features.images import window_images
from zeekml.features.talks import Talk
from zeekml.features.windows import SOURCE, Window, stack
from zeekml.output.report.decoding import fields_of, turns_of
from zeekml.output.report.exhibits import Exhibits, Session, Turn, WindowImage
from zeekml.output.report.marks import marks_of, marks_of_span
from zeekml.output.story.cases import Case, Docket, is_during
from zeekml.output.story.chapters import CROWD, chapters_of
from zeekml.output.story.connections import Connection
from zeekml.output.story.downloads import download_in
from zeekml.output.story.traffic import Traffic
from zeekml.pipeline import Step
from zeekml.replay.engines import replay
from zeekml.scoring.occlusion import decisive
from zeekml.scoring.reasons import REASONS, reasons
from zeekml.sensors.capture.timeline import Timeline
from zeekml.settings import Settings

MAX_SESSIONS = 2000
MAX_SESSIONS_OF_CASE = 24
MAX_WINDOWS = 100
"""The most urgent incidents come first. A session adds about 5 kB to the page, and a window 70 kB."""
_MAX_CANDIDATES = 10 * MAX_SESSIONS


class _Candidate(NamedTuple):
    score: float
    connection: Connection
    talk: Talk
    turns: list[Turn]
    inputs: dict[str, np.ndarray]
    length: int


def exhibits_from(captures: list[Timeline], cases: list[Case], settings: Settings) -> Exhibits:
    """The cases gain their hosts' connections, too."""
    collector = _Collector(cases, settings)
    for capture in captures:
        replay(capture.open(), "builtin", settings, observe=collector.take)
    return collector.finish()


class _Collector:
    def __init__(self, cases: list[Case], settings: Settings) -> None:
        self._cases, self._settings, self._traffic = cases, settings, Traffic(cases)
        self._exhibits = Exhibits(settings.threshold("session"))
        self._candidates: dict[str, dict[str, _Candidate]] = {case.row.incident: {} for case in cases[:MAX_SESSIONS]}
        """By incident and server: the session with the highest score."""
        self._count: Counter[bool] = Counter()
        self._with_windows = Docket([case for case in cases if case.windows][:MAX_WINDOWS])
        self._windows: dict[str, tuple[float, Window]] = {}

    def take(self, step: Step) -> None:
        kept = self._traffic.add(step.activity)
        self._exhibits.seen.update(case.row.incident for some in kept.values() for case, _ in some)
        features, detector = step.features, step.of(SessionDetector)
        for session, report in enumerate(features.sessions.report.tolist()):
            for case, connection in kept.get(report, ()):
                self._take_session(features, detector, session, case, connection)
        windows = step.of(WindowDetector)
        for window, score in zip(windows.windows, windows.scores.score.tolist(), strict=True):
            self._take_window(window, score)

    def _take_session(
        self, features: Features, detector: SessionDetector, session: int, case: Case, connection: Connection
    ) -> None:
        talk, score = features.talks[session], float(np.nan_to_num(detector.scores.score[session]))
        if not connection.label:
            connection.score = max(score, connection.score or 0)
        if talk.service.name == "http" and not connection.download:
            answers = (turn.data for turn in turns_of(features, session) if turn.from_server)
            connection.download = next(filter(None, map(download_in, answers)), "")

        best = self._candidates.get(case.row.incident)
        if best is None or not (connection.label or case.names(connection)):
            return
        server = f"{connection.target} {connection.name * (not connection.is_lookup)}"
        if connection.is_lookup and len(best) < MAX_SESSIONS_OF_CASE:
            server += connection.name
        if server not in best:
            self._count[case.is_raised] += 1
            if self._count[case.is_raised] > _MAX_CANDIDATES:
                return
        elif (bool(connection.label), score) <= (bool(best[server].connection.label), best[server].score):
            return
        length = int(features.sessions.length[session])
        best[server] = _Candidate(
            score, connection, talk, turns_of(features, session), detector.inputs_of(session), length
        )

    def _take_window(self, window: Window, score: float) -> None:
        docket = self._with_windows
        cases = (docket.by_source if window.side == SOURCE else docket.by_target).get(window.host, ())
        for case in cases:
            is_best = score > self._windows.get(case.row.incident, (-1.0,))[0]
            if is_best and is_during(case, int(np.median(window.rows["start"]))):
                self._windows[case.row.incident] = score, window

    def finish(self) -> Exhibits:
        exhibits = self._exhibits
        for case in self._cases[:MAX_SESSIONS]:
            room = min(MAX_SESSIONS_OF_CASE, MAX_SESSIONS - len(exhibits.sessions))
            for chosen in self._chosen(case)[:room]:
                key = case.row.incident, chosen.connection.start, chosen.connection.uid
                exhibits.sessions[key] = self._explained(chosen)
        scaler = self._settings.models.window.metadata.scaler
        assert scaler
        for incident, (score, window) in self._windows.items():
            image, starts = window_images(scaler(stack([window]).flow), len(NAMES))[0], window.rows["start"]
            channels = ((image + 1) * 127.5).round().astype(np.uint8)
            exhibits.windows[incident] = WindowImage(score, int(starts.min()), int(starts.max()), len(starts), channels)
        return exhibits

    def _chosen(self, case: Case) -> list[_Candidate]:
        """One for each chapter. What is said while guessing passwords stays out of the page."""
        by_connection = {id(each.connection): each for each in self._candidates[case.row.incident].values()}
        chosen = []
        for chapter in chapters_of(case) if by_connection else ():
            own = filter(None, (by_connection.get(id(each)) for each in (*chapter.connections, *chapter.lookups)))
            best = max(own, key=lambda each: (bool(each.connection.label), each.score), default=None)
            if best and chapter.is_evidence and chapter.kind != CROWD:
                chosen.append(best)
        return chosen

    def _explained(self, candidate: _Candidate) -> Session:
        model, (score, connection, talk, turns, inputs, length) = self._settings.models.session, candidate
        image = inputs["image"].ravel()[:length].tobytes()
        keys, span, marks, words = [], None, [], []
        if connection.label and model.takes("facts"):
            keys = reasons(model, inputs)
            words, marks = [REASONS[key].words for key in keys], marks_of(keys, turns, talk.service)
        elif connection.label:
            part = decisive(model, inputs, length)
            span = (part.start, part.stop) if part else None
            words = [
                f"payload bytes {part.start} to {part.stop - 1}" if part else "the sizes and timing of the packets"
            ]
            marks = marks_of_span(part, turns, image) if part else []
        packets = [packet for packet in inputs["packets"][0].astype(float).round(6).tolist() if packet[0]]
        fields = fields_of(talk, keys, turns, marks)
        return Session(score, talk.service.name or "", turns, image, packets, words, marks, fields, span)
