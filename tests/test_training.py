import shutil
import subprocess
import sys
from dataclasses import replace
from random import Random

import numpy as np
import pytest
import torch
from torch import nn

from tests.conftest import ROOT
from tests.live import free_port
from tests.support import CLIENT, ordinary_packets, port_scan
from training import loop
from training.data import cache, class_folders
from training.data.corpus import extract_all, training_captures
from training.defaults.window_data import streams, windows_of
from training.export import export
from training.finetune import UNSEEN_SEED
from training.image_trees import recipe, traits
from training.image_trees.data import folds, session_set
from training.image_trees.disguise import disguised
from training.nets.ca_mobilenet import CaMobileNet
from training.nets.im_mobilenet import ImMobileNet, eca_kernel
from training.papers.augment import with_rare_classes_augmented
from training.papers.results import cost
from training.traffic import intrusions
from training.traffic.corpus import generate
from training.traffic.packets import udp, write_pcap
from zeekml.errors import ModelError
from zeekml.evaluation.labels import LabelledCapture, fingerprints
from zeekml.features.extract import extract
from zeekml.features.windows import SOURCE, Windows
from zeekml.scoring.metadata import Metadata
from zeekml.scoring.models import Model
from zeekml.sensors.builtin.tracker import batches
from zeekml.sensors.capture.files import Capture


def attack_packets(generator, count):
    rng = Random(generator.__name__)
    return [packet for start in range(count) for packet in generator(rng).packets(rng, start, "10.0.0.1", "10.0.0.2")]


@pytest.fixture(scope="module")
def by_class(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    for name, packets in (
        ("Benign/Office.pcap", ordinary_packets(0, 150)),
        ("Benign/Copy/1.pcap", ordinary_packets(0, 20) + ordinary_packets(1, 60)),
        ("Malware/Tunnel.pcap", attack_packets(intrusions.dns_tunnel, 80)),
    ):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_pcap(folder / name, packets)
    return folder


def test_the_window_network_is_table_2_read_literally():
    figures = cost(ImMobileNet(), np.zeros((1, 3, 224, 224), np.float32))
    assert (round(figures["parameters (M)"], 2), round(figures["multiply-adds (M)"], -1)) == (0.82, 360)
    assert [eca_kernel(channels) for channels in (16, 96, 240, 576)] == [3, 3, 5, 5]


def test_each_component_can_be_switched_off():
    def size(net):
        return sum(parameter.numel() for parameter in net.parameters())

    assert len({size(ImMobileNet(parts)) for parts in ("ABCD", "BCD", "ACD", "ABD", "ABC", "")}) == 6
    sizes = {
        size(CaMobileNet(20, attention, multi_scale)) for attention in (False, True) for multi_scale in (False, True)
    }
    assert len(sizes) == 4 and max(sizes) < 300_000


def test_class_folders(by_class):
    loaded = class_folders.load(by_class)
    assert set(loaded.fine) == {"Benign/Office", "Benign/Copy", "Malware/Tunnel"} and set(loaded.coarse) == {
        "Benign",
        "Malware",
    }
    assert len(np.unique(loaded.payload, axis=0)) == len(loaded.payload) <= 290


def test_header_inclusive_bytes(tmp_path):
    packet = udp(CLIENT, ("10.0.0.2", 9), b"data")
    (image,) = class_folders.session_images(
        write_pcap(tmp_path / "x.pcap", [(0, packet), (1, packet)]), with_headers=True
    )
    assert image.tobytes() == (packet[:28] + bytes(12) + b"data").ljust(784, b"\0")


def test_only_rare_classes_are_augmented():
    images, labels = (
        np.random.default_rng(0).integers(0, 256, (203, 28, 28), np.uint8),
        np.repeat([0, 1, 2], [100, 100, 3]),
    )
    more, more_labels = with_rare_classes_augmented(images, labels, 0)
    assert np.bincount(more_labels).tolist() == [100, 100, 50] and len(np.unique(more[203:], axis=0)) > 15


def test_a_run_is_resumed_exactly_and_only_on_the_same_data(tmp_path):
    def train(key, fail_at=None):
        torch.manual_seed(0)
        net, calls = nn.Sequential(nn.Linear(3, 8), nn.Dropout(), nn.Linear(8, 1)), []

        def loss(net, batch):
            calls.append(1)
            if len(calls) == fail_at:
                raise KeyboardInterrupt
            return (net(batch["x"]) - 1).square().mean()

        loop.fit(
            net,
            lambda rng, size: {"x": rng.random((size, 3), np.float32)},
            loss,
            loop.Plan(4, 5, 8, 0.01),
            "",
            key and loop.Checkpoint(tmp_path / "c.pt", key),
        )
        return torch.cat([parameter.flatten() for parameter in net.parameters()]), len(calls)

    with pytest.raises(KeyboardInterrupt):
        train("these data", fail_at=13)
    (resumed, steps), (unbroken, _) = train("these data"), train(None)
    assert steps == 10 and torch.equal(resumed, unbroken)
    assert [train(key)[1] for key in ("these data", "other data")] == [0, 20]


def test_two_processes_train_under_torchrun(by_class, tmp_path):
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={free_port()}",
    ]
    options = [
        "--data",
        by_class,
        "--classes",
        "coarse",
        "--out",
        tmp_path,
        "--epochs",
        "6",
        "--batch-size",
        "32",
        "--only",
        "1d-cnn",
    ]
    subprocess.run([*torchrun, "-m", "training.papers", "session", *options], check=True, cwd=ROOT, timeout=200)
    (row,) = [line for line in (tmp_path / "table.md").read_text().splitlines() if "1d-cnn" in line]
    assert float(row.split("|")[2]) > 0.9


def test_export_refuses_a_network_that_onnx_does_not_reproduce(tmp_path):
    class Untraceable(nn.Module):
        def forward(self, image):
            return (image.float().mean((1, 2)) * 0 + float(image.max()) / 255,)

    samples = {"image": np.arange(4, dtype=np.uint8).repeat(784).reshape(4, 28, 28) * 60}
    with pytest.raises(ModelError, match="differ"):
        export(Untraceable(), samples, ("score",), Metadata("session", "x", 0.5), tmp_path / "session.onnx")
    assert not any(tmp_path.iterdir())


def test_traits_find_exactly_their_strings_with_digits_folded():
    images = np.frombuffer(b"".join(text.ljust(784, b"\0") for text in (b"xx/7.9y", b"/0.y0")), np.uint8).reshape(
        2, 28, 28
    )
    inputs = {"image": images, "packets": np.zeros((2, 32, 4), np.float32), "flow": np.zeros((2, 78), np.float32)}
    strings = np.array([int.from_bytes(text, "big") for text in (b"/0.0", b"0.y0", b"/0y0")], np.uint32)
    assert traits.traits(inputs, strings)[:, traits.FIXED :].tolist() == [[1, 0, 0], [0, 1, 0]]


def test_the_image_trees_learn_and_folds_keep_groups_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(recipe, "TREES", 20)
    captures = [
        LabelledCapture(write_pcap(tmp_path / f"{category}{n}.pcap", packets), category, f"{category}{n}")
        for n in range(4)
        for category, packets in (
            ("benign", ordinary_packets(n, 60)),
            ("web", attack_packets(intrusions.web_attack, 20 + n)),
        )
    ]
    data = session_set(extract_all(captures))
    fold = folds(data)
    assert len(set(zip(data.group, fold, strict=True))) == 8 and len(set(fold)) == 4
    held = data.take(np.flatnonzero(fold == 0))
    forest = recipe.train(data.take(np.flatnonzero(fold != 0)))
    scores = recipe.scores(forest, held)
    assert scores[held.attack].mean() > 0.5 > scores[~held.attack].mean()

    # The worker leaves blank rows off the images of such a model.
    recipe.save(forest, Metadata("session", "trees", 0.5), tmp_path / "session.onnx")
    cropped = Model(tmp_path / "session.onnx", "session").score_sessions(held.inputs).score
    np.testing.assert_allclose(cropped, scores, atol=1e-6)


def test_disguise_swaps_names_and_dates_and_keeps_the_request():
    payload = (
        b"GET /x HTTP/1.1\r\nHost: telltale.example\r\n\r\nHTTP/1.1 200 OK\r\nDate: Thu, 01 Jun 2017 20:56:03 "
        b"GMT\r\n\r\n"
    )
    images = np.frombuffer(payload.ljust(784, b"\0") * 20, np.uint8).reshape(20, 28, 28)
    changed = [image.tobytes() for image in disguised(images, np.full(20, len(payload)), 0)]
    assert all(text.startswith(b"GET /x HTTP/1.1\r\nHost: ") and b"01 Jun 2017" not in text for text in changed)
    assert 0 < sum(b"telltale" in text for text in changed) < 20


def test_prepared_data_is_keyed_by_content_and_labels(tmp_path):
    def key(name="a", last=b"x", **labels):
        (tmp_path / name).write_bytes(bytes(2 << 20) + last)
        return cache.of_captures([replace(LabelledCapture(tmp_path / name, "benign", "group"), **labels)])

    changes = {"last": b"y"}, {"category": "scan"}, {"group": "g"}, {"pure": False}, {"attackers": frozenset("a")}
    assert key() == key("moved") and len({key(), *(key(**change) for change in changes)}) == 6
    assert [cache.cached(tmp_path, "data", each, lambda n=n: n) for n, each in enumerate("aab")] == [0, 0, 2]


@pytest.mark.parametrize(
    ("edited", "is_stale"),
    [
        ("training/traffic/text.py", True),
        ("zeekml/features/__init__.py", True),
        ("training.image_trees.forest.py", False),
    ],
)
def test_prepared_data_is_keyed_by_the_code_that_it_depends_on(edited, is_stale, tmp_path):
    for package in ("training", "zeekml"):
        shutil.copytree(ROOT / package, tmp_path / package, ignore=shutil.ignore_patterns("models", "__pycache__"))
    script = (
        "from training.data import cache; from training.traffic import corpus; print(cache.of_code(corpus.generate))"
    )
    before = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
    with (tmp_path / edited).open("a") as file:
        file.write("CHANGED = 1\n")
    assert (subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path) != before) == is_stale


def test_held_back_generated_traffic_is_not_what_the_models_learnt_from(tmp_path):
    learnt, held = (generate(tmp_path, seed, every=1000) for seed in ("", UNSEEN_SEED))
    assert len(held) == 8 and not set(fingerprints(learnt)) & set(fingerprints(held))


@pytest.mark.parametrize("gap", [0.001, 0.2, 3])
def test_validation_cuts_windows_as_the_worker_does(gap, tmp_path):
    capture = LabelledCapture(
        write_pcap(tmp_path / "x.pcap", port_scan(0, "10.0.0.1", "10.0.0.2", 500, gap)), "scan", ""
    )
    (stream,) = [stream for stream in streams(extract_all([capture])) if stream.side == SOURCE]
    windows = Windows()
    served = [w for batch in batches(Capture(capture.path)) for w in windows.add(extract(batch)) if w.side == SOURCE]
    assert [window.parts for window in windows_of(stream)] == [window.parts for window in served] != []


def test_captures_for_evaluation_only_are_never_trained_on(office, tmp_path):
    shutil.copy(office, tmp_path / "b.pcap")
    (tmp_path / "m.csv").write_text(f"file,category,split,use\n{office},scan,train,train\nb.pcap,scan,train,evaluate\n")
    assert [capture.path for capture in training_captures(tmp_path / "m.csv")] == [office]
