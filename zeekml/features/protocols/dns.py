"""The name that a DNS message asks about (RFC 1035)."""

_HEADER = 12
_LENGTH_PREFIX = 2
_LONGEST_LABEL = 63


def query_name(message: bytes) -> bytes:
    """Empty unless the name is there up to its closing zero."""
    labels: list[bytes] = []
    at = _HEADER
    while at < len(message) and (length := message[at]) <= _LONGEST_LABEL:
        if not length:
            return b".".join(labels)
        labels.append(message[at + 1 : at + 1 + length])
        at += 1 + length
    return b""


def query_name_over_tcp(stream: bytes) -> bytes:
    return query_name(stream[_LENGTH_PREFIX:])
