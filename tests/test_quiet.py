"""Nothing needs to be learnt about a site for its chatter, pings, retries and health checks to pass."""

import numpy as np
import pytest

from tests import quiet, tiny
from tests.attempts import HOST, SERVER, each, probe, talk
from tests.support import SHIPPED, features_of, outcome_of
from zeekml.detectors.abnormal_flows import AbnormalFlows
from zeekml.features.windows import flow_rows
from zeekml.site.hosts import may_be_broadcast

ATTACKS = {
    "one client knocks 40 times a second": each(400, 0.025, lambda t, n: probe(t, SERVER, 5432)),
    "a crowd of outsiders knocks 100 times a second": each(
        400, 0.01, lambda t, n: probe(t, SERVER, 443, f"{20 + n % 70}.{n % 251}.1.1")
    ),
    "a sweep of outside hosts": each(300, 0.1, lambda t, n: probe(t, f"{20 + n % 70}.{n % 251}.1.1", 443, HOST)),
}


@pytest.mark.parametrize("scenes", [quiet.CHATTER, quiet.PINGS, quiet.RETRIES], ids=["chatter", "pings", "retries"])
def test_it_passes_the_shipped_models(scenes, engine, tmp_path):
    packets = quiet.one_after_another(scenes)
    assert [notice.msg for notice in outcome_of(tmp_path, packets, engine, models=SHIPPED).notices] == []


def test_it_passes_a_model_that_flags_whatever_has_no_payload(tmp_path):
    packets = quiet.one_after_another(quiet.RETRIES)
    assert [notice.msg for notice in outcome_of(tmp_path, packets, models=tiny.MODELS).notices] == []


@pytest.mark.parametrize("scene", ATTACKS)
def test_the_same_at_a_rate_that_can_hurt_or_without_repeats_is_found(scene, tmp_path):
    assert len(outcome_of(tmp_path, ATTACKS[scene]).notices) == 1


def all_flagged(tmp_path, packets):
    rows = flow_rows(features_of(tmp_path, packets))
    return AbnormalFlows(rows, np.ones(len(rows), bool))


@pytest.mark.parametrize(("sizes", "is_polling"), [(1, True), (7, False)])
def test_fast_requests_of_one_size_are_no_guesses(sizes, is_polling, tmp_path):
    packets = each(60, 0.1, lambda t, n: talk(t, SERVER, 8443, [(0, bytes(90 + n % sizes)), (1, bytes(40))]))
    assert all_flagged(tmp_path, packets).are_polls() == is_polling


@pytest.mark.parametrize(("gap", "passes"), [(0.02, True), (0.001, False)])
def test_answered_pings_pass_up_to_a_rate(gap, passes, tmp_path):
    packets = each(60, gap, lambda t, n: quiet.ping(t, f"{20 + n}.7.1.1", quiet.PUBLIC))
    assert all_flagged(tmp_path, packets).are_answered_pings() == passes


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("10.0.0.130%7", "10.0.0.191%7", True),
        ("10.0.0.30", "10.0.0.191", False),
        ("10.0.1.130", "10.0.0.191", False),
        ("10.0.0.130", "10.0.0.190", False),
        ("fd00::1", "fd00::7", False),
    ],
)
def test_a_broadcast_goes_to_the_end_of_the_senders_own_subnet(source, target, expected):
    assert may_be_broadcast(source, target) == expected
