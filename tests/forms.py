"""The forms in which people bring the same traffic. Each writes a list of packets to a path."""

import bz2
import gzip
import io
import lzma
import struct
import sys
import zipfile

import lz4.frame

from training.traffic.packets import EPOCH, checksum, datagram, ethernet, udp, write_frames, write_pcap

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


def _zip(content):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("folder/x", content)
        archive.writestr("__MACOSX/folder/._x", "junk")
    return packed.getvalue()


COMPRESSORS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": zstd.compress,
    "lz4": lz4.frame.compress,
    "zip": _zip,
}


def _each(frame, link_type=1):
    return lambda path, packets: write_frames(path, [(time, frame(packet)) for time, packet in packets], link_type)


def _ether_type(packet):
    return ethernet(packet)[12:14]


def _vlan(packet, tags=1):
    return ethernet(packet)[:12] + b"\x81\x00\x00\x07" * tags + ethernet(packet)[12:]


def _cooked(packet):
    return struct.pack("!HHH8x", 0, 1, 6) + _ether_type(packet) + packet


def wifi(packet):
    return b"\x08\x01" + bytes(22) + b"\xaa\xaa\x03\0\0\0" + _ether_type(packet) + packet


def tunnelled(port, content):
    return ethernet(udp(("172.16.0.1", 50000), ("172.16.0.2", port), content))


def _mirrored(port, header, frame=ethernet):
    return _each(lambda packet: tunnelled(port, header + frame(packet)))


def _is_tcp(packet):
    return packet[9] == 6


def _block(order, kind, body):
    body += bytes(-len(body) % 4)
    return struct.pack(order + "II", kind, len(body) + 12) + body + struct.pack(order + "I", len(body) + 12)


def pcapng(path, packets, interfaces=((1, ethernet, 6),), order="<"):
    """Packets take turns on the interfaces, each a link type, a framing and a power of ten for its clock."""
    blocks = [_block(order, 0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1))]
    blocks += [
        _block(order, 1, struct.pack(order + "HHIHHB3x4x", link, 0, 0, 9, 1, digits)) for link, _, digits in interfaces
    ]
    blocks.append(_block(order, 4, bytes(4)))
    for number, (time, packet) in enumerate(packets):
        _, frame, digits = interfaces[number % len(interfaces)]
        ticks, data = (round(EPOCH * 1e6) + round(time * 1e6)) * 10 ** (digits - 6), frame(packet)
        head = struct.pack(order + "5I", number % len(interfaces), *divmod(ticks, 1 << 32), len(data), len(data))
        blocks.append(_block(order, 6, head + data))
    path.write_bytes(b"".join(blocks))
    return path


def _compressed(write, kind):
    def rewrite(path, packets):
        path.write_bytes(COMPRESSORS[kind](write(path, packets).read_bytes()))
        return path

    return rewrite


def _big_endian_nanoseconds(path, packets):
    records = [struct.pack(">IHHiIII", 0xA1B23C4D, 2, 4, 0, 0, 65535, 1)]
    for time, packet in packets:
        seconds, microseconds = divmod(round(EPOCH * 1e6) + round(time * 1e6), 10**6)
        records.append(struct.pack(">4I", seconds, 1000 * microseconds, *[len(packet) + 14] * 2) + ethernet(packet))
    path.write_bytes(b"".join(records))
    return path


def fragments(packet, identifier, size=64):
    if packet[0] >> 4 == 6:
        body = packet[40:]
        return [
            packet[:4] + struct.pack("!HB", 8 + len(body[at : at + size]), 44) + packet[7:40]
            + struct.pack("!BxHI", packet[6], at | (at + size < len(body)), identifier) + body[at : at + size]
            for at in range(0, len(body), size)
        ]  # fmt: skip
    body, pieces = packet[20:], []
    for at in range(0, len(body), size):
        fields = 20 + len(body[at : at + size]), identifier, at // 8 | (at + size < len(body)) << 13
        start = packet[:2] + struct.pack("!3H", *fields) + packet[8:10]
        pieces.append(start + checksum(start + packet[12:20]) + packet[12:20] + body[at : at + size])
    return pieces


def fragmented(packets, order=1):
    return [
        (time, piece) for number, (time, packet) in enumerate(packets) for piece in fragments(packet, number)[::order]
    ]


VXLAN = b"\x08\0\0\0\0\0\x01\0"
GTP = b"\x34\xff\0\0\0\0\0\x01\0\0\0\x85"
"""It announces an extension header."""
FORMS = {
    "pcapng": pcapng,
    "pcapng big-endian": lambda path, packets: pcapng(path, packets, order=">"),
    "pcapng with three link types": lambda path, packets: pcapng(
        path, packets, ((1, ethernet, 6), (101, bytes, 9), (113, _cooked, 6))
    ),
    "big-endian nanoseconds": _big_endian_nanoseconds,
    "gzip": _compressed(write_pcap, "gz"),
    "gzipped pcapng": _compressed(pcapng, "gz"),
    "zst": _compressed(write_pcap, "zst"),
    "zip": _compressed(pcapng, "zip"),
    "linux any": _each(_cooked, 113),
    "linux any v2": _each(lambda packet: _ether_type(packet) + bytes(18) + packet, 276),
    "raw ip": _each(bytes, 101),
    "bsd loopback": _each(lambda packet: b"\x02\0\0\0" + packet, 0),
    "wifi": _each(
        lambda packet: b"\0\0\x08\0\0\0\0\0\x88\x01" + bytes(24) + b"\xaa\xaa\x03\0\0\0" + _ether_type(packet) + packet,
        127,
    ),
    "ppi": _each(lambda packet: struct.pack("<HHI4x", 0, 12, 105) + wifi(packet), 192),
    "prism": _each(lambda packet: struct.pack("<II136x", 0x44, 144) + wifi(packet), 119),
    "avs": _each(lambda packet: struct.pack(">II56x", 0x80211001, 64) + wifi(packet), 163),
    "pktap": _each(lambda packet: struct.pack("<3I96x", 108, 1, 1) + ethernet(packet), 258),
    "pktmon": _each(lambda packet: wifi(packet) if packet[12] == 10 else ethernet(packet)),
    "pbb": _each(lambda packet: bytes(12) + b"\x88\xa8\0\x64\x88\xe7\0\0\0\x01" + ethernet(packet)),
    "pseudowire": _each(lambda packet: bytes(12) + b"\x88\x47\0\x01\x01\x40" + bytes(4) + ethernet(packet)),
    "padded frames": _each(lambda packet: ethernet(packet) + b"\xee" * 10),
    "two vlan tags": _each(lambda packet: _vlan(packet, 2)),
    "vlan one way": _each(lambda packet: _vlan(packet, packet[12] == 10)),
    "mpls": _each(lambda packet: ethernet(packet)[:12] + b"\x88\x47\0\x01\x01\x40" + packet),
    "pppoe": _each(
        lambda packet: (
            ethernet(packet)[:12] + b"\x88\x64\x11\0\0\x01" + struct.pack("!HH", len(packet) + 2, 0x21) + packet
        )
    ),
    "vxlan": _mirrored(4789, VXLAN),
    "vxlan of linux": _mirrored(8472, VXLAN),
    "vxlan-gpe": _mirrored(4790, b"\x0c\0\0\x01\0\0\x01\0", bytes),
    "vxlan-gpe with nsh": _mirrored(4789, b"\x0c\0\0\x04\0\0\x01\0" + b"\x0f\xc2\x02\x03" + bytes(4)),
    "gtp with extensions": _mirrored(2152, GTP + b"\x01\x10\x01\x40" + b"\x02" + bytes(7), bytes),
    "tzsp with tags": _mirrored(37008, b"\x01\0\0\x01" + b"\0\x0a\x01\x01\x01"),
    "l2tp": _mirrored(1701, b"\0\x02\0\x01\0\x01\xff\x03\0\x21", bytes),
    "etherip": _each(lambda packet: ethernet(datagram("172.16.0.1", "172.16.0.2", 97, b"\x30\0" + ethernet(packet)))),
    "geneve with options": _mirrored(6081, b"\x02\0\x65\x58\0\0\x01\0" + b"\x01\x08\x01\x01" + bytes(4)),
    "erspan": _each(
        lambda packet: ethernet(
            datagram(
                "172.16.0.1", "172.16.0.2", 47, b"\x10\0\x88\xbe" + bytes(4) + b"\x10" + bytes(7) + ethernet(packet)
            )
        )
    ),
    "offloaded checksums": _each(
        lambda packet: ethernet(
            packet[:10] + bytes(2) + (packet[12:36] + b"\x12\x34" + packet[38:] if _is_tcp(packet) else packet[12:])
        )
    ),
    "ip length zero": _each(
        lambda packet: ethernet(packet[:2] + bytes(2) + packet[4:] if _is_tcp(packet) and len(packet) > 200 else packet)
    ),
    "fragmented": lambda path, packets: _each(ethernet)(path, fragmented(packets)),
    "fragments in reverse": lambda path, packets: _each(ethernet)(path, fragmented(packets, -1)),
    "fragments inside vxlan": lambda path, packets: _mirrored(4789, VXLAN)(path, fragmented(packets)),
}
