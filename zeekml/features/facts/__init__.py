"""Protocol facts: what a session says and where, as one row of numbers. Those of other protocols than its own are 0."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, chain, starmap
from typing import Any, NamedTuple

import numpy as np

from zeekml.features.facts.handshake import CertificateFacts, HelloFacts, certificate_facts, hello_facts
from zeekml.features.facts.lookup import LookupFacts, lookup_facts
from zeekml.features.facts.name import NO_NAME, NameFacts, name_facts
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
from zeekml.features.name_lists import POPULAR
from zeekml.features.protocols import http, tls
from zeekml.features.surroundings import Surroundings
from zeekml.features.talks import Talk


class InjectionFacts(NamedTuple):
    injection: float


GROUPS: tuple[Any, ...] = (
    SettingFacts, NameFacts, HeaderFacts, TargetFacts, CookieFacts, BodyFacts, InjectionFacts, ResponseFacts,
    HelloFacts, CertificateFacts, LookupFacts, RawFacts, PingFacts,
)  # fmt: skip
NAMES: tuple[str, ...] = tuple(name for group in GROUPS for name in group._fields)
COLUMN = {name: column for column, name in enumerate(NAMES)}
_FIRST_COLUMN = dict(zip(GROUPS, accumulate((len(group._fields) for group in GROUPS), initial=0), strict=False))
_UNSEEN_TARGET = TargetFacts(program_file=True)
"""A program is not in disguise for the request's being lost."""


Facts = tuple[float, ...]
"""One of ``GROUPS``."""


def fact_table(talks: Sequence[Talk], surroundings: Sequence[Surroundings]) -> np.ndarray:
    """A row for each talk, with the columns ``NAMES``."""
    # Many rows have the same facts of a group, and those are turned into numbers once.
    rows_with: dict[Any, dict[Facts, list[int]]] = {group: defaultdict(list) for group in GROUPS}
    for row, found in enumerate(starmap(_facts_of, zip(talks, surroundings, strict=True))):
        for facts in found:
            rows_with[type(facts)][facts].append(row)
    table = np.zeros((len(talks), len(NAMES)), np.float32)
    for group, alike in rows_with.items():
        if alike:
            numbers = np.fromiter(chain.from_iterable(alike), np.float32).reshape(len(alike), -1)
            rows = np.fromiter(chain.from_iterable(alike.values()), np.intp)
            columns = slice(_FIRST_COLUMN[group], _FIRST_COLUMN[group] + len(group._fields))
            table[rows, columns] = np.repeat(numbers, list(map(len, alike.values())), axis=0)
    return table


def _facts_of(talk: Talk, around: Surroundings) -> list[Facts]:
    if around.to_group:
        return [setting_facts(talk, around, NO_NAME, False)]
    service, server, indirect, _ = talk.service
    own_name = server if server and not talk.service.names_address() else None
    name = own_name or (None if indirect else around.looked_up_as)
    about_name = name_facts(name) if name else NO_NAME
    is_impostor = about_name.rank == POPULAR and around.server_inside and not (indirect or around.looked_up_as)
    found: list[Facts] = [setting_facts(talk, around, about_name, is_impostor)]
    if name and not is_impostor:
        found.append(about_name)
    if service == "dns":
        found.append(lookup_facts(talk))
    elif service == "http":
        found += _web_facts(talk)
    elif service == "ssl":
        found.append(hello_facts(talk.said, own_name is not None))
        if certificates := tls.certificates(talk.answer):
            found.append(certificate_facts(certificates))
    elif service == "icmp":
        if not around.midstream:
            found.append(ping_facts(talk))
    elif service is None:
        found.append(raw_facts(talk))
        if b" HTTP/1." in talk.said or talk.said.startswith(b"${"):
            found.append(InjectionFacts(injection_of(talk).score))
    return found


def injection_of(talk: Talk) -> Injection:
    return injection_in(_request_and_answer(talk)[0])


def _request_and_answer(talk: Talk) -> tuple[bytes, bytes]:
    """Without a handshake, the first that is seen may be the answer to an earlier request."""
    return (talk.answer, talk.said) if talk.said.startswith(b"HTTP/") else (talk.said, talk.answer)


def _web_facts(talk: Talk) -> list[Facts]:
    asked, answer = _request_and_answer(talk)
    found: list[Facts] = []
    target = _UNSEEN_TARGET
    if asked:
        request = http.message(asked)
        target = target_facts(request.first_line, talk.service.names_address())
        found.append(target)
        if not target.connect:
            found += header_facts(request), body_facts(request)
            if cookie := request.headers.get(b"cookie"):
                found.append(cookie_facts(cookie))
        if score := injection_in(asked).score:
            found.append(InjectionFacts(score))
    if response := http.final_response(answer):
        found.append(response_facts(response, target))
    return found
