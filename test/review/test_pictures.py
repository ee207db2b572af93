import cv2
import numpy as np

from seafind_ros.review.likeness import appearance
from seafind_ros.sidescan.levels import thumbnail


def test_a_sidescan_picture_shows_no_data_in_blue_and_shadow_in_black():
    levels = np.repeat(np.array([0, 5, 200], np.uint8), 32)[None].repeat(32, axis=0)
    no_data, shadow, _ = cv2.imdecode(np.frombuffer(thumbnail(levels), np.uint8), cv2.IMREAD_COLOR)[16, 16::32]
    assert int(no_data[0]) - int(no_data[2]) > 100
    assert shadow.max() < 10


def test_a_damaged_thumbnail_is_like_nothing():
    assert appearance(b"\xff\xd8") == []
