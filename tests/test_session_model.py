"""Models that take protocol facts: their contract, their reasons, how one is made, and what the shipped one does."""

import json
from dataclasses import replace
from random import Random

import numpy as np
import pandas as pd
import pytest

from tests import tiny
from tests.support import SHIPPED, outcome_of, scored
from tests.test_facts import CHROME, CLIENT, OUTSIDE, RESOLVER, lookup, request, talk
from tests.test_models import own_model
from training import pairs
from training.data.corpus import extract_all
from training.figures import swaps, web_values
from training.figures.card import share
from training.figures.folds import publisher_folds
from training.figures.replays import flagged_values
from training.image_trees.data import session_set
from training.session import examples, forests, graph, tuning
from training.session.recipe import Recipe
from training.session.rows import facts_of, read_corpus
from training.traffic import messages
from training.traffic.packets import exchange, write_pcap
from zeekml import bundled
from zeekml.errors import ModelError
from zeekml.evaluation.labels import LabelledCapture
from zeekml.features.facts import COLUMN, NAMES
from zeekml.scoring.models import Model, Models
from zeekml.scoring.reasons import REASONS

TWO_FACTS = """
<ir_version: 9, opset_import: ["" : 18]>
both (float[n, 2] facts) => (float[n] score) <int64[1] axes = {1}, float most = {0.999}> {
    all = ReduceMin<keepdims = 0>(facts, axes)
    score = Mul(all, most)
}"""
FACT_AND_SIZES = """
<ir_version: 9, opset_import: ["" : 18]>
both (float[n, 2] facts, float[n, 32, 4] packets) => (float[n] score) <int64[2] axes = {1, 2}, float limit = {1e4}> {
    most = ReduceMax<keepdims = 0>(packets, axes)
    score = Div(most, limit)
}"""
SIZES_ONLY = """
<ir_version: 9, opset_import: ["" : 18]>
sizes (float[n, 32, 4] packets) => (float[n] score) <int64[2] axes = {1, 2}> {
    most = ReduceMax<keepdims = 0>(packets, axes)
    score = Tanh(most)
}"""
CHECK_IN = request(more="Content-Type: application/x-www-form-urlencoded\r\n", body=Random(0).randbytes(90))
OK = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 2\r\n\r\nok"


def messages_of(tmp_path, packets, models=SHIPPED):
    return [notice.msg for notice in outcome_of(tmp_path, packets, models=models).notices]


def test_an_own_model_takes_the_facts_that_it_names_and_is_explained_by_them(tmp_path):
    own_model(tmp_path, TWO_FACTS, feature_version=2, facts=["browser_without_language", "never_looked_up"])
    (message,) = messages_of(tmp_path, lookup("example.org", "203.0.113.1") + talk(CHECK_IN, OK), tmp_path)
    assert message.endswith(
        "port 80; the server is a bare address that was never looked up; "
        "claims to be a browser but sends no Accept-Language"
    )
    assert messages_of(tmp_path, talk(CHECK_IN, OK), tmp_path) == []


def scores_of(tmp_path, model, requests):
    own_model(tmp_path, model, feature_version=2, facts=["http", "post"])
    packets = [packet for start, said in enumerate(requests) for packet in talk(said, OK, start=start)]
    found, _ = scored(write_pcap(tmp_path / "x.pcap", packets), models=tmp_path)
    return [score for score, *_ in found.values()]


def test_sessions_with_equal_facts_each_get_their_score(tmp_path):
    assert scores_of(tmp_path, TWO_FACTS, [CHECK_IN, request(), request(), CHECK_IN]) == [0.999, 0, 0, 0.999]


def test_equal_facts_share_no_score_if_the_model_takes_more(tmp_path):
    requests = [request(more=f"Via: {'x' * length}\r\n") for length in (100, 200)]
    assert scores_of(tmp_path, FACT_AND_SIZES, requests) == [len(said) / 10_000 for said in requests]


def test_an_own_model_needs_neither_the_image_nor_facts(tmp_path):
    (message,) = messages_of(tmp_path, talk(b"hello"), own_model(tmp_path, SIZES_ONLY))
    assert "the sizes and timing of the packets" in message


@pytest.mark.parametrize(
    ("facts", "cause"), [(None, "must list the 'facts'"), (["post", "colour"], "'colour'"), (["post"], "facts")]
)
def test_a_wrong_list_of_facts_is_refused(facts, cause, tmp_path):
    with pytest.raises(ModelError, match=cause):
        Models.load(own_model(tmp_path, TWO_FACTS, feature_version=2, facts=facts))


def test_every_name_in_the_tables_is_a_fact():
    assert len(set(NAMES)) == len(NAMES)
    assert {*forests.AGAINST, *forests.IN_FAVOUR, *(f for r in REASONS.values() for f in r.otherwise)} <= set(NAMES)
    documented = (bundled.MODELS.resolve().parent / "docs" / "facts.md").read_text()
    assert [name for name in NAMES if f"`{name}`" not in documented] == []


@pytest.mark.parametrize(
    ("packets", "words"),
    [
        (talk(CHECK_IN, OK), "POST of binary or encoded data"),
        (talk(request(target="/?q=1%27+union+select+1,2--+"), OK), "an SQL injection in a parameter"),
        (talk(b"bash: no job control in this shell\nroot@web:/# ", b"id\n", port=4444), "a command shell"),
        (lookup("a.duckdns.org", OUTSIDE) + talk(Random(1).randbytes(80), port=5552), "a dynamic DNS name"),
        (talk(json.dumps({"id": 1, "method": "mining.subscribe"}).encode(), port=3333), "mining"),
    ],
    ids=["check-in", "injection", "shell", "remote access", "miner"],
)
def test_a_notice_says_why(packets, words, tmp_path):
    (message,) = messages_of(tmp_path, packets)
    assert words in message and "payload bytes" not in message and "gate.php" not in message


def test_ordinary_things_that_look_odd_are_not_flagged(tmp_path):
    negotiation = b"\0\0\0\x45\xffSMBr" + bytes(30) + b"\2NT LM 0.12\0\2SMB 2.002\0"
    key = messages.lookup(Random(0), "k7f2mq9x4tz8c1vb6n3hj5wd0rs2ly4e._domainkey.example.com", messages.TXT, [b"\1k"])
    search = request(CHROME, "shop.example.com", "/s?q=rock+%26+roll", "Accept: text/html\r\nAccept-Language: en\r\n")
    packets = talk(negotiation, negotiation, 0, "10.0.0.5", 445) + talk(search, OK)
    packets += exchange(20, (CLIENT, 9999), (RESOLVER, 53), key)
    assert outcome_of(tmp_path, packets, models=SHIPPED).tally.flagged == 0


def test_awkward_values_pass_and_an_attack_among_them_does_not():
    values = [value.text for value in web_values.awkward_values()]
    flagged = flagged_values([*values, "<script>alert(1)</script>"], SHIPPED)
    assert flagged[-1] and flagged[:-1].mean() <= 0.01


@pytest.mark.parametrize("name", swaps.SWAPS)
def test_a_swap_changes_the_packets_but_hardly_the_facts(name, tmp_path):
    answer = OK.replace(b"\r\n", b"\r\nDate: Thu, 01 Jun 2017 20:56:03 GMT\r\n", 1)
    packets = [packet for start in range(20) for packet in talk(CHECK_IN, answer, start)]
    plain = write_pcap(tmp_path / "plain.pcap", packets)
    swapped = swaps.write_swapped(swaps.read_packets(plain), swaps.SWAPS[name], tmp_path / "swapped.pcap")
    before, after = (read_corpus([LabelledCapture(path, "malware", "")]).rows.facts for path in (plain, swapped))
    assert swaps.read_packets(swapped) != swaps.read_packets(plain)
    assert (after == before[0]).all(axis=1).sum() >= (15 if "lost" in name else 20)


def test_the_two_sides_of_a_pair_differ():
    made = [example for _, example in pairs.generate(300, "test")][:600]
    facts = facts_of(made)
    assert (facts[0::2] != facts[1::2]).any(axis=1).mean() > 0.85


@pytest.fixture(scope="module")
def captures(tmp_path_factory):
    folder, found = tmp_path_factory.mktemp("publishers"), []
    for number in range(4):
        for category, asked in (("benign", request("curl/8.5.0", target="/")), ("malware", CHECK_IN)):
            packets = [packet for start in range(3) for packet in talk(asked, OK, start, f"203.0.113.{start + 1}")]
            path = write_pcap(folder / f"{category}{number}.pcap", packets)
            found.append(LabelledCapture(path, category, str(path), publisher=f"{category}{number}"))
    return found


def test_folds_keep_publishers_whole_and_share_each_category(captures):
    folds = publisher_folds(captures, 2)
    assert not folds[0] & folds[1] and [sum("malware" in name for name in fold) for fold in folds] == [2, 2]


def test_the_measure_is_a_mean_over_publishers():
    assert share(pd.DataFrame({"publisher": list("aaab"), "notices": [1, 5, 2, 0]}), "notices") == 0.5


def test_the_recipe_learns_and_never_from_what_is_for_evaluation(captures, tmp_path, monkeypatch):
    made_up = examples.made_up(1500)
    monkeypatch.setattr(examples, "made_up", lambda: made_up)
    corpus = read_corpus([replace(captures[0], may_train=False), *captures[1:]])
    assert set(examples.real(corpus, forests.Forests.grow(made_up))[1]) == {c.publisher for c in captures[1:]}

    recipe = Recipe(corpus, publisher_folds(captures, 2))
    recipe.save(tmp_path / "session.onnx")
    model, is_attack = Model(tmp_path / "session.onnx", "session"), corpus.column("category") == "malware"
    scores = model.score_sessions({"facts": corpus.rows.facts})
    assert ((scores.score >= graph.THRESHOLD) == is_attack).all() and set(np.array(scores.label)[is_attack]) == {
        "malware"
    }

    injected = corpus.rows.facts[:1].copy()
    injected[0, COLUMN["injection"]] = 0.6
    scores = model.score_sessions({"facts": injected})
    assert scores.score[0] >= graph.THRESHOLD and scores.label == ["web"]


def test_a_model_of_the_first_release_can_be_fine_tuned_again_and_again(captures, tmp_path, monkeypatch):
    monkeypatch.setattr(tuning, "ANCHOR_PAIRS", 300)
    path, data = tiny.MODELS / "session.onnx", session_set(extract_all(captures[:2], with_facts=True))
    wanted = ~data.attack
    for turn in ("once", "twice"):
        model = Model(path, "session")
        before = model.score_sessions(data.inputs).score
        trees = tuning.grow(data.facts, before, wanted, np.ones(len(data)), NAMES)
        tuning.save(path, trees, NAMES, model.metadata, path := tmp_path / f"{turn}.onnx")
        assert ((Model(path, "session").score_sessions(data.inputs).score > 0.5) == wanted).all()
        wanted = ~wanted
