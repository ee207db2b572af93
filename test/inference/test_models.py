import json
import os
import shutil

import numpy as np
import pytest
from helpers import settings

from seafind_ros.camera.detector import Detector
from seafind_ros.core.errors import ModelError
from seafind_ros.inference.folder import GENERAL_MODEL


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("encoder.onnx", None, "it has no encoder.onnx"),
        ("encoder.int8.onnx", b"junk", "encoder.int8.onnx is damaged"),
        ("deep_decoder.onnx", None, "it has no deep_decoder.onnx"),
        ("deep_encoder.weights", b"junk", "deep_encoder.int8.onnx is damaged"),
        ("examples.npz", b"junk", "examples.npz is damaged"),
        ("density.npz", None, "density.npz does not exist"),
        ("density.npz", b"junk", "density.npz is damaged"),
        ("model.json", b"{", "model.json is damaged"),
        ("model.json", json.dumps({"format_version": 3}).encode(), "model format 3"),
    ],
)
def test_a_wrong_model_folder_is_refused_by_name(tmp_path, name, content, message):
    model = shutil.copytree(GENERAL_MODEL, tmp_path / "model")
    (model / name).unlink()
    if content:
        (model / name).write_bytes(content)
    with pytest.raises(ModelError, match=message):
        Detector(model, settings())


@pytest.mark.parametrize("name", ["encoder.onnx", "deep_encoder.weights"])
def test_a_graph_from_another_model_is_refused(tmp_path, name):
    model = shutil.copytree(GENERAL_MODEL, tmp_path / "model")
    content = bytearray((model / name).read_bytes())
    content[len(content) // 2] ^= 1
    (model / name).write_bytes(content)
    with pytest.raises(ModelError, match="the model's graphs are damaged"):
        Detector(model, settings())


def test_opening_a_model_never_unpickles(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    model = shutil.copytree(GENERAL_MODEL, tmp_path / "model")
    np.savez(model / "density.npz", format_version=np.array([Trap()]))
    with pytest.raises(ModelError, match=r"density\.npz is damaged"):
        Detector(model, settings())
    assert not (tmp_path / "ran").exists()


def test_shipped_models_are_small():
    assert sum(file.stat().st_size for file in GENERAL_MODEL.parent.glob("*/*")) < 50e6


def test_the_runtime_sends_no_telemetry():
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
