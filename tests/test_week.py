"""The composer of benchmarks.week, on made-up captures."""

import numpy as np
import pytest

from benchmarks.week import clips, score
from benchmarks.week.compose import Plan, compose
from benchmarks.week.site import DAYS, JUDGED, PUBLIC_RANGE, START, WEEKEND
from benchmarks.week.timeline import ATTACK, BACKGROUND, OLD_INFECTION, ORDINARY, OUTBREAK, Story
from tests.support import get, ordinary_packets, settings, visit
from training.traffic.packets import write_pcap
from zeekml.features.extract import extract
from zeekml.output.rows import NoticeRow
from zeekml.pipeline import Pipeline
from zeekml.sensors.batch import DAY, END, FIRST, HOUR


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("week"), ["file\tcategory\tpublisher\tuse"]

    def add(name, category, packets, use="train"):
        write_pcap(folder / f"{name}.pcap", packets)
        rows.append(f"{name}.pcap\t{category}\tone\t{use}")

    for seed in range(6):
        add(f"usual{seed}", "benign", ordinary_packets(seed, 12, client="192.168.1.5"))
    add("page", "benign", visit(0, "192.168.1.5", "203.0.113.9", get(b"page", "news.example")))
    add("barred", "benign", visit(0, "192.168.1.5", "203.0.113.66"), use="evaluate")
    for number in range(7):
        add(f"bad{number}", "malware", visit(0, "192.168.1.7", f"203.0.113.{100 + number}"))
    (folder / "captures.tsv").write_text("\n".join(rows))
    return Plan(folder / "captures.tsv", folder, hosts=80, connections=14_000)


@pytest.fixture(scope="module")
def week(plan):
    return compose(plan)


def reports_of(week, kind):
    return week.reports[np.array([story.kind == kind for story in week.stories])[week.reports["story"]]]


def test_the_seed_decides_the_week(plan, week):
    assert np.array_equal(compose(plan).reports, week.reports)
    assert len(week.kinds) == plan.hosts
    assert week.connections() == pytest.approx(plan.connections, rel=0.1)
    assert clips.number("203.0.113.66") not in week.reports["hosts"]


def test_workstations_rest_at_the_weekend(week):
    ordinary = reports_of(week, ORDINARY)
    is_workstation = [week.kinds.get(clips.dotted(host)) == "workstation" for host in ordinary["hosts"][:, 0]]
    by_day = np.bincount((ordinary["reported"][is_workstation] - START) // DAY, minlength=DAYS)
    assert 2 * by_day[list(WEEKEND)].max() < np.delete(by_day, WEEKEND).min()


def test_attacks_come_after_the_days_of_learning(week):
    assert reports_of(week, OLD_INFECTION)["starts"].min() < START + DAY
    assert min(reports_of(week, kind)["starts"].min() for kind in (ATTACK, OUTBREAK)) >= START + JUDGED
    assert len({story.host for story in week.stories if story.kind == OUTBREAK and "bad" in story.name}) >= 20


def test_packets_bear_their_new_addresses_ports_and_times(week):
    batch = clips.as_batch(week.reports[::7], week.samples, END)
    features = extract(batch)
    packets, first = features.packets, batch.has(FIRST)
    assert len(packets.time) == len(batch.times)
    assert np.array_equal(features.own.flow[first, 3:5], batch.totals[first, :2])
    assert (np.abs(packets.time - batch.starts[packets.connection]) < HOUR).all()
    sent = np.flatnonzero(~packets.backward & (batch.protocols[packets.connection] != 1))
    assert np.array_equal(packets.buffer.u16(batch.frame_starts[sent] + 20), batch.ports[packets.connection[sent], 0])
    through_proxy = {each.server for each in features.services if each.indirect and each.name == "http"}
    assert "news.example" in through_proxy


def test_batches_hand_out_everything_before_the_clock_passes_it(week):
    clock, count = 0, 0
    for batch in week.batches():
        assert (batch.reported > clock).all()
        clock, count = batch.clock, count + len(batch)
    assert (clock, count) == (END, len(week.reports))


def test_notices_are_traced_to_what_was_added(week):
    added = np.concatenate([reports_of(week, kind) for kind in (ATTACK, OUTBREAK)])
    batch = clips.as_batch(added[np.argsort(added["reported"])], week.samples, END)
    notices = list(score.raised(week, END, Pipeline(settings(local_nets=PUBLIC_RANGE)).process(batch).notices))
    said = "\n".join(score.in_words(week, notices))
    assert "false notices: 0," in said
    assert "attacks noticed: 1 of 1" in said
    assert said.count("20 of 20 hosts noticed") == 2
    assert said.count("noticed on 0 days") == 4


def test_only_one_notice_of_the_background_a_day_is_not_false():
    kinds = [(3, BACKGROUND), (3, BACKGROUND), (4, BACKGROUND), (4, ORDINARY), (4, ATTACK), (2, ORDINARY)]
    notices = [score.Raised(day, NoticeRow(number), Story(kind, "")) for number, (day, kind) in enumerate(kinds)]
    assert [each.notice.ts for each in score.false_notices(score.judged(notices))] == [1, 3]
