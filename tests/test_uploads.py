"""Large uploads."""

import pytest

from tests.scenes import only, packets_of, played, told
from tests.support import outcome_of
from training.traffic.outbound import uploads


@pytest.mark.parametrize("name", uploads.ATTACKS)
def test_it_is_found(name, tmp_path):
    assert told(played(tmp_path, uploads.ATTACKS[name], seed=name).notices) == only("exfil")


@pytest.mark.parametrize("name", uploads.ORDINARY)
def test_it_passes(name, tmp_path):
    assert not played(tmp_path, uploads.ORDINARY[name], seed=name).notices


def test_a_smaller_one_is_a_low_incident(engine, tmp_path):
    outcome = played(tmp_path, uploads.upload, engine, megabytes=8)
    assert [(row.severity, row.labels) for row in outcome.incidents] == [("low", ["exfil"])]


def test_a_nightly_upload_is_unusual_only_once(tmp_path):
    night = packets_of(uploads.upload, name="store.duckdns.org", megabytes=26)
    assert len(outcome_of(tmp_path, night + [(time + 86_400, packet) for time, packet in night]).notices) == 1
