"""Reading public sites, over HTTP, TLS 1.2 and 1.3, HTTP/2 and QUIC. Each site serves Python's manual."""

from pathlib import Path

from training.recording import content, words
from training.recording.browsers import CHROMIUM, FIREFOX, LINUX, WINDOWS, Browser, chromium, firefox
from training.recording.lab import Lab
from training.recording.scene import scene
from training.recording.web_servers import public_caddy, public_nginx

PACKAGES = f"nginx-light caddy python3-doc {content.PACKAGES}"
MANUAL = Path("/usr/share/doc/python3/html")
PAGES = ("index.html", "tutorial/index.html", "faq/index.html", "about.html", "howto/index.html", "using/index.html")


class _Sites:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        known, unknown = lab.some(words.WELL_KNOWN, 10), lab.some(words.LITTLE_KNOWN, 16)
        self.quic = (*known[:3], *unknown[:3])
        public_caddy(lab, list(self.quic), MANUAL)
        locations = f"root {MANUAL}; location /get/ {{ alias {content.make_downloads(lab)}/; }}"
        public_nginx(lab, known[3:] + unknown[3:], locations)
        self._plain = [f"http://{name}" for name in unknown[3:8]] + [f"http://{unknown[8]}:8080"]
        self._secure = [f"https://{name}" for name in known + unknown] + [f"https://{unknown[9]}:8443"]

    def read(self, browser: Browser, secure_sites: int) -> None:
        chance = self._lab.random
        for origin in chance.sample(self._secure, secure_sites) + chance.sample(self._plain, 4):
            browser.visit(f"{origin}/{chance.choice(PAGES)}")
            browser.follow(chance.choice(browser.links("a[href$='index.html']:not([href*=genindex])")))
            if origin in self._plain:
                browser.download(f"{origin}/get/{self._lab.one(list(content.DOWNLOADS))}")


@scene("train", f"{CHROMIUM} {PACKAGES}")
def chromium_sites(lab: Lab) -> None:
    sites = _Sites(lab)
    for system, language in (WINDOWS, "en-US,en"), (LINUX, "fr-FR,fr,en"):
        with chromium(lab, system, language, sites.quic) as browser:
            sites.read(browser, secure_sites=18)


@scene("evaluate", f"{FIREFOX} {PACKAGES}")
def firefox_sites(lab: Lab) -> None:
    sites = _Sites(lab)
    with firefox(lab) as browser:
        sites.read(browser, secure_sites=18)
