"""What a frame's result says of its ground: where it lies, which parts are not cleared, and down to what size."""

from dataclasses import replace

import numpy as np

from seafind_ros.camera.candidates import Findings
from seafind_ros.camera.decoded import DecodedFrame
from seafind_ros.camera.projection import Projection, ground_outline_m
from seafind_ros.camera.regions import find_regions
from seafind_ros.camera.views import zoom
from seafind_ros.camera.visibility import VIEW_PX
from seafind_ros.core.results import FrameResult
from seafind_ros.geometry.boxes import points


def unsearched_result(decoded: DecodedFrame, height_m: float | None) -> FrameResult:
    """A frame that a node had no time for still says what ground it showed."""
    frame = decoded.result()
    if decoded.status != "dropped":
        return frame
    outline_m = ground_outline_m(decoded.stereo_frame, height_m)
    if outline_m is None:
        return frame
    return replace(frame, ground=points(outline_m))


def with_coverage(
    frame: FrameResult, decoded: DecodedFrame, findings: Findings, projection: Projection, height_m: float | None
) -> FrameResult:
    visibility = findings.scores.visibility
    smallest = visibility.smallest_px(zoom(decoded.tiles)) / VIEW_PX  # as a fraction of the frame's longer side
    length_m = projection.length_m(height_m)
    frame = replace(
        frame,
        smallest_px=smallest * max(decoded.picture.size_px),
        smallest_m=smallest * length_m if length_m else None,
        obscured=visibility.obscured,
    )
    outline_m = ground_outline_m(decoded.stereo_frame, height_m)
    if outline_m is None:
        return frame
    masked_regions = find_regions((~findings.valid).astype(np.float32), high=1, low=0.5)
    masked = [projection.level_box(region.outline, height_m) for region in masked_regions]
    uncleared = [box for box in (*findings.uncleared, *masked) if box]
    return replace(
        frame,
        ground=points(outline_m),
        hidden=projection.hidden_cells(findings.valid, height_m),
        uncleared=tuple((*box.centre_m[:2], box.size_m[0] / 2) for box in uncleared),
    )
