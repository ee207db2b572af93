"""One object, and what its sightings together say of it."""

from dataclasses import dataclass
from functools import cached_property
from math import log2

import cv2
import numpy as np
from scipy.special import expit

from seafind_ros.navigation.boxes import EarthBox, SeabedBox, points

MOST_VIEWS = 48
WHOLE_SHARE = 0.7  # an uncut sighting much shorter than the object is a piece of it
DOUBT = 1.5  # the evidence at which confidence is one half


@dataclass(frozen=True)
class View:
    """A sighting's place in odometry. With the distance run, a later fix can still correct it."""

    box: SeabedBox
    run_m: float
    cut: bool


@dataclass(frozen=True)
class Contact:
    id: int
    views: tuple[View, ...]  # a bounded choice of the sightings
    sightings: int
    first_ns: int
    last_ns: int
    score: float
    margin: float
    picture: int  # the stored detection whose thumbnail shows it best
    picture_rank: float
    merged_ids: tuple[int, ...] = ()
    kind: str = "anomaly"
    baseline: EarthBox | None = None  # where a change lies in the baseline's navigation

    @property
    def confidence(self) -> float:
        """Rises with the best score and with each doubling of the sightings."""
        return float(expit(self.margin + log2(self.sightings) - DOUBT))

    @cached_property
    def estimate(self) -> View:
        """The mean of the views that show the whole object; failing those, the box around all its pieces."""
        views = _whole(self.views) or self.views
        weights = np.array([view.box.sigma_m**-2 for view in views])
        centres = np.array([view.box.centre_m for view in views])
        run_m, sigma_m = np.average([(view.run_m, view.box.sigma_m) for view in views], 0, weights).tolist()
        if views is self.views:
            return View(
                SeabedBox.around(np.concatenate([view.box.corners_m for view in views]), sigma_m), run_m, cut=True
            )
        centre = np.average(centres, 0, weights)
        spread_m = np.average(np.square(centres - centre)[:, :2], 0, weights).max() ** 0.5
        typical = sorted(views, key=lambda view: view.box.size_m)[len(views) // 2].box
        corners = np.array(typical.corners_m) - typical.centre_m + centre
        return View(SeabedBox(points(corners), float(np.hypot(sigma_m, spread_m))), run_m, cut=False)

    def joined(self, other: "Contact") -> "Contact":
        """Both as one, under the older id. An id of 0 has not been given yet, and leaves no trace."""
        ids = sorted({self.id, other.id, *self.merged_ids, *other.merged_ids} - {0})
        best = max(self, other, key=lambda contact: contact.picture_rank)
        return Contact(
            id=ids[0],
            views=_thinned(self.views + other.views),
            sightings=self.sightings + other.sightings,
            first_ns=min(self.first_ns, other.first_ns),
            last_ns=max(self.last_ns, other.last_ns),
            score=max(self.score, other.score),
            margin=max(self.margin, other.margin),
            picture=best.picture,
            picture_rank=best.picture_rank,
            merged_ids=tuple(ids[1:]),
            kind=self.kind,
            baseline=best.baseline,
        )


def _whole(views: tuple[View, ...]) -> list[View]:
    uncut = [view for view in views if not view.cut]
    if not uncut:
        return []
    usual_m = float(np.median([view.box.size_m[0] for view in uncut]))
    length_m = max([usual_m, *(view.box.size_m[0] for view in views if view.cut)])
    return [view for view in uncut if view.box.size_m[0] >= WHOLE_SHARE * length_m]


def _thinned(views: tuple[View, ...]) -> tuple[View, ...]:
    """Hovering must not grow a contact. Keep the views on its outline, and the newest whole ones."""
    if len(views) <= MOST_VIEWS:
        return views
    corners = np.concatenate([view.box.corners_m for view in views])[:, :2]
    hull = cv2.convexHull((corners - corners[0]).astype(np.float32), returnPoints=False).ravel() // 4
    outermost = dict.fromkeys(views[index] for index in hull[:: len(hull) // (MOST_VIEWS // 2) + 1])
    return tuple(outermost | dict.fromkeys([*_whole(views)[-MOST_VIEWS // 3 :], views[-1]]))
