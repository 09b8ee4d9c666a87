"""What someone without our key can read and do on Zeek's bus."""

import base64
import signal
import stat
import threading
import time
from contextlib import suppress

import orjson
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from tests import tiny
from tests.live import Lab, free_port, require_sniffing, stop
from tests.support import incidents, notes, rows, wait_for, wrapper, zeek
from tests.test_zeek_cluster import backend_script, certificates, start_cluster
from zeekml.sensors.zeek import credentials, wire

QUICK = "redef ZeekML::wait = 300msecs; redef ZeekML::log_all = T;"
PRIVATE = b"private-words/" * 3
PAYLOAD = tiny.CLEAR + PRIVATE
CAUGHT = ("Malicious_Connection", "127.0.0.2", "127.0.0.1")
DOWN = ("Worker_Down", None, None)
TAMPERING = ("Tampering", None, None)
ROSTER_TOPIC = "zeekml/roster/"

# Zeek 8.0 has no CURVE. There, the option that switches it on in later versions stands in for it.
CURVE = """
module Cluster::Backend::ZeroMQ;
export { const curve_server_publickey = "a key"; }
module GLOBAL;
"""


@pytest.fixture
def lab(tmp_path):
    require_sniffing()
    with Lab(tmp_path) as lab:
        yield lab


def shows_payload(text):
    """As it is, or in base64 at any alignment."""
    forms = [PRIVATE, *(base64.b64encode(PRIVATE[shift : shift + 30]) for shift in range(3))]
    return any(form.decode() in text for form in forms)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def plain_port(port):
    """As zeekctl opens it."""
    return f"""
        event zeek_init() {{
            if ( ! Cluster::is_enabled() || Cluster::node == "manager" )
                Cluster::listen_websocket([$listen_addr=127.0.0.1, $listen_port={port}/tcp]);
        }}"""


class Stranger:
    """A client of the plain WebSocket port that keeps all that it hears."""

    def __init__(self, lab, port):
        self.heard = []
        self._socket = lab.enter_context(connect(f"ws://127.0.0.1:{port}/v1/messages/json", proxy=None))
        self._socket.send('["zeekml/", "zeek/control/id_value_response/"]')
        self._socket.recv(10)
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self):
        with suppress(ConnectionClosed):
            for message in self._socket:
                self.heard.append(message)

    def messages(self, event):
        return [message for message in list(self.heard) if f'{event}"' in message]

    def events(self, name):
        return [wire.decode(message) for message in self.messages(f"ZeekML::{name}")]

    def repeat(self, message):
        self._socket.send(message)

    def send(self, topic, event, *arguments):
        kinds = {str: "string", int: "count", float: "real"}
        message = orjson.loads(wire.encode(topic, ""))
        name, values = message["data"][2]["data"]
        name["data"] = event
        values["data"] = [a if isinstance(a, dict) else {"@data-type": kinds[type(a)], "data": a} for a in arguments]
        self._socket.send(orjson.dumps(message), text=True)

    def value_of(self, name, topic=wire.HUB_TOPIC):
        """As ``zeekctl print`` asks. The answer also shows that all sent before has been handled."""
        before = len(self.messages("id_value_response"))
        self.send(topic, "Control::id_value_request", name)
        return wire.decode(wait_for(lambda: self.messages("id_value_response")[before:])[0]).signature


def open_zeek(lab, text=""):
    """Returns Zeek, once it has a worker, and a stranger."""
    port, lab.broker_port = free_port(), free_port()
    text += f"{QUICK} {plain_port(port)} redef Broker::default_port = {lab.broker_port}/tcp;"
    process = lab.zeek(text, "frameworks/control/controllee")
    wait_for(lambda: lab.metric("zeekml_workers") == 1)
    return process, Stranger(lab, port)


def keyless_peer(lab, declarations, statements):
    """A Zeek of our own that joins the bus, and then does what it is given."""
    (lab.folder / "peer.zeek").write_text(f"""
        @load base/frameworks/notice
        redef exit_only_after_terminate = T;
        module ZeekML;
        const topic = "{wire.HUB_TOPIC}";
        {declarations}
        event zeek_init() {{ Broker::peer("127.0.0.1", {lab.broker_port}/tcp); }}
        event Broker::peer_added(endpoint: Broker::EndpointInfo, msg: string) {{ {statements} }}""")
    lab.start("zeek", "-b", lab.folder / "peer.zeek", folder=lab.folder / "peer")


def live_cluster(lab, backend, text="", opening=plain_port):
    """Returns the logs' folder, and the manager's plain port."""
    port, logs = free_port(), lab.folder / "logger"
    text += f"{QUICK} {opening(port)}\n@load frameworks/control/controllee\nredef Control::controllee_listen = F;"
    start_cluster(lab, backend, [("-i", "lo", "-f", f"tcp port {lab.port}")], text)
    wait_for(lambda: lab.stats(logs))
    return logs, port


def forged_conclusions():
    notice = '{"note": "ZeekML::Malicious_Connection", "msg": "made up", "src": "127.0.0.99"}'
    return wire.as_text(wire.Conclusions(incidents=[], notices=[notice], checkpoints=[], closed=[]))


@pytest.mark.zeek
def test_strangers_on_an_open_bus_see_no_payload(lab):
    _, stranger = open_zeek(lab)
    (lab.folder / "peer.zeek").write_text(f"""
        redef exit_only_after_terminate = T;
        module ZeekML;
        global batch: event(header: string, signature: string, columns: string, frames: string);
        event batch(header: string, signature: string, columns: string, frames: string) &is_used
            {{ print "batch", header, columns, frames; flush_all(); }}
        event zeek_init() {{ Broker::subscribe("zeekml/"); Broker::peer("127.0.0.1", {lab.broker_port}/tcp); }}""")
    lab.start("zeek", "-b", lab.folder / "peer.zeek", folder=lab.folder / "peer")
    printed = lab.folder / "peer" / "output.txt"
    wait_for(lambda: "batch" in printed.read_text())

    lab.talk(5, "127.0.0.2", PAYLOAD)
    wait_for(lambda: notes(lab.folder) == [CAUGHT])
    replies = wait_for(lambda: [event for event in stranger.events("reply") if "127.0.0.2" in event.text])
    wait_for(lambda: f'"number":{orjson.loads(replies[-1].text)["number"]},' in printed.read_text())
    assert not shows_payload("".join(stranger.heard)) and not shows_payload(printed.read_text())
    assert all(event.more == ["", ""] for event in stranger.events("batch"))


@pytest.mark.zeek
def test_a_stranger_can_neither_forge_nor_suppress_verdicts(lab):
    worker = lab.worker()
    process, stranger = open_zeek(lab, lab.as_service())
    credentials.ensure(lab.folder / "other")
    other_key = credentials.Signer(lab.folder / "other")
    lab.talk(5, "127.0.0.2", PAYLOAD)
    wait_for(lambda: notes(lab.folder) == [CAUGHT] and lab.settled() and stranger.events("status"))

    worker.send_signal(signal.SIGSTOP)
    lab.talk(5, "127.0.0.3", PAYLOAD)
    status, real_reply = stranger.events("status")[-1], stranger.events("reply")[-1]
    old = stranger.messages("ZeekML::reply") + stranger.messages("ZeekML::status")
    made_up = orjson.loads(status.text) | {"serial": 1 << 40, "messages": ["made up"]}

    def forge(topic, event, text, real_signature):
        for signature in ("", real_signature, other_key.sign(event, text)):
            stranger.send(topic, f"ZeekML::{event}", text, signature)

    def worker_is_missed_in_spite_of_forgeries():
        for message in old:
            stranger.repeat(message)
        forge(wire.HUB_TOPIC, "status", orjson.dumps(made_up).decode(), status.signature)
        for batch in stranger.events("batch")[-4:]:
            header = orjson.loads(batch.text)
            ends = {name: header[name] for name in ("worker", "sensor", "number")}
            reply = wire.Reply(**ends, scored=5, conclusions=forged_conclusions())
            forge(header["sensor"], "reply", wire.as_text(reply), real_reply.signature)
        time.sleep(0.2)
        return DOWN in notes(lab.folder)

    wait_for(worker_is_missed_in_spite_of_forgeries)
    assert "has stopped answering" in rows(lab.folder, "notice")[-1]["msg"]
    stranger.send(wire.HUB_TOPIC, "ZeekML::conclusions", forged_conclusions(), real_reply.signature, "sensor", 1)
    assert lab.stats()["waiting"] == 5
    assert [mode(path) for path in (lab.credentials, *sorted(lab.credentials.iterdir()))] == [
        0o700,
        0o600,
        0o600,
        0o700,
    ]
    assert any(PRIVATE in path.read_bytes() for path in lab.credentials.glob("spool/*"))

    worker.send_signal(signal.SIGCONT)
    assert lab.settled()["scored"] == 10 and stop(process) == 0
    assert notes(lab.folder) == [CAUGHT, ("Malicious_Connection", "127.0.0.3", "127.0.0.1"), DOWN]
    assert len(rows(lab.folder, "zeekml")) == 10 and "made up" not in lab.said()
    assert not list(lab.credentials.glob("spool/*"))


@pytest.mark.zeek
def test_zeeks_own_events_neither_reveal_nor_silence_zeekml(lab):
    _, stranger = open_zeek(lab)
    hidden = [stranger.value_of(f"ZeekML::{name}") for name in ("secret", "lanes", "first_packets_due")]
    assert hidden == ["<hidden>"] * 3 and stranger.value_of("ignore_checksums") == "T"

    note = {"@data-type": "enum-value", "data": "ZeekML::Malicious_Connection"}
    now = {"@data-type": "timestamp", "data": "2100-01-01T00:00:00.000"}
    hour = {"@data-type": "timespan", "data": "3600s"}
    stranger.send(wire.HUB_TOPIC, "Notice::begin_suppression", now, hour, note, "127.0.0.2")
    stranger.send(wire.HUB_TOPIC, "InputConfig::new_value", "config-oneshot-", "", "ZeekML::session_threshold", 2.0)
    stranger.send(wire.HUB_TOPIC, "zeek_done")
    assert stranger.value_of("ZeekML::session_threshold") == "-1.0"
    assert "127.0.0.2" in stranger.value_of("Notice::suppressing")
    lab.talk(5, "127.0.0.2", PAYLOAD)
    wait_for(lambda: notes(lab.folder) == [CAUGHT, TAMPERING])


@pytest.mark.zeek
def test_a_peer_cannot_have_our_notices_ignored(lab):
    _, stranger = open_zeek(lab)
    wanted = "set(ZeekML::Malicious_Connection, Notice::Tally)"
    keyless_peer(
        lab,
        "redef enum Notice::Type += { Malicious_Connection };",
        f'Broker::publish(topic, InputConfig::new_value, "config-oneshot-", "", "Notice::ignored_types", {wanted});',
    )
    wait_for(lambda: "Tally" in stranger.value_of("Notice::ignored_types"))
    lab.talk(5, "127.0.0.2", PAYLOAD)
    wait_for(lambda: notes(lab.folder) == [CAUGHT, TAMPERING])


@pytest.mark.zeek
@pytest.mark.parametrize("event", ["Control::shutdown_request", "terminate_event"])
def test_a_shutdown_by_a_stranger_is_reported(lab, event):
    process, stranger = open_zeek(lab)
    stranger.send(wire.HUB_TOPIC, event)
    assert process.wait(30) == 0 and notes(lab.folder) == [TAMPERING]


@pytest.mark.zeek
def test_overwritten_variables_are_reported_and_not_used(lab):
    process, stranger = open_zeek(lab)
    elsewhere = lab.folder / "elsewhere"
    elsewhere.mkdir()
    wait_for(lambda: stranger.events("batch"))
    values = {"bus_is_open": "F", "allow_cleartext": "T", "spool": f'"{elsewhere}"'}
    values |= {"credentials_in_use": f'"{elsewhere}"', "command": '"touch"'}
    keyless_peer(
        lab,
        "".join(f"global {name} = {value};" for name, value in values.items()),
        "".join(f'Broker::publish_id(topic, "ZeekML::{name}");' for name in values),
    )
    wait_for(lambda: TAMPERING in notes(lab.folder))
    lab.talk(5, "127.0.0.2", PAYLOAD)
    assert lab.settled()["shed"] == 5 and stop(process) == 0
    assert notes(lab.folder) == [TAMPERING] and not shows_payload("".join(stranger.heard))
    assert list(elsewhere.iterdir()) == []
    wait_for(lambda: not list(lab.state.glob("zeekml/run-*")))


@pytest.mark.zeek
def test_an_overwrite_ends_a_replay_that_waits(lab, office):
    lab.broker_port = free_port()
    site = lab.script(f"redef Broker::default_port = {lab.broker_port}/tcp;")
    start_on_demand = wrapper(lab.folder, "touch waits; until [ -e go ]; do sleep 0.1; done")
    replay = lab.start("zeek", "-r", office, "frameworks/control/controllee", site, start_on_demand)
    wait_for((lab.folder / "waits").exists)
    keyless_peer(lab, "global bus_is_open = F;", 'Broker::publish_id(topic, "ZeekML::bus_is_open");')
    time.sleep(3)
    (lab.folder / "go").touch()
    assert replay.wait(60) == 1 and lab.stats()["scored"] == 0


@pytest.mark.zeek
def test_no_payload_is_sent_between_an_overwrite_and_its_report(lab):
    """Here Zeek goes on exporting after the report, as it does until it notices."""
    _, stranger = open_zeek(lab, "module ZeekML; event tampering_found() &priority=-1 { given_up = F; } module GLOBAL;")
    keyless_peer(lab, "global bus_is_open = F;", 'Broker::publish_id(topic, "ZeekML::bus_is_open");')
    wait_for(lambda: TAMPERING in notes(lab.folder))
    lab.talk(5, "127.0.0.2", PAYLOAD)
    wait_for(lambda: lab.metric("zeekml_backlog", "connections") == 5)
    time.sleep(2)
    stranger.value_of("ignore_checksums")
    assert lab.stats()["waiting"] == 5 and not shows_payload("".join(stranger.heard))


@pytest.mark.zeek
def test_a_stranger_in_an_open_cluster_changes_nothing(lab):
    ports = {"logger": free_port(), "worker-0": free_port()}
    metrics = "".join(
        f'\n@if ( Cluster::node == "{node}" )\nredef Telemetry::metrics_port = {port}/tcp;\n@endif\n'
        for node, port in ports.items()
    )
    logs, port = live_cluster(lab, backend_script("broker"), metrics)
    stranger = Stranger(lab, port)
    roster = orjson.loads(wait_for(lambda: stranger.events("roster"))[-1].text)
    assert roster["secret"] == ""

    # Zeek's user owns this key, but anyone can read it.
    known = lab.folder / "known"
    credentials.ensure(known)
    (known / credentials.KEY).chmod(0o644)
    text = orjson.dumps(roster | {"serial": 1 << 40, "seats": [], "lead": "", "credentials": str(known)}).decode()
    lab.talk(1)
    lab.settled(logs)
    stranger.send(ROSTER_TOPIC, "ZeekML::roster", text, credentials.Signer(known).sign("roster", text))
    for topic in (wire.HUB_TOPIC, ROSTER_TOPIC):
        stranger.send(topic, "Config::cluster_set_option", "ZeekML::session_threshold", 2.0, "")
    assert stranger.value_of("ZeekML::secret", ROSTER_TOPIC) == "<hidden>"

    lab.talk(5, "127.0.0.2", PAYLOAD)
    wait_for(lambda: notes(logs) == [CAUGHT, TAMPERING])
    for message in wait_for(lambda: stranger.messages("ZeekML::conclusions")):
        stranger.repeat(message)
    _, signature, sensor, _ = orjson.loads(message)["data"][2]["data"][1]["data"]
    stranger.send(wire.HUB_TOPIC, "ZeekML::conclusions", forged_conclusions(), signature, sensor, 1 << 40)
    lab.talk(5, "127.0.0.3", PAYLOAD)
    wait_for(lambda: len(notes(logs)) >= 3 and lab.settled(logs) and len(incidents(logs)) == 2)
    assert [note[1] for note in notes(logs)] == ["127.0.0.2", "127.0.0.3", None]
    assert not shows_payload("".join(stranger.heard))

    assert lab.metric("zeekml_workers") == 2
    assert not any("zeekml_workers" in name for port in ports.values() for name in lab.metrics(port))


@pytest.fixture(params=["certificates", "curve"])
def closed_backend(request, lab):
    if request.param == "certificates":
        return backend_script("broker") + "\n" + certificates(lab.folder / "broker")
    backend = backend_script("zeromq") + CURVE
    if zeek(lab.folder, "-a", "frameworks/cluster/backend/zeromq", "-e", CURVE).returncode:
        pytest.skip("this Zeek has CURVE, which would need real keys")
    return backend


def hidden_port(port):
    """A plain port that zeekml cannot know of before it is used."""
    return plain_port(port).replace("event zeek_init()", "function open_port()") + "event zeek_init() { open_port(); }"


def sensor_ever_spooled(lab):
    return "spooled" in (lab.folder / "worker-0" / "output.txt").read_text()


TELL_OF_SPOOLING = """
module ZeekML;
hook outbox_changed()
    { for ( _, lane in lanes ) for ( _, sealed in lane$unanswered ) if ( sealed$header$spooled != "" )
        { print "spooled"; flush_all(); } }
module GLOBAL;
"""


@pytest.mark.zeek
def test_a_closed_bus_carries_the_payload_until_a_stranger_joins(lab, closed_backend):
    logs, port = live_cluster(lab, closed_backend, TELL_OF_SPOOLING, hidden_port)
    lab.talk(5, "127.0.0.2", PAYLOAD)
    wait_for(lambda: [row["flagged"] for row in rows(logs, "zeekml")] == ["T"] * 5)
    assert not sensor_ever_spooled(lab)

    stranger = Stranger(lab, port)
    wait_for(lambda: sensor_ever_spooled(lab))
    lab.talk(5, "127.0.0.3", PAYLOAD)
    wait_for(lambda: [row["flagged"] for row in rows(logs, "zeekml")] == ["T"] * 10)
    assert not shows_payload("".join(stranger.heard))


@pytest.mark.zeek
def test_a_plain_websocket_port_opens_a_closed_bus_before_anyone_uses_it(lab, closed_backend):
    logs, _ = live_cluster(lab, closed_backend, TELL_OF_SPOOLING)
    lab.talk(5, "127.0.0.2", PAYLOAD)
    wait_for(lambda: [row["flagged"] for row in rows(logs, "zeekml")] == ["T"] * 5)
    assert sensor_ever_spooled(lab)
