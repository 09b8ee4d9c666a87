"""What all groups of facts have in common."""

import msgspec


class Facts(msgspec.Struct, frozen=True, cache_hash=True, gc=False):
    """Each field is a column of the table of facts. Sessions with equal facts share a row, found by their hash."""
