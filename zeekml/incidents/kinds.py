"""The kinds of attack, and their techniques in MITRE ATT&CK."""

from zeekml.detectors.signals import TARGET, Signal
from zeekml.output.rows import ABNORMAL_TRAFFIC, SUSPICIOUS_BEHAVIOR
from zeekml.site.networks import INTERNAL

SCAN, FLOOD, GUESSING, LATERAL = "scan", "dos", "bruteforce", "lateral"
BY_NUMBER = (SCAN, FLOOD, GUESSING, "abnormal")
"""Attacks that consist of many connections."""

TECHNIQUES = {
    "malware": "T1071",  # Application Layer Protocol
    "web": "T1190",  # Exploit Public-Facing Application
    "exfil": "T1048",  # Exfiltration Over Alternative Protocol
    LATERAL: "T1021",  # Remote Services
    SCAN: "T1595",  # Active Scanning
    FLOOD: "T1498",  # Network Denial of Service
    GUESSING: "T1110",  # Brute Force
    "beacon": "T1071",
    "tunnel": "T1572",  # Protocol Tunneling
    "dga": "T1568.002",  # Domain Generation Algorithms
    "malicious": "T1071",
    "abnormal": "T1595",
}
"""By label. An own model's classes may have other names, and then have no technique."""

_DISCOVERY = "T1046"  # Network Service Discovery
_BY_SERVICE = {"http": "T1071.001", "dns": "T1071.004", "icmp": "T1095", "ssl": "T1573", "quic": "T1573"}


def note_of(label: str) -> str:
    return ABNORMAL_TRAFFIC if label in BY_NUMBER else SUSPICIOUS_BEHAVIOR


def technique(signal: Signal, direction: str) -> str | None:
    if signal.label == SCAN and direction == INTERNAL and signal.role != TARGET:
        return _DISCOVERY
    general = TECHNIQUES.get(signal.label)
    return _BY_SERVICE.get(str(signal.facts.get("service")), general) if general == "T1071" else general
