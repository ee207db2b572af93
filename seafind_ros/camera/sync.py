"""Gathers for each frame its partner, lens, pose and altitude, which arrive in any order."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from seafind_ros.camera.stereo import SHORTEST_BASELINE_M, Rig
from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import MessageError
from seafind_ros.core.records import SECOND_NS, WORKING_PX, Calibration, Frame, Picture, Reading, Record, Side
from seafind_ros.core.settings import Settings
from seafind_ros.geometry import transforms
from seafind_ros.navigation.georeference import EarthTransform
from seafind_ros.navigation.navigator import Navigator

MAX_WAITING = 32  # frames a side, whatever their stamps say
SET_BACK_NS = SECOND_NS // 4  # a frame this much older than the last shows that the clock was set back
REACH = 0.4  # how far from the vehicle a camera sees, in its height


@dataclass(frozen=True)
class StereoFrame:
    """All that is known of one frame. Without a pose, the local frame is the vehicle's own, taken as level."""

    left: Frame
    right: Frame | None
    lens: Calibration | None
    rig: Rig | None
    local_from_camera: Array
    has_pose: bool
    shared_sigma_m: float  # from its mount, its clock and the heading
    seabed_m: Array | None  # the point that the altimeter measured, in the local frame
    earth: EarthTransform | None
    dropped: bool = False  # its pictures have been let go

    @property
    def altitude_m(self) -> float | None:
        return None if self.seabed_m is None else float(self.local_from_camera[2, 3] - self.seabed_m[2])

    def without_pixels(self) -> "StereoFrame":
        return replace(self, left=replace(self.left, decode=_let_go), right=None, dropped=True)

    def lacks(self) -> list[str]:
        """Why boxes in this frame would not be georeferenced."""
        wants = {
            "no calibration, so boxes are in pixels only": self.lens,
            "no range from stereo or the altimeter": self.rig or self.seabed_m is not None,
            "odometry is missing or stale": self.has_pose,
            "no fix yet, and navigation.datum is not set": self.earth,
        }
        return [lack for lack, had in wants.items() if not had]


def _let_go(longest_px: int = WORKING_PX) -> Picture:  # noqa: ARG001
    raise MessageError("the frame was dropped")


class StereoSync:
    """Waits by stamps, not by a clock, so that a dive gives the same frames live and at any replay speed."""

    def __init__(self, settings: Settings) -> None:
        self._wait_ns = settings.camera.wait_s * SECOND_NS
        self._silence_ns = settings.navigation.max_gap_s * SECOND_NS
        self._tolerance_ns = settings.camera.pair_tolerance_s * SECOND_NS
        self._port_index = settings.camera.port_index
        self._lefts: deque[Frame] = deque()
        self._rights: deque[Frame] = deque(maxlen=MAX_WAITING)
        self._lenses: dict[Side, deque[Calibration]] = {}
        self._first_ns: int | None = None
        self._newest_ns: dict[Side, int] = {}
        self.navigator = Navigator(settings)

    def add(self, record: Record) -> list[StereoFrame]:
        """Take any record, and return the stereo frames that it completes."""
        return self.add_timed(self.navigator.add(record))

    def add_timed(self, readings: Iterable[Reading]) -> list[StereoFrame]:
        """Take what the navigator has put on its own clock."""
        ready: list[StereoFrame] = []
        for reading in readings:
            if isinstance(reading, Frame):
                ready += self._add_frame(reading)
            elif isinstance(reading, Calibration):
                lenses = self._lenses.setdefault(reading.side, deque(maxlen=MAX_WAITING))
                lenses.append(replace(reading, port_index=self._port_index))
        while self._lefts and self._is_ready(self._lefts[0].stamp_ns):
            ready.append(self._assemble(self._lefts.popleft()))
        return ready

    def flush(self) -> list[StereoFrame]:
        """Give up waiting, at the end of a dive or when the camera falls silent."""
        return self.add_timed(self.navigator.flush()) + self._assemble_all()

    def remarks(self) -> list[str]:
        return [lenses[-1].remark for lenses in list(self._lenses.values()) if lenses and lenses[-1].remark]

    def _assemble_all(self) -> list[StereoFrame]:
        return [self._assemble(self._lefts.popleft()) for _ in range(len(self._lefts))]

    def _add_frame(self, frame: Frame) -> list[StereoFrame]:
        """Returns the frames from before it, if it shows that the clock was set back."""
        earlier, newest_ns = [], self._newest_ns.get(frame.side)
        is_set_back = newest_ns is not None and frame.stamp_ns < newest_ns - SET_BACK_NS
        if frame.side == "left" and (newest_ns is None or is_set_back):
            earlier = self._assemble_all()
            self._first_ns = frame.stamp_ns
        if frame.side == "left" and is_set_back:  # readings from before would pass for this frame's
            for history in (self.navigator.poses, self.navigator.altitudes):
                if (history.newest_ns or 0) > frame.stamp_ns + SET_BACK_NS // 2:
                    history.clear()
        self._newest_ns[frame.side] = frame.stamp_ns
        (self._lefts if frame.side == "left" else self._rights).append(frame)
        while self._rights and self._rights[0].stamp_ns < frame.stamp_ns - self._wait_ns - self._silence_ns:
            self._rights.popleft()
        return earlier

    def _is_ready(self, stamp_ns: int) -> bool:
        if self._lefts[-1].stamp_ns - stamp_ns >= self._wait_ns or len(self._lefts) > MAX_WAITING:
            return True
        starting = stamp_ns - (self._first_ns or 0) < self._wait_ns  # no telling yet which sensors there are
        right_ns = self._newest_ns.get("right")
        heard = (
            None if right_ns is None else right_ns + self._tolerance_ns,
            self.navigator.poses.newest_ns,
            self.navigator.altitudes.newest_ns,
        )
        if starting and (None in heard or len(self._lenses) < len(self._newest_ns)):
            return False
        return not any(newest_ns is not None and 0 < stamp_ns - newest_ns < self._silence_ns for newest_ns in heard)

    def _assemble(self, left: Frame) -> StereoFrame:
        right = None
        while self._rights and self._rights[0].stamp_ns <= left.stamp_ns + self._tolerance_ns:
            right = self._rights.popleft()
        if right and right.stamp_ns < left.stamp_ns - self._tolerance_ns:
            right = None
        navigator = self.navigator
        pose = navigator.local_from_body(left.stamp_ns)
        local_from_body = np.eye(4) if pose is None else pose
        seabed = navigator.seabed_in_body(left.stamp_ns)
        mount = navigator.camera_mount(left.frame_id)
        reach_m = float(np.hypot(*mount.body_from_sensor[:2, 3]) + REACH * (2 if seabed is None else abs(seabed[2])))
        return StereoFrame(
            left=left,
            right=right,
            lens=self._lens(left),
            rig=self._rig(left, right) if right else None,
            local_from_camera=local_from_body @ mount.body_from_sensor,
            has_pose=pose is not None,
            shared_sigma_m=navigator.shared_sigma_m(left, mount, reach_m),
            seabed_m=None if seabed is None else transforms.apply(local_from_body, seabed),
            earth=navigator.earth(left.stamp_ns),
        )

    def _lens(self, frame: Frame) -> Calibration | None:
        """The one that came with the frame, should the camera have changed since; or else the newest."""
        lenses = self._lenses.get(frame.side, ())
        return next((lens for lens in lenses if lens.stamp_ns == frame.stamp_ns), lenses[-1] if lenses else None)

    def _rig(self, left_frame: Frame, right_frame: Frame) -> Rig | None:
        """The baseline from the stereo calibration, or else from the cameras' mounts."""
        left, right = self._lens(left_frame), self._lens(right_frame)
        if not left or not right:
            return None
        candidates = [self.navigator.tree.lookup(left_frame.frame_id, right_frame.frame_id)]
        if left.rig_from_camera is not None and right.rig_from_camera is not None:
            candidates.insert(0, np.linalg.inv(left.rig_from_camera) @ right.rig_from_camera)
        for left_from_right in candidates:
            if left_from_right is not None and np.linalg.norm(left_from_right[:2, 3]) > SHORTEST_BASELINE_M:
                return Rig(left, right, left_from_right)
        return None
