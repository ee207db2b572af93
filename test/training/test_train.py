import json
from base64 import b64encode
from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers import SHORT, contacts, errors_m, rows, seafind

torch = pytest.importorskip("torch")
from safetensors.torch import save_file

from seafind_ros.camera.density import Density
from seafind_ros.camera.pictures import without_rim
from seafind_ros.camera.vae import Vae
from seafind_ros.errors import ModelError
from seafind_ros.inference.folder import GENERAL_MODEL
from seafind_ros.replay import replay
from seafind_ros.settings import InferenceSettings
from seafind_ros.sidescan.networks import Networks
from seafind_ros.simulation.recording import write_bag
from seafind_ros.training.backbone import Backbone
from seafind_ros.training.vae import Vae as TorchVae


@pytest.fixture(scope="module")
def clean_bag(tmp_path_factory):
    path = tmp_path_factory.mktemp("clean") / "dive"
    write_bag(replace(SHORT, targets=(), seed=1), path)
    return path


def test_a_site_model_finds_objects_that_it_never_saw(clean_bag, short_bag, tmp_path):
    model = tmp_path / "model"
    done = seafind("train", clean_bag, "-o", model, "--steps", 8)
    assert (done.returncode, done.stderr) == (0, "")
    assert sorted(file.name for file in model.iterdir()) == [
        "decoder.onnx",
        "density.npz",
        "encoder.int8.onnx",
        "encoder.onnx",
        "model.json",
    ]
    assert json.loads((model / "model.json").read_bytes())["trained_on"][-1].endswith("dive (11 frames)")
    assert (model / "encoder.onnx").read_bytes() != (GENERAL_MODEL / "encoder.onnx").read_bytes()
    assert b"site-packages" not in (model / "encoder.onnx").read_bytes()

    assert (
        seafind("run", short_bag, "--model", model, "-o", tmp_path / "out", without=["torch", "onnx"]).returncode == 0
    )
    found = contacts(tmp_path / "out")
    assert (len(found), max(errors_m(SHORT, found)) < 0.05) == (2, True)
    assert "exists already" in seafind("train", clean_bag, "-o", model).stderr


def test_feedback_adds_rejected_pictures_and_leaves_out_accepted_frames(clean_bag, tmp_path):
    replay(clean_bag, tmp_path / "out")
    names = [row["frame"] for row in rows(tmp_path / "out/frames.csv")]
    picture = b64encode(cv2.imencode(".jpg", np.full((60, 80, 3), 200, np.uint8))[1]).decode()
    judged = [
        {"dive": "a", "id": 1, "verdict": "accepted", "frames": names[:3]},
        {"dive": "a", "id": 2, "verdict": "rejected", "frames": names[3:5], "picture": picture},
    ]
    (review := tmp_path / "review.json").write_text(json.dumps({"format_version": 1, "contacts": judged}))
    assert seafind("train", clean_bag, "--feedback", review, "--steps", 2, "-o", tmp_path / "model").returncode == 0
    *_, frames, rejected = json.loads((tmp_path / "model/model.json").read_bytes())["trained_on"]
    assert (frames.endswith("dive (8 frames)"), rejected) == (True, "1 rejected pictures")


def test_a_backbone_loads_from_a_folder(clean_bag, tmp_path):
    with pytest.raises(ModelError, match="cannot load the backbone"):
        Backbone().load_pretrained(str(tmp_path))
    save_file(Backbone().state_dict(), tmp_path / "model.safetensors")
    assert seafind("train", clean_bag, "-o", tmp_path / "model", "--backbone", tmp_path, "--steps", 1).returncode == 0
    assert json.loads((tmp_path / "model/model.json").read_bytes())["backbone"] == str(tmp_path)


def test_onnx_runtime_and_torch_agree():
    picture = np.random.default_rng(0).integers(0, 255, (384, 512, 3), np.uint8)
    vae = TorchVae()
    vae.read(GENERAL_MODEL)
    with torch.no_grad():
        features, latent = vae.encoder(torch.from_numpy(without_rim(picture))[None])
        error = vae.decoder(latent, features)[1][0, 0].numpy()
    runtime = Vae(GENERAL_MODEL, (512, 384), InferenceSettings(provider="cpu", quantised=False))
    assert runtime(picture, Density.empty(208)).error == pytest.approx(error, abs=0.05)


def test_the_sidescan_networks_are_fine_tuned_from_the_shipped_ones(tmp_path):
    cv2.imwrite(str(tmp_path / "pass.png"), np.random.default_rng(0).integers(1, 4000, (300, 300), np.uint16))
    done = seafind("train-sidescan", tmp_path, "-o", tmp_path / "model", "--steps", 2)
    assert (done.returncode, done.stderr) == (0, "")
    raster = np.random.default_rng(1).integers(110, 146, (90, 130), np.uint8)
    raster[40:50, 50:58], raster[40:50, 58:78] = 190, 40
    shipped, tuned = (Networks(model, InferenceSettings()).objects(raster)[0] for model in (None, tmp_path / "model"))
    assert tuned[:2] == pytest.approx([54, 45], abs=4)
    assert 0 < abs(tuned[2] - shipped[2]) < 1.5
