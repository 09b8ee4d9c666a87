import json
import shutil

import numpy as np
import onnx
import pytest

from zeekml import __version__, bundled
from zeekml.errors import ModelError
from zeekml.features.windows import ROW, Window
from zeekml.scoring.calibration import Calibration
from zeekml.scoring.models import Model, Models, runtime

OWN_MODEL = """
<ir_version: 9, opset_import: ["" : 18]>
brightness (uint8[n, 28, 28] image) => (float[n] score) <int64[2] axes = {1, 2}, float white = {255}> {
    grey = Cast<to = 1>(image)
    mean = ReduceMean<keepdims = 0>(grey, axes)
    score = Div(mean, white)
}"""
METADATA = {"format": 1, "feature_version": 1, "kind": "session", "name": "own", "threshold": 0.5}


def own_model(folder, text=OWN_MODEL, **changes):
    model = onnx.parser.parse_model(text)
    fields = {key: value for key, value in (METADATA | changes).items() if value is not None}
    onnx.helper.set_model_props(model, {"zeekml": json.dumps(fields)})
    onnx.save(model, folder / "session.onnx")
    return folder


def test_an_own_model_in_format_1_runs_beside_the_default_window_model(tmp_path):
    models = Models.load(own_model(tmp_path))
    assert models.session.score_sessions({"image": np.full((2, 28, 28), 51, np.uint8)}).score.tolist() == [0.2, 0.2]
    assert models.window.digest == Models.load().window.digest


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"feature_version": 2}, "feature version 2"),
        ({"format": 9}, "format 9"),
        ({"threshold": None}, "lacks 'threshold'"),
        ({"threshold": "high"}, "wrong type"),
        ({"text": OWN_MODEL.replace("score", "result")}, "no output named 'score'"),
        ({"text": OWN_MODEL.replace("Div", "Add")}, "between 0 and 1"),
        ({"text": OWN_MODEL.replace("image", "pixels")}, "inputs must include 'image'"),
    ],
)
def test_a_bad_model_is_refused_with_the_cause(changes, cause, tmp_path):
    with pytest.raises(ModelError, match=cause):
        Models.load(own_model(tmp_path, **changes))


def test_a_model_of_the_other_kind_is_refused(tmp_path):
    shutil.copy(bundled.MODELS / "window.onnx", tmp_path / "session.onnx")
    with pytest.raises(ModelError, match="it is a window model"):
        Models.load(tmp_path)


def test_cropping_blank_rows_changes_no_score():
    rng = np.random.default_rng(0)
    payload = rng.choice(np.frombuffer(b"GET /\r\nHost: \0\0\x01\xc0\x0c", np.uint8), (300, 784))
    payload *= np.arange(784) < rng.choice([1, 27, 28, 29, 56, 400, 784], (300, 1))
    inputs = {
        "image": payload.reshape(-1, 28, 28),
        "packets": rng.random((300, 32, 4), np.float32),
        "flow": np.ones((300, 78), np.float32),
    }
    path = bundled.MODELS / "session.onnx"
    whole = runtime(path.read_bytes()).run(["score"], inputs)[0]
    np.testing.assert_allclose(Model(path, "session").score_sessions(inputs).score, whole, atol=1e-6)


def test_extreme_features_give_a_score():
    rows = np.zeros(56, ROW)
    rows["flow"], rows["start"] = 3e38, np.arange(56) << 50
    windows = [Window.of(0, rows)]
    assert 0 <= Models.load().window.score_windows(windows).score[0] <= 1


def test_a_calibration_in_format_1_opens_but_only_for_its_models(tmp_path):
    models = Models.load()
    stored = {
        "format": 1, "session_model": models.session.digest, "window_model": models.window.digest,
        "session_threshold": 0.9, "window_threshold": 0.99, "score_shares": [1] + [0] * 11, "basis": {"days": 2},
    }  # fmt: skip
    (tmp_path / "c.json").write_text(json.dumps(stored), "utf-8-sig")
    assert Calibration.load(tmp_path / "c.json", models).session_threshold == 0.9
    with pytest.raises(ModelError, match="other models"):
        Calibration.load(tmp_path / "c.json", Models.load(own_model(tmp_path)))


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"format": 2}', "[" * 100_000])
def test_a_bad_calibration_is_refused(text, tmp_path):
    (tmp_path / "c.json").write_text(text)
    with pytest.raises(ModelError, match="not a usable calibration"):
        Calibration.load(tmp_path / "c.json", Models.load())


def test_the_scripts_have_the_packages_version():
    assert f'const version = "{__version__}";' in (bundled.SCRIPTS / "zeekml" / "main.zeek").read_text()
