"""Devices and people that keep a connection open and say little."""

import json
import time
from shlex import quote

from training.recording import words
from training.recording.host import WORK, write
from training.recording.lab import Lab
from training.recording.scene import scene


@scene("evaluate", "mosquitto mosquitto-clients")
def mqtt(lab: Lab) -> None:
    for broker, port in (lab.inside("broker.corp.example"), 1883), (lab.outside("m21.sensorloft.io"), 14283):
        credentials = lab.authority.issue(broker.name)
        configuration = write(
            f"{broker.name}.conf",
            f"""
            user root
            allow_anonymous true
            listener {port}
            listener 8883
            certfile {credentials.chain}
            keyfile {credentials.key}
            """,
        )
        broker.serve(f"mosquitto -c {configuration}", port, 8883)
        listener = lab.desk.start(f"mosquitto_sub -h {broker.name} -p {port} -t 'site/#' -k 5 -v")
        for number in range(14):
            way = lab.random.choice((f"-p {port}", f"-p {port} -V 5", f"-p 8883 --cafile {lab.authority.root}"))
            reading = json.dumps({"celsius": round(lab.random.uniform(17, 24), 1), "battery": 100 - number})
            lab.desk.run(f"""
                mosquitto_pub -h {broker.name} {way} -q {number % 3} -t site/room{number}/climate -m {quote(reading)}
                sleep 0.1
            """)
        listener.wait_for_words("room13")


@scene("evaluate", "ngircd ii")
def irc(lab: Lab) -> None:
    for host, port in (lab.outside("irc.libera.chat"), 6667), (lab.outside("chat.makerspace-ried.org"), 7000):
        configuration = write(
            f"{host.name}.conf",
            f"""
            [Global]
            Name = {host.name}
            Info = Chat
            Ports = {port}
            MotdPhrase = Welcome. Be kind, and stay on topic.
            [Limits]
            MaxPenaltyTime = 0
            [Options]
            PAM = no
            Ident = no
            DNS = no
            """,
        )
        host.serve(f"ngircd -n -f {configuration}", port)
        channels = []
        for nick in "marmot", "teal_", "quince":
            folder = WORK / nick / host.name
            client = lab.desk.start(f"stdbuf -oL ii -s {host.name} -p {port} -n {nick} -i {WORK / nick}")
            client.wait_for_words("End of MOTD")
            (folder / "in").write_text("/j #workshop\n")
            client.wait_until((folder / "#workshop/out").exists)
            channels.append(folder / "#workshop")
        for text in lab.some(words.SEARCHES, 8):
            (lab.random.choice(channels) / "in").write_text(f"any news on {text}?\n")
            time.sleep(0.2)
        lab.desk.run(f"grep 'any news' '{channels[0]}/out'")


@scene("evaluate", "prosody go-sendxmpp")
def xmpp(lab: Lab) -> None:
    host = lab.outside("jabber.netzfeld.ch")
    credentials = lab.authority.issue(host.name)
    lab.dns.add(f"_xmpp-client._tcp.{host.name}. 3600 SRV 5 0 5222 {host.name}.")
    write(
        "/etc/prosody/prosody.cfg.lua",
        f"""
        run_as_root = true
        log = "*console"
        modules_enabled = {{ "roster", "saslauth", "tls", "disco", "ping" }}
        c2s_direct_tls_ports = {{ 5223 }}
        ssl = {{ certificate = "{credentials.chain}", key = "{credentials.key}" }}
        VirtualHost "{host.name}"
        """,
    )
    host.run(f"for user in alerts oncall; do prosodyctl register $user {host.name} slate-harbour; done")
    host.serve("prosody -F", 5222, 5223)
    for number, text in enumerate(lab.some(words.SEARCHES, 10)):
        way = f"--tls -j {host.name}:5223" if number % 3 == 0 else ""
        lab.desk.run(f"go-sendxmpp {way} -u alerts@{host.name} -p slate-harbour oncall@{host.name}", text + "\n")
