"""The order in which a folder's pictures are searched, and stamps for those that have no time."""

from pathlib import Path

from seafind_ros.core.records import SECOND_NS
from seafind_ros.sources.geotags import Geotags

FRAME_PERIOD_NS = SECOND_NS // 5  # pictures without times are numbered at a camera's usual rate
PAUSE_NS = 30 * SECOND_NS  # no pose or altitude is ever interpolated over more
MAX_STEP_M = 20.0  # pictures that are further apart belong to different stations


def schedule(images: list[Path], geotags: Geotags, offset_ns: int) -> dict[Path, int]:
    """Each picture's stamp, in the order of search. Those without a time are given one after all the rest."""
    timed = sorted((image for image in images if image in geotags.stamps_ns), key=geotags.stamps_ns.__getitem__)
    stamps_ns = {image: geotags.stamps_ns[image] for image in timed}
    last_ns = max([*stamps_ns.values(), *(row.stamp_ns - offset_ns for row in geotags.track[-1:])], default=0)
    earlier = None
    for image in images:
        if image not in stamps_ns:
            is_next = _follows(image, earlier, geotags) if earlier else not last_ns
            last_ns += FRAME_PERIOD_NS if is_next else FRAME_PERIOD_NS + PAUSE_NS
            stamps_ns[image] = last_ns
            earlier = image
    return stamps_ns


def _follows(image: Path, earlier: Path, geotags: Geotags) -> bool:
    """Whether it may have been taken just after. A picture with no pose must not be given its neighbours'."""
    if not geotags.poses:
        return image.parent == earlier.parent
    pose, earlier_pose = geotags.poses.get(image), geotags.poses.get(earlier)
    return pose is not None and earlier_pose is not None and pose.distance_m(earlier_pose) < MAX_STEP_M
