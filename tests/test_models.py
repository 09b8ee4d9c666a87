import json
import shutil

import numpy as np
import onnx
import pytest

from tests import tiny
from tests.support import settings
from zeekml import __version__, bundled
from zeekml.errors import ModelError
from zeekml.features.images import window_images
from zeekml.features.windows import ROW, Window, stack
from zeekml.scoring.calibration import Calibration
from zeekml.scoring.models import Models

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
        ({"feature_version": 3}, "feature version 3"),
        ({"format": 9}, "format 9"),
        ({"threshold": None}, "lacks 'threshold'"),
        ({"threshold": "high"}, "wrong type"),
        ({"text": OWN_MODEL.replace("score", "result")}, "no output named 'score'"),
        ({"text": OWN_MODEL.replace("Div", "Add")}, "between 0 and 1"),
        ({"text": OWN_MODEL.replace("image", "pixels")}, "inputs must be among"),
    ],
)
def test_a_bad_model_is_refused_with_the_cause(changes, cause, tmp_path):
    with pytest.raises(ModelError, match=cause):
        Models.load(own_model(tmp_path, **changes))


def test_a_model_of_the_other_kind_is_refused(tmp_path):
    shutil.copy(bundled.MODELS / "window.onnx", tmp_path / "session.onnx")
    with pytest.raises(ModelError, match="it is a window model"):
        Models.load(tmp_path)


def test_extreme_features_reach_a_window_model_within_their_range():
    rows = np.zeros(56, ROW)
    rows["flow"], rows["start"] = np.tile([[3e38], [-1]], (28, 1)), np.arange(56) << 50
    stacked = stack([Window.of(0, rows)])
    image = window_images(Models.load().window.metadata.scaler(stacked.flow))
    assert (image.min(), image.max()) == pytest.approx((-1, 1)) and np.isfinite(stacked.context).all()


def test_a_calibration_holds_for_the_models_that_it_was_made_with(tmp_path):
    digests = {f"{kind}_model": getattr(settings().models, kind).digest for kind in ("session", "window")}
    stored = {"format": 1, **digests, "session_threshold": 0.95, "window_threshold": 1, "score_shares": [1] + [0] * 11}
    (tmp_path / "c.json").write_text(json.dumps(stored), "utf-8-sig")
    shutil.copy(tiny.MODELS / "window.onnx", tmp_path)
    same, changed = (settings(models, calibration=tmp_path / "c.json") for models in (tiny.MODELS, own_model(tmp_path)))
    assert (same.threshold("session"), same.threshold("window"), same.doubts()) == (0.95, 1, [])
    assert (changed.threshold("session"), changed.threshold("window"), len(changed.doubts())) == (0.5, 1, 1)


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"format": 2}', "[" * 100_000])
def test_a_bad_calibration_is_refused(text, tmp_path):
    (tmp_path / "c.json").write_text(text)
    with pytest.raises(ModelError, match="not a usable calibration"):
        Calibration.load(tmp_path / "c.json")


def test_the_scripts_have_the_packages_version():
    assert f'const version = "{__version__}";' in (bundled.SCRIPTS / "zeekml" / "main.zeek").read_text()
