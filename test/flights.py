"""Random dives with random faults, through the real navigation, projection, tracking and association.

Only the networks are left out: every object in view is boxed, so that a dive takes a second.
"""

from cmath import rect
from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np
from helpers import ORIGIN, fix, settings
from scipy.spatial.transform import Rotation

from seafind_ros.camera.decoded import DecodedFrame
from seafind_ros.camera.projection import Projection
from seafind_ros.camera.regions import Region
from seafind_ros.camera.sync import StereoSync
from seafind_ros.camera.tracking import Tracker
from seafind_ros.contacts.manager import ContactManager
from seafind_ros.contacts.store import Store
from seafind_ros.core.records import SECOND_NS, Altitude, Frame, Mount, Odometry, Picture
from seafind_ros.geometry.plane import LocalPlane
from seafind_ros.geometry.transforms import apply, rigid
from seafind_ros.navigation.axes import ENU_FROM_NED, FLU_FROM_FRD
from seafind_ros.navigation.mounts import ALTIMETER_DOWN, CAMERA_DOWN, LINK_FROM_OPTICAL
from seafind_ros.sources.lenses import Intrinsics

FAULTS = (
    "reset", "jump", "yawed", "reckoned", "current", "afloat", "clock", "ned", "link", "binned", "compass", "wild",
    "no_mounts", "late",
)  # fmt: skip
START_NS, STEP_S = 1_700_000_000 * SECOND_NS, 0.5
DEPTH_M, ALTITUDE_M, SURFACE_S, FIX_SIGMA_M = 20.0, 2.2, 40, 1.5
SIZE_PX = (256, 208)
MATRIX = np.array([[300.0, 0, 129], [0, 300, 102], [0, 0, 1]])
BODY_FROM_CAMERA = rigid(CAMERA_DOWN[:3, :3], np.array([0.4, 0.05, -0.15]))
RING = np.exp(2j * np.pi * np.arange(12) / 12)


@dataclass(frozen=True)
class Outcome:
    """Of one contact."""

    objects: set[int]  # whose sightings it holds
    error_m: float  # from the nearest of them
    sigma_m: float


@cache
def seabed():
    """At 1 cm a pixel. It repeats, but only after further than any two of a dive's objects lie apart."""
    noise = np.random.default_rng(0).normal(0, 1, (2048, 2048)).astype(np.float32)
    return (128 + 60 * cv2.GaussianBlur(noise, (0, 0), 1.2) + 100 * cv2.GaussianBlur(noise, (0, 0), 4)).astype(np.uint8)


class Flight:
    """At the surface with GPS, down, over a cluster of objects on two or three lines, and perhaps up again."""

    def __init__(self, seed, faults):
        self.rng = rng = np.random.default_rng(seed)
        self.faults = faults
        self.length_m = rng.uniform(0.15, 0.4)
        self.places, self.yaws, self.depths_m, self.leg = self._path(rng)
        middle, along = self.places[self.leg[0] + 12], rect(1, self.yaws[self.leg[0]])
        cells = [(column, row) for column in range(-2, 3) for row in (0, 1) if rng.random() < 0.5] or [(0, 0)]
        self.objects = [middle + along * 3 * self.length_m * complex(*cell) for cell in cells]
        self.surfaces = rng.random() < 0.5
        self.clock_s = rng.choice([-1, 1]) * rng.choice([rng.uniform(0.6, 4), rng.uniform(6, 60)]) * ("clock" in faults)

    def _path(self, rng):
        speed_m_s, yaw = rng.uniform(0.9, 1.6), rng.uniform(-np.pi, np.pi)
        afloat = 80 if "afloat" in self.faults else 0
        moves = [(0, 0)] * afloat + [(speed_m_s, 0)] * (2 * SURFACE_S)
        transit = rng.integers(60, 240)
        moves += [(speed_m_s, rng.uniform(-2, 2) / 20)] * 20 + [(speed_m_s, 0)] * transit
        first = len(moves)
        for line in range(rng.integers(2, 4)):
            spacing_m = rng.uniform(0.3, 1.0) * (-1) ** line
            moves += [(0.6, 0)] * 24 + [(abs(spacing_m) * np.pi / 2 / 8 / STEP_S, np.pi / 8 * np.sign(spacing_m))] * 8
        last = len(moves)
        moves += [(speed_m_s, 0)] * 60
        speeds, turns = np.array(moves).T
        yaws = yaw + np.cumsum(turns)
        steps = speeds * STEP_S * np.exp(1j * (yaws - turns / 2))
        self.set_m = np.zeros(len(moves), complex)  # the motion that odometry does not sense
        self.set_m[:afloat] = rect(rng.uniform(0.1, 0.4) * STEP_S, rng.uniform(0, 7))
        self.descent = (afloat + 2 * SURFACE_S, afloat + 2 * SURFACE_S + 40)
        if "current" in self.faults:
            self.set_m[slice(*self.descent)] = rect(rng.uniform(5, 40) / 40, rng.uniform(0, 7))
        depths_m = np.interp(
            np.arange(len(moves)), [*self.descent, last, last + 40], [0, *[DEPTH_M - ALTITUDE_M] * 2, 0]
        )
        return np.cumsum(steps + self.set_m), yaws, depths_m, (first, last)

    def true_pose(self, step):
        rotation = Rotation.from_euler("ZYX", [self.yaws[step], 0.03 * np.sin(step), 0.05 * np.sin(0.7 * step)])
        return rigid(
            rotation.as_matrix(), np.array([self.places[step].real, self.places[step].imag, -self.depths_m[step]])
        )

    def records(self):
        """In the order of their arrival."""
        rng, faults = self.rng, self.faults
        self.body = FLU_FROM_FRD if "ned" in faults else np.eye(4)
        camera = BODY_FROM_CAMERA @ np.linalg.inv(LINK_FROM_OPTICAL) if "link" in faults else BODY_FROM_CAMERA
        mounts = [
            Mount("base_link", "camera", self.body @ camera),
            Mount("base_link", "dvl", self.body @ ALTIMETER_DOWN),
        ]
        binning = rng.choice([2, 4]) if "binned" in faults else 1
        lens = Intrinsics((SIZE_PX[0] * binning, SIZE_PX[1] * binning), MATRIX, np.zeros(5)).record("left", 0, "camera")
        timed = [*self._navigation(), *self._frames()]
        return [*([] if "no_mounts" in faults else mounts), lens, *sorted(timed, key=lambda record: record.arrival_ns)]

    def _navigation(self):
        rng, faults, count = self.rng, self.faults, len(self.places)
        steps = np.diff(self.places, prepend=self.places[0])
        drift = complex(*rng.normal(0, 0.007, 2))  # 1% of the distance run, in all
        reckoned = np.cumsum(steps - self.set_m + drift * np.abs(steps - self.set_m))
        turn = rect(1, rng.choice([rng.uniform(-0.2, 0.2), rng.uniform(-3, 3)])) if "yawed" in faults else 1
        stated = reckoned * turn
        if "jump" in faults:  # the vehicle takes its error out, or goes wrong by as much
            at = rng.integers(self.descent[1], self.leg[1])
            error = (self.places[at] - reckoned[at]) * turn
            stated[at:] += (
                error if abs(error) > 3 and rng.random() < 0.5 else rect(rng.uniform(3, 8), rng.uniform(0, 7))
            )
        if "reset" in faults:
            at = rng.integers(self.descent[1], count - 1)
            stated[at:] -= stated[at]
        sets_m = np.abs(np.cumsum(self.set_m * (np.arange(count) >= self.descent[0])))
        late = rng.integers(10, count - 2) if "late" in faults else None
        for step in range(count):
            stamp_ns = START_NS + round(step * STEP_S * SECOND_NS)
            yield self._odometry(step, stamp_ns, stated[step], turn, sets_m[step], 0.7 if step == late else 0)
            yield Altitude(stamp_ns, "dvl", DEPTH_M - self.depths_m[step], arrival_ns=stamp_ns)
        yield from self._fixes(reckoned)

    def _odometry(self, step, stamp_ns, place, turn, set_m, late_s):
        pose, yaw = self.true_pose(step), self.yaws[step] + np.angle(turn)
        yaw = np.pi / 2 - yaw if "compass" in self.faults else yaw
        pose = rigid(Rotation.from_euler("z", yaw - self.yaws[step]).as_matrix() @ pose[:3, :3], pose[:3, 3])
        pose[:2, 3] = place.real, place.imag
        pose = ENU_FROM_NED @ pose @ self.body if "ned" in self.faults else pose
        quaternion, arrival_ns = Rotation.from_matrix(pose[:3, :3]).as_quat(), stamp_ns + round(late_s * SECOND_NS)
        return Odometry(stamp_ns, "odom", "base_link", pose[:3, 3], quaternion, set_m**2 or None, arrival_ns=arrival_ns)

    def _fixes(self, reckoned):
        rng, error = self.rng, complex(*self.rng.normal(0, 0.8, 2))
        wild = 2 * rng.choice([0, rng.integers(0, SURFACE_S)]) if "wild" in self.faults else None
        for step in range(0, len(self.places), 2):
            error = 0.98 * error + complex(*rng.normal(0, 0.16, 2))
            if step < self.descent[0] or (self.surfaces and self.depths_m[step] == 0):
                place, sigma_m = self.places[step] + error + complex(*rng.normal(0, 0.5, 2)), FIX_SIGMA_M
                fixed = place - reckoned[step]
            elif "reckoned" in self.faults:
                place, sigma_m = fixed + reckoned[step], None
            else:
                continue
            place += rect(rng.uniform(20, 500), rng.uniform(0, 7)) if step == wild else 0
            stamp_ns = START_NS + round(step * STEP_S * SECOND_NS)
            yield replace(fix(0, place.real, place.imag, sigma_m), stamp_ns=stamp_ns, arrival_ns=stamp_ns)

    def _frames(self):
        for step in range(self.leg[0], self.leg[1]):
            taken_ns = START_NS + round(step * STEP_S * SECOND_NS)
            stamp_ns = taken_ns + round(self.clock_s * SECOND_NS)
            yield Frame("left", stamp_ns, "camera", str(step), None, arrival_ns=taken_ns + SECOND_NS // 30)

    def view(self, step):
        """The frame's picture, and the outline of each object in it, by its number."""
        camera_from_map = np.linalg.inv(self.true_pose(step) @ BODY_FROM_CAMERA)
        outlines = {}
        for number, place in enumerate(self.objects):
            ring = place + RING * self.length_m / 2
            rays = apply(camera_from_map, np.column_stack([ring.real, ring.imag, np.full(len(ring), -DEPTH_M)]))
            outline = ((rays / rays[:, 2:]) @ MATRIX[:2].T + 0.5) / SIZE_PX
            if (abs(outline.mean(axis=0) - 0.5) < 0.5).all():
                outlines[number] = outline
        from_seabed = (
            MATRIX @ (camera_from_map @ np.array([[0.01, 0, 0], [0, 0.01, 0], [0, 0, -DEPTH_M], [0, 0, 1]]))[:3]
        )
        grey = cv2.warpPerspective(seabed(), from_seabed, SIZE_PX, borderMode=cv2.BORDER_WRAP)
        return Picture(cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR), SIZE_PX), outlines


def fly(seed, faults):
    """The outcome of each contact."""
    flight, config = Flight(seed, faults), settings()
    manager, sync, tracker = ContactManager(Store(None, "flight"), config), StereoSync(config), Tracker()
    numbers = []  # of the object that each observation is of

    def search(stereo_frames):
        for stereo_frame in stereo_frames:
            picture, outlines = flight.view(int(stereo_frame.left.name))
            decoded = DecodedFrame(stereo_frame, picture)
            observations = [observed(Projection(decoded, config), outline) for outline in outlines.values()]
            manager.add(replace(decoded.result(), observations=tracker.follow(decoded, observations)))
            numbers.extend(outlines)

    for record in flight.records():
        manager.navigate(record)
        search(sync.add(record))
    search(sync.flush())
    manager.settle()
    manager.commit()
    ids = [manager.association.find(id_).id for frame in manager.store.frames() for id_ in frame.contacts]
    outcomes = []
    for contact in manager.ranked():
        objects, earth = (
            {n for n, id_ in zip(numbers, ids, strict=True) if id_ == contact.id},
            manager.placed(contact).earth,
        )
        place = complex(*LocalPlane(*ORIGIN).metres(np.array(earth.centre[:2])))
        outcomes.append(Outcome(objects, min(abs(place - flight.objects[n]) for n in objects), earth.sigma_m))
    manager.store.close()
    return outcomes


def observed(projection, outline):
    region = Region(outline.clip(0, 1), np.ones((1, 1), bool), 8.0, cut=bool((outline.clip(0, 1) != outline).any()))
    return projection.detection(region, projection.footprint(region.outline), 9.0, np.zeros((8, 8), np.float32))
