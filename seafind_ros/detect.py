"""Targets in sidescan waterfalls and mosaics of any size."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np
from scipy.special import expit

from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import DiveError
from seafind_ros.core.files import replacing
from seafind_ros.core.limits import MAX_MOSAIC_PIXELS
from seafind_ros.core.progress import Progress, silent
from seafind_ros.core.settings import Settings
from seafind_ros.outputs import target_report
from seafind_ros.outputs.ownership import claimed
from seafind_ros.outputs.report import REPORT
from seafind_ros.outputs.target_report import DETECTIONS, MAX_CARDS, PixelTarget
from seafind_ros.sidescan.targets.detector import Target, TargetDetector, height_from_shadow
from seafind_ros.sidescan.targets.pictures import Resampled, View, is_speckled
from seafind_ros.sidescan.targets.waterfall import MIN_SIDE_PX
from seafind_ros.sources.names import printable
from seafind_ros.sources.raster import Raster
from seafind_ros.sources.sonar_pictures import find_pictures

RESULTS = (DETECTIONS, REPORT)
PLAIN_PIXEL_M = 0.1
MIN_PIXEL_M, MAX_PIXEL_M = 0.002, 2.0
NAMES_SHOWN = 5
Layout = Literal["auto", "waterfall", "mosaic"]


@dataclass(frozen=True)
class Detected:
    targets: list[PixelTarget]  # the surest first
    remarks: list[str]
    faults: list[str]  # why each picture that could not be searched was not


def detect(
    paths: Sequence[Path],
    output: Path,
    pixel_m: float | None = None,
    model: Path | None = None,
    settings: Settings | None = None,
    progress: Progress = silent,
    layout: Layout = "auto",
) -> Detected:
    """`pixel_m` is for plain images; GeoTIFFs state their own."""
    pictures, others = find_pictures(paths)
    search = _Search(pixel_m, model, settings or Settings(), layout)
    for other in others:
        search.note("passed over, as not an image", printable(other.name))
    name_counts, faults = Counter(path.name for path in pictures), []
    with claimed(output, RESULTS), replacing(output, RESULTS) as built:
        for index in progress(range(len(pictures)), "Searching"):
            path = pictures[index]
            try:
                search.add(path, printable(path.name if name_counts[path.name] == 1 else path.as_posix()))
            except DiveError as error:
                faults.append(printable(error))
        if len(faults) == len(pictures):
            raise DiveError(_first_few(faults, "; "))
        targets, remarks = sorted(search.rows, key=lambda row: -row.score), search.remarks()
        target_report.write_detections(targets, built)
        target_report.write_target_report(search.cards, [*faults, *remarks], len(pictures) - len(faults), built)
    return Detected(targets, remarks, faults)


class _Search:
    def __init__(self, pixel_m: float | None, model: Path | None, settings: Settings, layout: Layout) -> None:
        self._pixel_m, self._settings, self._layout = pixel_m, settings, layout
        self._detector = TargetDetector(model, settings)
        self._notes: dict[str, list[str]] = defaultdict(list)
        self.rows: list[PixelTarget] = []
        self.cards: list[dict[str, Any]] = []

    def add(self, path: Path, name: str) -> None:
        with closing(Raster(path)) as raster:
            views = self._views(raster, name)
            if not any(view.levels.any() for view in views):
                self.note("blank, so there was nothing to search", name)
            for view in views:
                for target in self._targets(view):
                    row = _row(name, target, view, raster)
                    self.rows.append(row)
                    self.cards.append(target_report.card(row, target, view.levels, view.resolution_m))
        self.cards.sort(key=lambda card: -card["score"])
        del self.cards[MAX_CARDS:]

    def note(self, remark: str, name: str) -> None:
        self._notes[remark].append(name)

    def remarks(self) -> list[str]:
        remarks = [f"{_first_few(names, ', ')}: {remark}" for remark, names in self._notes.items()]
        if len(self.rows) > MAX_CARDS:
            remarks.append(f"the report shows the best {MAX_CARDS} targets; {DETECTIONS} holds them all")
        if trouble := self._detector.trouble:
            remarks.append(trouble)
        return remarks

    def _views(self, raster: Raster, name: str) -> list[View]:
        if raster.shape[0] * raster.shape[1] > MAX_MOSAIC_PIXELS:
            raise DiveError(f"{raster.path} is over the limit of {MAX_MOSAIC_PIXELS:,} pixels")
        picture = Resampled(raster, self._scale_m(raster, name), self._settings.sidescan.resolution_m)
        if min(picture.shape) < MIN_SIDE_PX:
            width_m, height_m = np.array(picture.shape[::-1]) * picture.resolution_m
            raise DiveError(f"{raster.path} covers {width_m:.1f} by {height_m:.1f} m, which is too little to search")
        if self._layout == "waterfall":
            return picture.sides()
        if self._layout == "auto" and not raster.georeferenced:
            if picture.is_waterfall():
                return picture.sides()
            self.note(
                "no nadir down the middle, so searched as a mosaic; if it is not sidescan, its boxes mean nothing "
                "(--layout says which it is)",
                name,
            )
        mosaic = picture.mosaic()
        if self._layout == "auto" and not is_speckled(mosaic):
            self.note("has no speckle, so it is probably a photograph or a chart, and not sidescan", name)
        return [mosaic]

    def _scale_m(self, raster: Raster, name: str) -> Array:
        if raster.georeferenced:
            pixel_m = raster.pixel_m()
            if self._pixel_m:
                self.note("a GeoTIFF's own scale was used, not --resolution", name)
        else:
            pixel_m = np.full(2, self._pixel_m or PLAIN_PIXEL_M)
            if not self._pixel_m:
                self.note(f"no scale, so sizes assume {PLAIN_PIXEL_M} m a pixel; give --resolution", name)
        if not MIN_PIXEL_M <= pixel_m.min() <= pixel_m.max() <= MAX_PIXEL_M:
            raise DiveError(
                f"{raster.path} has pixels of {pixel_m.max():g} m; from {MIN_PIXEL_M} to {MAX_PIXEL_M:g} m will do"
            )
        return pixel_m

    def _targets(self, view: View) -> list[Target]:
        if view.altitudes_m is None:
            return self._detector.find_in_mosaic(view.levels, view.resolution_m)
        targets = []
        for target in self._detector.find(view.levels, view.resolution_m):
            x, y = target.centre_px
            # The ratio of similar triangles holds in slant range as it does in ground range.
            height_m = height_from_shadow(target, x * view.resolution_m, float(view.altitudes_m[int(y)]) or None)
            targets.append(replace(target, height_m=height_m))
        return targets


def _row(name: str, target: Target, view: View, raster: Raster) -> PixelTarget:
    centre_px = cv2.transform(target.centre_px[None, None], view.to_picture)[0]
    outline_px = cv2.transform(target.outline_px[None], view.to_picture)[0].clip(0, raster.shape[::-1])
    x, y = centre_px[0].round(1).tolist()
    x0, y0 = outline_px.min(axis=0).round(1).tolist()
    x1, y1 = outline_px.max(axis=0).round(1).tolist()
    latitude, longitude = raster.geodetic(centre_px)[0].round(9).tolist() if raster.georeferenced else (None, None)
    return PixelTarget(
        frame=name,
        x0=x0,
        y0=y0,
        x1=x1,
        y1=y1,
        score=round(float(expit(target.log_odds)), 5),
        x=x,
        y=y,
        length_m=round(target.length_m, 2),
        width_m=round(target.width_m, 2),
        height_m=None if target.height_m is None else round(target.height_m, 2),
        shadow_m=round(target.shadow_m, 2),
        latitude=latitude,
        longitude=longitude,
    )


def _first_few(texts: Sequence[str], separator: str) -> str:
    shown = separator.join(texts[:NAMES_SHOWN])
    return shown if len(texts) <= NAMES_SHOWN else f"{shown} and {len(texts) - NAMES_SHOWN} more"
