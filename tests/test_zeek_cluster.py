"""A manager, a logger and two Zeek workers, with two scoring workers, on both backends."""

import os
import subprocess

import pytest

from tests.live import Lab, free_port, kill_first_worker, require_sniffing, stop, workers_of
from tests.support import attacks_across_hosts, incidents, notes, rows, wait_for, zeek
from training.traffic.packets import write_pcap
from zeekml.sensors.zeek import credentials

pytestmark = pytest.mark.zeek


@pytest.fixture(params=["broker", "zeromq"])
def backend(request):
    return backend_script(request.param)


def backend_script(name):
    if name == "broker":
        return "@ifdef ( Cluster::CLUSTER_BACKEND_NONE )\n@load frameworks/cluster/backend/broker\n@endif"
    if "ZeroMQ" not in subprocess.run(["zeek", "-N"], capture_output=True, text=True).stdout:
        pytest.skip("needs Zeek with the ZeroMQ backend")
    ports = {"xpub": free_port(), "xsub": free_port()}
    # A replay with log_all writes faster than a busy logger reads, and Zeek would drop rows.
    start = "@load frameworks/cluster/backend/zeromq/connect\nredef Cluster::Backend::ZeroMQ::log_sndhwm = 0;\n"
    return start + "".join(
        f'redef Cluster::Backend::ZeroMQ::{end}_{kind}_endpoint = "tcp://127.0.0.1:{ports[peer]}";\n'
        for end, kind, peer in (
            ("listen", "xpub", "xpub"),
            ("listen", "xsub", "xsub"),
            ("connect", "xpub", "xsub"),
            ("connect", "xsub", "xpub"),
        )
    )


def certificates(folder):
    """They close Broker's bus."""
    credentials.ensure(folder)
    return f"""
        redef Broker::ssl_cafile = "{folder / credentials.CERTIFICATE}";
        redef Broker::ssl_certificate = "{folder / credentials.CERTIFICATE}";
        redef Broker::ssl_keyfile = "{folder / credentials.KEY}";"""


def write_layout(folder, second_worker="127.0.0.1", proxies=()):
    nodes = "".join(
        f'["{name}"] = [$node_type=Cluster::PROXY, $ip=127.0.0.1, $p={free_port()}/tcp, $manager="manager"],'
        for name in proxies
    )
    (folder / "cluster-layout.zeek").write_text(f"""
        redef Cluster::manager_is_logger = F;
        redef Cluster::nodes = {{
            ["logger"] = [$node_type=Cluster::LOGGER, $ip=127.0.0.1, $p={free_port()}/tcp, $manager="manager"],
            ["manager"] = [$node_type=Cluster::MANAGER, $ip=127.0.0.1, $p={free_port()}/tcp], {nodes}
            ["worker-0"] = [$node_type=Cluster::WORKER, $ip=127.0.0.1, $manager="manager"],
            ["worker-1"] = [$node_type=Cluster::WORKER, $ip={second_worker}, $manager="manager"],
        }};""")


def environment(folder, node):
    return os.environ | {
        "CLUSTER_NODE": node,
        "ZEEKPATH": f"{os.environ['ZEEKPATH']}:{folder}",
        "ZEEK_DEFAULT_CONNECT_RETRY": "1",
    }


def start_cluster(lab, backend, inputs, text="", proxies=()):
    """Returns the manager, once both scoring workers are there for the Zeek workers to find."""
    write_layout(lab.folder, proxies=proxies)
    lab.script(f"""\n{backend}\n{text}
        redef ZeekML::workers = {0 if proxies else 2};
        redef ZeekML::workers_per_proxy = {int(bool(proxies))};
        redef Log::default_rotation_interval = 0secs;
        @if ( Cluster::node == "manager" )
        redef Telemetry::metrics_port = {lab.metrics_port}/tcp;
        @endif
    """)

    start(lab, "logger")
    manager = start(lab, "manager")
    lab.proxies = [start(lab, name) for name in proxies]
    wait_for(lambda: both_attached(lab))
    for number, arguments in enumerate(inputs):
        start(lab, f"worker-{number}", *arguments)
    return manager


def start(lab, node, *arguments):
    script, env = lab.folder / "site.zeek", environment(lab.folder, node)
    process = lab.start("zeek", *arguments, script, folder=lab.folder / node, env=env)
    lab.callback(stop, process)
    return process


def both_attached(lab):
    try:
        return lab.metric("zeekml_workers") == 2
    except OSError:
        return False


def test_a_cluster_reports_the_same_incidents_as_one_process(backend, tmp_path):
    def essence(folder):
        return [
            (row.host, row.role, row.severity, row.labels, row.connections, row.packets) for row in incidents(folder)
        ]

    packets = attacks_across_hosts()
    zeek(tmp_path / "one", "-r", write_pcap(tmp_path / "all.pcap", packets), "zeekml")
    assert len(essence(tmp_path / "one")) == len(notes(tmp_path / "one")) == 5

    halves = [[p for p in packets if (p[1][21] + p[1][23]) % 2 == half] for half in (0, 1)]
    inputs = [("-r", write_pcap(tmp_path / f"{number}.pcap", half)) for number, half in enumerate(halves)]
    with Lab(tmp_path) as lab:
        start_cluster(lab, backend, inputs, "redef ZeekML::log_all = T;")
        logs = tmp_path / "logger"
        wait_for(lambda: len(rows(logs, "zeekml")) == len(rows(tmp_path / "one", "conn")))
        wait_for(lambda: sum(row.state == "closed" for row in incidents(logs)) >= 5 and len(notes(logs)) >= 5)
        assert essence(logs) == essence(tmp_path / "one") and len(notes(logs)) == 5
        scanner = [row["flows"] for row in rows(logs, "zeekml_window") if row["host"] == "10.0.0.66"]
        assert "224" in scanner


def test_a_live_cluster_survives_losing_a_scoring_worker(backend, tmp_path):
    require_sniffing()
    with Lab(tmp_path) as lab:
        inputs = [("-i", "lo", "-f", f"tcp port {lab.port} and (tcp[0:2] + tcp[2:2]) & 1 = {half}") for half in (0, 1)]
        manager = start_cluster(lab, backend, inputs, "redef ZeekML::log_all = T; redef ZeekML::wait = 300msecs;")
        logs = tmp_path / "logger"
        wait_for(lambda: len({row["node"] for row in rows(logs, "zeekml_stats")}) == 2)
        for host in range(2, 42):
            lab.talk(3, f"127.0.0.{host}")
            if host == 20:
                lab.settled(logs)
                kill_first_worker(manager)
        assert lab.settled(logs)["scored"] == 120
        wait_for(lambda: len(rows(logs, "zeekml")) == 120 and notes(logs) == [("Worker_Down", None, None)])
        assert len({row["uid"] for row in rows(logs, "zeekml")}) == 120
        wait_for(lambda: lab.metric("zeekml_workers") == 2)


def test_workers_at_proxies_outlast_the_loss_of_a_worker_a_proxy_and_the_manager(backend, tmp_path):
    def scores_more():
        wait_for(lambda: both_attached(lab))
        for host in range(2, 22):
            lab.talk(1, f"127.0.0.{host}")
        assert lab.settled(logs)["scored"] == lab.sent

    require_sniffing()
    with Lab(tmp_path) as lab:
        inputs, logs = (
            [("-i", "lo", "-f", f"tcp port {lab.port}"), ("-i", "lo", "-f", "tcp port 1")],
            tmp_path / "logger",
        )
        manager = start_cluster(lab, backend, inputs, "redef ZeekML::wait = 300msecs;", ["proxy-0", "proxy-1"])
        wait_for(lambda: len({row["node"] for row in rows(logs, "zeekml_stats")}) == 2)
        scores_more()

        kill_first_worker(lab.proxies[0], "proxy_0-")
        lab.proxies[1].kill()
        wait_for(lambda: not both_attached(lab))
        start(lab, "proxy-1")
        scores_more()

        manager.kill()
        start(lab, "manager")
        scores_more()
        wait_for(lambda: not workers_of(lab.proxies[0], "proxy_0-", "2\0"))


@pytest.mark.parametrize(
    ("text", "refused"),
    [
        ("", True),
        ("redef Broker::disable_ssl = T;", True),
        ("redef ZeekML::allow_cleartext = T;", False),
        ("{certificates}", False),
        ("{certificates} {managers_port}", True),
    ],
)
def test_a_sensor_on_another_machine_needs_a_closed_bus(tmp_path, text, refused):
    """The other machine is only named in the layout: no node connects to a Zeek worker."""
    write_layout(tmp_path, second_worker="203.0.113.1")
    managers_port = """event zeek_init() { if ( Cluster::node == "manager" )
        Cluster::listen_websocket([$listen_addr=127.0.0.1, $listen_port=27759/tcp]); }"""
    script = text.format(certificates=certificates(tmp_path / "broker"), managers_port=managers_port)
    script += (
        "redef Cluster::backend = Cluster::CLUSTER_BACKEND_BROKER; event zeek_init() &priority=-9 { terminate(); }"
    )
    run = zeek(tmp_path, "zeekml", "-e", script, env=environment(tmp_path, "worker-1"))
    assert run.returncode == 0 and ("nothing is exported from this machine" in run.stderr) == refused


@pytest.mark.parametrize("order", [1, -1], ids=["backend first", "zeekml first"])
def test_zeekctl_process_needs_no_other_node(backend, order, tmp_path, office):
    write_layout(tmp_path)
    env = environment(tmp_path, "worker-0") | {"ZEEKCTL_DISABLE_LISTEN": "1"}
    script = "redef Log::enable_local_logging = T; redef Log::default_rotation_interval = 0secs;"
    (tmp_path / "backend.zeek").write_text(backend + "\n")
    assert zeek(tmp_path, "-r", office, *["backend.zeek", "zeekml"][::order], "-e", script, env=env).returncode == 0
    assert [note[0] for note in notes(tmp_path)] == ["Abnormal_Traffic", "Malicious_Connection"]
