import cv2
import numpy as np
import pytest
from helpers import GONE, NEW, SHORT, STAYS, rows, seafind, sonar_survey
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from seafind_ros.camera.visibility import Visibility
from seafind_ros.core.errors import DiveError
from seafind_ros.evaluation.evaluate import evaluate_dive, evaluate_pair
from seafind_ros.evaluation.figures import Ranking, proportion, rate
from seafind_ros.evaluation.inserted import with_object
from seafind_ros.simulation.noise import blotches
from seafind_ros.simulation.recording import true_position, write_bag
from seafind_ros.simulation.seabed import sand
from seafind_ros.simulation.survey import Scenery


def values(found):
    return {figure.name: figure.value for figure in found.figures}


@given(st.lists(st.tuples(st.integers(0, 9), st.booleans()), max_size=30), st.floats(0.01, 0.5))
def test_average_precision_is_scikit_learns(candidates, prevalence):
    scores, right = map(np.array, zip(*candidates, (3, True), (4, False), strict=True))
    weights = np.where(right, prevalence / right.sum(), (1 - prevalence) / (~right).sum())
    expected = average_precision_score(right, scores, sample_weight=weights)
    assert Ranking(scores.astype(float), right, 0, prevalence).average_precision() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("figure", "interval"),
    [
        (proportion("", 0, 10), (0, 0.3085)),
        (proportion("", 5, 10), (0.1871, 0.8129)),
        (proportion("", 10, 10), (0.6915, 1)),
        (rate("", 0, 1), (0, 3.689)),
        (rate("", 10, 2), (2.398, 9.195)),
    ],
)
def test_intervals_are_the_textbook_ones(figure, interval):
    assert (figure.low, figure.high) == pytest.approx(interval, abs=1e-3)


def test_frames_labelled_in_a_spreadsheet(tmp_path):
    scenery, dive = Scenery(SHORT), tmp_path / "dive"
    dive.mkdir()
    for name, time_s in (("a.png", 0), ("b.png", 3.7)):
        cv2.imwrite(str(dive / name), scenery.photograph(SHORT.map_from_body(time_s) @ SHORT.body_from_camera(0)))
    labels = tmp_path / "labels.csv"
    labels.write_text("Labels\n\nFrame; X0; Y0; X1; Y1\nA.png;230,5;160;360;280\na.png;0;0;9;9\n", encoding="utf-8-sig")
    done = seafind("evaluate", dive, "--labels", labels, "-o", tmp_path / "out")
    assert done.returncode == 0
    assert "average precision" in done.stdout
    assert "pixels only" in done.stderr
    figures = {row["figure"]: float(row["value"]) for row in rows(tmp_path / "out/evaluation.csv")}
    assert figures["average precision"] == 1
    assert figures["recall"] == 0.5
    assert figures["false alarms"] == 0
    assert cv2.imread(str(tmp_path / "out/evaluation.png")).std() > 0

    labels.write_text("frame,x0,y0,x1,y1\nc.png,1,1,2,2\n")
    with pytest.raises(DiveError, match=r"line 2: the dive has no frame c\.png"):
        evaluate_dive(dive, tmp_path / "again", labels)
    assert not (tmp_path / "again").exists()


def test_a_dive_labelled_by_position(short_bag, tmp_path):
    places = [true_position(SHORT, east_m, north_m) for east_m, north_m in ((0.5, 0.1), (40, 0))]
    (tmp_path / "labels.csv").write_text("lat,lon\n" + "".join(f"{a},{b}\n" for a, b in places))
    found = values(evaluate_dive(short_bag, tmp_path / "out", tmp_path / "labels.csv"))
    assert found["recall"] == 0.5
    assert found["precision"] == 0.5
    assert 1e4 / found["false alarms a hectare"] == pytest.approx(1.75 * 4.1, rel=0.15)  # the ground that was seen


def test_without_labels_larger_objects_are_found_more_often(short_bag, tmp_path, monkeypatch):
    monkeypatch.setattr("seafind_ros.evaluation.inserted.TRIALS", 3)
    grid = evaluate_dive(short_bag, tmp_path).grid
    small, large = (
        np.mean([f.value for (size, _), f in grid.items() if size == wanted]) for wanted in ("0.08 m", "0.60 m")
    )
    assert len(grid) == 16
    assert small < large
    assert large > 0.6


def test_without_labels_a_frame_that_cannot_be_read_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("seafind_ros.evaluation.inserted.TRIALS", 1 / 16)
    (tmp_path / "1.png").write_text("not an image")
    cv2.imwrite(str(tmp_path / "2.png"), cv2.convertScaleAbs(sand(np.random.default_rng(0), (384, 512)), alpha=255))
    assert "1.png: not a readable image" in " ".join(evaluate_dive(tmp_path, tmp_path / "out").remarks)


@pytest.mark.parametrize(("transmission", "blur_px"), [(0.2, 0), (1, 4)])
def test_an_inserted_object_lies_under_the_frames_own_haze_and_blur(transmission, blur_px):
    grey = np.full((384, 512, 3), 120, np.uint8)

    def steepest(visibility):
        picture = with_object(np.random.default_rng(0), grey, visibility, np.array([0.5, 0.5]), 0.2, 0.8)
        return np.abs(np.diff(picture.astype(int), axis=1)).max()

    assert 0 < steepest(Visibility(transmission, blur_px)) < 0.3 * steepest(Visibility(1, 0))


def test_a_sidescan_dive_with_and_without_labels(baseline, tmp_path):
    survey = sonar_survey((*STAYS, NEW))
    write_bag(survey, tmp_path / "bag")
    lines = [
        "{},{},{}".format(*true_position(survey, o.east_m, o.north_m), kind)
        for o, kind in ((NEW, "appeared"), (GONE, "Disappeared"))
    ]
    (tmp_path / "labels.csv").write_text("\n".join(["latitude,longitude,kind", *lines]))
    labelled = evaluate_dive(tmp_path / "bag", tmp_path / "a", tmp_path / "labels.csv", baseline=baseline)
    assert values(labelled)["average precision"] == 1
    assert evaluate_dive(tmp_path / "bag", tmp_path / "b", baseline=baseline).figures[0].value > 0.3


def test_a_pair_with_and_without_labels(tmp_path):
    rng = np.random.default_rng(0)
    ground = 60 * np.exp(0.25 * blotches(rng, (500, 500), 25, 0.8))
    before, after = (ground * rng.gamma(25, 1 / 25, ground.shape) for _ in range(2))
    after[200:212, 200:208] *= 3
    after[200:212, 208:230] *= 0.2
    images = tmp_path / "before.png", tmp_path / "after.png"
    for path, image in zip(images, (before, after), strict=True):
        cv2.imwrite(str(path), image.clip(1, 255).astype(np.uint8))
    (tmp_path / "labels.csv").write_text("x,y,kind\n204,206,appeared\n")
    found = values(evaluate_pair(*images, tmp_path / "a", tmp_path / "labels.csv"))
    assert found["recall"] == 1
    assert found["false alarms"] == 0
    assert found["Q, % of pixels"] < 1
    assert evaluate_pair(*images, tmp_path / "b").figures[0].value > 0.4
