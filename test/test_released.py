"""What release 0.1.0 stored still opens. Its own code, taken from the repo's history, writes the files."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import astuple, replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import (
    NEW,
    SHORT,
    STAYS,
    assert_changes,
    contacts,
    coverage,
    metres_between,
    place,
    rows,
    seafind,
    settings,
    sonar_survey,
)

from seafind_ros.camera.detector import Detector
from seafind_ros.replay import replay
from seafind_ros.sidescan.baseline import Baseline
from seafind_ros.simulation.recording import write_bag

RELEASE = "f4458a8"


@pytest.fixture(scope="module")
def released_seafind(built_once):
    """Runs the release's own command."""
    git = shutil.which("git") or pytest.skip("git is not installed")
    archive = subprocess.run([git, "archive", RELEASE], cwd=Path(__file__).parents[1], capture_output=True, check=False)
    if archive.returncode:
        pytest.skip("this copy of the repo has no history")

    def unpack(folder):
        subprocess.run([shutil.which("tar"), "-x"], input=archive.stdout, cwd=folder, check=True)

    code = built_once("released-code", unpack)

    def run(*arguments):
        command = [sys.executable, "-m", "seafind_ros.cli", *arguments]
        subprocess.run(command, cwd=code, env=os.environ | {"PYTHONPATH": str(code)}, check=True)

    return run


@pytest.fixture(scope="module")
def released(built_once, released_seafind, short_bag):
    """A site model, and the results of a dive with it and of one with the general model."""
    pytest.importorskip("torch")

    def build(folder):
        write_bag(replace(SHORT, targets=(), line_length_m=1), folder / "clean")
        released_seafind("train", folder / "clean", "--steps", "1", "-o", folder / "site")
        released_seafind("run", short_bag, "--model", folder / "site", "-o", folder / "with-site")
        released_seafind("run", short_bag, "-o", folder / "with-general")

    return built_once("released", build)


@pytest.fixture(scope="module")
def released_baseline(built_once, released_seafind, baseline):
    """Of the same survey as `baseline`."""
    bag = baseline.parent / "bag"
    return (
        built_once("released-baseline", lambda folder: released_seafind("baseline", bag, "-o", folder / "old")) / "old"
    )


def test_a_baseline_opens_with_every_tile_and_object(released_baseline):
    with closing(sqlite3.connect(released_baseline / "baseline.sqlite")) as db:
        stored = db.execute("SELECT id, objects, png FROM tiles").fetchall()
    with closing(Baseline(released_baseline)) as opened:
        assert opened.check() == len(stored)
        for number, objects, png in stored:
            tile, found = opened.tile(number)
            assert np.array_equal(tile.levels, cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_GRAYSCALE))
            drawn = [astuple(one) for one in tile.grid.drawn(found)]
            assert np.ravel(drawn) == pytest.approx(np.ravel(json.loads(objects)))
    assert sum(len(json.loads(objects)) for _, objects, _ in stored) > len(STAYS)


def test_a_baseline_still_shows_what_has_changed(released_baseline, tmp_path):
    survey = sonar_survey((*STAYS, NEW), bias_m=(2, 1))
    write_bag(survey, tmp_path / "repeat")
    replay(tmp_path / "repeat", tmp_path / "out", baseline=released_baseline)
    assert_changes(survey, contacts(tmp_path / "out"))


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
    for old, new in zip(contacts(then), contacts(now), strict=True):
        assert old.items() <= new.items()
    assert coverage(now) == [part | {"smallest_m": None} for part in coverage(then)]
    for table in ("frames.csv", "detections.csv"):
        for old, new in zip(rows(then / table), rows(now / table), strict=True):
            assert old.items() <= new.items()


def test_a_review_outlasts_a_new_run_whether_or_not_it_was_stored(released, released_seafind, short_bag, tmp_path):
    out = shutil.copytree(released / "with-general", tmp_path / "out")
    then = contacts(out)
    for contact, name in zip(then, ("stored", "unstored"), strict=True):
        judged = {"dive": contact["dive"], "id": contact["id"], "verdict": "accepted", "note": name}
        (tmp_path / name).write_text(json.dumps({"format_version": 1, "contacts": [judged]}))
    released_seafind("report", out, "--review", tmp_path / "stored")
    replay(short_bag, out)
    assert seafind("report", out, "--review", tmp_path / "unstored", without=("torch", "sklearn")).returncode == 0
    now = {contact["note"]: contact for contact in contacts(out) if contact["verdict"] == "accepted"}
    assert metres_between(place(now["stored"]), place(then[0])) < 0.1
    assert metres_between(place(now["unstored"]), place(then[1])) < 0.1


def test_a_campaign_becomes_a_site_and_loses_no_verdict(released_seafind, short_bag, tmp_path):
    """One review was stored in a dive that was then run again, and the other was only exported."""
    again, site = shutil.copytree(short_bag, tmp_path / "again"), tmp_path / "site"
    released_seafind("run", short_bag, again, "--jobs", "1", "-o", site)

    def review(name, contact, verdict):
        judged = {"dive": contact["dive"], "id": contact["id"], "verdict": verdict, "note": name}
        (tmp_path / name).write_text(json.dumps({"format_version": 1, "contacts": [judged]}))
        return tmp_path / name

    box, _ = sorted(contacts(site / "dives/again"), key=lambda contact: contact["longitude"])
    _, ring = sorted(contacts(site / "dives/dive"), key=lambda contact: contact["longitude"])
    released_seafind("report", site / "dives/again", "--review", review("stored", box, "accepted"))
    (site / "dives/again/done.json").unlink()
    released_seafind("run", short_bag, again, "--jobs", "1", "-o", site)

    assert seafind("run", again, "-o", site).returncode == 0
    assert seafind("report", site, "--review", review("exported", ring, "accepted")).returncode == 0
    found = sorted(contacts(site), key=lambda contact: contact["longitude"])
    assert [contact["note"] for contact in found] == ["stored", "exported"]
    assert [contact["verdict"] for contact in found] == ["accepted", "accepted"]
    assert [contact["site_status"] for contact in found] == ["known", "known"]
