"""The accuracy that the docs state, on the benchmark data."""

import numpy as np
import pytest
from helpers import contacts, metres_between, place, rows, seafind
from sklearn.metrics import average_precision_score

from seafind_ros.replay import replay


def test_the_dive_gives_its_three_objects(data, tmp_path):
    replay(data / "dive/bag", tmp_path)
    found = contacts(tmp_path)
    assert len(found) == 3
    for truth in rows(data / "dive/objects.csv"):
        assert min(metres_between(place(truth), place(contact)) for contact in found) < 0.1


def test_a_site_model_for_australia(data, tmp_path):
    pytest.importorskip("torch")
    site = data / "camera/australia"
    assert seafind("train", site / "train", "-o", tmp_path / "model").returncode == 0
    replay(site / "test", tmp_path / "out", tmp_path / "model")
    frames = rows(tmp_path / "out/frames.csv")
    labelled = np.isin([frame["frame"] for frame in frames], [label["frame"] for label in rows(site / "labels.csv")])
    weights = np.where(labelled, 0.022 / labelled.sum(), 0.978 / (~labelled).sum())
    assert average_precision_score(labelled, [float(frame["score"]) for frame in frames], sample_weight=weights) >= 0.9


def test_untouched_seabed_gives_no_box(data, tmp_path):
    summary = replay(data / "camera/geotiff_strip", tmp_path)
    assert (summary.searched, summary.boxes) == (8, 0)
