"""HTTP from the command line."""

from shlex import join, quote

from training.recording import content, errands
from training.recording.errands import Errand, Web
from training.recording.host import write
from training.recording.lab import Lab
from training.recording.scene import scene
from training.recording.web_servers import nginx


def _curl(errand: Errand, options: str = "") -> str:
    sent = ["-X", errand.method, "-H", f"Content-Type: {errand.content_type}", "--data-raw", errand.body]
    return f"curl -fsSL -o /dev/null {options} {join(sent) if errand.body else ''} {quote(errand.url)}"


def _appliance(lab: Lab) -> list[str]:
    """The addresses of an inside device that signed its own certificate."""
    device = lab.inside("ups-rack2.corp.example")
    nginx(lab, device, {device.name: lab.authority.self_signed("localhost")}, "return 200 'battery=100';")
    return [f"https://{server}/status" for server in (device.name, device.address, f"{device.address}:8443")]


@scene("train", f"curl {errands.PACKAGES}")
def curl(lab: Lab) -> None:
    web = Web(lab)
    options = (
        *[""] * 5,
        "--compressed",
        "--http1.1",
        "--tls-max 1.2",
        "-u reports:summer-meadow",
        "-H 'Accept: application/json'",
        f"-H 'Authorization: Bearer {lab.random.randbytes(20).hex()}'",
        "-A nightly-sync/2.3",
    )
    for errand in web.errands(110):
        lab.desk.run(_curl(errand, lab.random.choice(options)))
    for document in content.make_documents(lab):
        form = quote(f'file=@"{document}"')
        lab.desk.run(f"curl -fsS -F {form} {web.origin()}/api/upload; curl -fsSIL {web.download().url}")
    for url in _appliance(lab):
        lab.desk.run(f"curl -fsSk {url}")


@scene("evaluate", f"wget {errands.PACKAGES}")
def wget(lab: Lab) -> None:
    web = Web(lab)
    for errand in web.errands(60) + [web.download() for _ in range(20)]:
        sent = ["--method", errand.method, f"--header=Content-Type: {errand.content_type}", "--body-data", errand.body]
        lab.desk.run(f"wget -nv -O /dev/null {join(sent) if errand.body else ''} {quote(errand.url)}")
    for url in _appliance(lab):
        lab.desk.run(f"wget -nv --no-check-certificate -O /dev/null {url}")


@scene("train", f"aria2 {errands.PACKAGES}")
def aria2(lab: Lab) -> None:
    web = Web(lab)
    for _ in range(5):
        urls = "\n".join(web.download().url for _ in range(6))
        lab.desk.run("aria2c --dir fetched --input-file -", urls)


@scene("train", f"busybox {errands.PACKAGES}")
def busybox_wget(lab: Lab) -> None:
    for errand in Web(lab).errands(60):
        if errand.url.startswith("http:"):
            sent = ["--header", f"Content-Type: {errand.content_type}", "--post-data", errand.body]
            lab.desk.run(f"busybox wget -O /dev/null {join(sent) if errand.body else ''} {quote(errand.url)}")


@scene("train", f"curl tinyproxy-bin microsocks {errands.PACKAGES}")
def forward_proxy(lab: Lab) -> None:
    """HTTP and SOCKS proxies: both sides of one inside, and the near side of one outside."""
    web = Web(lab)
    for proxy, port in (lab.inside("proxy.corp.example"), 3128), (lab.outside("gateway.fra2.webshield.net"), 9400):
        configuration = write(f"tinyproxy-{port}.conf", f"Port {port}\nTimeout 30\n")
        proxy.serve(f"tinyproxy -d -c {configuration}", port)
        for errand in web.errands(25):
            lab.desk.run(_curl(errand, f"--proxy {proxy.name}:{port}"))
        proxy.serve("microsocks", 1080)
        for errand in web.errands(6):
            lab.desk.run(_curl(errand, f"--socks5-hostname {proxy.name}"))
