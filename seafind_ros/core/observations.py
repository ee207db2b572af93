"""One sighting of one object. It is the same type whichever detector made it."""

from dataclasses import dataclass

from pydantic import ConfigDict

from seafind_ros.geometry.boxes import EarthBox, SeabedBox


@dataclass(frozen=True)
class Patch:
    """The seabed around an object, as a descriptor to know the place by on another pass."""

    __pydantic_config__ = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    png: bytes  # square and grey, with the object in the middle and the local frame's north up. 0 is no data.
    side_m: float


@dataclass(frozen=True, kw_only=True)
class Observation:
    kind: str = "anomaly"  # or target, appeared or disappeared
    score: float  # on the detector's own scale
    log_odds: float  # that there is an object, by this sighting alone
    reason: str = ""  # the camera's: made, novel or both. The sidescan's: shadow, image, objects or relief.

    box: SeabedBox | None = None  # in the local frame; None without a pose
    shared_sigma_m: float = 0.0  # the part of the box's sigma that is fixed to the vehicle, and so shared by a pass
    size_m: tuple[float, float] | None = None  # length and width
    height_m: float | None = None  # from its shadow
    cut: bool = False  # by the edge of the view, so that the size is only a least size
    earth: EarthBox | None = None  # as it was known then; None without a fix or a datum
    baseline: EarthBox | None = None  # a change's place in the baseline's navigation

    thumbnail: bytes = b""  # JPEG
    heatmap: bytes = b""  # JPEG of the detector's scores over the thumbnail's ground
    patch: Patch | None = None
    track: int = 0  # shared by sightings that the pictures show to be one object; 0 if they cannot tell

    # For an object in a camera's frame.
    box_px: tuple[float, float, float, float] = (0, 0, 0, 0)  # x0, y0, x1, y1 in the original image
    rarity: float = 0.0  # minus the log of how often a frame of clean seabed scores this high
    range_m: float | None = None
    range_source: str = ""  # stereo or altimeter; empty if neither gave a range
