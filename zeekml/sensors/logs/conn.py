"""Turns rows of conn.log into columns of an ``Activity``, as close to what their packets would give as they allow."""

from functools import lru_cache

import numpy as np

from zeekml.features.activity import EMPTY, RESET, SERVED, SILENT, texts
from zeekml.features.extract import ECHO_REPLY, ICMP_ERRORS
from zeekml.sensors.batch import ICMP, ICMP6, SECOND, TCP, UDP
from zeekml.sensors.logs.block import Block

Columns = dict[str, np.ndarray]

_PORTS = 1 << 16
_PROTOCOLS = {"tcp": TCP, "udp": UDP, "icmp": ICMP}
_OPENED, _SWAPPED, _REACTS, _RESET, _ANSWERED, _ACKNOWLEDGES, _HAS_DATA = (1 << bit for bit in range(7))
_HISTORY_OF_STATE = {"S0": "S", "REJ": "Sr", "RSTOS0": "SR", "SH": "SF", "RSTRH": "^hr", "SHR": "^hf", "OTH": "DA"}
"""For logs that leave the history out."""
_WHOLE_HISTORY = "ShADadFf"
_SIDES = (
    ("source", "target"),
    ("source_port", "port"),
    ("packets_sent", "packets_received"),
    ("bytes_sent", "bytes_received"),
)
_OUTER_FIRST = ("rdp", "smb", "dce_rpc", "quic", "smtp", "imap", "pop3", "ftp", "mysql", "postgresql", "ldap", "http")
"""Zeek may name several services. A connection's first bytes tell the outer one."""


def ends_of(block: Block) -> Columns:
    """What every log has about a connection, with Zeek's originator as the source."""
    return {
        "start": block.times(),
        "uid": block.uids(),
        "source": block.hosts("id.orig_h"),
        "target": block.hosts("id.resp_h"),
        "source_port": block.numbers("id.orig_p", below=_PORTS),
        "port": block.numbers("id.resp_p", below=_PORTS),
    }


def connections_of(block: Block) -> Columns:
    columns = ends_of(block)
    protocol = _protocols(block, columns["source"])
    is_tcp, is_icmp = protocol == TCP, (protocol == ICMP) | (protocol == ICMP6)
    shown = np.fromiter(map(_read_history, block.values("history"), block.required("conn_state")), np.int64, block.size)
    packets = np.array([block.numbers("orig_pkts"), block.numbers("resp_pkts")])
    if not packets.any():
        packets = np.array([np.ones(block.size, np.int64), shown & _ANSWERED > 0])
    # Zeek goes by sequence numbers, which the reset of a refusal need not keep to.
    sizes = np.array([block.numbers("orig_bytes"), block.numbers("resp_bytes")]) * (~is_tcp | (shown & _HAS_DATA > 0))

    is_swapped = (shown & _SWAPPED > 0) | (packets[0] == 0) & (packets[1] > 0)
    columns.update(packets_sent=packets[0], packets_received=packets[1], bytes_sent=sizes[0], bytes_received=sizes[1])
    for one, other in ([columns[name] for name in pair] for pair in _SIDES):
        one[is_swapped], other[is_swapped] = other[is_swapped], one[is_swapped]

    sent, received = columns["bytes_sent"] > 0, columns["bytes_received"] > 0
    is_one_sided = is_tcp & (columns["packets_received"] == 0) & (shown & _OPENED > 0) & (shown & _ACKNOWLEDGES > 0)
    outcomes = {
        SILENT: (columns["packets_received"] == 0) & ~is_one_sided,
        RESET: is_tcp & (shown & _RESET > 0) & ~received & ~(is_one_sided & sent),
        SERVED: sent & (received | is_one_sided),
    }
    is_reaction = is_tcp & (shown & _REACTS > 0)
    for icmp, errors in ICMP_ERRORS.items():
        is_reaction |= (protocol == icmp) & np.isin(columns["source_port"], (*errors, ECHO_REPLY[icmp]))
    service = texts(list(map(_service, block.values("service"))))
    service[is_icmp] = "icmp"
    return columns | {
        "latest": columns["start"] + block.numbers("duration", SECOND),
        "protocol": protocol,
        "is_swapped": is_swapped,
        "outcome": np.select(list(outcomes.values()), list(outcomes), EMPTY),
        "is_reaction": is_reaction,
        "is_midstream": is_tcp & (shown & _OPENED == 0),
        "service": service,
    }


def _protocols(block: Block, sources: np.ndarray) -> np.ndarray:
    """Zeek logs their numbers since version 7.1."""
    protocol = block.numbers("ip_proto", below=_PORTS)
    if not protocol.all():
        protocol = np.where(protocol, protocol, [_PROTOCOLS.get(name, 0) for name in block.required("proto")])
        icmp = np.flatnonzero(protocol == ICMP)
        protocol[icmp] = [ICMP6 if ":" in source else ICMP for source in sources[icmp].tolist()]
    return protocol


@lru_cache(1 << 14)
def _read_history(history: str | None, state: str) -> int:
    """Each letter is a kind of packet: in upper case from the originator, and in lower case from the responder."""
    letters = str(history or _HISTORY_OF_STATE.get(state, _WHOLE_HISTORY)).replace("^", "")
    is_opened = "s" in letters.lower()
    facts = {
        _OPENED: is_opened,
        _SWAPPED: bool(history) and "S" not in letters and (is_opened or letters[:1].islower()),
        _REACTS: not is_opened and letters[:1] in ("h", "H", "r", "R"),
        _RESET: "r" in letters.lower(),
        _ANSWERED: letters != letters.upper(),
        _ACKNOWLEDGES: "A" in letters or "D" in letters,
        _HAS_DATA: "d" in letters.lower() or "g" in letters.lower(),
    }
    return sum(bit for bit, holds in facts.items() if holds)


@lru_cache(1 << 10)
def _service(logged: str | None) -> str | None:
    if not logged:
        return None
    names = [name.removesuffix("_tcp").removesuffix("_udp") for name in str(logged).lower().split(",")]
    return next((name for name in _OUTER_FIRST if name in names), names[0])
