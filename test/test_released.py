"""What release 0.1.0 stored still opens. Its own code, taken from the repo's history, writes the files."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import SHORT, contacts, coverage, metres_between, place, rows, seafind, settings

from seafind_ros.camera.detector import Detector
from seafind_ros.replay import replay
from seafind_ros.simulation.recording import write_bag

RELEASE = "f4458a8"


@pytest.fixture(scope="module")
def released(built_once, short_bag):
    """A site model, and the results of a dive with it and of one with the general model."""
    pytest.importorskip("torch")
    git = shutil.which("git") or pytest.skip("git is not installed")
    archive = subprocess.run([git, "archive", RELEASE], cwd=Path(__file__).parents[1], capture_output=True, check=False)
    if archive.returncode:
        pytest.skip("this copy of the repo has no history")

    def build(folder):
        (code := folder / "code").mkdir(parents=True)
        subprocess.run([shutil.which("tar"), "-x"], input=archive.stdout, cwd=code, check=True)
        write_bag(replace(SHORT, targets=(), line_length_m=1), folder / "clean")
        for arguments in (
            ("train", folder / "clean", "--steps", "1", "-o", folder / "site"),
            ("run", short_bag, "--model", folder / "site", "-o", folder / "with-site"),
            ("run", short_bag, "-o", folder / "with-general"),
        ):
            command = [sys.executable, "-m", "seafind_ros.cli", *arguments]
            subprocess.run(command, cwd=code, env=os.environ | {"PYTHONPATH": str(code)}, check=True)

    return built_once("released", build)


def test_a_site_model_gives_the_contacts_that_it_gave(released, short_bag, tmp_path):
    replay(short_bag, tmp_path, released / "site")
    then, now = (sorted(map(place, contacts(out))) for out in (released / "with-site", tmp_path))
    assert len(now) == len(then) == 2
    assert max(map(metres_between, then, now)) < 0.02


@pytest.mark.parametrize("model", ["site", "general"])
def test_a_density_is_restored_whole(released, model):
    (path,) = (released / f"with-{model}").glob("density-*.npz")
    detector = Detector(released / "site" if model == "site" else None, settings(density__restore=str(path)))
    restored = detector.density.gaussians["fine"]
    with np.load(path) as stored:
        assert stored["format_version"] == 1
        assert restored.frames == stored["frames"] > 10
        assert (restored.moment == stored["moment"]).all()


def test_a_dives_store_is_migrated_and_loses_nothing(released, tmp_path):
    then = released / "with-general"
    now = shutil.copytree(then, tmp_path / "out")
    for _ in range(2):  # the second opens what the first migrated
        assert seafind("report", now).returncode == 0
    assert contacts(now) == contacts(then)
    assert coverage(now) == [part | {"smallest_m": None} for part in coverage(then)]
    for table in ("frames.csv", "detections.csv"):
        for old, new in zip(rows(then / table), rows(now / table), strict=True):
            assert old.items() <= new.items()
