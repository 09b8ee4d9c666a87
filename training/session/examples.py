"""What the trees are grown on: made-up pairs, and those rows of real captures whose label can be trusted.

A capture has one label, but an infected host also does what any host does. So a row of an attack capture is taken as
ordinary, as the attack, or not at all. That choice is model-labelled.
"""

from functools import cache
from random import Random

import numpy as np
from msgspec.structs import replace

from training import pairs
from training.data.weights import alike
from training.pairs import servers
from training.pairs.example import Example
from training.session.forests import FAMILIES, Forests, Table
from training.session.rows import Corpus, Rows, facts_of
from zeekml.evaluation.labels import BENIGN
from zeekml.features.name_lists import POPULAR

PAIRS = 30_000
PAIR_WEIGHT, ORDINARY_WEIGHT, ATTACK_WEIGHT = 0.35, 33_000, 1000
"""Of each made-up session, of all real ordinary rows, and of all real attacks."""
LIGHTEST = 0.2
"""Rows that weigh less are thinned out, and the remaining ones weigh this much."""
VARIED = 0.3
"""The share of a real row's weight that goes to a variant of it."""
NEAR_THE_BEST, HOPELESS = 3.0, -4.0
"""In log-odds, by trees that know only made-up pairs."""


@cache
def made_up(count: int = PAIRS, seed: str = "") -> Table:
    categories, examples = zip(*pairs.generate(count, seed), strict=True)
    category = np.array(categories)
    return Table(facts_of(list(examples)), category, category != BENIGN, np.full(len(category), PAIR_WEIGHT))


def is_background(corpus: Corpus) -> np.ndarray:
    """Rows of attack captures that any host has: local and popular names, and protocols with no forest."""
    rows = corpus.rows
    has_family = rows.has(*(name for names in FAMILIES.values() for name in names))
    # Where nearly all is attack, a false browser that names a popular site is part of it.
    borrows_name = corpus.column("pure") & rows.has("browser_without_language")
    is_popular = (rows.fact("rank") == POPULAR) & ~rows.has("tells_address") & ~borrows_name
    is_local_lookup = rows.has("local") & rows.has("dns")
    is_update = rows.has("usual_file") & rows.has("rank")
    return (corpus.column("category") != BENIGN) & (~has_family | is_popular | is_local_lookup | is_update)


def _is_attack(corpus: Corpus, teacher: Forests) -> np.ndarray:
    """Of the rows that could be the attack: those that look like one, or else come nearest to it in their capture."""
    rows, category = corpus.rows, corpus.column("category")
    could_be = np.isin(category, ("malware", "web", "exfil")) & ~is_background(corpus) & ~rows.has("midstream")
    # Injections need no trees. A short name, a plain ping or a handshake with a listed site shows nothing by itself.
    could_be &= (category != "web") | (rows.has("http") & (rows.fact("injection") < 0.5))
    could_be &= ~rows.has("dns") | (rows.fact("prefix_length") >= 30)
    could_be &= (rows.fact("ping_filler") < 0.8) & ~(rows.has("tls") & rows.has("rank") & ~rows.has("self_signed"))
    odds = np.where(could_be, teacher.log_odds(rows.facts), -np.inf)
    # Ciphertext, or a tool's plain request, is all that ordinary programs show too. Being the nearest is not enough.
    shows_little = rows.has("unknown_protocol", "tls", "agent_product") & ~(
        rows.has("self_signed") & ~rows.has("server_inside")
    )
    odds[shows_little & (odds < 0) & (rows.fact("server_doubt") < 4)] = -np.inf
    best = np.full(len(corpus.captures), -np.inf)
    np.maximum.at(best, rows.capture, odds)
    return odds > np.clip(best[rows.capture] - NEAR_THE_BEST, HOPELESS, 0)


def real(corpus: Corpus, teacher: Forests) -> tuple[Table, np.ndarray]:
    """The table, and the publisher of each of its rows."""
    attack, category, publisher = _is_attack(corpus, teacher), corpus.column("category"), corpus.column("publisher")
    labelled = (attack | (category == BENIGN) | is_background(corpus)) & corpus.column("may_train")
    rows, attack = corpus.rows.take(labelled), attack[labelled]
    category, publisher = np.where(attack, category[labelled], BENIGN), publisher[labelled]

    weight = _weights(rows, attack, category, publisher)
    kept = np.flatnonzero(np.random.default_rng(0).random(len(rows)) < weight / LIGHTEST)
    rows, weight = rows.take(kept), np.maximum(weight[kept], LIGHTEST)
    rng = Random(0)
    variants = [_variant(rng, *each) for each in zip(rows.example, attack[kept], rows.has("browsers_own"), strict=True)]
    plain = Table(rows.facts, category[kept], attack[kept], weight * (1 - VARIED))
    varied = Table(facts_of(variants), category[kept], attack[kept], weight * VARIED)
    # A variant may have lost all that showed the attack.
    shows = ~varied.attack | (teacher.log_odds(varied.facts) > teacher.log_odds(plain.facts) - NEAR_THE_BEST)
    return plain + varied.take(shows), np.concatenate([publisher[kept], publisher[kept][shows]])


def _weights(rows: Rows, attack: np.ndarray, category: np.ndarray, publisher: np.ndarray) -> np.ndarray:
    """Repeats, large captures and large publishers count for more, but for far less than their size."""
    weight = alike(rows.capture, rows.host, rows.server, rows.has("dns"), attack) ** -0.8
    for columns, power in (((rows.capture, attack), -0.75), ((publisher, category), -0.6)):
        weight *= alike(*columns, weights=weight) ** np.where(attack, power, power / 2)
    for chosen, total in ((attack, ATTACK_WEIGHT), (~attack, ORDINARY_WEIGHT)):
        weight[chosen] *= total / max(weight[chosen].sum(), 1e-9)
    return weight


def _variant(rng: Random, example: Example, is_attack: bool, is_browser: bool) -> Example:
    """The same session in other circumstances, under which its label still holds."""
    talk, around = example
    is_named = talk.service.server_name() is not None and not talk.service.indirect
    if is_attack and around.server_inside and not is_named:
        return Example(talk, replace(around, server_inside=False))  # In a lab, the attacker is inside.
    if not is_attack and is_browser and is_named and rng.random() < 0.6:
        name = servers.unlisted(rng).name
        service = talk.service._replace(server=name)
        return Example(replace(talk, service=service), replace(around, looked_up_as=around.looked_up_as and name))
    if rng.random() < 0.5:
        return example.one_sided()
    return Example(
        talk, replace(around, looked_up_as=around.looked_up_as if not is_named else None, sees_lookups=False)
    )
