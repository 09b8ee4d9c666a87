"""Packets that are not read are counted, with the cause. Those that hold no IP are passed over quietly."""

import struct

import pytest

from tests.forms import GTP, VXLAN, fragments, pcapng, tunnelled, wifi
from tests.support import CLIENT, SERVER, scored
from training.traffic.packets import datagram, ethernet, udp, write_frames, write_pcap
from zeekml.errors import CaptureError
from zeekml.sensors.capture.datagrams import datagrams
from zeekml.sensors.capture.files import Capture

PACKET = udp(CLIENT, SERVER, b"some payload " * 10)
ARP = bytes(12) + b"\x08\x06\0\x01\x08\0\x06\x04\0\x01" + bytes(20)


def typed(ether_type, body=bytes(46)):
    return bytes(12) + struct.pack("!H", ether_type) + body


def nested(depth):
    return datagram("172.16.0.1", "172.16.0.2", 4, nested(depth - 1)) if depth else PACKET


def read(path):
    """How many datagrams are no tunnels, and the warnings."""
    capture = Capture(path)
    return sum(int((chunk.carrier == 0).sum()) for chunk in datagrams(capture)), capture.warnings


CAUSES = {
    "EtherType 0x88e5 (MACsec) is not supported": (1, typed(0x88E5)),
    "impossible IP headers": (1, typed(0x0800, b"\x42" + PACKET[1:])),
    "an IP length greater than the frame's": (1, ethernet(PACKET)[:-1]),
    "impossible TCP, UDP or ICMP headers": (1, ethernet(datagram(CLIENT[0], SERVER[0], 17, bytes(5)))),
    "cut off before": (1, bytes(4)),
    "never completed": (1, ethernet(fragments(PACKET, 1)[0])),
    "nested more than three deep": (1, ethernet(nested(4))),
    "more than 12 tags": (1, bytes(12) + b"\x81\0\0\x07" * 13 + ethernet(PACKET)[12:]),
    "GTP or TZSP tunnel": (1, tunnelled(2152, GTP + b"\0\x10\x01\x85" + PACKET)),
    "CAPWAP": (1, tunnelled(5247, b"\0\x10\x42\0" + bytes(4) + ethernet(PACKET))),
    "PPP that is compressed": (9, b"\xff\x03\0\xfd" + bytes(30)),
    "encrypted Wi-Fi": (105, b"\x08\x41" + bytes(22) + bytes(range(60))),
    "aggregated Wi-Fi": (105, b"\x88\x01" + bytes(22) + b"\x80\0" + ethernet(PACKET)),
}


@pytest.mark.parametrize("cause", CAUSES)
def test_each_cause_is_counted(cause, tmp_path):
    link_type, frame = CAUSES[cause]
    (warning,) = read(write_frames(tmp_path / "x", [(time, frame) for time in range(3)], link_type))[1]
    assert warning.startswith("3 packets were not read: ") and cause in warning


def test_an_unknown_link_type_is_named_and_alone_it_is_refused(tmp_path):
    packets = [(time, PACKET) for time in range(4)]
    warning = "2 packets were not read: link type 189 is not supported (USB_LINUX)"
    assert read(pcapng(tmp_path / "x", packets, ((1, ethernet, 6), (189, bytes, 6)))) == (2, [warning])
    with pytest.raises(CaptureError, match="4 packets were not read: link type 189"):
        read(write_frames(tmp_path / "x", packets, 189))


def test_a_snap_length_inside_the_ip_header(tmp_path):
    path = write_pcap(tmp_path / "x", [(0, PACKET)])
    content = path.read_bytes()
    path.write_bytes(content[:32] + (30).to_bytes(4, "little") + content[36 : 40 + 30])
    assert read(path) == (0, ["1 packet was not read: cut off before the end of the IP header"])


@pytest.mark.parametrize(("protocol", "kept"), [(6, 19), (17, 7), (1, 3)])
def test_a_snap_length_inside_the_transport_header(protocol, kept, engine, tmp_path):
    path = write_pcap(tmp_path / "x", [(0, datagram(CLIENT[0], SERVER[0], protocol, b"\x50" * 60))])
    content, length = path.read_bytes(), 14 + 20 + kept
    path.write_bytes(content[:32] + length.to_bytes(4, "little") + content[36 : 40 + length])
    warning = "1 packet was not read: cut off before the end of the TCP, UDP or ICMP header"
    assert warning in scored(path, engine)[1].warnings


def test_what_holds_no_ip_is_no_loss(tmp_path):
    spanning_tree, cdp = typed(38, b"\x42\x42\x03" + bytes(43)), typed(46, b"\xaa\xaa\x03\0\0\x0c\x20\x04" + bytes(38))
    lcp = typed(0x8864, b"\x11\0\0\x01\0\x0a\xc0\x21" + bytes(8))
    frames = [ARP, b"\x08" + ARP[1:], spanning_tree, cdp, lcp, typed(0x88CC), tunnelled(8472, VXLAN + ARP)]
    assert read(write_frames(tmp_path / "x", list(enumerate(frames)))) == (0, [])
    beacon, null, eapol = b"\x80\0" + bytes(60), b"\x48\x01" + bytes(22), wifi(PACKET)[:30] + b"\x88\x8e" + bytes(99)
    assert read(write_frames(tmp_path / "x", list(enumerate([beacon, null, eapol])), 105)) == (0, [])


def test_the_limits_themselves_are_read(tmp_path):
    frames = [ethernet(nested(3)), bytes(12) + b"\x81\0\0\x07" * 12 + ethernet(PACKET)[12:]]
    assert read(write_frames(tmp_path / "x", list(enumerate(frames)))) == (2, [])


@pytest.mark.parametrize("port", [8472, 37008, 48879, 1701])
def test_an_answer_to_a_client_on_a_tunnel_port_is_scored(port, engine, tmp_path):
    answer = b"\x09\x01\x81\x80" + bytes(16) + b"\x08\0 not an IP header"
    found, outcome = scored(
        write_pcap(tmp_path / "x", [(0, udp(("10.0.0.53", 53), ("10.0.0.1", port), answer))]), engine
    )
    assert [payload for _, payload, *_ in found.values()] == [answer] and outcome.warnings == []


def test_times_that_zeek_cannot_read(engine, tmp_path):
    path = write_pcap(tmp_path / "x", [(0, PACKET), (2e9, udp(CLIENT, ("10.0.0.3", 80), b"late"))])
    found, outcome = scored(path, engine)
    said = [warning for warning in outcome.warnings if warning.startswith("1 packet was not read: Zeek cannot read")]
    assert (len(found), len(said)) == ((1, 1) if engine == "zeek" else (2, 0))
