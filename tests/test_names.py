"""A connection's server name is found wherever it is in the opening, and is whole or unset."""

import struct
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import tiny
from tests.hellos import crypto_frame, hello, initial, records, scattered, sized
from tests.support import CLIENT, OK, SERVER, cli, get, rows, settings
from training.traffic import messages
from training.traffic.packets import EPOCH, Route, conversation, ethernet, exchange, tcp, write_pcap
from zeekml.features.protocols import quic
from zeekml.features.protocols.service import Service, identify
from zeekml.replay.engines import replay
from zeekml.sensors.batch import OPENING_BYTES, PACKET_BUDGET, SESSION_BYTES, TCP, UDP
from zeekml.sensors.builtin.tracker import batches
from zeekml.sensors.capture.files import Capture
from zeekml.sensors.headers import ACK, SYN

NAME = "good.example.bad.example"
HELLO = hello(Random(1), NAME)
QUERY = messages.lookup(Random(0), NAME)[0][1]
ANSWER = records(b"\x02" + bytes(90))
WHOLE = {
    "tls": (records(HELLO), TCP, 443),
    "tls in many records": (records(HELLO, 7), TCP, 443),
    "quic": (initial(crypto_frame(0, HELLO), 1, b"12345678", 0), UDP, 443),
    "dns": (QUERY, UDP, 53),
    "dns over tcp": (sized(QUERY), TCP, 53),
    "http": (get(host=NAME), TCP, 80),
    "http with an address": (get(host="[fd00::1]:80"), TCP, 80),
    "proxy": (get(target=f"http://good.example:secret@{NAME}:80"), TCP, 80),
    "connect": (b"CONNECT [fd00::1]:443 HTTP/1.1\r\n\r\n", TCP, 80),
}

# The client Initial of RFC 9001 and RFC 9369, appendix A.2: its one frame, and how the packet begins and ends.
RFC_FRAME = bytes.fromhex(
    "060040f1010000ed0303ebf8fa56f12939b9584a3896472ec40bb863cfd3e86804fe3a47f06a2b69484c00000413011302010000c0000000"
    "10000e00000b6578616d706c652e636f6dff01000100000a00080006001d0017001800100007000504616c706e0005000501000000000033"
    "00260024001d00209370b2c9caa47fbabaf4559fedba753de171fa71f50f1ce15d43e994ec74d748002b0003020304000d0010000e040305"
    "0306030203080408050806002d00020101001c00024001003900320408ffffffffffffffff05048000ffff07048000ffff08011001048000"
    "75300901100f088394c8f03e51570806048000ffff"
)
RFC_PACKETS = {
    1: ("c000000001088394c8f03e5157080000449e7b9aec34d1b1c98dd7689fb8ec11", "e221af44860018ab0856972e194cd934"),
    2: ("d76b3343cf088394c8f03e5157080000449ea0c95e82ffe67b6abcdb4298b485", "a18b2faa745b6fe189cf772a9f84cbfc"),
}


def names_by_port(tmp_path, packets, engine):
    """Of each client port, whether it is flagged or not."""
    found = {}

    def take(step):
        features = step.features
        for report, service in zip(features.sessions.report, features.services, strict=True):
            found.setdefault(int(features.batch.ports[report, 0]), []).append(service.server)

    replay(Capture(write_pcap(tmp_path / "x.pcap", packets)), engine, settings(), observe=take)
    return found


def segments(port, stream, spans, first=1000, syn=True):
    """A client sends these spans of a stream in this order, and then gets an answer."""
    client, server = (CLIENT[0], port), (SERVER[0], 443)
    sent = [tcp(client, server, SYN, first - 1), tcp(server, client, SYN | ACK, 4999, first)] * syn
    sent += [tcp(client, server, ACK, first + start, 5000, stream[start:end]) for start, end in spans]
    sent.append(tcp(server, client, ACK, 5000, first + len(stream), ANSWER))
    return [(port + number / 1000, packet) for number, packet in enumerate(sent)]


@pytest.mark.parametrize("version", RFC_PACKETS)
def test_the_rfcs_initial_packets_are_read(version):
    packet = initial(RFC_FRAME, version, bytes.fromhex("8394c8f03e515708"), 2)
    assert (packet[:32].hex(), packet[-16:].hex()) == RFC_PACKETS[version]
    assert identify(packet, UDP, (9, 443)) == Service("quic", "example.com")


def test_quic_keys_outlast_a_new_connection_id_but_not_a_retry():
    half = HELLO.index(NAME.encode()) + 5
    front, back = crypto_frame(0, HELLO[:half]), crypto_frame(half, HELLO[half:])
    first, acknowledgement = initial(front, 1, b"client's", 0), bytes([3, 9, 9, 1, 9, 9, 9, 9, 9, 9])
    goes_on = initial(acknowledgement + back, 1, b"server's", 1, keyed_by=b"client's")
    retried = [initial(frame, 1, b"server's", number, token=b"token") for number, frame in enumerate((front, back), 1)]
    assert quic.server_name([first]) == b""
    for datagrams in ([first, goes_on], [first + goes_on], [first, *retried]):
        assert quic.server_name(datagrams) == NAME.encode()


@pytest.mark.parametrize("kind", WHOLE)
def test_every_truncation_gives_the_whole_name_or_none(kind):
    payload, protocol, port = WHOLE[kind]
    names = {identify(payload[:end], protocol, (9, port)).server for end in range(len(payload) + 1)}
    assert names == {None, "fd00::1" if b"fd00" in payload else NAME}


@given(st.randoms(use_true_random=True), st.integers(1, 2100), st.integers(0, 2100))
def test_any_hello_cut_anywhere_gives_the_whole_name_or_none(rng, record_size, end):
    message = hello(rng, NAME)
    expected = NAME if NAME.encode() in message[:end] else None
    assert identify(records(message[:end], record_size), TCP, (9, 443)).server == expected
    assert identify(initial(crypto_frame(0, message[:end]), 2, b"id", 0), UDP, (9, 443)).server == expected


@given(st.sampled_from(list(WHOLE.values())), st.integers(0, 60), st.binary(max_size=200), st.booleans())
def test_arbitrary_bytes_never_raise(example, at, noise, keeps_rest):
    payload, protocol, port = example
    identify(payload[:at] + noise + payload[at + len(noise) :] * keeps_rest, protocol, (9, port))


@given(st.lists(st.sampled_from([b"\0", b"\1", b"\2", b"\3", b"\6", b"\xff" * 8]) | st.binary(max_size=9)))
def test_arbitrary_quic_frames_never_raise(parts):
    assert quic.server_name([initial(b"".join(parts), 1, b"id", 0, padded_to=0)]) == b""


@pytest.mark.parametrize("length", [253, 254])
def test_a_name_that_is_too_long_is_not_shortened(length):
    name = "a" * length
    assert identify(get(host=name), TCP, (9, 80)).server == (name if length == 253 else None)


def test_200_shuffled_hellos_are_all_named_in_the_log(engine, tmp_path):
    rng, packets, late = Random(0), [], 0
    for number in range(200):
        name = f"server{number}.example"
        said = records(hello(rng, name, tiny.CLEAR))
        late += name.encode() not in said[:SESSION_BYTES]
        packets += conversation(number, (CLIENT[0], 40_000 + number), (SERVER[0], 443), [(0, said), (1, ANSWER)])
    assert cli("scan", write_pcap(tmp_path / "x.pcap", packets), "--engine", engine, "--out", tmp_path / "out") == 0
    logged = {int(row["id.orig_p"]) - 40_000: row.get("server_name") for row in rows(tmp_path / "out", "zeekml")}
    assert late > 80 and logged == {number: f"server{number}.example" for number in range(200)}


def test_quic_hellos_are_put_together_from_several_datagrams(engine, tmp_path):
    rng, packets = Random(0), []
    for number in range(40):
        turns = [(0, sent) for sent in scattered(rng, hello(rng, NAME), 1 + number % 2, 2 + number % 3 // 2)]
        turns.insert(rng.randint(1, len(turns)), (1, rng.randbytes(1200)))
        packets += exchange(number, (CLIENT[0], 40_000 + number), (SERVER[0], 443), turns)
    assert list(names_by_port(tmp_path, packets, engine).values()) == [[NAME]] * 40


def test_a_name_is_found_however_its_segments_come(engine, tmp_path):
    said = records(next(m for seed in range(99) if (m := hello(Random(seed), NAME)).index(NAME.encode()) > 1800), 500)
    inside, end = said.index(NAME.encode()) + len("good.example"), len(said)
    packets = [
        *segments(40_001, said, [(1448, end), (0, 1448)]),
        *segments(40_002, said, [(0, 1000), (0, 1000), (500, inside), (inside, end)]),
        *segments(40_003, said, [(1448, end), (0, 1448)], first=2**32 - 700),
        *segments(40_004, said, [(1448, end), (0, 1448)], syn=False),
        *segments(40_005, said, [(0, 1), (1, end)]),
        *segments(40_006, said + bytes(50), [(0, inside), (inside + 1, end + 50)]),
    ]
    for port, server_port, stream, size in ((40_007, 53, sized(QUERY), 2), (40_008, 80, far_request(3000), 1448)):
        turns = [(0, stream[:size]), (0, stream[size:])]
        packets += conversation(port, (CLIENT[0], port), (SERVER[0], server_port), turns)
    expected = {port: [NAME] for port in range(40_001, 40_009)} | {40_006: [None]}
    assert names_by_port(tmp_path, packets, engine) == expected


def far_request(before_name):
    """With so many bytes before the name."""
    return b"GET /l/ga HTTP/1.1\r\nCookie: ".ljust(before_name - 8, b"c") + f"\r\nHost: {NAME}\r\n\r\n".encode()


def test_a_later_request_has_its_own_name(engine, tmp_path):
    turns = [(0, get(host="first.example")), (1, OK), (0, get(host=NAME)), (1, OK)]
    packets = conversation(0, CLIENT, SERVER, turns, Route(think=3))
    assert names_by_port(tmp_path, packets, engine) == {CLIENT[1]: ["first.example", NAME]}


def test_a_cut_name_is_unset_and_matches_no_rule(engine, tmp_path):
    """Each of the first five is cut right behind the part that the rule allows."""
    allowed, packets = "good.example", []
    lookup = tiny.CLEAR + QUERY[4:]
    cases = [
        (conversation, 443, records(hello(Random(1), NAME, tiny.CLEAR))),
        (conversation, 80, get(host=NAME)),
        (conversation, 53, sized(lookup)),
        (exchange, 53, lookup),
        (conversation, 80, far_request(OPENING_BYTES - len(allowed))),
        (conversation, 80, get(host=allowed)),
    ]
    for number, (talk, port, said) in enumerate(cases):
        sent = talk(number, (CLIENT[0], 40_000 + number), (SERVER[0], port), [(0, said), (1, b"\0\r\n\r\n")])
        for time, packet in sent:
            cut = max(packet.find(b".bad."), packet.find(b"\x03bad"))
            packets.append((time, packet, cut if cut > 0 and number < 4 else len(packet)))
    (tmp_path / "allow.txt").write_text(allowed)
    capture = write_snapped(tmp_path / "x.pcap", packets)
    cli("scan", capture, "--engine", engine, "--all", "--out", tmp_path / "out", "--allow-list", tmp_path / "allow.txt")
    logged = sorted(
        (row["id.orig_p"], row.get("server_name"), row["label"]) for row in rows(tmp_path / "out", "zeekml")
    )
    assert [row[1:] for row in logged] == [(None, "malware")] * 5 + [(allowed, "allowed")]


def write_snapped(path, packets):
    """Each packet has a time, its bytes, and how many of those are captured."""
    with write_pcap(path, []).open("ab") as file:
        for time, packet, captured in packets:
            frame, link_header = ethernet(packet), 14
            stamp = divmod(round((EPOCH + time) * 1e6), 1_000_000)
            file.write(struct.pack("<IIII", *stamp, link_header + captured, len(frame)))
            file.write(frame[: link_header + captured])
    return path


def test_the_builtin_sensor_keeps_little_more_than_an_opening(tmp_path):
    upload = conversation(0, CLIENT, SERVER, [(0, bytes(300_000))], Route(segment=9000))
    (batch,) = batches(Capture(write_pcap(tmp_path / "x.pcap", upload)))
    kept = (batch.frame_ends - batch.frame_starts)[:PACKET_BUDGET]
    assert (kept > OPENING_BYTES).sum() == 2 and (kept > SESSION_BYTES + 100).sum() == 2
