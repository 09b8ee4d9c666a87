"""Names the formats that people take for pcap, and says how to get a pcap from each."""

from pathlib import PurePath

_EDITCAP = "convert it with Wireshark's `editcap -F pcapng IN OUT`"
_UNPACK = "unpack it first"

# Offset, magic numbers, name, remedy.
_FORMATS = (
    (0, (b"snoop\0\0\0",), "a Sun snoop capture", _EDITCAP),
    (0, (b"GMBU", b"RTSS"), "a Microsoft Network Monitor (NetMon) capture", _EDITCAP),
    (0, (b"XCP\0", b"VL\0\0"), "a NetXRay or Windows Sniffer capture", _EDITCAP),
    (0, (b"TRSNIFF data",), "a DOS Sniffer capture", _EDITCAP),
    (0, (b"\x7fver",), "an OmniPeek capture", _EDITCAP),
    (0, (b"ObserverPktBuffer",), "a Viavi Observer capture", _EDITCAP),
    (0, (b"iptrace ",), "an AIX iptrace capture", _EDITCAP),
    (0, (b"TR\0\x64\0\0\0", b"\0\0\0\x01\0\0\0\0\0\x07\xd0\0"), "an HP-UX nettl capture", _EDITCAP),
    (0, (b"\x05VNF",), "a Visual Networks capture", _EDITCAP),
    (0, (b"\xaa\xaa\xaa\xaa",), "a 5View capture", _EDITCAP),
    (0, (b"btsnoop\0",), "a Bluetooth snoop log", "it holds no network traffic that zeekml scores"),
    (257, (b"ustar",), "a tar archive", _UNPACK),
    (0, (b"7z\xbc\xaf\x27\x1c",), "a 7-Zip archive", _UNPACK),
    (0, (b"Rar!\x1a\x07",), "a RAR archive", _UNPACK),
    (0, (b"\x1f\x9d", b"LZIP", b"\x89LZO", b"\x02\x21\x4c\x18"), "packed by compress, lzip, lzop or lz4 -l", _UNPACK),
    (0, (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"PK\x03\x04"), "compressed twice", _UNPACK),
    (0, (b"version https://git-lfs",), "a Git LFS pointer", "fetch the capture with `git lfs pull`"),
)
_BY_NAME = {
    ".etl": ("a Windows trace", "convert it with `pktmon etl2pcap` or etl2pcapng"),
    ".erf": ("an Endace capture", _EDITCAP),
}
"""These have no magic number."""
HEAD_BYTES = 262
"""Enough to tell them all."""


def what_it_is(head: bytes, name: str) -> str:
    """Why a file that begins so cannot be scanned."""
    for offset, magics, kind, remedy in _FORMATS:
        if head.startswith(magics, offset):
            return f"not a pcap or pcapng file, but {kind}; {remedy}"
    for suffix, (kind, remedy) in _BY_NAME.items():
        if suffix in PurePath(name.lower()).suffixes:
            return f"not a pcap or pcapng file, but by its name {kind}; {remedy}"
    return "not a pcap or pcapng file"
