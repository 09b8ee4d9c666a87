"""Boosted trees on protocol facts, a forest for each family of protocols.

With forests apart, what was learnt about one protocol cannot add to the score of another.
"""

from dataclasses import dataclass

import lightgbm
import numpy as np

from zeekml.features.facts import COLUMN, NAMES

FAMILIES = {
    "web": ("http",),
    "encrypted": ("tls",),
    "lookup": ("dns",),
    "ping": ("icmp",),
    "other": ("unknown_protocol", "mail_or_ftp", "irc"),
}
"""The facts by which a session belongs to each. Protocols such as SMB begin alike in an attack and outside one."""
NO_FAMILY = -9.0
"""The log-odds of those."""

TREES = {"web": 300, "encrypted": 100, "lookup": 40, "ping": 40, "other": 150}
LABEL_TREES = 20
GROWTH = {
    "objective": "binary", "learning_rate": 0.2, "num_leaves": 8, "max_bin": 31, "feature_fraction": 0.4,
    "min_data_in_leaf": 20, "min_sum_hessian_in_leaf": 0.05, "lambda_l2": 1, "deterministic": True,
    "force_col_wise": True, "num_threads": 1, "verbose": -1,
}  # fmt: skip

AGAINST = """
    server_doubt impostor unknown_protocol irc unusual_port never_looked_up asked_own_address
    dynamic tells_address domain_oddness domain_switches prefix_length prefix_longest_label prefix_oddness
    prefix_switches illegal_characters
    host_missing agent_missing agent_false_browser agent_scripting agent_oddness accept_missing language_missing
    encoding_missing browser_without_language no_cache
    post old_version host_is_address server_script program_file blog_folder path_oddness path_switches longest_token
    cookie_nameless cookie_lone_token body_binary body_encoded body_mislabelled victim_details injection
    answer_program answer_windows_program answer_disguised_program answer_script answer_shell answer_opaque
    answer_mislabelled answer_java_class
    nameless_hello lone_certificate self_signed issuer_oddness issuer_placeholder issuer_empty never_expires
    asks_text asks_raw_data no_such_name
    states_length separators shell carries_program mining tells_of_victim
    ping_reply_differs ping_inner_packet ping_shell
""".split()
IN_FAVOUR = """
    midstream server_inside web_port looked_up local rank ending_standing service_label holds_address
    agent_product browsers_own conditional authorizes own_headers connect usual_file body_structured
    answer_markup answer_known_file offers_web offers_other greases subject_is_domain client_certificate tls_record
    ping_filler
""".split()
"""More of a fact may only raise the score, or only lower it. That keeps a publisher's habits from turning it round."""


@dataclass(frozen=True)
class Table:
    facts: np.ndarray
    category: np.ndarray
    attack: np.ndarray
    weight: np.ndarray

    def __add__(self, other: "Table") -> "Table":
        return Table(*(np.concatenate(pair) for pair in zip(vars(self).values(), vars(other).values(), strict=True)))

    def take(self, rows: np.ndarray) -> "Table":
        return Table(*(column[rows] for column in vars(self).values()))

    def dataset(self, rows: np.ndarray, wanted: np.ndarray) -> lightgbm.Dataset:
        return lightgbm.Dataset(self.facts[rows], wanted[rows], weight=self.weight[rows])


def in_family(facts: np.ndarray, family: str) -> np.ndarray:
    return facts[:, [COLUMN[name] for name in FAMILIES[family]]].sum(axis=1) > 0


@dataclass(frozen=True)
class Forests:
    by_family: dict[str, lightgbm.Booster]
    is_web_attack: lightgbm.Booster
    """Tells an attack on a web server from malware that speaks HTTP."""

    @classmethod
    def grow(cls, table: Table) -> "Forests":
        directions = [(name in AGAINST) - (name in IN_FAVOUR) for name in NAMES]
        growth = GROWTH | {"monotone_constraints": directions, "monotone_constraints_method": "intermediate"}
        by_family = {
            family: lightgbm.train(growth, table.dataset(in_family(table.facts, family), table.attack), trees)
            for family, trees in TREES.items()
        }
        web_attacks = table.dataset(in_family(table.facts, "web") & table.attack, table.category == "web")
        return cls(by_family, lightgbm.train(GROWTH | {"learning_rate": 0.4}, web_attacks, LABEL_TREES))

    def log_odds(self, facts: np.ndarray) -> np.ndarray:
        found = np.full(len(facts), NO_FAMILY)
        for family, booster in self.by_family.items():
            if (rows := in_family(facts, family)).any():
                found[rows] = booster.predict(facts[rows], raw_score=True, num_threads=1)
        return found
