import json
import os
import shutil

import numpy as np
import pytest
from helpers import settings

from seafind_ros.camera.detector import Detector
from seafind_ros.errors import ModelError
from seafind_ros.inference.folder import GENERAL_MODEL


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("encoder.onnx", None, "it has no encoder.onnx"),
        ("encoder.onnx", b"junk", "encoder.onnx is damaged"),
        ("density.npz", b"junk", "density.npz is damaged"),
        ("model.json", b"{", "model.json is damaged"),
        ("model.json", json.dumps({"format_version": 2}).encode(), "model format 2"),
    ],
)
def test_a_wrong_model_folder_is_refused_by_name(tmp_path, name, content, message):
    model = shutil.copytree(GENERAL_MODEL, tmp_path / "model")
    (model / name).unlink()
    if content:
        (model / name).write_bytes(content)
    with pytest.raises(ModelError, match=message):
        Detector(model, settings())


def test_requiring_a_gpu_gives_one_that_agrees_with_the_cpu_or_an_error():
    cpu, best = Detector(None, settings(inference__provider="cpu")).vae, Detector(None, settings()).vae
    if best.provider == "cpu":
        with pytest.raises(ModelError, match="require_gpu asks for tensorrt or cuda"):
            Detector(None, settings(inference__require_gpu=True))
    else:
        picture = np.random.default_rng(0).integers(0, 255, (336, 448, 3), np.uint8)
        assert best(picture).error == pytest.approx(cpu(picture).error, abs=0.1)


def test_shipped_models_are_small_and_the_runtime_sends_no_telemetry():
    assert sum(file.stat().st_size for file in GENERAL_MODEL.parent.glob("*/*")) < 20e6
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
