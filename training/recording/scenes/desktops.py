"""Looking at another machine's screen."""

import time

from training.recording.lab import Lab
from training.recording.scene import scene


@scene("evaluate", "tigervnc-standalone-server tigervnc-tools tigervnc-viewer")
def vnc(lab: Lab) -> None:
    lab.desk.run("echo lantern8 | tigervncpasswd -f > vnc.password")
    lab.desk.serve("Xtigervnc :20 -rfbauth vnc.password -localhost", 5920)  # the viewer needs a screen
    for host, port in (lab.inside("kiosk.corp.example"), 5900), (lab.outside("console-12.hostwerk.net"), 5947):
        host.serve(f"Xtigervnc :{port} -rfbport {port} -rfbauth vnc.password -localhost=0", port)
        for server in host.name, host.address, host.name:
            viewer = lab.desk.start(f"xtigervncviewer -display :20 -passwd vnc.password {server}::{port}")
            viewer.wait_for_words("Using pixel format")
            time.sleep(0.5)
            viewer.stop()
