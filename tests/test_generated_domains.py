"""Hosts that try generated domains."""

import pytest

from tests.scenes import only, played, told
from training.traffic.outbound import domains


@pytest.mark.parametrize("name", domains.ATTACKS)
def test_it_is_found(name, tmp_path):
    assert told(played(tmp_path, domains.ATTACKS[name], seed=name).notices) == only("dga")


@pytest.mark.parametrize("name", domains.ORDINARY)
def test_it_passes(name, tmp_path):
    assert not played(tmp_path, domains.ORDINARY[name], seed=name).notices


def test_hours_of_trying_are_one_notice(engine, tmp_path):
    (notice,) = played(tmp_path, domains.trying, engine, period=240).notices
    assert "do not exist" in notice.msg
    assert notice.dst is None


def test_the_incident_counts_the_tries_and_not_only_one_name(tmp_path):
    outcome = played(tmp_path, domains.trying, period=240)
    # Every second lookup is of the user, who browses.
    assert outcome.incidents[0].connections > 0.45 * outcome.tally.seen
