"""Times the report of many incidents: writing it, opening it in headless Chromium, and searching it."""

import argparse
import statistics
import tempfile
from pathlib import Path

from benchmarks.measure import together
from tests import browser
from zeekml.output.read import read_log

EXAMPLE = Path(__file__).parent.parent / "examples" / "office.pcap"
RUNS = 5
COPIED = ("zeekml_incident", "notice", "zeekml", "zeekml_window")

# The second frame after loading comes when the first has been painted.
UNTIL_PAINTED = "requestAnimationFrame(() => requestAnimationFrame(() => arguments[0](performance.now())))"
SEARCH = """const began = performance.now(), box = document.getElementById("search");
    box.value = arguments[0];
    box.dispatchEvent(new Event("input"));
    document.body.offsetHeight;
    return performance.now() - began"""


def multiply(logs: Path, out: Path, wanted: int) -> None:
    """Each copy of the example's incidents has hosts and ids of its own."""
    incidents = {row["incident"]: row["host"] for row in read_log(logs / "zeekml_incident.log")}
    for name in COPIED:
        lines = (logs / f"{name}.log").read_text().splitlines(keepends=True)
        header, rows = lines[:8], "".join(line for line in lines if not line.startswith("#"))
        with (out / f"{name}.log").open("w") as file:
            file.writelines(header)
            for copy in range(wanted // len(incidents)):
                text = rows
                for id, host in incidents.items():
                    own_host = f"10.{1 + copy // 250}.{copy % 250}.{host.rpartition('.')[2]}"
                    text = text.replace(id, f"{id}{copy}").replace(host, own_host)
                file.write(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.report", description=__doc__)
    parser.add_argument("--incidents", type=int, default=10_000)
    wanted = parser.parse_args().incidents
    if not browser.is_installed():
        raise SystemExit("this needs chromium and chromedriver")
    with tempfile.TemporaryDirectory() as name:
        folder, page = Path(name), Path(name, "report.html")
        together(["zeekml", "scan", EXAMPLE, "--out", folder / "example", "--engine", "builtin"])
        (folder / "logs").mkdir()
        multiply(folder / "example", folder / "logs", wanted)
        (usage,) = together(["zeekml", "report", folder / "logs", "--out", page])
        print(f"written in {usage.cpu:.1f} s of CPU and {usage.megabytes:.0f} MB; {page.stat().st_size / 1e6:.0f} MB")
        opening, working, searching = [], [], []
        with browser.chromium() as driver:
            driver.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})
            for _ in range(RUNS):
                driver.get("about:blank")
                driver.get(page.as_uri())
                opening.append(driver.execute_async_script(UNTIL_PAINTED) / 1000)
                metrics = driver.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
                working += [metric["value"] for metric in metrics if metric["name"] == "TaskDuration"]
                shown = driver.find_element("id", "status").text
                searching.append(driver.execute_script(SEARCH, "203.0.113.0/24 binary") / 1000)
        measured = {f"{shown} painted": opening, "the page's CPU time for that": working, "the first search": searching}
        for what, times in measured.items():
            print(f"{what}: median {statistics.median(times):.2f} s, at most {max(times):.2f} s")


if __name__ == "__main__":
    main()
