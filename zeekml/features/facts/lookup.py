"""Facts about a DNS query, besides its name."""

from functools import lru_cache

from zeekml.features.facts.base import Facts
from zeekml.features.protocols import dns
from zeekml.features.talks import Talk
from zeekml.sensors.batch import TCP

_PRIVATE_TYPES = 65280


class LookupFacts(Facts, frozen=True):
    asks_text: bool
    asks_raw_data: bool
    """NULL, or a type for private use."""
    asks_other_name: bool
    """CNAME, MX or SRV."""
    no_such_name: bool


def lookup_facts(talk: Talk) -> LookupFacts:
    query, response = talk.said, talk.answer
    if talk.protocol == TCP:
        query, response = dns.without_length(query), dns.without_length(response)
    return _lookup_facts(dns.query_type(query), len(response) > 3 and response[3] & 0x0F == dns.NO_SUCH_NAME)


@lru_cache(1 << 8)
def _lookup_facts(kind: int, no_such_name: bool) -> LookupFacts:
    return LookupFacts(
        kind == dns.TXT,
        kind == dns.NULL or kind >= _PRIVATE_TYPES,
        kind in (dns.CNAME, dns.MX, dns.SRV),
        no_such_name,
    )
