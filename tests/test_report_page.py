"""The report in headless Chromium, on logs that Zeek wrote."""

import base64
import re
import shutil
import subprocess

import pytest

from tests import browser
from tests.bad_hour import (
    BARE,
    CHECK_INS,
    CONTROLLER,
    DOUBTED,
    DROPPER,
    INFECTED,
    MARKUP,
    POPULAR,
    ROUTER,
    SCANNER,
    SECOND_INFECTED,
    VICTIM,
)  # fmt: skip
from tests.support import SHIPPED, cli, get, incidents, ordinary_packets, rows, sweep, visit, wait_for, zeek
from training.traffic.packets import ethernet, write_frames, write_pcap

pytestmark = pytest.mark.skipif(not browser.is_installed(), reason="needs chromium and chromedriver")


class Page:
    def __init__(self, driver):
        self.driver = driver

    def load(self, file, fragment=""):
        self.driver.get("about:blank")
        self.driver.get(file.as_uri() + fragment)

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def one(self, selector):
        return self.all(selector)[0]

    def texts(self, selector):
        """Of those that can be seen."""
        script = (
            "return [...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility()).map(e => e.innerText)"
        )
        return [text.replace("\xa0", " ") for text in self.driver.execute_script(script, selector)]

    def text(self, selector="body"):
        return "\n".join(self.texts(selector))

    def hosts(self):
        return self.texts("#incidents .row .host b")

    def open(self, host):
        self.all("#incidents .opener")[self.hosts().index(host)].click()

    def search(self, query):
        self.driver.execute_script("arguments[0].select()", self.one("#search"))
        self.one("#search").send_keys(query)
        return self.hosts()

    def step(self, subject):
        """Its evidence, unfolded."""
        (step,) = [each for each in self.all(".open .evident") if subject in each.text.split("\n")[1]]
        if not step.find_element("css selector", "details").get_property("open"):
            step.find_element("css selector", "summary").click()
        return step


@pytest.fixture(scope="module")
def driver():
    with browser.chromium() as started:
        yield started


@pytest.fixture
def page(driver):
    yield Page(driver)
    assert driver.get_log("browser") == []
    driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {})


@pytest.fixture(scope="module")
def sensor(hour, tmp_path_factory):
    """A folder with Zeek's logs, and with their report without and with the capture."""
    if not shutil.which("zeek"):
        pytest.skip("needs zeek on PATH")
    folder = tmp_path_factory.mktemp("sensor")
    assert zeek(folder / "logs", "-Cr", hour.capture, "zeekml").returncode == 0
    assert cli("report", folder / "logs", "--out", folder / "logs.html") == 0
    assert cli("report", folder / "logs", "--out", folder / "capture.html", "--capture", hour.capture) == 0
    return folder


def test_it_starts_with_the_culprits_and_their_reasons(page, sensor):
    page.load(sensor / "logs.html")
    assert page.text("h1") == "3 hosts to look at"
    assert page.texts(".card b") == [INFECTED, SECOND_INFECTED, SCANNER] and page.one(".card").rect["y"] < 200
    assert "regular check-ins" in page.texts(".card")[0] and DROPPER[0] in page.texts(".card")[0]
    assert page.hosts()[-1] == VICTIM and page.texts(".row .host")[-1].endswith("victim") and ROUTER not in page.text()
    assert "20:26:40 to 21:21:4" in page.text("#coverage") and "0 shed" in page.text("#coverage")
    assert "pictures need --capture" in page.text("#start")
    page.one(".card").click()
    assert page.text("h3").endswith(f"from {INFECTED}")


def test_the_story_is_whole_and_in_order_without_the_capture(page, sensor):
    page.load(sensor / "logs.html")
    page.open(INFECTED)
    subjects, words = page.texts(".evident .subject"), page.texts(".evident .words")
    assert [subject.split()[0] for subject in subjects] == [DROPPER[0], CONTROLLER[0], BARE, POPULAR[0], "against"]
    assert page.texts(".story time") == sorted(page.texts(".story time"))
    assert "first bad contact" in page.texts(".evident summary")[0]
    assert "looked up through" in words[0] and "downloads a Windows program" in words[0]
    assert f"{CHECK_INS} ssl connections" in words[1] and "about every 120 s" in words[1]
    assert words[2].startswith("3 http connections") and "254 connections to port 445 on 254 hosts" in words[4]
    assert f"Also in the incidents of {SECOND_INFECTED}" in page.text(".spread")
    assert "/l/ga" not in (sensor / "logs.html").read_text()

    check_ins = page.step(CONTROLLER[0])
    heights = [dot.get_attribute("cy") for dot in page.all("[aria-label='Intervals over time'] circle")]
    assert len(heights) == CHECK_INS - 1 and len(set(heights)) == 1
    check_ins.find_element("css selector", ".long summary").click()
    wait_for(lambda: check_ins.find_elements("css selector", ".long td"))
    uids = [cell.text for cell in check_ins.find_elements("css selector", ".long td:last-child")]
    assert uids[1:] == [row["uid"] for row in rows(sensor / "logs", "conn") if row["id.resp_h"] == CONTROLLER[1]]
    assert {"Time", "Sent", "Score"} < set(page.texts(".long th"))

    assert [subject.split()[0] for subject in page.texts(".aside .subject")] == ["news.qzportal.org"]
    page.one(".open .heading input").click()
    assert page.texts(".aside .subject")[1].startswith("www.bing.com")


def test_a_flood_has_its_sources_its_ports_and_explained_images(page, sensor):
    page.load(sensor / "capture.html")
    page.open(VICTIM)
    assert "11.0.0.1" in page.text(".tops") and re.search(r"80/tcp\s+400", page.text(".tops"))
    assert len(page.all("[aria-label='Sources against time'] circle")) == 400
    assert len(page.all(".images canvas")) == 3 and "Each row is a connection" in page.text("article")
    assert page.texts(".images .across")[0].split() == ["feature", "1", "78"]
    page.one("#glossary summary").click()
    assert {"Score", "Window", "Session image"} < set(page.texts("#glossary dt"))


def test_a_scan_is_drawn_as_ports_against_hosts_and_leads_to_a_later_victim(page, tmp_path):
    packets = [each for port in (22, 445) for each in sweep(port / 100, SCANNER, "10.0.1", port)]
    capture = write_pcap(tmp_path / "x.pcap", packets + visit(60, "10.0.1.7", BARE))
    cli("scan", capture, "--out", tmp_path / "logs", "--engine", "builtin")
    cli("report", tmp_path / "logs", "--out", tmp_path / "r.html", "--capture", capture)
    page.load(tmp_path / "r.html")
    page.open(SCANNER)
    assert len(page.all("[aria-label='Ports against targets'] circle")) == 508
    assert page.text(".spread").endswith("afterwards: 10.0.1.7")


def test_request_and_reply_are_apart_and_markup_is_text(page, sensor):
    page.load(sensor / "capture.html")
    page.open(INFECTED)
    request, answer = page.texts(".turn")[:2]
    assert f"From the client {INFECTED}" in request and f"From the server {DROPPER[1]}" in answer and "4d 5a" in answer
    assert page.texts(".turn mark")[0].startswith("GET /l/ga") and MARKUP[1:] in request
    assert page.all("[aria-label='Sizes and timing of the packets'] rect") and "Session image." in page.text(".beside")
    assert not page.all("img") and len(page.all("script")) == 3
    assert page.driver.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_a_turn_without_its_bytes_says_so(page, sensor):
    page.load(sensor / "capture.html")
    turn = page.driver.execute_script("return turnView([true, '', 528], [], {}, false).textContent")
    assert "528 bytes, which the models did not read" in turn


def test_markup_in_the_logs_is_text_too(page, hour, tmp_path):
    for log in hour.logs.iterdir():
        text = log.read_text().replace(DROPPER[0], MARKUP.replace(" ", "/")).replace("malware", "<b>x</b>")
        (tmp_path / log.name).write_text(text)
    assert cli("report", tmp_path, "--out", tmp_path / "r.html") == 0
    page.load(tmp_path / "r.html")
    page.open(SECOND_INFECTED)
    assert "<script>alert(2)</script>" in page.text(".subject") and "<b>x</b>" in page.texts(".tag")
    assert not page.all("img") and len(page.all("script")) == 3 and "alert" not in page.texts(".action pre")[0]


def test_the_shipped_models_reasons_are_marked_by_number(page, tmp_path):
    attack = b"GET /item?id=1&q=1%27+union+select+1,2--+ HTTP/1.1\r\nHost: shop.example\r\n\r\n"
    capture = write_pcap(tmp_path / "x.pcap", visit(0, "198.51.100.9", "10.0.0.5", attack))
    cli("scan", capture, "--out", tmp_path / "logs", "--engine", "builtin", "--models", SHIPPED)
    cli("report", tmp_path / "logs", "--out", tmp_path / "r.html", "--capture", capture, "--models", SHIPPED)
    page.load(tmp_path / "r.html", f"#{incidents(tmp_path / 'logs')[0].incident}")
    assert page.texts(".turn mark")[0] == "q=1%27+union+select+1,2--+" and page.texts(".turn sup")[0] == "1"
    assert "q=1' union select 1,2--" in page.text(".fields") and "an SQL injection" in page.text(".fields")


def test_the_timeline_has_every_attack_and_chooses_a_time(page, sensor):
    from selenium.webdriver import ActionChains

    page.load(sensor / "logs.html")
    assert len(page.all("#timeline text")) >= 5 and page.texts(".lanes > *") == page.hosts()
    (flood,) = [bar for bar in page.all("#timeline .bar") if "400 connections" in bar.get_attribute("textContent")]
    ActionChains(page.driver).click(flood).perform()
    assert page.hosts() == [INFECTED, VICTIM] and page.one("#from").get_property("value").startswith("2026-05-28 21:1")
    page.driver.back()
    wait_for(lambda: len(page.hosts()) == 4)

    plot = page.one("#timeline > svg")
    ActionChains(page.driver).move_to_element_with_offset(plot, -120, 0).click_and_hold().move_by_offset(
        120, 0
    ).release().perform()
    assert page.hosts() == [INFECTED, SECOND_INFECTED]
    page.one("#clear").click()
    page.one("#from").send_keys("21:00\n")
    assert page.hosts() == [INFECTED, SCANNER, VICTIM]
    page.one("#to").send_keys("noon\n")
    assert page.one("#to").get_attribute("aria-invalid") and len(page.hosts()) == 3


def test_search_goes_by_what_a_term_is(page, sensor):
    page.load(sensor / "logs.html", "#severity=high,medium,low")
    expected = {
        DROPPER[1]: [INFECTED, SECOND_INFECTED],
        "qzdropper[.]top": [INFECTED, SECOND_INFECTED],
        "dos": [VICTIM],
        "todos": [DOUBTED],
        "port 53": [],
        "port 5300": [INFECTED],
        "10.0.0.10": [],
        "11.0.1.128/26": [VICTIM],
        "host:10.0.0.0/27 -scan": [DOUBTED],
        '"in vain" t1046': [SCANNER],
    }
    assert {query: page.search(query) for query in expected} == expected
    page.search("malware")
    page.one("[data-view=servers]").click()
    assert (
        page.texts("#servers .row")[0].split()[0] == DROPPER[0] and SECOND_INFECTED in page.texts("#servers .hosts")[1]
    )


def test_low_incidents_are_there_to_hunt_through(page, sensor):
    page.load(sensor / "logs.html")
    assert page.search("todos") == [] and "Only low incidents match" in page.text("#incidents")
    page.one("#incidents .more button").click()
    assert page.hosts() == [DOUBTED]


def test_sorting_keeps_rows_open_and_back_keeps_box_and_rows_together(page, sensor):
    page.load(sensor / "logs.html")
    page.open(SCANNER)
    page.one("th.host button").click()
    assert page.hosts() == [INFECTED, SCANNER, VICTIM, SECOND_INFECTED] and page.text("h3") == f"Scan from {SCANNER}"
    assert page.search("beacon") == [INFECTED]
    page.driver.get("about:blank")
    page.driver.back()
    assert page.one("#search").get_property("value") == "beacon" and page.hosts() == [INFECTED]
    page.driver.back()
    wait_for(lambda: len(page.hosts()) == 4)
    assert page.one("#search").get_property("value") == "" and page.text("h3") == f"Scan from {SCANNER}"


def test_an_incident_has_a_link(page, sensor):
    page.load(sensor / "logs.html", "#severity=low")
    page.open(DOUBTED)
    link = page.one(".permalink").get_attribute("href")
    assert link.partition("#")[2] in [row.incident for row in incidents(sensor / "logs")]
    page.driver.get("about:blank")
    page.driver.get(link)
    assert page.hosts() == [DOUBTED] and page.text("h3").endswith(DOUBTED)


def test_a_clean_an_empty_and_a_cut_capture_read_differently(page, engine, tmp_path):
    packets = sorted(ordinary_packets(1, 10) + visit(0, "10.0.0.1", "10.0.0.2", get(b"")))
    tcp_only = [(time, ethernet(packet)) for time, packet in packets if packet[9] == 6]
    lengths = iter([len(frame) for _, frame in tcp_only])
    captures = {
        "No notices": write_pcap(tmp_path / "clean.pcap", packets),
        "No traffic was seen": write_pcap(tmp_path / "empty.pcap", []),
        "No notices, but no payload was scored": write_frames(
            tmp_path / "cut.pcap",
            [(time, frame[: 34 + (frame[46] >> 4) * 4]) for time, frame in tcp_only],
            1,
            lambda _: next(lengths),
        ),
    }
    for verdict, capture in captures.items():
        assert cli("scan", capture, "--out", tmp_path / capture.stem, "--engine", engine) == 0
        assert cli("report", tmp_path / capture.stem, "--out", tmp_path / "r.html") == 0
        page.load(tmp_path / "r.html")
        assert page.text("h1") == verdict
    assert "headers only" in page.text("#warnings")


def test_it_fits_a_phone_and_follows_the_dark(page, sensor):
    cdp = page.driver.execute_cdp_cmd
    cdp("Emulation.setDeviceMetricsOverride", {"width": 360, "height": 800, "deviceScaleFactor": 1, "mobile": False})
    cdp("Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": "dark"}]})
    page.load(sensor / "capture.html", "#open=" + ",".join(row.incident for row in incidents(sensor / "logs")))
    assert len(page.texts("article")) == 4
    assert page.driver.execute_script("return document.documentElement.scrollWidth") <= 360
    assert int(re.findall(r"\d+", page.one("body").value_of_css_property("background-color"))[0]) < 50


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")
def test_paper_gets_the_timeline_the_payload_and_its_marks(page, sensor):
    page.load(sensor / "capture.html")
    paper = base64.b64decode(page.driver.execute_cdp_cmd("Page.printToPDF", {})["data"])
    text = subprocess.run(["pdftotext", "-", "-"], input=paper, capture_output=True, check=True).stdout.decode()
    assert all(
        part in text for part in ("20:50", "Content-Type: image/png", "alert(2)", "Session image", "Flood against")
    )
    assert not page.texts("article")

    page.open(INFECTED)
    page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    assert page.one(".turn mark").value_of_css_property("text-decoration-line") == "underline"
    assert page.one(".turn mark").value_of_css_property("print-color-adjust") == "exact"


def test_many_incidents_are_drawn_a_page_at_a_time_and_held_back_notices_are_told(page, hour, tmp_path):
    lines = (hour.logs / "zeekml_incident.log").read_text().splitlines(True)
    fields = lines[6].split()[1:]
    (row,) = [
        row for row in rows(hour.logs, "zeekml_incident") if row.get("host") == SCANNER and row["state"] == "closed"
    ]
    many = [
        row | {"incident": f"I{n}", "host": f"10.9.{n // 250}.{n % 250}", "held_back": str(n % 3)} for n in range(600)
    ]
    text = "".join("\t".join(each.get(field, "-") for field in fields) + "\n" for each in many)
    (tmp_path / "zeekml_incident.log").write_text("".join(lines[:8]) + text)
    assert cli("report", tmp_path, "--out", tmp_path / "r.html") == 0
    page.load(tmp_path / "r.html", "#sort=host")
    assert len(page.hosts()) == 50 and page.texts(".lanes > *")[-1] == "593 more hosts"
    assert ["held back" in text for text in page.texts(".row")[:3]] == [False, True, True]
    page.one("#incidents .more button").click()
    assert page.hosts()[-1] == "10.9.0.249"
