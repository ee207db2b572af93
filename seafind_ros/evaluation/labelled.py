"""A run's results against the user's labels."""

import csv
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pymap3d
from scipy.spatial.distance import cdist

from seafind_ros.compare import Compared
from seafind_ros.contacts.logbook import Logbook
from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import DiveError
from seafind_ros.core.settings import Settings
from seafind_ros.evaluation.figures import Figure, Ranking, at_threshold, matched
from seafind_ros.geometry.coverage import CELL_M, Cover
from seafind_ros.outputs.folder import open_logbook
from seafind_ros.outputs.tables import DETECTIONS, FRAMES
from seafind_ros.papers.difference import active
from seafind_ros.sources.labels import BOXES, frame_key
from seafind_ros.sources.table import Row, read_table

PLACES, PIXELS = ("latitude", "longitude"), ("x", "y")
BOX_MARGIN_PX = 8
CAMERA_HIT_M, SURVEY_HIT_M, PAIR_HIT_M = 0.5, 1.5, 1.0  # the last is the sidescan paper's
MASK_M = 3.0  # about a labelled change, whose differences are no fault of alignment


@dataclass(frozen=True)
class Evaluation:
    figures: list[Figure]
    ranking: Ranking | None = None
    grid: dict[tuple[str, str], Figure] = field(default_factory=dict)  # recall by size and contrast


def read_labels(path: Path, *, pair: bool) -> tuple[bool, list[Row]]:
    """Whether they are boxes in frames, and the rows, with every number checked."""
    columns, rows = read_table(path, *([PIXELS] if pair else [BOXES, PLACES]))
    boxes = set(BOXES) <= columns
    _numbers(rows, PIXELS if pair else BOXES[1:] if boxes else PLACES)
    _kinds(rows)
    return boxes, rows


def of_frames(run: Path, labels: list[Row], prevalence: float | None) -> Evaluation:
    """The curve is over frames, as in the camera paper. The rest is over boxes, by their centres."""
    frames, truths, found = _rows(run / FRAMES), defaultdict[str, list[Row]](list), defaultdict[str, list[Any]](list)
    names = [frame["frame"].removeprefix("./") for frame in frames]
    known = {name.lower(): name for name in names}
    for label in labels:
        if (name := known.get(label.cells["frame"].lower()) or known.get(frame_key(label.cells["frame"]))) is None:
            raise DiveError(f"{label.place}: the dive has no frame {label.cells['frame']}; frames.csv names its frames")
        truths[name].append(label)
    ranking = Ranking(
        np.array([float(f["score"]) for f in frames]), np.array([n in truths for n in names]), 0, prevalence
    )
    if not (run / DETECTIONS).exists():
        return Evaluation([ranking.figure()], ranking)
    for box in _rows(run / DETECTIONS):
        found[box["frame"].removeprefix("./")].append([float(box[name]) for name in BOXES[1:]])
    hits = 0
    for name, rows in truths.items():
        corners = _numbers(rows, BOXES[1:]).reshape(-1, 2, 2)
        centres = np.reshape(found[name], (-1, 1, 2, 2)).mean(axis=2)
        hits += matched(
            ((centres >= corners.min(axis=1) - BOX_MARGIN_PX) & (centres <= corners.max(axis=1) + BOX_MARGIN_PX)).all(
                axis=2
            )
        ).sum()
    logbook = open_logbook(run)
    with closing(logbook.store):
        figures = at_threshold(hits, sum(map(len, found.values())), len(labels), len(frames), _hectares(logbook))
    return Evaluation([ranking.figure(), *figures], ranking)


def of_contacts(run: Path, labels: list[Row], least_change: float) -> Evaluation:
    """A change is labelled in the baseline's navigation."""
    logbook, truths = open_logbook(run), _numbers(labels, PLACES)
    with closing(logbook.store):
        standing, ranked = {contact.id for contact in logbook.ranked()}, logbook.ranked(every=True)
        placed = [
            (contact, earth) for contact in ranked if (earth := contact.baseline or logbook.placed(contact).earth)
        ]
        hectares, frames = _hectares(logbook), logbook.tally["searched"]
    fits = np.zeros((len(placed), len(labels)), bool)
    for row, (contact, earth) in zip(fits, placed, strict=True):
        gaps_m = np.hypot(*pymap3d.geodetic2enu(*truths.T, np.zeros(len(truths)), *earth.centre[:2], 0)[:2])
        row[:] = (gaps_m <= (SURVEY_HIT_M if contact.baseline else CAMERA_HIT_M)) & np.isin(
            _kinds(labels), ("", contact.kind)
        )
    reported = [c.id in standing and (not c.baseline or c.confidence >= least_change) for c, _ in placed]
    return _of(
        np.array([contact.confidence for contact, _ in placed]), fits, np.array(reported, bool), frames, hectares
    )


def of_pair(compared: Compared, labels: list[Row], least: float) -> Evaluation:
    found = np.array([(change.x, change.y) for change in compared.changes]).reshape(-1, 2)
    same = np.array([np.isin(_kinds(labels), ("", change.kind)) for change in compared.changes], bool)
    near = cdist(found * compared.pixel_m, _numbers(labels, PIXELS) * compared.pixel_m) <= PAIR_HIT_M
    scores = np.array([change.score for change in compared.changes])
    return _of(scores, near & same.reshape(near.shape), scores >= least, 0, compared.areas_m2[Cover.COMPARED] / 1e4)


class Quality:
    """The sidescan paper's Q: the percentage of pixels that still differ after alignment, away from true changes."""

    def __init__(self, labels: list[Row], settings: Settings) -> None:
        self._truths, self._settings, self._counts = _numbers(labels, PIXELS), settings, np.zeros(2)

    def add(self, before: Array, aligned: Array, own_from_before: Array) -> None:
        counted, reach = (before > 0) & (aligned > 0), round(MASK_M / self._settings.sidescan.resolution_m)
        for x, y in (self._truths @ own_from_before[:, :2].T + own_from_before[:, 2]).astype(int).tolist():
            counted[max(y - reach, 0) : max(y + reach, 0), max(x - reach, 0) : max(x + reach, 0)] = False
        self._counts += active(before, aligned, self._settings.paper.difference_threshold)[counted].sum(), counted.sum()

    def figure(self) -> Figure:
        return Figure("Q, % of pixels", float(100 * self._counts[0] / max(self._counts[1], 1)))


def _of(scores: Array, fits: Array, reported: Array, frames: int, hectares: float) -> Evaluation:
    right, objects = matched(fits), fits.shape[1]
    ranking = Ranking(scores, right, objects - int(right.sum()))
    figures = at_threshold(int(matched(fits[reported]).sum()), int(reported.sum()), objects, frames, hectares)
    return Evaluation([ranking.figure(), *figures], ranking)


def _hectares(logbook: Logbook) -> float:
    return float(max(ground.counts[Cover.COMPARED] for ground in logbook.coverage.values()) * CELL_M**2 / 1e4)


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
