"""Damaged input gives a result or our own error, never a crash or a hang. HYPOTHESIS_PROFILE=fuzz runs longer."""

from contextlib import suppress
from dataclasses import replace

import msgspec
import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.forms import FORMS, fragmented, fragments
from tests.support import CLIENT, SERVER, settings
from training.traffic.packets import conversation, exchange, icmp, tcp, udp, write_frames
from zeekml.errors import CaptureError, MessageError, ZeekMLError
from zeekml.features.protocols.service import identify
from zeekml.pipeline import Pipeline
from zeekml.sensors.builtin.tracker import batches
from zeekml.sensors.capture import fragments as reassembly
from zeekml.sensors.capture.files import Capture
from zeekml.sensors.capture.links import LINK_TYPES
from zeekml.sensors.capture.plain import plain_pcap
from zeekml.sensors.headers import ACK
from zeekml.sensors.zeek import wire
from zeekml.sensors.zeek.request import Header, Request
from zeekml.worker.scorer import Scorer

SETTINGS = settings()
SETTINGS.log_all, SETTINGS.overrides = True, {"session": 0.0}
PACKETS = [
    *conversation(0, CLIENT, SERVER, [(0, b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"), (1, b"x" * 99)]),
    *conversation(0, (CLIENT[0], 2), SERVER, [(0, b"GET / HTTP/1.1\r\n\r\n"), (1, b"x")] * 2),
    *exchange(1, CLIENT, ("10.0.0.3", 53), [(0, bytes(30))]),
    (2, icmp("10.0.0.1", "10.0.0.2", 8)),
    *fragmented([(3, udp(("fd00::1", 1), ("fd00::2", 2), bytes(99)))]),
]
EDITS = st.lists(
    st.tuples(st.integers(0, 5000), st.sampled_from([0, 1, 44, 0x45, 0x60, 0x7F, 0xFF]) | st.integers(0, 255)),
    max_size=12,
)


def edited(content, edits):
    content = bytearray(content)
    for at, value in edits:
        content[at % len(content)] = value
    return bytes(content)


def run_both_paths(path):
    with suppress(CaptureError):
        pipeline = Pipeline(SETTINGS)
        rows = sum(len(pipeline.process(batch).connections) for batch in batches(Capture(path), True))
        assert rows == pipeline.tally.seen
        assert b"".join(plain_pcap(Capture(path))).startswith(b"\xd4\xc3\xb2\xa1")


@given(st.sampled_from([form for form in FORMS if "fragment" not in form]), EDITS, st.integers(0, 60))
def test_damaged_files(tmp_path, form, edits, cut):
    path = FORMS[form](tmp_path / "x", PACKETS)
    path.write_bytes(edited(path.read_bytes(), edits)[: -cut or None])
    run_both_paths(path)


@given(
    st.sampled_from([*LINK_TYPES, 999]),
    st.lists(st.tuples(st.binary(max_size=30), st.sampled_from(PACKETS), EDITS, st.integers(0, 200))),
)
def test_damaged_packets(tmp_path, link_type, frames):
    frames = [(time, (prefix + edited(packet, edits))[:length]) for prefix, (time, packet), edits, length in frames]
    run_both_paths(write_frames(tmp_path / "x", frames, link_type))


@given(
    st.binary(min_size=60, max_size=2000), st.sampled_from(["10.0.0.1", "fd00::1"]), st.randoms(use_true_random=False)
)
def test_fragments_in_any_order_with_repeats(payload, host, rng):
    whole = udp((host, 1), (host, 2), payload)
    pieces = fragments(whole, 0)
    pieces += rng.sample(pieces, len(pieces) // 2)
    rng.shuffle(pieces)
    reassembler, header = reassembly.Reassembler(), 40 if ":" in host else 20
    results = [reassembler.add(0, piece, header, len(piece)) for piece in pieces]
    assert next(filter(None, results))[header:] == whole[header:]


def test_unfinished_fragments_are_capped(monkeypatch):
    monkeypatch.setattr(reassembly, "MAX_BYTES", 5000)
    reassembler, datagrams = (
        reassembly.Reassembler(),
        [fragments(udp(CLIENT, SERVER, bytes(100)), n) for n in range(50)],
    )
    assert not any(reassembler.add(0, first, 20, len(first)) for first, _ in datagrams)
    finished = [bool(reassembler.add(0, last, 20, len(last))) for _, last in datagrams[::-1]]
    assert finished[0] and sum(finished) < 12


HEADER = {
    "sensor": "topic/",
    "number": 1,
    "clock": 0,
    "sensors": 1,
    "workers": ["w"],
    "local_nets": "",
    "log_all": True,
    "session_threshold": 0.0,
    "window_threshold": -1.0,
    "packet_budget": 32,
    "is_live": False,
    "budget": 10,
    "worker": "w",
    "leads": True,
    "spooled": "",
}
COLUMNS = {
    "uids": "736570617261 C1",
    "ids": "[[orig_h=10.0.0.1, orig_p=40000/tcp, resp_h=10.0.0.2, resp_p=80/tcp, proto=6, ctx=[]]]",
    "moments": "[0.000001, 4.0]",
    "marks": "[15]",
    "totals": "[]",
    "progress": "[]",
    "times": "[[[0.000001]]]",
}
FRAME = tcp(CLIENT, SERVER, ACK, payload=b"hello")


def message(**changes):
    header = {name: changes.get(name, value) for name, value in HEADER.items()}
    columns = [str(changes.get(name, value)) for name, value in COLUMNS.items()]
    return wire.encode("topic/", "batch", orjson.dumps(header).decode(), "signature", "\n".join(columns))


def request(content):
    event = wire.decode(content)
    return Request.of(msgspec.json.decode(event.text, type=Header), "".join(event.more), FRAME)


def test_a_batch_is_decoded():
    (verdict,) = Pipeline(SETTINGS).process(request(message()).batch()).connections
    assert verdict[:3] == (1, "C1", ("10.0.0.1", 40000, "10.0.0.2", 80, 6, "")) and verdict.flagged


def test_vlans_are_decoded():
    ids = "[[orig_h=10.0.0.1, orig_p=1/tcp, resp_h=10.0.0.2, resp_p=2/tcp, proto=6, ctx=[vlan=%s, inner_vlan=%s]]]"
    tags = ("7", "12"), ("7", "<uninitialized>"), ("<uninitialized>",) * 2
    assert [request(message(ids=ids % pair)).batch().vlans for pair in tags] == [["7.12"], ["7"], [""]]


@given(
    st.sampled_from([*HEADER, *COLUMNS]),
    st.none()
    | st.integers(-1, 2**63)
    | st.text()
    | st.lists(st.integers(0, 2**64) | st.integers(0, 70), max_size=10).map(str),
    st.just([]) | EDITS,
)
def test_damaged_batches(field, value, edits):
    with suppress(ZeekMLError, msgspec.DecodeError):
        reply = Scorer(Pipeline(replace(SETTINGS)), "w").answer(request(edited(message(**{field: value}), edits)))
        assert msgspec.json.decode(wire.as_text(reply), type=wire.Reply) == reply


@pytest.mark.parametrize(
    "changes",
    [
        {"uids": "736570617261 C1 C2"},
        {"uids": "C1"},
        {"times": "[[[1.0, 2.0]]]"},
        {"times": "[[[1.0], []]]"},
        {"times": "[1.0]"},
        {"ids": "[a, b]"},
        {"marks": "[-1]"},
        {"progress": "[0, 1]"},
        {"totals": "[5, 1, 1, 1, 1]"},
    ],
)
def test_columns_that_do_not_fit_are_refused(changes):
    with pytest.raises(MessageError):
        request(message(**changes)).batch()


@pytest.mark.parametrize("changes", [{"clock": "1"}, {"number": -1}, {"workers": "w"}])
def test_a_header_of_the_wrong_types_is_refused(changes):
    with pytest.raises(msgspec.ValidationError):
        request(message(**changes))


@given(
    st.sampled_from([b"", b"GET / HTTP/1.1\r\nHost: ", b"\x16\x03\x01\0\0\x01", bytes(12)]),
    st.binary(max_size=700),
    st.sampled_from([6, 17]),
)
def test_a_server_name_is_always_plain(prefix, rest, protocol):
    name = identify(prefix + rest, protocol, (50000, 53)).server or ""
    assert set(name) <= set("abcdefghijklmnopqrstuvwxyz0123456789._:-?") and len(name) <= 253
