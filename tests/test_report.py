import base64
import gzip
import json
import os
import shutil

import pytest

from examples.make_office import office
from tests.support import CLIENT, OK, SERVER, cli, get, port_scan, rows, settings, syn_flood
from training.traffic.packets import conversation, write_pcap
from zeekml.errors import ZeekMLError
from zeekml.incidents.allowlist import AllowList
from zeekml.output.read import read_log
from zeekml.output.report.gather import gather
from zeekml.output.report.pictures import add_pictures
from zeekml.sensors.capture.timeline import Timeline

MARKUP = b"<img src=x onerror=alert(1)></script><script>alert(2)</script>"


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    """The example, with markup in the infected PC's payload and then in its logs."""
    folder = tmp_path_factory.mktemp("scanned")
    packets = [(t, p[: -len(MARKUP)] + MARKUP if b"gate.php" in p else p) for t, p in office()]
    assert cli("scan", write_pcap(folder / "x.pcap", packets), "--out", folder / "logs", "--engine", "builtin") == 0
    for name, old in (("notice", b"http to "), ("zeekml", b"http\t")):
        log = folder / "logs" / f"{name}.log"
        log.write_bytes(log.read_bytes().replace(old, old + MARKUP))
    return folder


@pytest.fixture(scope="module")
def browser():
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("needs chromium and chromedriver")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    quiet = (
        "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update "
        "disable-sync"
    )
    for flag in quiet.split() + ["no-sandbox"] * (os.getuid() == 0):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def test_rotated_gzipped_and_json_logs_give_the_same(scanned, tmp_path):
    (tmp_path / "2026-05-28").mkdir()
    rotated = tmp_path / "2026-05-28" / "zeekml.20:00:00-21:00:00.log.gz"
    rotated.write_bytes(gzip.compress((scanned / "logs/zeekml.log").read_bytes()))
    for name in ("notice", "zeekml_window", "zeekml_incident"):
        lines = [json.dumps(row | {"ts": float(row["ts"])}) for row in rows(scanned / "logs", name)]
        (tmp_path / f"{name}.log").write_text("\n".join([*lines, lines[0][:20]]))
    assert gather([tmp_path]) == gather([scanned / "logs"]) == gather([tmp_path, scanned / "logs"])


def test_suggested_rules_are_those_of_the_incident(scanned):
    malicious, abnormal = gather([scanned / "logs"]).notices
    assert malicious.allow.splitlines()[0] == "src=10.0.0.23 dst=203.0.113.7 80/tcp label=malware"
    assert len(AllowList(malicious.allow).rules) == 4
    assert abnormal.allow == "src=10.0.0.66 dst=10.0.0.5 tcp label=scan" and "600 connections" in abnormal.story
    assert abnormal.wireshark == "ip.addr == 10.0.0.66 && ip.addr == 10.0.0.5"


def test_victims_are_not_among_the_hosts_with_evidence(tmp_path):
    packets = syn_flood(0, "10.0.0.5") + port_scan(9, "10.0.0.66", "10.0.0.6")
    cli("scan", write_pcap(tmp_path / "x.pcap", packets), "--out", tmp_path / "logs", "--engine", "builtin")
    assert [host.address for host in gather([tmp_path / "logs"]).hosts] == ["10.0.0.66"]


def test_the_picture_is_of_the_later_request_that_was_flagged(tmp_path):
    packets = conversation(0, CLIENT, SERVER, [(0, get(b"")), (1, bytes(900)), (0, get()), (1, OK)])
    cli("scan", write_pcap(tmp_path / "x.pcap", packets), "--out", tmp_path / "logs", "--engine", "builtin")
    (notice,) = gather([tmp_path / "logs"]).notices
    add_pictures([notice], [Timeline((tmp_path / "x.pcap",))], settings())
    assert base64.b64decode(notice.pictures["payload"]) == get() + OK and notice.pictures["span"][0] == 0


def test_bad_logs_are_named(tmp_path, capsys):
    assert cli("report", tmp_path, "--out", tmp_path / "r.html") == 1 and "no notice.log" in capsys.readouterr().err
    (tmp_path / "notice.log").write_text("#fields\ta\tb\n1\t2\n3\n4\t5\n")
    with pytest.raises(ZeekMLError, match="line 3"):
        list(read_log(tmp_path / "notice.log"))


def test_payload_is_in_the_report_only_with_the_capture(scanned, tmp_path):
    cli("report", scanned / "logs", "--out", tmp_path / "a.html")
    cli("report", scanned / "logs", "--out", tmp_path / "b.html", "--capture", scanned / "x.pcap")
    assert ['"payload":' in (tmp_path / name).read_text() for name in ("a.html", "b.html")] == [False, True]


def test_the_page_shows_markup_as_text_and_can_be_sorted_and_filtered(scanned, browser, tmp_path):
    cli("report", scanned / "logs", "--out", tmp_path / "r.html", "--capture", scanned / "x.pcap")
    browser.get((tmp_path / "r.html").as_uri())

    def find(selector):
        return browser.find_elements("css selector", selector)

    for summary in find("summary"):
        summary.click()
    assert len(find("canvas")) == 4 and find("pre mark") and not find("img") and len(find("script")) == 2
    assert MARKUP.decode() in find("#incidents summary")[0].text and MARKUP.decode() in find("#hosts")[0].text
    assert "alert(2)" in "".join(line[-16:] for line in find("pre")[0].get_attribute("textContent").splitlines())
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0

    find("#incidents .head button")[1].click()
    assert "10.0.0.66" in find("#incidents summary")[0].text
    find("#filter")[0].send_keys("10.0.0.23")
    assert len(find("#incidents summary")) == len(find("#hosts summary")) == 1
    assert browser.get_log("browser") == []


def test_the_page_draws_one_page_of_many_hosts(scanned, browser, tmp_path):
    header = (scanned / "logs/zeekml.log").read_text().splitlines()
    many = [header[8].replace("10.0.0.23", f"10.9.{n // 250}.{n % 250}") for n in range(5000)]
    (tmp_path / "zeekml.log").write_text("\n".join([*header[:8], *many, ""]))
    cli("report", tmp_path, "--out", tmp_path / "r.html")
    browser.get((tmp_path / "r.html").as_uri())
    assert len(browser.find_elements("css selector", "#hosts summary")) == 50
    assert "5,000 flagged connections" in browser.find_element("id", "summary").text
