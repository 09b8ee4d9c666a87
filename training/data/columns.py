"""Works out what the columns of a published flow table mean."""

import re
from dataclasses import dataclass

from zeekml.features.flow import NAMES

UNSW_HEADER = """srcip sport dstip dsport proto state dur sbytes dbytes sttl dttl sloss dloss service sload dload
spkts dpkts swin dwin stcpb dtcpb smeansz dmeansz trans_depth res_bdy_len sjit djit stime ltime sintpkt dintpkt tcprtt
synack ackdat is_sm_ips_ports ct_state_ttl ct_flw_http_mthd is_ftp_login ct_ftp_cmd ct_srv_src ct_srv_dst ct_dst_ltm
ct_src_ltm ct_src_dport_ltm ct_dst_sport_ltm ct_dst_src_ltm attack_cat label""".split()
"""UNSW-NB15's four main files are published without one."""

_SHORT = {
    "destination": "dst", "total": "tot", "forward": "fwd", "backward": "bwd", "packet": "pkt", "packets": "pkt",
    "pkts": "pkt", "length": "len", "bytes": "byts", "count": "cnt", "variance": "var", "average": "avg",
    "segment": "seg", "bulk": "b", "blk": "b", "cwr": "cwe", "totlen": "tot len", "of": "",
}  # fmt: skip
_FEWEST_CIC_COLUMNS = 60
CATEGORICAL = ("proto", "state", "conn_state", "service", "flgs", "dir")

# Identities, absolute times, labels, and free text.
_NOT_FEATURES = re.compile(
    r"|id|unnamed.*|pkseqid|seq|srcid|record|dataset|[sl]time|ts|timestamp|[sd](addr|mac|oui|co|tcpb)|(src|dst)_?ip"
    r"|ipv4_(src|dst)_addr|sport|src_port|l4_src_port|label|attack|attack_cat|type|(sub)?category|detailed.?label"
    r"|dns_(query|query_id|aa|rd|ra|rejected)|ssl_.*|weird_.*|http_(method|uri|referrer|user_agent|.*mime_types)"
)


@dataclass(frozen=True)
class Layout:
    names: tuple[str, ...]
    """The features. For CICFlowMeter's tables, the 78 in zeekml's order."""
    positions: tuple[int | None, ...]
    """Where each is; None if this table lacks it."""
    time: int | None
    cic: bool


def _words(name: str) -> tuple[str, ...]:
    """CICFlowMeter's versions differ in abbreviations and word order only."""
    return tuple(sorted(" ".join(_SHORT.get(word, word) for word in re.findall(r"[a-z]+", name)).split()))


def layout(header: list[str]) -> Layout:
    """``header`` is in lower case. Of doubled columns, the first counts."""
    time = next((header.index(name) for name in ("timestamp", "stime", "ts") if name in header), None)
    found = {_words(name): position for position, name in reversed(list(enumerate(header)))}
    positions = tuple(found.get(_words(name.lower())) for name in NAMES)
    if len(positions) - positions.count(None) >= _FEWEST_CIC_COLUMNS:
        return Layout(NAMES, positions, time, True)
    names = sorted({name for name in header if not _NOT_FEATURES.fullmatch(name)})
    return Layout(tuple(names), tuple(map(header.index, names)), time, False)
