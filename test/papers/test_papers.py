from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers import SHORT, contacts, errors_m, rows, seafind, settings

pytest.importorskip("torch")
from seafind_ros.compare import compare
from seafind_ros.core.errors import ModelError
from seafind_ros.papers import difference, latents
from seafind_ros.replay import replay
from seafind_ros.sidescan.chain import open_chain
from seafind_ros.simulation.noise import blotches
from seafind_ros.simulation.recording import write_bag
from seafind_ros.simulation.survey import Target

PANEL = replace(SHORT, targets=(Target("box", 6.0, 0.0, 0.35, (1, 1, 1)),), habitats=("mud",), line_length_m=12)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    write_bag(replace(PANEL, targets=(), seed=1), folder / "clean")
    write_bag(PANEL, folder / "dive")
    options = ["--set", "camera.method=l2", "--set", "paper.latent_size=8", "--steps", 4]
    done = seafind("train", folder / "clean", "-o", folder / "model", *options)
    assert done.stderr == ""
    assert done.returncode == 0
    return folder


@pytest.mark.parametrize("method", ["l2", "region"])
def test_the_pixel_vae_finds_a_bright_panel_as_in_the_paper(site, tmp_path, method):
    replay(site / "dive", tmp_path, site / "model", settings(camera__method=method, paper__error_percentile=90))
    assert errors_m(PANEL, contacts(tmp_path)[:1] or rows(tmp_path / "detections.csv"))[0] < 0.15


def test_the_joint_rule_reports_only_what_both_of_its_halves_do(site, tmp_path):
    reported = {}
    for method in ("region", "kde", "joint", "dbscan"):
        replay(site / "dive", tmp_path / method, site / "model", settings(camera__method=method))
        reported[method] = {row["frame"] for row in rows(tmp_path / method / "detections.csv")}
    assert reported["joint"] == reported["region"] & reported["kde"]
    assert len(reported["kde"]) == 9  # a fifth of 45 frames
    assert len(reported["dbscan"]) <= 23


def test_both_densities_single_out_a_stray_point():
    points = np.vstack([np.random.default_rng(0).normal(0, 1, (60, 2)), [[12, 12]]])
    assert latents.kde_rarity(points).argmax() == 60
    assert latents.dbscan_noise(points)[60]
    assert latents.dbscan_noise(points).mean() < 0.3


@pytest.mark.parametrize("seed", range(8))
def test_evenly_spread_points_are_mostly_not_noise(seed):
    assert latents.dbscan_noise(np.random.default_rng(seed).uniform(size=(20, 2))).mean() <= 0.5


@pytest.fixture(scope="module")
def passes():
    ground = 128 + 25 * blotches(np.random.default_rng(0), (340, 340), 12, 0.7)
    before, after = (
        ground.clip(1, 255).astype(np.uint8)[y : y + 256, x : x + 256].copy() for x, y in ((40, 40), (34, 49))
    )
    after[100:112, 100:110], after[100:112, 110:128] = 250, 10
    return before, after


@pytest.fixture(scope="module")
def networks(tmp_path_factory, passes):
    folder = tmp_path_factory.mktemp("networks")
    cv2.imwrite(str(folder / "pass.png"), passes[0])
    done = seafind("train-sidescan", folder, "-o", folder / "model", "--paper", "--steps", 3)
    assert done.stderr == ""
    assert done.returncode == 0
    return folder / "model"


@pytest.mark.parametrize("alignment", ["orb", "tvl1", "voxelmorph", "lku", "pix2pix", "tvl1_lku"])
def test_each_alignment_recovers_a_shift(passes, networks, alignment):
    found, aligned = open_chain(networks, settings(sidescan__alignment=alignment)).align(
        passes[0], np.pad(passes[1], 40)
    )
    assert np.median(found.flow, axis=(0, 1)) == pytest.approx([6, -9], abs=1)
    assert aligned.shape == passes[0].shape
    if alignment in ("orb", "tvl1"):  # three steps teach the networks nothing
        assert difference.active(passes[0], aligned, 1.0).mean() < 0.02


def test_the_difference_detector_filters_by_size_and_asks_its_classifier(passes):
    before, after = passes[0], passes[0].copy()
    after[100:112, 100:110], after[20:23, 20:60], after[150:200, 150:200] = 255, 255, 255
    gone, new = difference.changes(before, after, 1.5, lambda snippet: snippet[20:28, 20:28].mean())
    assert gone == []
    assert [(found.x_px, found.y_px) for found in new] == [pytest.approx((104.5, 105.5), abs=2)]


def test_the_papers_chain_runs_in_compare_and_names_a_missing_network(passes, networks, tmp_path):
    for name, raster in zip(("before.png", "after.png"), passes, strict=True):
        cv2.imwrite(str(tmp_path / name), raster)
    chosen = settings(sidescan__alignment="orb", sidescan__detector="difference", sidescan__min_confidence=0.1)
    changes = compare(tmp_path / "before.png", tmp_path / "after.png", tmp_path, None, networks, chosen).changes
    assert min(np.hypot(change.x - 108, change.y - 115) for change in changes) < 12
    with pytest.raises(ModelError, match="train-sidescan --paper"):
        open_chain(None, chosen)
