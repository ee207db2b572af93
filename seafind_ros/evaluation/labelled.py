"""A run's results against the user's labels."""

import csv
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pymap3d
from scipy.spatial.distance import cdist

from seafind_ros.compare import Compared
from seafind_ros.contacts.manager import ContactManager
from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import DiveError
from seafind_ros.core.settings import Settings
from seafind_ros.evaluation.figures import Figure, Ranking, at_threshold, matched
from seafind_ros.geometry.coverage import CELL_M, Cover
from seafind_ros.outputs.folder import open_dive_results
from seafind_ros.outputs.tables import DETECTIONS, FRAMES
from seafind_ros.papers.difference import active
from seafind_ros.sources.labels import BOXES, frame_key
from seafind_ros.sources.table import Row, read_table

PLACES, PIXELS = ("latitude", "longitude"), ("x", "y")
CORNERS = BOXES[1:]
HECTARE_M2 = 1e4
BOX_MARGIN_PX = 8
CAMERA_HIT_M, SURVEY_HIT_M, PAIR_HIT_M = 0.5, 1.5, 1.0  # the last is the sidescan paper's
MASK_M = 3.0  # about a labelled change, whose differences are no fault of alignment


@dataclass(frozen=True)
class Evaluation:
    figures: list[Figure]
    ranking: Ranking | None = None
    grid: dict[tuple[str, str], Figure] = field(default_factory=dict)  # recall by size and contrast
    remarks: list[str] = field(default_factory=list)  # on the dive, such as what could not be read


def read_labels(path: Path, *, pair: bool) -> tuple[bool, list[Row]]:
    """Whether they are boxes in frames, and the rows, with every number checked."""
    layouts = [PIXELS] if pair else [BOXES, PLACES]
    columns, rows = read_table(path, *layouts)
    boxes = set(BOXES) <= columns
    if pair:
        _numbers(rows, PIXELS)
    else:
        _numbers(rows, CORNERS if boxes else PLACES)
    _kinds(rows)
    return boxes, rows


def of_frames(run: Path, labels: list[Row], prevalence: float | None) -> Evaluation:
    """The curve is over frames, as in the camera paper. The rest is over boxes, by their centres."""
    frames = _rows(run / FRAMES)
    truths = defaultdict[str, list[Row]](list)
    names = [frame["frame"].removeprefix("./") for frame in frames]
    known = {name.lower(): name for name in names}
    for label in labels:
        if (name := known.get(label.cells["frame"].lower()) or known.get(frame_key(label.cells["frame"]))) is None:
            raise DiveError(f"{label.place}: the dive has no frame {label.cells['frame']}; frames.csv names its frames")
        truths[name].append(label)
    scores = np.array([float(frame["score"]) for frame in frames])
    ranking = Ranking(scores, np.array([name in truths for name in names]), 0, prevalence)
    if not (run / DETECTIONS).exists():  # a peer's results have only the frames' scores
        return Evaluation([ranking.figure()], ranking)

    found = defaultdict[str, list[list[float]]](list)
    for box in _rows(run / DETECTIONS):
        found[box["frame"].removeprefix("./")].append([float(box[column]) for column in CORNERS])
    hits = sum(_hits(found[name], rows) for name, rows in truths.items())
    manager = open_dive_results(run)
    with closing(manager.store):
        figures = at_threshold(hits, sum(map(len, found.values())), len(labels), len(frames), _hectares(manager))
    return Evaluation([ranking.figure(), *figures], ranking)


def _hits(boxes: list[list[float]], labels: list[Row]) -> int:
    """How many of one frame's labels hold the centre of a box."""
    corners = _numbers(labels, CORNERS).reshape(-1, 2, 2)
    low, high = corners.min(axis=1) - BOX_MARGIN_PX, corners.max(axis=1) + BOX_MARGIN_PX
    centres = np.reshape(boxes, (-1, 1, 2, 2)).mean(axis=2)
    return int(matched(((centres >= low) & (centres <= high)).all(axis=2)).sum())


def of_contacts(run: Path, labels: list[Row], min_change_confidence: float) -> Evaluation:
    """A change is labelled in the baseline's navigation."""
    latitudes, longitudes = _numbers(labels, PLACES).T
    scores, fits, reported = [], [], []
    manager = open_dive_results(run)
    with closing(manager.store):
        standing = {contact.id for contact in manager.ranked()}
        for contact in manager.ranked(every=True):
            earth = contact.baseline or manager.placed(contact).earth
            if earth is None:
                continue
            east_m, north_m, _ = pymap3d.geodetic2enu(
                latitudes, longitudes, np.zeros(len(labels)), *earth.centre[:2], 0
            )
            near = np.hypot(east_m, north_m) <= (SURVEY_HIT_M if contact.baseline else CAMERA_HIT_M)
            too_faint = contact.baseline is not None and contact.confidence < min_change_confidence
            scores.append(contact.confidence)
            fits.append(near & _allow(labels, contact.kind))
            reported.append(contact.id in standing and not too_faint)
        return _evaluation(
            np.array(scores),
            np.array(fits, bool).reshape(len(scores), len(labels)),
            np.array(reported, bool),
            manager.tally["searched"],
            _hectares(manager),
        )


def of_pair(compared: Compared, labels: list[Row], min_confidence: float) -> Evaluation:
    found_px = np.array([(change.x, change.y) for change in compared.changes]).reshape(-1, 2)
    near = cdist(found_px * compared.pixel_m, _numbers(labels, PIXELS) * compared.pixel_m) <= PAIR_HIT_M
    same_kind = np.array([_allow(labels, change.kind) for change in compared.changes], bool).reshape(near.shape)
    scores = np.array([change.score for change in compared.changes])
    return _evaluation(
        scores, near & same_kind, scores >= min_confidence, 0, compared.areas_m2[Cover.COMPARED] / HECTARE_M2
    )


class Quality:
    """The sidescan paper's Q: the percentage of pixels that still differ after alignment, away from true changes."""

    def __init__(self, labels: list[Row], settings: Settings) -> None:
        self._truths_px = _numbers(labels, PIXELS)
        self._settings = settings
        self._differing = 0
        self._counted = 0

    def add(self, before: Array, aligned: Array, tile_from_before: Array) -> None:
        counted = (before > 0) & (aligned > 0)
        reach = round(MASK_M / self._settings.sidescan.resolution_m)
        for x, y in (self._truths_px @ tile_from_before[:, :2].T + tile_from_before[:, 2]).astype(int).tolist():
            counted[max(y - reach, 0) : max(y + reach, 0), max(x - reach, 0) : max(x + reach, 0)] = False
        self._differing += int(active(before, aligned, self._settings.paper.difference_threshold)[counted].sum())
        self._counted += int(counted.sum())

    def figure(self) -> Figure:
        return Figure("Q, % of pixels", 100 * self._differing / max(self._counted, 1))


def _evaluation(scores: Array, fits: Array, reported: Array, frames: int, hectares: float) -> Evaluation:
    """`fits` has a row for each candidate, best first, and a column for each label."""
    right = matched(fits)
    objects = fits.shape[1]
    ranking = Ranking(scores, right, objects - int(right.sum()))
    figures = at_threshold(int(matched(fits[reported]).sum()), int(reported.sum()), objects, frames, hectares)
    return Evaluation([ranking.figure(), *figures], ranking)


def _allow(labels: list[Row], kind: str) -> Array:
    """Which labels are of this kind, or state none."""
    return np.isin(_kinds(labels), ("", kind))


def _hectares(manager: ContactManager) -> float:
    return float(max(ground.counts[Cover.COMPARED] for ground in manager.coverage.values()) * CELL_M**2 / HECTARE_M2)


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def _numbers(rows: list[Row], names: tuple[str, ...]) -> Array:
    return np.array([[row.number(name) for name in names] for row in rows]).reshape(-1, len(names))


def _kinds(rows: list[Row]) -> list[str]:
    kinds = [row.cells.get("kind", "").lower() for row in rows]
    for row, kind in zip(rows, kinds, strict=True):
        if kind not in ("", "anomaly", "appeared", "disappeared"):
            raise DiveError(f"{row.place}: kind is {kind!r}; it may be anomaly, appeared, disappeared or empty")
    return kinds
