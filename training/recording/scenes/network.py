"""Keeping time, testing the network, and tunnelling through it."""

from training.recording.host import WORK
from training.recording.lab import Lab
from training.recording.scene import scene


@scene("train", "chrony ntpsec-ntpdig")
def ntp(lab: Lab) -> None:
    """The clients only ask, and the sandbox may not set the clock."""
    hosts = [lab.inside("ntp.corp.example"), *map(lab.outside, ("0.debian.pool.ntp.org", "time.windows.com"))]
    for host in hosts:
        host.serve(f"chronyd -d -x -u root allow 'local stratum 2' 'pidfile {WORK}/{host.name}.pid'", 123)
        for server in (host.name, host.address) * 2:
            lab.desk.run(f"ntpdig {server}")
    lab.desk.run("chronyd -Q -u root " + " ".join(f"'server {host.name} iburst'" for host in hosts))


@scene("train", "iputils-ping traceroute")
def ping(lab: Lab) -> None:
    hosts = [lab.inside("nas01.corp.example"), lab.inside("printer-2f.corp.example")]
    hosts += map(lab.outside, ("www.google.com", "one.one.one.one", "vps-4127.hostwerk.net", "api.fleetwisp.io"))
    for host in hosts:
        target = lab.random.choice((host.name, host.name, host.address))
        lab.desk.run(f"""
            ping -c {lab.random.randint(2, 6)} -i 0.2 {target}
            ping -c 1 -M do -s {lab.random.choice((32, 1200, 1472))} {target}
        """)
    for host in hosts[2:4]:
        lab.desk.run(f"traceroute -N 1 -q 1 -m 4 {host.name}")


@scene("train", "iperf3")
def iperf3(lab: Lab) -> None:
    for host, port in (lab.inside("perf.corp.example"), 5201), (lab.outside("speed.netzfeld.ch"), 9207):
        host.serve(f"iperf3 -s -p {port}", port)
        for way in "", "-R", "-u", "-P 2":
            lab.desk.run(f"iperf3 -c {host.name} -p {port} -n 200K -l 1400 -b 4M {way}; sleep 0.2")


@scene("train", "coturn")
def stun(lab: Lab) -> None:
    """Asking for one's own address, and a call's packets through a relay."""
    peer = lab.outside("media-3.callbridge.io")
    peer.serve(f"turnutils_peer -L {peer.address}", 3480)
    for host, port in (lab.outside("stun.l.google.com"), 19302), (lab.outside("turn.callbridge.io"), 3478):
        host.serve(
            f"turnserver -n -l stdout --no-cli --no-tls --no-dtls -L {host.address} -p {port} "
            "-a -u caller:river-stone -r callbridge.io",
            port,
        )
        lab.desk.run(f"for _ in 1 2 3 4 5; do turnutils_stunclient -p {port} {host.name} | grep reflexive; done")
    for transport in "", "-t":
        lab.desk.run(f"turnutils_uclient {transport} -u caller -w river-stone -n 40 -e {peer.address} {host.address}")


@scene("train", "openvpn iputils-ping")
def openvpn(lab: Lab) -> None:
    lab.desk.run("openvpn --genkey secret shared.key")
    host = lab.outside("vpn.westmere-tools.com")
    ours, theirs = lab.authority.issue(lab.desk.name), lab.authority.issue(host.name)
    for transport, port, wrapping in (
        ("udp", 1194, ""),
        ("udp", 51194, f"--tls-crypt {WORK}/shared.key"),
        ("tcp", 443, f"--tls-auth {WORK}/shared.key"),
        ("tcp", 11940, ""),
    ):
        common = f"--dev tun --proto {transport} --port {port} --ca {lab.authority.root} {wrapping} --verb 3"
        server = host.serve(
            f"openvpn {common} --server 10.8.0.0 255.255.255.0 --dh none --cert {theirs.chain} --key {theirs.key}", port
        )
        client = lab.desk.start(
            f"openvpn {common} --client --nobind --remote {host.name} --cert {ours.chain} --key {ours.key}"
        )
        client.wait_for_words("Initialization Sequence Completed")
        lab.desk.run("ping -c 5 -i 0.1 10.8.0.1; ping -c 3 -i 0.1 -s 900 10.8.0.1")
        client.stop()
        server.stop()
