"""Says why a model that takes protocol facts flagged a session.

Each reason that is true of the session is taken away in turn, by giving its facts ordinary values. Those whose
absence lowers the score most are the ones to tell.
"""

from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from zeekml.features.facts import COLUMN, NAMES
from zeekml.scoring.models import Model

MOST_REASONS = 4
LEAST_EFFECT = 0.2
"""In log-odds."""
INJECTION = "injection"


class Reason(NamedTuple):
    words: str
    holds: Callable[[Any], object]
    """It is given the facts as attributes."""
    otherwise: Mapping[str, float]


def _flag(fact: str, words: str, **also: float) -> dict[str, Reason]:
    return {fact: Reason(words, lambda f: getattr(f, fact), {fact: 0, **also})}


_KNOWN_SERVER = {
    "named": 1, "rank": 2, "server_doubt": 0, "dynamic": 0, "impostor": 0, "host_is_address": 0, "nameless_hello": 0,
    "never_looked_up": 0, "ending_standing": 0.35, "domain_length": 8, "domain_oddness": -10, "domain_switches": 0,
}  # fmt: skip
_REAL_BROWSER = {
    "agent_browser": 1, "agent_missing": 0, "agent_false_browser": 0, "agent_scripting": 0, "agent_oddness": 0,
    "browser_without_language": 0, "language_missing": 0, "accept_missing": 0, "encoding_missing": 0, "no_cache": 0,
    "browsers_own": 1, "headers": 8,
}  # fmt: skip
_ISSUED = {
    "self_signed": 0,
    "lone_certificate": 0,
    "issuer_placeholder": 0,
    "issuer_empty": 0,
    "issuer_oddness": 0,
    "never_expires": 0,
}


def _is_bare(f: Any) -> bool:
    return f.server_doubt == 3 and not f.icmp


REASONS: dict[str, Reason] = {
    # What was said
    INJECTION: Reason("the request holds an attack", lambda f: f.injection >= 0.5, {"injection": 0}),
    **_flag("shell", "a command shell speaks on a bare socket"),
    **_flag("ping_shell", "a ping carries a command shell"),
    **_flag("ping_inner_packet", "a ping carries another packet"),
    **_flag("ping_reply_differs", "the reply does not repeat the ping"),
    "ping_cargo": Reason(
        "a ping carries data instead of filler",
        lambda f: f.icmp and f.ping_length and f.ping_filler < 0.8,
        {"ping_filler": 1, "ping_length": 56},
    ),
    **_flag("carries_program", "machine code comes down a bare socket"),
    **_flag("mining", "speaks the protocol of cryptocurrency mining pools"),
    **_flag("irc", "speaks IRC", web_port=1),
    "describes_victim": Reason(
        "sends details of its computer, such as its name, user or system",
        lambda f: max(f.victim_details, f.tells_of_victim) > 1,
        {"victim_details": 0, "tells_of_victim": 0},
    ),
    "data_in_name": Reason(
        "the name is long and random enough to carry data",
        lambda f: f.dns and f.prefix_length > 30,
        {"prefix_length": 3, "prefix_longest_label": 3, "prefix_oddness": 0, "prefix_switches": 0},
    ),
    **_flag("asks_raw_data", "asks for a record type that holds raw data"),
    **_flag("asks_text", "asks for a TXT record"),
    "opaque_post": Reason(
        "POST of binary or encoded data",
        lambda f: f.body_binary or f.body_encoded or f.body_mislabelled,
        {"body_binary": 0, "body_encoded": 0, "body_mislabelled": 0, "body_structured": 1},
    ),
    "script_post": Reason(
        "POST to a server-side script",
        lambda f: f.post and f.server_script,
        {"post": 0, "server_script": 0, "body_length": 0},
    ),
    "gets_program": Reason(
        "downloads a program",
        lambda f: (f.answer_program or f.program_file) and not (f.answer_disguised_program or f.answer_script),
        {
            "answer_program": 0,
            "answer_windows_program": 0,
            "answer_java_class": 0,
            "program_file": 0,
            "answer_opaque": 0,
        },
    ),
    **_flag(
        "answer_disguised_program",
        "downloads a program that is passed off as something else",
        answer_program=0,
        answer_windows_program=0,
    ),
    **_flag("answer_script", "downloads a shell or PowerShell script", program_file=0),
    **_flag("answer_shell", "the answer is the output of a shell command"),
    **_flag("answer_opaque", "the answer is binary or encoded, and of no known format", answer_mislabelled=0),
    "opaque_cookie": Reason(
        "its only cookie is a block of encoded data",
        lambda f: f.cookie_nameless or f.cookie_lone_token > 60,
        {"cookie_nameless": 0, "cookie_lone_token": 0, "cookie_length": 0},
    ),
    "random_path": Reason(
        "the path or the query is random or encoded",
        lambda f: f.path_oddness > 4 or f.longest_token > 30,
        {"path_oddness": -5, "path_switches": 0, "longest_token": 8},
    ),
    **_flag("blog_folder", "asks a blog's upload folder for something other than a picture"),
    "own_protocol": Reason(
        "speaks no known protocol",
        lambda f: f.unknown_protocol and not (f.shell or f.carries_program or f.mining or f.injection),
        {"unknown_protocol": 0, "states_length": 0, "said_randomness": 0, "tls_record": 1},
    ),
    # To whom
    "never_looked_up": Reason(
        "the server is a bare address that was never looked up",
        lambda f: _is_bare(f) and f.never_looked_up,
        _KNOWN_SERVER,
    ),
    "bare_address": Reason(
        "the server is a bare outside address", lambda f: _is_bare(f) and not f.never_looked_up, _KNOWN_SERVER
    ),
    "dynamic": Reason("the server has a dynamic DNS name", lambda f: f.dynamic, _KNOWN_SERVER),
    "impostor": Reason("names a popular site, but goes to an inside address", lambda f: f.impostor, _KNOWN_SERVER),
    "generated_name": Reason(
        "the server's name looks generated", lambda f: f.named and f.server_doubt == 4 and not f.dynamic, _KNOWN_SERVER
    ),
    "unlisted": Reason("the domain is in no list of popular sites", lambda f: f.server_doubt == 2, _KNOWN_SERVER),
    **_flag("tells_address", "asks what its own public address is"),
    **_flag("asked_own_address", "it has just asked what its own public address is"),
    "odd_port": Reason(
        "on an unusual port",
        lambda f: f.unusual_port or (f.unknown_protocol and not f.system_port),
        {"unusual_port": 0, "web_port": 1, "system_port": 1, "passing_port": 0},
    ),
    "placeholder": Reason(
        "the certificate is self-signed, with an empty or placeholder name",
        lambda f: f.self_signed and f.issuer_placeholder,
        _ISSUED,
    ),
    "self_signed": Reason(
        "the certificate is self-signed", lambda f: f.self_signed and not f.issuer_placeholder, _ISSUED
    ),
    **_flag("never_expires", "the certificate is good for centuries"),
    # By what
    "poses": Reason(
        "claims to be a browser but sends no Accept-Language",
        lambda f: f.agent_browser and f.browser_without_language,
        _REAL_BROWSER,
    ),
    "false_browser": Reason(
        "its user agent is a poor imitation of a browser's", lambda f: f.agent_false_browser, _REAL_BROWSER
    ),
    "no_agent": Reason("sends no user agent", lambda f: f.agent_missing, _REAL_BROWSER),
    "script_host": Reason("its user agent is that of a script host", lambda f: f.agent_scripting, _REAL_BROWSER),
    "no_browser": Reason(
        "the client is no browser", lambda f: f.whole_hello and not f.offers_web, {"offers_web": 1, "greases": 1}
    ),
}
"""In the order in which they are told."""


def reasons(model: Model, inputs: Mapping[str, np.ndarray]) -> list[str]:
    """Keys of ``REASONS``. ``inputs`` hold one session."""
    facts = SimpleNamespace(**dict(zip(NAMES, inputs["facts"][0].tolist(), strict=True)))
    holding = [key for key, reason in REASONS.items() if reason.holds(facts)]
    # The last row stays as it is.
    variants = {name: np.repeat(value, len(holding) + 1, axis=0) for name, value in inputs.items()}
    for row, key in enumerate(holding):
        for fact, value in REASONS[key].otherwise.items():
            variants["facts"][row, COLUMN[fact]] = value
    scores = np.nan_to_num(model.score_sessions(variants).score, nan=1).clip(1e-6, 1 - 1e-6)
    log_odds = np.log(scores / (1 - scores))
    effects = dict(zip(holding, (log_odds[-1] - log_odds[:-1]).tolist(), strict=True))
    strongest = sorted(holding, key=lambda key: -effects[key])[:MOST_REASONS]
    telling = [key for key in holding if key in strongest and effects[key] >= LEAST_EFFECT]
    # Where the evidence is overwhelming, no single reason is needed for it.
    return telling or [key for key in holding if key in strongest and effects[key] >= 0]
