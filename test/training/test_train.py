import json
from base64 import b64encode
from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers import SHORT, contacts, errors_m, records, seafind, search, settings, showing, stereo_frames

torch = pytest.importorskip("torch")
from safetensors.torch import save_file

from seafind_ros.camera.density import Gaussian
from seafind_ros.camera.detector import Detector
from seafind_ros.camera.fine import FineVae
from seafind_ros.core.errors import DiveError
from seafind_ros.core.progress import silent
from seafind_ros.core.settings import InferenceSettings, Settings
from seafind_ros.inference.folder import GENERAL_MODEL
from seafind_ros.replay import replay
from seafind_ros.sidescan.networks import Networks
from seafind_ros.simulation.animals import barrel_sponge, star
from seafind_ros.simulation.artefacts import box
from seafind_ros.simulation.painting import Finish, paint
from seafind_ros.simulation.recording import write_bag
from seafind_ros.simulation.seabed import sand
from seafind_ros.sources.labels import read_boxes
from seafind_ros.training import fine_vae
from seafind_ros.training.backbone import Backbone
from seafind_ros.training.camera import train_site
from seafind_ros.training.export import read_weights
from seafind_ros.training.frames import read_frames
from seafind_ros.training.scenes import scene

CENTRE_PX, LENGTH_PX = (300, 180), 110


@pytest.fixture(scope="module")
def clean_bag(tmp_path_factory):
    path = tmp_path_factory.mktemp("clean") / "dive"
    write_bag(replace(SHORT, targets=(), seed=1), path)
    return path


def photograph(seed, shape=None):
    rng = np.random.default_rng(seed)
    picture, colour = sand(rng, (384, 512)), np.array([0.35, 0.5, 0.7], np.float32)
    if shape:
        paint(rng, picture, shape, CENTRE_PX, LENGTH_PX, rng.uniform(0, 7), Finish(colour, colour * 0.4))
    return cv2.convertScaleAbs(picture, alpha=255)


def write_folder(path, shapes):
    path.mkdir()
    for seed, shape in enumerate(shapes):
        cv2.imwrite(str(path / f"{seed}.png"), photograph(seed, shape))
    return path


def results(model, shape, seeds=(50, 51, 52)):
    """On frames that no training saw."""
    stereo_frame = replace(
        stereo_frames(records(replace(SHORT, line_length_m=0.3)))[0], lens=None, rig=None, has_pose=False
    )
    detector = Detector(model, settings(density__frozen=True))
    return search([showing(stereo_frame, photograph(seed, shape)) for seed in seeds], detector)


def boxed(model, shape):
    return sum(bool(frame.observations) for frame in results(model, shape))


def write_review(path, verdict, shape):
    (x, y), half = CENTRE_PX, round(0.75 * LENGTH_PX + 12)
    entries = []
    for seed in (20, 21, 22):
        thumbnail = cv2.resize(photograph(seed, shape)[y - half : y + half, x - half : x + half], (160, 160))
        picture = b64encode(cv2.imencode(".jpg", thumbnail)[1]).decode()
        entries.append({"dive": "a", "id": seed, "verdict": verdict, "frames": ["0.png"], "picture": picture})
    path.write_text(json.dumps({"format_version": 1, "contacts": entries}))
    return path


def trained_on(model):
    return json.loads((model / "model.json").read_bytes())["trained_on"]


def test_a_site_model_finds_objects_that_it_never_saw(clean_bag, short_bag, tmp_path):
    model = tmp_path / "model"
    done = seafind("train", clean_bag, "-o", model)
    assert done.stderr == ""
    assert done.returncode == 0
    assert trained_on(model)[-1].endswith("dive (11 frames)")
    assert (model / "density.npz").read_bytes() != (GENERAL_MODEL / "density.npz").read_bytes()

    done = seafind("run", short_bag, "--model", model, "-o", tmp_path / "out", without=["torch", "onnx", "sklearn"])
    assert done.returncode == 0
    found = contacts(tmp_path / "out")
    assert len(found) == 2
    assert max(errors_m(SHORT, found)) < 0.05
    assert "exists already" in seafind("train", clean_bag, "-o", model).stderr


def test_labels_teach_what_the_user_looks_for_and_cost_nothing_that_was_found(tmp_path):
    dive = write_folder(tmp_path / "dive", [star] * 4 + [None] * 6)
    lines = [f"{seed}.PNG;355;235;245;125" for seed in range(4)]  # with the corners the other way round
    (tmp_path / "labels.csv").write_text("\n".join(["Frame;x0;y0;x1;y1", *lines, "elsewhere.png;1;1;9;9"]))
    done = seafind("train", dive, "--labels", tmp_path / "labels.csv", "-o", tmp_path / "model")
    assert done.returncode == 0
    assert "1 labels were left out" in done.stderr
    assert trained_on(tmp_path / "model")[-1] == "4 labelled boxes"
    assert boxed(None, star) == 0
    assert boxed(tmp_path / "model", star) == 3
    assert boxed(tmp_path / "model", box) == 3
    assert boxed(tmp_path / "model", None) == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("9.png,1,1,9,9", r"line 2: the dives have no frame 9\.png"),
        ("0.png,600,1,700,9", "line 2: the box is empty, or lies outside the frame's 512 x 384 pixels"),
        ("0.png,0.1,0.1,0.5,0.5", "line 2: the box is empty"),
        ("", "holds no boxes"),
    ],
)
def test_labels_that_fit_no_frame_are_refused(tmp_path, line, message):
    labels = tmp_path / "labels.csv"
    labels.write_text(f"frame,x0,y0,x1,y1\n{line}\n")
    dive = write_folder(tmp_path / "dive", [None])
    with pytest.raises(DiveError, match=message):
        train_site([dive], tmp_path / "model", Settings(), silent, read_boxes(labels))
    assert not (tmp_path / "model").exists()


def test_accepted_contacts_teach_it_too_and_their_frames_are_not_seabed(tmp_path):
    dive, review = write_folder(tmp_path / "dive", [None] * 7), write_review(tmp_path / "review.json", "accepted", star)
    assert seafind("train", dive, "--feedback", review, "-o", tmp_path / "model").returncode == 0
    *_, frames, pictures = trained_on(tmp_path / "model")
    assert frames.endswith("dive (6 frames)")
    assert pictures == "3 accepted pictures"
    assert boxed(tmp_path / "model", star) == 3


def test_what_was_rejected_is_no_longer_boxed_and_other_things_still_are(tmp_path):
    review = write_review(tmp_path / "review.json", "rejected", barrel_sponge)
    dive = write_folder(tmp_path / "dive", [None] * 5)
    assert seafind("train", dive, "--feedback", review, "-o", tmp_path / "model").returncode == 0
    assert boxed(None, barrel_sponge) == 3
    assert boxed(tmp_path / "model", barrel_sponge) == 0
    assert boxed(tmp_path / "model", box) == 3


def test_reading_frames_reports_where_a_dive_is_cut_off(clean_bag, tmp_path):
    (whole,) = clean_bag.glob("*.mcap")
    (tmp_path / "cut.mcap").write_bytes(whole.read_bytes()[: whole.stat().st_size * 2 // 3])
    remarks = []
    read_frames(tmp_path / "cut.mcap", 64, Settings(), report=remarks.append)
    assert "cut.mcap" in " ".join(remarks)


def dino_weights():
    """Random ones, in the layout of transformers."""
    shapes = {
        "embeddings.cls_token": (1, 1, 384),
        "embeddings.position_embeddings": (1, 1370, 384),
        "embeddings.patch_embeddings.projection.weight": (384, 3, 14, 14),
        "embeddings.patch_embeddings.projection.bias": (384,),
    }
    layers = {f"attention.attention.{part}": (384, 384) for part in ("query", "key", "value")}
    layers |= {"attention.output.dense": (384, 384), "mlp.fc1": (1536, 384), "mlp.fc2": (384, 1536)}
    for block in (f"encoder.layer.{number}" for number in range(12)):
        for name, shape in (layers | {"norm1": (384,), "norm2": (384,)}).items():
            shapes |= {f"{block}.{name}.weight": shape, f"{block}.{name}.bias": shape[:1]}
        shapes |= {f"{block}.layer_scale{number}.lambda1": (384,) for number in (1, 2)}
    torch.manual_seed(0)
    return {name: 0.05 * torch.randn(shape) for name, shape in shapes.items()}


@pytest.mark.parametrize(
    ("weights", "key", "rebuilt", "kept"),
    [
        (lambda: Backbone().state_dict(), "backbone", "encoder.onnx", "deep_decoder.onnx"),
        (dino_weights, "deep_backbone", "deep_decoder.onnx", "encoder.onnx"),
    ],
)
def test_a_backbone_rebuilds_its_own_vae(tmp_path, weights, key, rebuilt, kept):
    dive, model = write_folder(tmp_path / "dive", [None] * 2), tmp_path / "model"
    (tmp_path / "litter").mkdir()
    cv2.imwrite(str(tmp_path / "litter/can.png"), np.full((40, 60, 4), 255, np.uint8))
    save_file(weights(), tmp_path / "model.safetensors")
    done = seafind("train", dive, "-o", model, "--backbone", tmp_path, "--cutouts", tmp_path / "litter", "--steps", 2)
    assert done.stderr == ""
    assert done.returncode == 0
    assert json.loads((model / "model.json").read_bytes())[key] == str(tmp_path)
    assert trained_on(model)[-1] == "litter (1 cut-outs)"
    assert (model / rebuilt).read_bytes() != (GENERAL_MODEL / rebuilt).read_bytes()
    assert (model / kept).read_bytes() == (GENERAL_MODEL / kept).read_bytes()
    assert b"site-packages" not in (model / rebuilt).read_bytes()
    assert replay(dive, tmp_path / "out", model).tally["searched"] == 2


def test_a_wrong_backbone_is_refused_by_name(tmp_path):
    dive = write_folder(tmp_path / "dive", [None])
    assert "cannot load the backbone" in seafind("train", dive, "-o", tmp_path / "a", "--backbone", tmp_path).stderr
    for weights in ({"other": torch.zeros(1)}, Backbone().state_dict() | {"bn1.weight": torch.zeros(3)}):
        save_file(weights, tmp_path / "model.safetensors")
        assert "neither a ResNet-18" in seafind("train", dive, "-o", tmp_path / "a", "--backbone", tmp_path).stderr


def test_scenes_label_what_they_paint_and_nothing_else():
    sites, litter = [[photograph(0)]], [np.full((40, 60, 4), 255, np.uint8)]
    clean, littered = (
        [scene(np.random.default_rng(seed), sites, (256, 192), objects, litter) for seed in range(40)]
        for objects in (0, 2)
    )
    assert not any(one.made.any() for one in clean)
    assert sum(one.made.any() for one in littered) > 30
    assert 5 < sum(one.overlay.any() for one in clean) < 20
    assert all(np.isfinite(one.made).all() for one in littered)


def test_onnx_runtime_and_torch_agree_on_the_fine_vae():
    picture = np.random.default_rng(0).integers(0, 255, (384, 512, 3), np.uint8)
    vae = fine_vae.FineVae()
    read_weights(vae.encoder, GENERAL_MODEL / "encoder.onnx")
    read_weights(vae.decoder, GENERAL_MODEL / "decoder.onnx")
    with torch.no_grad():
        features, latent = vae.encoder(torch.from_numpy(picture)[None])
        error = vae.decoder(latent, features)[1][0, 0].numpy()
    runtime = FineVae(GENERAL_MODEL, InferenceSettings(provider="cpu", quantised=False))
    scores = runtime.score(runtime.encode([picture])[0], Gaussian.empty("", runtime.size))
    assert scores.error == pytest.approx(error, abs=0.05)


def test_the_sidescan_networks_are_fine_tuned_from_the_shipped_ones(tmp_path):
    cv2.imwrite(str(tmp_path / "pass.png"), np.random.default_rng(0).integers(1, 4000, (300, 300), np.uint16))
    done = seafind("train-sidescan", tmp_path, "-o", tmp_path / "model", "--steps", 2)
    assert done.stderr == ""
    assert done.returncode == 0
    raster = np.random.default_rng(1).integers(110, 146, (90, 130), np.uint8)
    raster[40:50, 50:58], raster[40:50, 58:78] = 190, 40
    shipped, tuned = (Networks(model, InferenceSettings()).objects(raster)[0] for model in (None, tmp_path / "model"))
    assert tuned.position_px == pytest.approx([54, 45], abs=4)
    assert 0 < abs(tuned.log_odds - shipped.log_odds) < 1.5
