"""Protocol facts: what a session says and where, as one row of numbers. Those of other protocols than its own are 0."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, chain, starmap

import numpy as np
from msgspec.structs import astuple

from zeekml.features.facts.base import Facts
from zeekml.features.facts.handshake import CertificateFacts, HelloFacts, certificate_facts, hello_facts
from zeekml.features.facts.lookup import LookupFacts, lookup_facts
from zeekml.features.facts.name import NameFacts
from zeekml.features.facts.raw import PingFacts, RawFacts, ping_facts, raw_facts
from zeekml.features.facts.request import (
    BodyFacts,
    CookieFacts,
    HeaderFacts,
    TargetFacts,
    body_facts,
    cookie_facts,
    header_facts,
    target_facts,
)
from zeekml.features.facts.response import ResponseFacts, response_facts
from zeekml.features.facts.setting import SettingFacts, setting_facts
from zeekml.features.injection import Injection, injection_in
from zeekml.features.protocols import http, tls
from zeekml.features.surroundings import Surroundings
from zeekml.features.talks import Talk


class InjectionFacts(Facts, frozen=True):
    injection: float


GROUPS: tuple[type[Facts], ...] = (
    SettingFacts, NameFacts, HeaderFacts, TargetFacts, CookieFacts, BodyFacts, InjectionFacts, ResponseFacts,
    HelloFacts, CertificateFacts, LookupFacts, RawFacts, PingFacts,
)  # fmt: skip
NAMES: tuple[str, ...] = tuple(name for group in GROUPS for name in group.__struct_fields__)
COLUMN = {name: column for column, name in enumerate(NAMES)}
_FIRST_COLUMN = dict(
    zip(GROUPS, accumulate((len(group.__struct_fields__) for group in GROUPS), initial=0), strict=False)
)
_UNSEEN_TARGET = TargetFacts(program_file=True)
"""A program is not in disguise for the request's being lost."""


def fact_table(talks: Sequence[Talk], surroundings: Sequence[Surroundings]) -> np.ndarray:
    """A row for each talk, with the columns ``NAMES``."""
    table, row_of_talk = distinct_facts(talks, surroundings)
    return table[row_of_talk]


def distinct_facts(talks: Sequence[Talk], surroundings: Sequence[Surroundings]) -> tuple[np.ndarray, np.ndarray]:
    """The same, with one row for the talks whose facts are equal; and which row each talk has."""
    rows: dict[tuple[Facts, ...], int] = {}
    found = starmap(_facts_of, zip(talks, surroundings, strict=True))
    row_of_talk = np.array([rows.setdefault(facts, len(rows)) for facts in found], np.intp)
    return _as_numbers(list(rows)), row_of_talk


def _as_numbers(rows: list[tuple[Facts, ...]]) -> np.ndarray:
    # Many rows have the same facts of a group, and those are turned into numbers once.
    rows_with: dict[type[Facts], dict[Facts, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, found in enumerate(rows):
        for facts in found:
            rows_with[type(facts)][facts].append(row)
    table = np.zeros((len(rows), len(NAMES)), np.float32)
    for group, alike in rows_with.items():
        numbers = np.fromiter(chain.from_iterable(map(astuple, alike)), np.float32).reshape(len(alike), -1)
        places = np.fromiter(chain.from_iterable(alike.values()), np.intp)
        columns = slice(_FIRST_COLUMN[group], _FIRST_COLUMN[group] + numbers.shape[1])
        table[places, columns] = numbers.repeat(list(map(len, alike.values())), axis=0)
    return table


def _facts_of(talk: Talk, around: Surroundings) -> tuple[Facts, ...]:
    setting, service = setting_facts(talk, around), talk.service.name
    if around.to_group:
        return setting
    if service == "dns":
        return *setting, lookup_facts(talk)
    if service == "http":
        return *setting, *_web_facts(talk)
    if service == "ssl":
        hello = hello_facts(talk.said, talk.service.server_name() is not None)
        if certificates := tls.certificates(talk.answer):
            return *setting, hello, certificate_facts(certificates, tls.certificates(talk.said) is not None)
        return *setting, hello
    if service == "icmp" and not around.midstream:
        return *setting, ping_facts(talk)
    if service is None:
        if b" HTTP/1." in talk.said or talk.said.startswith(b"${"):
            return *setting, raw_facts(talk), InjectionFacts(injection_of(talk).score)
        return *setting, raw_facts(talk)
    return setting


def injection_of(talk: Talk) -> Injection:
    return injection_in(_request_and_answer(talk)[0])


def _request_and_answer(talk: Talk) -> tuple[bytes, bytes]:
    """Without a handshake, the first that is seen may be the answer to an earlier request."""
    return (talk.answer, talk.said) if talk.said.startswith(b"HTTP/") else (talk.said, talk.answer)


def _web_facts(talk: Talk) -> tuple[Facts, ...]:
    asked, answer = _request_and_answer(talk)
    target, others = _request_facts(asked, talk.service.names_address()) if asked else (_UNSEEN_TARGET, ())
    response = response_facts(answer, target.program_file, target.no_extension)
    return (target, *others, response) if asked else (response,)


@lru_cache(1 << 10)
def _request_facts(asked: bytes, host_is_address: bool) -> tuple[TargetFacts, tuple[Facts, ...]]:
    """Programs that poll send the very same request each time."""
    request = http.message(asked)
    target = target_facts(request.first_line, host_is_address)
    others: list[Facts] = []
    if not target.connect:
        others += header_facts(request), body_facts(request)
        if cookie := request.headers.get(b"cookie"):
            others.append(cookie_facts(cookie))
    if score := injection_in(asked).score:
        others.append(InjectionFacts(score))
    return target, tuple(others)
