"""Moving files, by SSH and otherwise."""

from training.recording import content
from training.recording.host import WORK, Host, write
from training.recording.lab import Lab
from training.recording.scene import scene

PASSWORD = "copper-lantern-8"


def _add_user(lab: Lab) -> None:
    lab.desk.run(f"useradd -m -s /bin/bash courier; echo courier:{PASSWORD} | chpasswd")


def _start_ssh(lab: Lab, servers: dict[Host, int]) -> None:
    """Each server listens on its port, and lets the desk in as ``courier``."""
    _add_user(lab)
    lab.desk.run("""
        mkdir /run/sshd
        ssh-keygen -qN '' -t ed25519 -f user_key; ssh-keygen -qN '' -t ed25519 -f host_key
        install -D -o courier user_key.pub /home/courier/.ssh/authorized_keys
    """)
    write("sshd_config", f"HostKey {WORK}/host_key\nUsePAM no\nPidFile none\nSubsystem sftp internal-sftp\n")
    settings = ["User courier", f"IdentityFile {WORK}/user_key", "StrictHostKeyChecking accept-new", "BatchMode yes"]
    settings += [f"UserKnownHostsFile {WORK}/known_hosts"]
    for host, port in servers.items():
        host.serve(f"/usr/sbin/sshd -De -f {WORK}/sshd_config -p {port}", port)
        settings += [f"Host {host.name} {host.address}", f"Port {port}"]
    write("/etc/ssh/ssh_config", "\n".join(settings) + "\n")


@scene("train", f"openssh-server git {content.PACKAGES}")
def ssh(lab: Lab) -> None:
    servers = {
        lab.inside("build-02.corp.example"): 22,
        lab.outside("vps-4127.hostwerk.net"): 22,
        lab.outside("jump.brightmoor-labs.org"): 2222,
        lab.outside("nas-holm.duckdns.org"): 50022,
    }
    _start_ssh(lab, servers)
    content.make_documents(lab)
    content.make_repository(lab, WORK / "packager.git")
    lab.desk.run("chown -R courier packager.git")
    for host in servers:
        lab.desk.run(f"""
            ssh -n {host.name} uptime
            ssh -n -C -o KexAlgorithms=curve25519-sha256 -c aes256-gcm@openssh.com {host.address} ls -l /usr/bin
            scp -r documents {host.name}:
            echo 'get -r documents fetched' | sftp -b - {host.name}
            git clone {host.name}:{WORK}/packager.git $(mktemp -d)
            for key in l s ' ' - l '\\n' e x i t '\\n'; do sleep 0.12; printf %b "$key"; done | ssh -tt {host.name}
        """)


@scene("train", f"rsync openssh-server {content.PACKAGES}")
def rsync(lab: Lab) -> None:
    """To its own daemon, and over SSH."""
    servers = {lab.inside("backup.corp.example"): 873, lab.outside("rsync.kernel.org"): 873}
    servers[lab.outside("store7.vaultbox-hosting.de")] = 8873
    _start_ssh(lab, dict.fromkeys(servers, 22))
    content.make_documents(lab)
    write("rsync.secrets", f"courier:{PASSWORD}\n", 0o600)
    configuration = write(
        "rsyncd.conf",
        f"""
        [pub]
        path = {content.make_downloads(lab)}
        [backup]
        path = /home/courier
        uid = courier
        read only = no
        auth users = courier
        secrets file = {WORK}/rsync.secrets
        """,
    )
    for host, port in servers.items():
        host.serve(f"rsync --daemon --no-detach --config {configuration} --port {port}", port)
        lab.desk.run(f"""
            export RSYNC_PASSWORD={PASSWORD}
            rsync rsync://{host.name}:{port}/
            rsync -az rsync://{host.name}:{port}/pub/ pub-{host.name}
            rsync -a rsync://{host.address}:{port}/pub/ pub-{host.name}
            rsync -rt documents rsync://courier@{host.name}:{port}/backup/{host.name}
            rsync -az pub-{host.name} {host.name}:
            rsync -a --delete pub-{host.name} {host.name}:
        """)


@scene("train", f"vsftpd lftp curl {content.PACKAGES}")
def ftp(lab: Lab) -> None:
    _add_user(lab)
    content.make_documents(lab)
    downloads = content.make_downloads(lab)
    for host, port in (
        (lab.inside("scans.corp.example"), 21),
        (lab.outside("ftp.gnu.org"), 21),
        (lab.outside("transfer.druckerei-amsel.de"), 2121),
    ):
        credentials = lab.authority.issue(host.name)
        configuration = write(
            f"{host.name}.conf",
            f"""
            listen=YES
            listen_port={port}
            anonymous_enable=YES
            anon_root={downloads}
            local_enable=YES
            write_enable=YES
            secure_chroot_dir=/usr/share/common-licenses
            ssl_enable=YES
            force_local_logins_ssl=NO
            force_local_data_ssl=NO
            rsa_cert_file={credentials.chain}
            rsa_private_key_file={credentials.key}
            """,
        )
        host.serve(f"vsftpd {configuration}", port)
        url = f"ftp://{host.name}:{port}"
        for path in lab.some(list(content.DOWNLOADS), 2):
            lab.desk.run(f"curl -sS -o /dev/null {url}/{path}")
        lab.desk.run(f"curl -sS --ftp-port - {url}/")
        for encrypted in "no", "yes":
            steps = f"set cmd:fail-exit yes; set ftp:ssl-allow {encrypted}; open -u courier,{PASSWORD} {url}"
            lab.desk.run(f"lftp -c '{steps}; mput documents/*.txt; ls'")


@scene("evaluate", f"rclone {content.PACKAGES}")
def rclone(lab: Lab) -> None:
    """WebDAV and SFTP, with rclone at both ends."""
    content.make_documents(lab)
    downloads = content.make_downloads(lab)
    secret = lab.desk.run(f"rclone obscure {PASSWORD}").strip()
    nas, cloud = lab.inside("nas01.corp.example"), lab.outside("sync.fotokiste.online")
    credentials = lab.authority.issue(cloud.name)
    for host, port, server, remote in (
        (nas, 5005, "webdav", f"webdav --webdav-url http://{nas.address}:5005"),
        (cloud, 8080, "webdav", f"webdav --webdav-url http://{cloud.name}:8080"),
        (
            cloud,
            443,
            f"webdav --cert {credentials.chain} --key {credentials.key}",
            f"webdav --webdav-url https://{cloud.name}",
        ),
        (cloud, 2022, "sftp", f"sftp --sftp-host {cloud.name} --sftp-port 2022"),
    ):
        host.serve(f"rclone serve {server} $(mktemp -d) --addr :{port} --user courier --pass {PASSWORD}", port)
        kind, options = remote.split(maxsplit=1)
        client = f"rclone {options} --{kind}-user courier --{kind}-pass={secret}"
        lab.desk.run(f"""
            {client} copy documents :{kind}:documents
            {client} sync {downloads}/releases :{kind}:releases
            {client} lsl :{kind}:
            {client} copy :{kind}:documents $(mktemp -d)
        """)


@scene("train", f"aria2 opentracker mktorrent {content.PACKAGES}")
def bittorrent(lab: Lab) -> None:
    """A release from its publisher's tracker and seeds, with and without the protocol's encryption."""
    downloads = content.make_downloads(lab)
    tracker = lab.outside("bttracker.debian.org")
    lab.desk.run(f"mktorrent -l 15 -a http://{tracker.name}:6969/announce -o release.torrent {downloads}")
    lab.desk.run("aria2c -S release.torrent | sed -n 's/^Info Hash: //p' > allowed")
    tracker.serve(f"opentracker -d {WORK} -u nobody -w allowed", 6969)
    client = "aria2c --enable-dht=false --enable-peer-exchange=false release.torrent"
    for number, port in enumerate((6881, 51413, 24874)):
        seed = lab.outside(f"seed{number}.tuxfield.nl")
        seed.serve(f"{client} --bt-seed-unverified --seed-ratio=0 --listen-port={port}", port)
    for encrypted in "false", "true":
        lab.desk.run(f"{client} --seed-time=0 --bt-require-crypto={encrypted} --dir $(mktemp -d)")
