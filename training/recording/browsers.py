"""Chromium and Firefox on the desk, each steered through its own remote protocol."""

import itertools
import json
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from websockets.sync.client import ClientConnection, connect

from training.recording.host import PATIENCE_SECONDS, WORK, Background, write
from training.recording.lab import Lab
from training.recording.web_servers import public_nginx

CHROMIUM = "chromium libnss3-tools nginx-light"
FIREFOX = "firefox-esr libnss3-tools nginx-light"

LINUX = "X11; Linux x86_64"
WINDOWS = "Windows NT 10.0; Win64; x64"
MAC = "Macintosh; Intel Mac OS X 10_15_7"

CHROMIUM_FLAGS = (
    "--headless --no-sandbox --disable-gpu --no-first-run --disable-background-networking --disable-component-update "
    "--disable-sync --window-size=1400,900 "
    "--disable-features=HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,AutofillServerCommunication"
)
FIREFOX_PREFERENCES = {
    "browser.download.alwaysOpenPanel": False,
    "dom.security.https_first": False,
    "network.dns.disablePrefetch": True,
    # Or Firefox gives up QUIC when a private authority signed the certificate.
    "network.http.http3.disable_when_third_party_roots_found": False,
}
VENDOR_NAMES = """
    accounts.google.com update.googleapis.com clients2.google.com passwordsleakcheck-pa.googleapis.com
    optimizationguide-pa.googleapis.com android.clients.google.com sb-ssl.google.com
    firefox.settings.services.mozilla.com aus5.mozilla.org
""".split()
"""Browsers call these unasked. Unanswered, they would fill a capture with failing look-ups."""
DOWNLOADS = WORK / "home/Downloads"


class PageError(Exception):
    pass


class Browser(ABC):
    """What a user does. Each step raises if the page does not let it be done."""

    def __init__(self, program: Background, remote: ClientConnection) -> None:
        self._program = program
        self._remote = remote
        self._numbers = itertools.count(1)

    @abstractmethod
    def evaluate(self, javascript: str) -> Any: ...

    @abstractmethod
    def _navigate(self, url: str) -> None: ...

    def visit(self, url: str) -> None:
        with self._next_page():
            self._navigate(url)

    def follow(self, selector: str) -> None:
        """Clicks a link or a button that leads to another page."""
        with self._next_page():
            self.click(selector)

    def click(self, selector: str) -> None:
        self.evaluate(f"{_element(selector)}.click()")

    def fill(self, values: Mapping[str, str]) -> None:
        """Gives form fields their values, by name."""
        for name, value in values.items():
            self.evaluate(f"document.getElementsByName({json.dumps(name)})[0].value = {json.dumps(value)}")

    def submit(self, values: Mapping[str, str]) -> None:
        """Fills in the fields, and presses Enter in the first."""
        self.fill(values)
        with self._next_page():
            self.evaluate(f"""{{
                const form = document.getElementsByName({json.dumps(next(iter(values)))})[0].form;
                form.requestSubmit(form.querySelector("[type=submit]"));
            }}""")

    def attach(self, selector: str, file: Path) -> None:
        self.evaluate(f"""{{
            const chosen = new DataTransfer();
            const text = {json.dumps(file.read_text())};
            chosen.items.add(new File([text], {json.dumps(file.name)}, {{type: "text/plain"}}));
            {_element(selector)}.files = chosen.files;
        }}""")

    def download(self, url: str) -> None:
        before = set(DOWNLOADS.iterdir())
        self.evaluate(f"Object.assign(document.createElement('a'), {{href: {json.dumps(url)}, download: ''}}).click()")
        self._program.wait_until(lambda: set(DOWNLOADS.iterdir()) - before)

    def expect(self, selector: str) -> None:
        self._wait_for(f"!!{_element(selector)}")

    def links(self, selector: str = "a") -> list[str]:
        """Selectors of the links to other pages of this site."""
        found = self.evaluate(f"""JSON.stringify([...document.querySelectorAll({json.dumps(selector)})]
            .filter(link => link.origin == location.origin && link.pathname != location.pathname && !link.target)
            .map(link => link.getAttribute("href")))""")
        return [f"a[href={json.dumps(target)}]" for target in json.loads(found)]

    @contextmanager
    def _next_page(self) -> Iterator[None]:
        self.evaluate("window.left = true")
        yield
        # A browser that changes process for the next site may show a blank page in between.
        self._wait_for("!window.left && location.href != 'about:blank' && document.readyState == 'complete'")
        status = self.evaluate("performance.getEntriesByType('navigation')[0]?.responseStatus")
        if not status or status >= 400:
            raise PageError(self._describe())

    def _wait_for(self, condition: str) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS / 3
        while time.monotonic() < deadline:
            try:
                if self.evaluate(condition):
                    return
            except PageError:  # one page is giving way to the next
                pass
            time.sleep(0.05)
        raise PageError(f"never true: {condition}\n{self._describe()}")

    def _describe(self) -> str:
        return str(self.evaluate("location.href + '\\n' + document.body.innerText.slice(0, 1000)"))

    def _call(self, method: str, **parameters: object) -> dict[str, Any]:
        number = next(self._numbers)
        self._remote.send(json.dumps({"id": number, "method": method, "params": parameters}))
        answer: dict[str, Any] = {}
        while answer.get("id") != number:
            answer = json.loads(self._remote.recv(PATIENCE_SECONDS))
        if "error" in answer or "exceptionDetails" in answer["result"]:
            raise PageError(f"{method} {str(parameters)[:500]}: {answer}")
        return answer["result"]


class _Chromium(Browser):
    """By the DevTools protocol."""

    def evaluate(self, javascript: str) -> Any:
        return self._call("Runtime.evaluate", expression=javascript, userGesture=True)["result"].get("value")

    def _navigate(self, url: str) -> None:
        self._call("Page.navigate", url=url)


class _Firefox(Browser):
    """By WebDriver BiDi."""

    def __init__(self, program: Background, remote: ClientConnection) -> None:
        super().__init__(program, remote)
        self._call("session.new", capabilities={})
        self._tab = self._call("browsingContext.create", type="tab")["context"]

    def evaluate(self, javascript: str) -> Any:
        answer = self._call(
            "script.evaluate",
            expression=javascript,
            target={"context": self._tab},
            awaitPromise=False,
            userActivation=True,
        )
        return answer["result"].get("value")

    def _navigate(self, url: str) -> None:
        self._call("browsingContext.navigate", context=self._tab, url=url)


@contextmanager
def chromium(lab: Lab, system: str, language: str = "en-US,en", quic: tuple[str, ...] = ()) -> Iterator[Browser]:
    """With a new profile. It speaks QUIC under a private authority only to the names in ``quic``."""
    _prepare(lab, WORK / "home/.pki/nssdb")
    version = _find(r"Chromium (\d+)", lab.desk.run("chromium --version"))
    agent = f"Mozilla/5.0 ({system}) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{version}.0.0.0 Safari/537.36"
    program = lab.desk.start(
        f"chromium {CHROMIUM_FLAGS} --user-agent='{agent}' --accept-lang={language} --user-data-dir=$(mktemp -d) "
        f"--origin-to-force-quic-on={','.join(f'{name}:443' for name in quic)} --remote-debugging-port=0 about:blank"
    )
    program.wait_for_words("DevTools listening")
    address = _find(r"DevTools listening on (\S+)", program.said())
    with connect(address) as remote:
        tab = _Chromium(program, remote)._call("Target.createTarget", url="about:blank")["targetId"]
    with connect(re.sub("browser/.*", f"page/{tab}", address)) as remote:
        yield _Chromium(program, remote)
    program.stop()


@contextmanager
def firefox(lab: Lab) -> Iterator[Browser]:
    profile = WORK / "firefox"
    _prepare(lab, profile)
    lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});" for name, value in FIREFOX_PREFERENCES.items()]
    write(profile / "user.js", "\n".join(lines))
    program = lab.desk.start(f"firefox-esr --headless --profile {profile} --remote-debugging-port 0")
    program.wait_for_words("BiDi listening")
    with connect(_find(r"BiDi listening on (\S+)", program.said()) + "/session") as remote:
        yield _Firefox(program, remote)
    program.stop()


def _prepare(lab: Lab, trust_store: Path) -> None:
    if VENDOR_NAMES[0] not in lab.dns.addresses:
        public_nginx(lab, VENDOR_NAMES, "return 404;")
    lab.desk.run(f"""
        rm -rf {trust_store} {DOWNLOADS}
        mkdir -p {trust_store} {DOWNLOADS}
        certutil -d sql:{trust_store} -N --empty-password
        certutil -d sql:{trust_store} -A -n scene -t C,, -i {lab.authority.root}
    """)


def _element(selector: str) -> str:
    return f"document.querySelector({json.dumps(selector)})"


def _find(pattern: str, text: str) -> str:
    return re.findall(pattern, text)[0]
