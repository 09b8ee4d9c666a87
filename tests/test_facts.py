"""What is read from a session, through the same path as in a scan."""

import datetime
from random import Random

import numpy as np
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import asdict, replace

from tests import hellos
from training import pairs
from training.pairs.example import Exchange, Server
from training.traffic import messages
from training.traffic.packets import conversation, exchange, icmp, udp, write_pcap
from zeekml.features.extract import extract
from zeekml.features.facts import NAMES, fact_table
from zeekml.features.facts.name import name_facts
from zeekml.features.protocols import certificate, dns, greetings, http
from zeekml.features.surroundings import Lookups
from zeekml.sensors.batch import ICMP, TCP, UDP
from zeekml.sensors.builtin import tracker
from zeekml.sensors.capture.files import Capture
from zeekml.site.networks import Networks

CLIENT, RESOLVER, OUTSIDE = "10.0.0.1", "10.0.0.53", "203.0.113.9"
CHROME = "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0 Safari/537.36"
EXPLORER = "Mozilla/4.0 (compatible; MSIE 7.0; Windows NT 5.1)"


def facts_of(tmp_path, packets):
    """Of each session, by name."""
    lookups, rows = Lookups(), []
    for batch in tracker.batches(Capture(write_pcap(tmp_path / "x.pcap", packets))):
        features = extract(batch)
        rows += fact_table(features.talks, lookups.surroundings(features, Networks())).tolist()
    return [dict(zip(NAMES, row, strict=True)) for row in rows]


def true(facts):
    return {name for name, value in facts.items() if value}


def talk(said, answer=b"", start=10, server=OUTSIDE, port=80, client=CLIENT):
    return conversation(start, (client, 40_000 + int(start)), (server, port), [(0, said), (1, answer)])


def lookup(name, address, start=0, client=CLIENT):
    turns = messages.lookup(Random(0), name, answers=[bytes(map(int, address.split(".")))])
    return exchange(start, (client, 30_000 + int(start)), (RESOLVER, 53), turns)


def request(agent=CHROME, host=OUTSIDE, target="/gate.php", more="", body=b""):
    method = "POST" if body else "GET"
    return f"{method} {target} HTTP/1.1\r\nHost: {host}\r\nUser-Agent: {agent}\r\n{more}\r\n".encode() + body


def test_a_check_in_is_read(tmp_path):
    asked = request(more="Content-Type: application/x-www-form-urlencoded\r\n", body=Random(0).randbytes(90))
    answer = b"HTTP/1.1 200 OK\r\nContent-Type: image/png\r\n\r\nMZ\x90\0" + bytes(99)
    facts = facts_of(tmp_path, lookup("example.org", "203.0.113.1") + talk(asked, answer))[-1]
    assert true(facts) >= {
        "post", "server_script", "host_is_address", "never_looked_up", "browser_without_language", "body_binary",
        "body_mislabelled", "answer_disguised_program",
    }  # fmt: skip
    assert not true(facts) & {"named", "server_inside", "looked_up", "injection", "answer_opaque"}


def test_the_age_of_a_browser_changes_no_fact(tmp_path):
    new, old = (facts_of(tmp_path, talk(request(agent))) for agent in (CHROME, EXPLORER))
    assert new == old and new[0]["agent_browser"]


@pytest.mark.parametrize(
    ("agent", "kind"),
    [
        ("curl/8.5.0", "agent_product"),
        ("Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)", "agent_product"),
        ("Mozilla/4.0 (Windows XP 5.1) Java/1.4.2_03", "agent_product"),
        ("Mozilla/5.0 (compatible; Konqueror/3.5; Linux) KHTML/3.5.2 (like Gecko) Kubuntu 6.06", "agent_browser"),
        ("Mozilla/5.0", "agent_false_browser"),
        ('"Mozilla/5.2 (Windows NT 6.2; rv:50.2) Gecko/20200103 Firefox/50.2"', "agent_false_browser"),
        ("Mozilla/4.0 (compatible; Win32; WinHttp.WinHttpRequest.5)", "agent_scripting"),
        ("", "agent_missing"),
    ],
)
def test_kinds_of_user_agent(agent, kind, tmp_path):
    assert {name for name in true(facts_of(tmp_path, talk(request(agent)))[0]) if name.startswith("agent_")} == {kind}


def test_what_was_cut_off_is_not_held_against_a_request(tmp_path):
    (facts,) = facts_of(tmp_path, talk(request()[:25]))
    assert not {name for name in true(facts) if name.endswith("_missing")} and facts["server_doubt"] == 1


@pytest.mark.parametrize("batch_size", [1, 2048])
def test_a_client_s_own_lookup_names_the_server(batch_size, tmp_path, monkeypatch):
    monkeypatch.setattr(tracker, "BATCH_SIZE", batch_size)
    packets = lookup("someone.duckdns.org", OUTSIDE) + lookup("example.org", "203.0.113.1", 1, "10.0.0.2")
    for start, client in enumerate((CLIENT, "10.0.0.2", "10.0.0.3"), 2):
        packets += talk(b"\1\2\3\4\5\6", start=start, port=4782, client=client)
    own, other, unseen = (
        true(f) & {"dynamic", "looked_up", "never_looked_up"} for f in facts_of(tmp_path, packets)[2:]
    )
    assert (own, other, unseen) == ({"dynamic", "looked_up"}, {"never_looked_up"}, set())


def test_asking_for_its_own_address_is_remembered_for_a_while(tmp_path):
    packets = talk(request(host="api.ipify.org", target="/"), start=0)
    packets += talk(b"hello", start=30, port=587) + talk(b"hello", start=900, port=587)
    assert [facts["asked_own_address"] for facts in facts_of(tmp_path, packets)] == [0, 1, 0]


def test_a_popular_name_counts_for_nothing_at_an_inside_address_that_it_does_not_lead_to(tmp_path):
    visit = talk(request(host="www.amazon.com"), server="10.0.0.9")
    impostor, mirror = (
        facts_of(tmp_path, visit)[-1],
        facts_of(tmp_path, lookup("www.amazon.com", "10.0.0.9") + visit)[-1],
    )
    assert (impostor["impostor"], impostor["rank"], mirror["impostor"], mirror["rank"]) == (1, 0, 0, 2)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("www.google.com", {"rank": 2, "dynamic": False}),
        ("d1x9qzkw0vbt3e.cloudfront.net", {"rank": 1, "rented": True, "domain_oddness": 0}),
        ("someone.duckdns.org", {"rank": 0, "dynamic": True}),
        ("files.example.net", {"rank": 0, "local": False}),
        ("printer", {"local": True}),
        ("mail.corp.internal", {"local": True}),
        ("selector1._domainkey.example.com", {"service_label": True}),
        ("9.113.0.203.zen.spamhaus.org", {"holds_address": True}),
    ],
)
def test_names(name, expected):
    assert asdict(name_facts(name)).items() >= expected.items()


def test_generated_names_are_odder_than_words():
    assert name_facts("xjqpwzkrvtblmc.com").domain_oddness > 15 > 0 > name_facts("harbourbakery.com").domain_oddness


def real_certificate(issuer, subject, years):
    key, start = ec.generate_private_key(ec.SECP256R1()), datetime.datetime(2024, 1, 1)
    names = (x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)]) for name in (issuer, subject))
    builder = x509.CertificateBuilder(*names, key.public_key(), 1, start, start.replace(year=2024 + years))
    return builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.DER)


@pytest.mark.parametrize(
    ("issuer", "years", "expected"),
    [("Some CA", 1, set()), ("a.example", 1, {"self_signed"}), ("a.example", 7975, {"self_signed", "never_expires"})],
)
def test_a_certificate_is_read_from_the_handshake(issuer, years, expected, tmp_path):
    hello = hellos.records(b"\1" + hellos.sized(b"\3\3" + bytes(33) + b"\0\2\xc0\x2f\1\0", 3))
    chain = hellos.sized(hellos.sized(real_certificate(issuer, "a.example", years), 3), 3)
    answer = hellos.records(b"\2" + hellos.sized(bytes(38), 3) + b"\x0b" + hellos.sized(chain, 3), 100)
    facts = true(facts_of(tmp_path, talk(hello, answer, port=443))[0])
    assert facts >= {"nameless_hello", "lone_certificate", "subject_is_domain"}
    assert facts & {"self_signed", "never_expires"} == expected


@pytest.mark.parametrize("has_one", [True, False])
def test_a_client_that_is_asked_may_show_a_certificate(has_one, tmp_path):
    def certificates(*chain):
        return b"\x0b" + hellos.sized(hellos.sized(b"".join(hellos.sized(each, 3) for each in chain), 3), 3)

    own = real_certificate("a.example", "a.example", 1)
    hello = hellos.records(b"\1" + hellos.sized(b"\3\3" + bytes(33) + b"\0\2\xc0\x2f\1\0", 3))
    answer = hellos.records(b"\2" + hellos.sized(bytes(38), 3) + certificates(own))
    key_exchange = hellos.records(certificates(*[own] * has_one) + b"\x10" + hellos.sized(bytes(66), 3))
    packets = conversation(0, (CLIENT, 40_000), (OUTSIDE, 443), [(0, hello), (1, answer), (0, key_exchange)])
    assert facts_of(tmp_path, packets)[0]["client_certificate"] == has_one


def test_a_cut_certificate_never_gives_a_wrong_name():
    whole = real_certificate("Some CA", "a.example", 2)
    found = {certificate.read(whole[:end]) for end in range(len(whole))}
    assert found == {None, ((b"Some CA",), None, 731), ((b"Some CA",), (b"a.example",), 731)}


def test_a_cut_answer_gives_only_whole_addresses():
    _, (_, answer) = messages.lookup(Random(0), "example.org", answers=[b"\1\2\3\4", b"\5\6\7\x08"])
    found = {tuple(read.addresses) for end in range(len(answer) + 1) if (read := dns.answer(answer[:end]))}
    assert found == {(), ("1.2.3.4",), ("1.2.3.4", "5.6.7.8")}


def test_an_icmp_error_is_no_ping_whichever_side_sends_the_first(tmp_path):
    quoted = udp((CLIENT, 9), (OUTSIDE, 9), b"data")
    packets = [(0, icmp(OUTSIDE, CLIENT, 1, 3, quoted)), (0.1, icmp(CLIENT, OUTSIDE, 3, 1, quoted))]
    assert not any(facts["ping_inner_packet"] for facts in facts_of(tmp_path, packets))
    assert facts_of(tmp_path, [(0, icmp(CLIENT, OUTSIDE, 8, 0, quoted))])[0]["ping_inner_packet"]


@pytest.mark.parametrize(
    ("payload", "name"),
    [(b"SSH-2.0-x", "ssh"), (b"\0\0\0\x08\x04\xd2\x16\x2f", "postgresql"), (b"NICK a\r\n", "irc"), (b"hello", None)],
)
def test_greetings(payload, name):
    assert greetings.of_stream(payload) == name


def test_made_up_sessions_have_the_facts_that_their_packets_would(tmp_path):
    for number, make in enumerate(pairs.PAIRS):
        made = make(Random(number)).attack
        if made.protocol == ICMP:
            continue
        ends = (CLIENT, 50_000), ("10.0.0.9" if made.server.inside else OUTSIDE, made.port)
        turns = [(int(made.server_first), made.said), (int(not made.server_first), made.answer)]
        packets = (conversation if made.protocol == TCP else exchange)(0, *ends, turns)
        talk, around = made.example(Random(0))
        around = replace(around, looked_up_as=None, sees_lookups=False, asked_own_address=False)
        assert list(facts_of(tmp_path, packets)[0].values()) == fact_table([talk], [around])[0].tolist(), make.__name__


STARTS = st.sampled_from(
    [b"", b"POST /a.php?b=", b"HTTP/1.1 200 OK\r\n", b"\x16\3\1\0\x40\1", b"\x16\3\3\1\0\x0b\0\1\0"]
)
PAYLOADS = st.builds(bytes.__add__, STARTS, st.binary(max_size=300))


@given(PAYLOADS, PAYLOADS, st.sampled_from([TCP, UDP, ICMP]), st.sampled_from([53, 80, 4444]))
def test_any_bytes_give_finite_facts(said, answer, protocol, port):
    talk, around = Exchange(Server(OUTSIDE, None), port, said, answer, protocol).example(Random(0))
    assert np.isfinite(fact_table([talk], [around])).all()


@pytest.mark.parametrize("first", [request(), request(more="Content-Length: 3\r\n", body=b"a=1")])
def test_the_next_message_on_a_connection_is_no_part_of_a_body(tmp_path, first):
    noise = Random(0).randbytes(300)
    upload = request(more="Content-Length: 300\r\n", body=noise)
    nothing, download = (b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(body) + body for body in (b"", noise))
    kept_alive = conversation(
        10, (CLIENT, 40_010), (OUTSIDE, 80), [(0, first), (1, nothing), (0, upload), (1, download)]
    )
    (alone,) = facts_of(tmp_path, talk(first, nothing))
    of_first, of_second = facts_of(tmp_path, kept_alive)
    assert of_first == alone
    assert {"body_binary", "answer_opaque"} <= true(of_second)


@pytest.mark.parametrize(
    ("headers", "body"),
    [
        (b"Content-Length: 0000000012", b"hello world!"),
        (b"Content-Length: 2   ", b"ok"),
        (b"Transfer-Encoding: chunked", b"2\r\nok\r\n0\r\n\r\n"),
        (b"Content-Length: 0\r\nTransfer-Encoding: chunked", b"2\r\nMZ\r\n0\r\n\r\n"),
        (b"Content-Length: 5000", b""),
    ],
)
def test_an_answer_has_its_whole_body_and_no_more(headers, body):
    answer = b"HTTP/1.1 200 OK\r\n" + headers + b"\r\n\r\n" + body
    assert http.message(answer).body == http.message(answer + b"HTTP/1.1 404 Not Found\r\n\r\n").body == body
