"""Made-up sessions for the session model. Each attack has an ordinary twin that shares all its incidental traits."""

from collections.abc import Callable, Iterator
from random import Random

from training.pairs import encrypted, lookups, raw, web
from training.pairs.example import Example, Exchange, Pair
from zeekml.evaluation.labels import BENIGN

PAIRS: dict[Callable[[Random], Pair], tuple[str, float]] = {
    web.check_in: ("malware", 5),
    web.download: ("malware", 4),
    web.disguised_download: ("malware", 3),
    web.poll: ("malware", 3),
    web.encrypted_shell: ("web", 2),
    web.command_output: ("web", 0.5),
    web.remote_class: ("web", 0.5),
    encrypted.careless_certificate: ("malware", 1),
    encrypted.self_signed: ("malware", 4),
    encrypted.mutual: ("malware", 0.5),
    encrypted.doubtful_name: ("malware", 1.5),
    raw.shell: ("malware", 1.5),
    raw.stage: ("malware", 1),
    raw.introduction: ("malware", 1),
    raw.own_cipher: ("malware", 2),
    raw.mining: ("malware", 1),
    raw.chat: ("malware", 0.5),
    raw.loot: ("malware", 1),
    raw.ping_cargo: ("exfil", 1.5),
    lookups.tunnel: ("exfil", 2),
}
"""The category of each kind of pair, and how common it is among them."""
EVERYDAY: dict[Callable[[Random], Exchange], float] = {
    web.browsing: 4,
    web.device: 4,
    web.installation: 1,
    web.streaming: 0.7,
    web.through_proxy: 0.5,
    encrypted.everyday: 3,
    raw.everyday: 3,
    lookups.everyday: 3,
}
"""What attacks could be mistaken for, besides their twins."""
_PLAIN_IN_REQUEST = (web.check_in, web.download, web.poll, web.encrypted_shell, lookups.tunnel, raw.mining)
_ONE_SIDED = 0.15
"""The share of sessions that lose their answers, unless the answer is what shows the attack."""


def generate(pairs: int, seed: str = "") -> Iterator[tuple[str, Example]]:
    """So many pairs, and then as many everyday sessions, each with its category."""
    rng = Random(seed)
    for make in rng.choices(list(PAIRS), [weight for _, weight in PAIRS.values()], k=pairs):
        pair, chance = make(rng), rng.random()
        is_one_sided = make in _PLAIN_IN_REQUEST and rng.random() < _ONE_SIDED
        for category, exchange in zip((BENIGN, PAIRS[make][0]), pair, strict=True):
            example = exchange.example(Random(chance))
            yield category, example.one_sided() if is_one_sided else example
    for everyday in rng.choices(list(EVERYDAY), list(EVERYDAY.values()), k=pairs):
        example = everyday(rng).example(rng)
        yield BENIGN, example.one_sided() if rng.random() < _ONE_SIDED else example
