"""Protocol facts: what a session says and where, as one row of numbers. Those of other protocols than its own are 0."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np

from zeekml.features.facts.handshake import CertificateFacts, HelloFacts, certificate_facts, hello_facts
from zeekml.features.facts.lookup import LookupFacts, lookup_facts
from zeekml.features.facts.name import NO_NAME, NameFacts, name_facts
from zeekml.features.facts.raw import PingFacts, RawFacts, ping_facts, raw_facts
from zeekml.features.facts.request import HeaderFacts, TargetFacts, header_facts, target_facts
from zeekml.features.facts.response import ResponseFacts, response_facts
from zeekml.features.facts.setting import SettingFacts, setting_facts
from zeekml.features.injection import Injection, injection_in
from zeekml.features.name_lists import POPULAR
from zeekml.features.protocols import http, tls
from zeekml.features.surroundings import Surroundings
from zeekml.features.talks import Talk


class InjectionFacts(NamedTuple):
    injection: float


GROUPS: tuple[Any, ...] = (
    SettingFacts, NameFacts, HeaderFacts, TargetFacts, InjectionFacts, ResponseFacts, HelloFacts, CertificateFacts,
    LookupFacts, RawFacts, PingFacts,
)  # fmt: skip
NAMES: tuple[str, ...] = tuple(name for group in GROUPS for name in group._fields)
COLUMN = {name: column for column, name in enumerate(NAMES)}
_FIRST_COLUMN = dict(zip(GROUPS, accumulate((len(group._fields) for group in GROUPS), initial=0), strict=False))
_UNSEEN_TARGET = TargetFacts(program_file=True)
"""A program is not in disguise for the request's being lost."""


def fact_table(talks: Sequence[Talk], surroundings: Sequence[Surroundings]) -> np.ndarray:
    """A row for each talk, with the columns ``NAMES``."""
    found: dict[type, tuple[list[int], list[tuple[float, ...]]]] = defaultdict(lambda: ([], []))
    for row, (talk, around) in enumerate(zip(talks, surroundings, strict=True)):
        for facts in _facts_of(talk, around):
            rows, values = found[type(facts)]
            rows.append(row)
            values.append(facts)
    table = np.zeros((len(talks), len(NAMES)), np.float32)
    for group, (rows, values) in found.items():
        numbers = np.fromiter(chain.from_iterable(values), np.float32).reshape(len(rows), -1)
        table[rows, _FIRST_COLUMN[group] : _FIRST_COLUMN[group] + numbers.shape[1]] = numbers
    return table


def _facts_of(talk: Talk, around: Surroundings) -> Iterator[tuple[float, ...]]:
    service = talk.service
    if around.to_group:
        yield setting_facts(talk, around, NO_NAME, False)
        return
    own_name = service.server if service.server and not service.names_address() else None
    name = own_name or (None if service.indirect else around.looked_up_as)
    about_name = name_facts(name) if name else NO_NAME
    is_impostor = about_name.rank == POPULAR and around.server_inside and not (service.indirect or around.looked_up_as)
    yield setting_facts(talk, around, about_name, is_impostor)
    if name and not is_impostor:
        yield about_name
    if service.name == "dns":
        yield lookup_facts(talk)
    elif service.name == "http":
        yield from _web_facts(talk)
    elif service.name == "ssl":
        yield hello_facts(talk.said, own_name is not None)
        if certificates := tls.certificates(talk.answer):
            yield certificate_facts(certificates)
    elif service.name == "icmp":
        if not around.midstream:
            yield ping_facts(talk)
    elif service.name is None:
        yield raw_facts(talk)
        if b" HTTP/1." in talk.said or talk.said.startswith(b"${"):
            yield InjectionFacts(injection_of(talk).score)


def injection_of(talk: Talk) -> Injection:
    return injection_in(_request_and_answer(talk)[0])


def _request_and_answer(talk: Talk) -> tuple[bytes, bytes]:
    """Without a handshake, the first that is seen may be the answer to an earlier request."""
    return (talk.answer, talk.said) if talk.said.startswith(b"HTTP/") else (talk.said, talk.answer)


def _web_facts(talk: Talk) -> Iterator[tuple[float, ...]]:
    asked, answer = _request_and_answer(talk)
    target = _UNSEEN_TARGET
    if asked:
        request = http.message(asked)
        target = target_facts(request, talk.service.names_address())
        yield target
        if not target.connect:
            yield header_facts(request)
        if score := injection_of(talk).score:
            yield InjectionFacts(score)
    if response := http.final_response(answer):
        yield response_facts(response, target)
