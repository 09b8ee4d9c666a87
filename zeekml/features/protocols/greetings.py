"""Tells common protocols by how they begin. Where Zeek has a name for one, it is the same here."""

import re

_STREAMS = {
    "ssh": rb"SSH-\d",
    "smb": rb"\x00...[\xfc-\xff]SMB | \x81\x00\x00\x44\x20",
    "dce_rpc": rb"\x05\x00[\x00\x02\x0b\x0e].\x10\x00\x00\x00",
    "smtp": rb"220[ -].{0,700}?(?i:SMTP|\n(?:EHLO|HELO)[ ]) | (?:EHLO|HELO)[ ]",
    "ftp": rb"220[ -] | USER[ ]\S+\r\nPASS[ ]",
    "rdp": rb"\x03\x00...\xe0",
    "imap": rb"\*[ ]OK[ ]",
    "pop3": rb"\+OK[ \r]",
    "telnet": rb"\xff[\xfb-\xfe].\xff",
    "irc": rb"(?:CAP[ ]LS|PASS[ ]\S+\r?\nNICK[ ]|NICK[ ]|USER[ ](?:\S+[ ]){3}:) | (?::\S+[ ])?NOTICE[ ](?:AUTH|\*)[ ]",
    "xmpp": rb"(?:<\?xml[^>]*>\s*)?<stream:stream",
    "rfb": rb"RFB[ ]\d{3}\.\d{3}\n",
    "http2": rb"PRI[ ]\*[ ]HTTP/2\.0",
    "sip": rb"[A-Z]{3,10}[ ]sips?: | SIP/2\.0[ ]",
    "rtsp": rb"[A-Z_]{4,14}[ ]\S+[ ]RTSP/1",
    "socks": rb"\x05(?:\x01[\x00-\x02]|\x02[\x00-\x02]{2})\x05[\x00\x02]",
    "mysql": rb".\x00\x00\x00\x0a\d+\.\d",
    "postgresql": rb"\x00\x00\x00\x08\x04\xd2\x16[\x2f\x30] | \x00\x00..\x00\x03\x00.[a-z]",
    "tds": rb"\x12\x01..\x00\x00[\x00\x01]\x00",
    "redis": rb"\*\d{1,3}\r\n\$\d",
    "mongodb": rb"..\x00\x00....\x00{4}[\xd4\xdd]\x07\x00\x00",
    "mqtt": rb"\x10.{1,2}\x00(?:\x04MQTT|\x06MQIsdp)",
    "amqp": rb"AMQP[\x00-\x03]",
    "krb": rb"\x00\x00..[\x6a\x6c][\x81\x82].{1,2}\x30",
    "ldap": rb"\x30(?:[\x05-\x7f]|\x81.|\x82..|\x84\x00\x00..)\x02(?:\x01.|\x02..)[\x60\x63\x77]",
    "rsync": rb"@RSYNCD:",
    "git": rb"[0-9a-f]{4}git-(?:upload|receive)-pack",
    "bittorrent": rb"\x13BitTorrent[ ]protocol",
    "stun": rb"(?:..)?[\x00\x01]...\x21\x12\xa4\x42",
    "openvpn": rb"[\x00\x01].[\x38\x50].{8,}?\x00\x00\x00\x00",
    "syslog": rb"(?:\d{1,5}[ ])?<\d{1,3}>[\w ]",
}
_DATAGRAMS = {
    "dtls": rb"[\x14-\x17]\xfe[\xfd\xff]\x00",
    "stun": _STREAMS["stun"],
    "sip": _STREAMS["sip"],
    "syslog": _STREAMS["syslog"],
    "ssdp": rb"(?:M-SEARCH|NOTIFY)[ ]\* | HTTP/1\.1[ ]200",
    "snmp": rb"\x30(?:.|\x81.|\x82..)\x02\x01[\x00\x01\x03][\x04\x30]",
    "ldap": _STREAMS["ldap"],
    "krb": rb"[\x6a\x6c][\x81\x82].{1,2}\x30",
    "bittorrent": rb"d[12]:(?:[ar]d2:id20:|ip6:) | \x00\x00\x04\x17\x27\x10\x19\x80",
    "wireguard": rb"[\x01\x02\x04]\x00\x00\x00.{28}",
    "openvpn": rb"[\x38\x50].{8,}?\x00\x00\x00\x00",
}
_UDP_PORTS = {67: "dhcp", 68: "dhcp", 123: "ntp", 137: "netbios", 138: "netbios", 546: "dhcp", 547: "dhcp"}
"""For protocols that begin with nothing of their own."""


def _any_of(patterns: dict[str, bytes]) -> re.Pattern[bytes]:
    named = (b"(?P<%s>%s)" % (name.encode(), pattern) for name, pattern in patterns.items())
    return re.compile(b"|".join(named), re.DOTALL | re.VERBOSE)


_STREAM, _DATAGRAM = _any_of(_STREAMS), _any_of(_DATAGRAMS)


def of_stream(payload: bytes) -> str | None:
    found = _STREAM.match(payload)
    return found.lastgroup if found else None


def of_datagram(payload: bytes, ports: tuple[int, int]) -> str | None:
    if name := _UDP_PORTS.get(ports[1]) or _UDP_PORTS.get(ports[0]):
        return name
    found = _DATAGRAM.match(payload)
    return found.lastgroup if found else None
