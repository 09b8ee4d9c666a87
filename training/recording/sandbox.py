"""Process 1 of a scene's namespaces: plays the scene, and writes its capture to standard output."""

import os
import re
import signal
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from training.recording.certificates import BUNDLE
from training.recording.host import WORK, Host, write
from training.recording.lab import Lab
from training.recording.scenes import SCENES

SCRATCH_FOLDERS = ("etc", "home", "root", "srv", "tmp", "var")
"""A scene sees these as they are, and may change them. Its changes stay in memory and end with it."""
MACHINE_SETTINGS = "/etc/apt/apt.conf.d /etc/gitconfig /etc/pip.conf /etc/xdg/pip /etc/ssh/ssh_config.d"
"""They could point a client at the machine's own mirrors and proxies."""
CAPTURE = WORK / "capture.pcap"


def main(name: str) -> None:
    if os.getpid() != 1:
        sys.exit("this would change the machine itself: run python -m training.recording")
    scene = SCENES[name]
    _shield_machine()
    lab = Lab(scene.name, kept_back=scene.use == "evaluate")
    try:
        with _capturing(lab.gateway):
            scene.play(lab)
    except Exception:
        for log in sorted(WORK.glob("*.log")):
            print(f"--- {log.name}\n{log.read_text(errors='replace')[-1000:]}", file=sys.stderr)
        raise
    sys.stdout.buffer.write(CAPTURE.read_bytes())


def _shield_machine() -> None:
    here = Host()
    os.umask(0o022)
    here.run(f"mount -t tmpfs -o mode=755 run /run; mount -t tmpfs shm /dev/shm; mkdir -m 1777 {WORK} /run/lock")
    for folder in SCRATCH_FOLDERS:
        layer = f"/run/layers/{folder}"
        here.run(f"""
            mkdir -p {layer}/upper {layer}/work
            chmod --reference=/{folder} {layer}/upper
            mount -t overlay -o lowerdir=/{folder},upperdir={layer}/upper,workdir={layer}/work scratch /{folder}
        """)
    here.run(f"rm -rf {MACHINE_SETTINGS}; mkdir {WORK}/home /etc/apt/apt.conf.d")
    os.chdir(WORK)
    os.environ["HOME"] = str(WORK / "home")
    del os.environ["PYTHONPATH"]
    os.environ.update(dict.fromkeys(("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"), str(BUNDLE)))
    socket.sethostname("desk")
    write("/etc/hosts", "127.0.0.1 localhost\n127.0.1.1 desk.corp.example desk\n")
    write("/etc/nsswitch.conf", "passwd: files\ngroup: files\nshadow: files\nhosts: files dns\n")


@contextmanager
def _capturing(gateway: Host) -> Iterator[None]:
    tcpdump = gateway.start(f"tcpdump -i lan -Z root --immediate-mode -s 1600 -B 131072 -w {CAPTURE}")
    tcpdump.wait_for_words("listening on")
    yield
    time.sleep(0.5)  # for the connections' last packets
    tcpdump.process.send_signal(signal.SIGINT)
    tcpdump.process.wait()
    if not re.search(r"^0 packets dropped by kernel", tcpdump.said(), re.MULTILINE):
        raise RuntimeError("the capture is incomplete")


if __name__ == "__main__":
    main(sys.argv[1])
