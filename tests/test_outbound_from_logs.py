"""The scenes again, from the logs that a plain Zeek writes of them."""

import pytest

from tests.scenes import packets_of
from tests.support import cli, incidents, zeek
from training.traffic.outbound import checkins, domains, tunnels, uploads
from training.traffic.packets import write_pcap

pytestmark = pytest.mark.zeek

NOT_IN_LOGS = ("heartbeats", "upload in pings")
"""Logs have neither a connection's growing totals nor a ping's payload."""


def labels_by_host(tmp_path, scenes):
    """Each scene has a host of its own. They begin days apart, so that they form no crowd."""
    packets = [
        (time + 500_000 * number, packet)
        for number, scene in enumerate(scenes)
        for time, packet in packets_of(scene, f"10.7.0.{number + 1}")
    ]
    zeek(tmp_path / "logs", "-Cr", write_pcap(tmp_path / "x.pcap", packets))
    assert cli("scan", tmp_path / "logs", "--out", tmp_path / "out") == 0
    return {row.host: row.labels for row in incidents(tmp_path / "out") if row.severity != "low"}


@pytest.mark.parametrize(
    "module, label", [(checkins, "beacon"), (tunnels, "tunnel"), (domains, "dga"), (uploads, "exfil")]
)
def test_the_attacks_are_found(module, label, tmp_path):
    scenes = [scene for name, scene in module.ATTACKS.items() if not name.startswith(NOT_IN_LOGS)]
    assert labels_by_host(tmp_path, scenes) == {f"10.7.0.{number + 1}": [label] for number in range(len(scenes))}


@pytest.mark.parametrize("module", [checkins, tunnels, domains, uploads])
def test_the_ordinary_scenes_pass(module, tmp_path):
    assert not labels_by_host(tmp_path, module.ORDINARY.values())
