"""What is not seabed raises no box, and is not counted as searched."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers import SHORT, contacts, covered_m2, records, search, settings, showing, stereo_frames

from seafind_ros.camera.mask import ValidityMask
from seafind_ros.core.errors import SettingsError
from seafind_ros.geometry.coverage import Cover
from seafind_ros.replay import replay


@pytest.fixture(scope="module")
def first():
    """With one object, near the middle."""
    return stereo_frames(records(replace(SHORT, habitats=("mud",), line_length_m=0.3)))[0]


def text(picture):
    cv2.putText(picture, "2019-06-30 14:02:11  D 1843.2", (15, 36), cv2.FONT_HERSHEY_SIMPLEX, 0.9, (255, 255, 255), 2)
    cv2.putText(picture, "HDG 271  ALT 2.1", (300, 490), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (0, 255, 255), 2)


def logo(picture):
    cv2.circle(picture, (565, 45), 32, (160, 60, 10), cv2.FILLED, cv2.LINE_AA)
    cv2.putText(picture, "ROV", (541, 53), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255, 255, 255), 2)


def lasers(picture):
    glow = np.zeros(picture.shape, np.float32)
    for x in (200, 420):
        cv2.circle(glow, (x, 400), 4, (60, 60, 600), cv2.FILLED)
    picture[:] = cv2.convertScaleAbs(picture + cv2.GaussianBlur(glow, (0, 0), 2))


def letterbox(picture):
    picture[:50] = picture[-50:] = 0


@pytest.mark.parametrize("overlay", [text, logo, lasers, letterbox])
def test_an_overlay_raises_no_box_in_a_single_frame_and_hides_no_object(first, overlay):
    overlay(pixels := first.left.decode().pixels.copy())
    (clean,), (marked,) = (search([stereo_frame])[0].observations for stereo_frame in (first, showing(first, pixels)))
    assert marked.box_px == pytest.approx(clean.box_px, abs=8)


def test_ground_behind_bars_is_not_searched(first):
    pixels = first.left.decode().pixels.copy()
    pixels[:, :120] = 0
    whole, barred = (search([stereo_frame])[0].cells.cover for stereo_frame in (first, showing(first, pixels)))
    assert (barred == Cover.COMPARED).sum() == pytest.approx(0.8 * (whole == Cover.COMPARED).sum(), rel=0.15)
    assert (barred == Cover.UNJUDGED).any()


def test_the_users_mask_hides_objects_and_ground(short_bag, tmp_path):
    """The box lies to port of the track, and the ring to starboard."""
    drawn = np.full((100, 120), 255, np.uint8)
    drawn[:, :62] = 0
    cv2.imwrite(str(tmp_path / "mask.png"), drawn)
    summary = replay(short_bag, tmp_path, settings=settings(camera__mask=str(tmp_path / "mask.png")))
    assert any(contact["map_x_m"] == pytest.approx(2.2, abs=0.1) for contact in contacts(tmp_path))
    assert all(contact["map_y_m"] < 0.05 for contact in contacts(tmp_path))
    areas_m2 = covered_m2(tmp_path)
    assert areas_m2["unjudged"] / areas_m2.total() == pytest.approx(0.55, abs=0.15)
    assert summary.remarks[-1].endswith("m² that the camera passed over was not searched")


@pytest.mark.parametrize(
    ("name", "seabed", "hidden"),
    [
        ("grey.png", [255], [0]),
        ("ones.png", [1], [0]),
        ("colour.jpg", [255, 255, 255], [0, 0, 0]),
        ("deep.tif", [65535], [0]),
        ("layer.png", [0, 0, 0, 0], [0, 0, 0, 255]),
    ],
)
def test_a_mask_as_image_editors_save_it(tmp_path, name, seabed, hidden):
    drawn = np.full((96, 128, len(seabed)), seabed, np.uint16 if seabed[0] > 255 else np.uint8)
    drawn[:, :32] = hidden
    cv2.imwrite(str(tmp_path / name), drawn)
    valid = ValidityMask(str(tmp_path / name)).so_far((48, 64))
    assert not valid[:, :16].any()
    assert valid[:, 20:].all()


@pytest.mark.parametrize(("content", "message"), [(None, "not a readable"), (b"", "not a readable"), (0, "black all")])
def test_a_mask_that_cannot_be_meant_is_refused(tmp_path, content, message):
    if content == 0:
        cv2.imwrite(str(tmp_path / "mask.png"), np.zeros((9, 9), np.uint8))
    elif content is not None:
        (tmp_path / "mask.png").write_bytes(content)
    with pytest.raises(SettingsError, match=message):
        ValidityMask(str(tmp_path / "mask.png"))
