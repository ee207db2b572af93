import numpy as np
import pytest

from seafind_ros.camera.regions import find_regions


def two_peaks(second, between):
    anomaly = np.full((48, 64), -5, np.float32)
    anomaly[20:26, 10:40] = between
    anomaly[20:26, 10:16], anomaly[20:26, 34:40] = 8, second
    return anomaly


def test_objects_whose_glows_touch_get_a_region_each():
    regions = find_regions(two_peaks(second=7, between=0), 1, -1)
    assert [region.score for region in regions] == [8, 7]
    assert [64 * region.outline[:, 0].mean() for region in regions] == pytest.approx([13, 37], abs=1)


@pytest.mark.parametrize(("second", "between"), [(7, 5), (3, 0)], ids=["one body", "a faint outlying piece"])
def test_one_object_stays_one_region(second, between):
    assert len(find_regions(two_peaks(second, between), 1, -1)) == 1
