"""The camera_anomaly node: frames and navigation in, anomalies out."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from threading import Event

from rclpy.duration import Duration
from std_msgs.msg import Header
from std_srvs.srv import SetBool, Trigger

from seafind_ros.camera.decoded import DecodedFrame
from seafind_ros.camera.detector import Detector, SearchResult
from seafind_ros.camera.sync import StereoFrame, StereoSync
from seafind_ros.core.dives import density_file
from seafind_ros.core.errors import ModelError, SettingsError
from seafind_ros.core.records import Calibration, Frame, Record
from seafind_ros.core.results import FrameResult
from seafind_ros.geometry.coverage import CELL_M, Cover, Coverage
from seafind_ros.msg import AnomalyArray
from seafind_ros.nodes import displays
from seafind_ros.nodes.base import RECENT_S, Health, SeafindNode, described
from seafind_ros.nodes.cadence import Cadence
from seafind_ros.nodes.convert import anomaly_array
from seafind_ros.nodes.inputs import FRAMES_QOS
from seafind_ros.nodes.worker import Worker
from seafind_ros.sources.channels import CAMERAS, IMAGE, NAVIGATION
from seafind_ros.srv import DensityFile

SAVE_EVERY_S = 5.0


class CameraAnomaly(SeafindNode):
    channels = (*NAVIGATION, *CAMERAS.values())

    def __init__(self) -> None:
        super().__init__("camera_anomaly")
        self.offer(DensityFile, "save_density", lambda request: self._detector.density.save(self._file(request.path)))
        self.offer(DensityFile, "restore_density", lambda request: self._detector.restore(self._file(request.path)))
        self.offer(Trigger, "reset_density", lambda _: self._detector.restore(None))
        self.offer(SetBool, "freeze_density", lambda request: setattr(self._detector, "frozen", request.data))
        self.offer_pause("camera.paused")
        self._annotated, self._heatmap = (
            displays.Display(self, IMAGE, f"anomalies/{name}") for name in ("image", "heatmap")
        )
        self._boxes = displays.Display(self, "vision_msgs/msg/Detection2DArray", "anomalies/detections")

    def open(self) -> None:
        if (method := self.settings.camera.method) != "seafind":
            raise SettingsError(f"camera.method {method} ranks a whole dive's frames, so only seafind run can use it")
        self._detector = Detector(Path(self.options.model).expanduser() if self.options.model else None, self.settings)
        started_s = time.monotonic()
        self._detector.rehearse()
        self._view_s = time.monotonic() - started_s
        self._queue, self._unsaved = StereoSync(self.settings), ""
        self.resume(self._queue.navigator)
        if self._file("").exists():  # this dive was under way before a restart
            try:
                self._detector.restore(self._file(""))
            except ModelError as error:
                self.fault(f"{error}; the density starts afresh")
        self._publisher = self.create_publisher(AnomalyArray, "anomalies", FRAMES_QOS)
        self.get_logger().info(f"inference runs on {self._detector.model.provider}")

    def start(self) -> None:
        self._cadence, self._lacks, self._size_px = Cadence(), list[str](), (0, 0)
        self._statuses, self._coverage = Counter[str](), Coverage()
        self._frame_ms, self._saved_s = 0.0, time.monotonic()
        self._lost, self._lost_s, self._dropped_s = 0, -RECENT_S, -RECENT_S
        self._worker = Worker(
            self._select, self.settings.camera.backlog_s, shed=StereoFrame.without_pixels, finish=self._finish
        )

    def take(self, record: Record) -> None:
        if isinstance(record, Frame) and record.side == "left":
            self._cadence.add(record.stamp_ns)
        elif isinstance(record, Calibration) and record.side == "left":
            self._cadence.announce(record.stamp_ns)
        self._submit(self._queue.add(record))

    def tick(self) -> None:
        if self.watch.is_silent(Frame):
            self._submit(self._queue.flush())
            self._worker.flush()

    def retune(self) -> None:
        self._detector.retune(self.settings)

    def stop(self) -> None:
        self._submit(self._queue.flush())
        self._worker.close()
        self._save()
        self._publisher.wait_for_all_acked(Duration(seconds=0.5))

    def close(self) -> None:
        self.destroy_publisher(self._publisher)
        del self._detector

    def health(self) -> Health:
        detector, warnings = self._detector, [*self._lacks, *self._remarks()]
        missed_m2 = round(float(self._coverage.counts[Cover.UNJUDGED] * CELL_M**2), 1)
        if time.monotonic() - self._lost_s < RECENT_S:
            remedy = "make the driver reliable, or give it seafind's config/fastdds.xml"
            warnings.append(f"frames are being lost on the way here: {remedy}")
        if time.monotonic() - self._dropped_s < RECENT_S:
            warnings.append(f"frames are being lost to overload, and {missed_m2} m² of ground has been missed so far")
        warnings += ["no frames have arrived"] * (not self.watch.has_heard(Frame))
        warnings += ["detection is paused"] * self.settings.camera.paused
        figures = {
            "provider": detector.model.provider,
            "frames_received": self._cadence.received,
            "frames_processed": self._statuses.total() - self._statuses["dropped"],
            "frames_searched": self._statuses["searched"],
            "frames_dropped": self._statuses["dropped"],
            "frames_missing": self._cadence.missing,
            "ground_missed_m2": missed_m2,
            "frame_ms": round(self._frame_ms, 1),
            "threshold": round(detector.threshold, 2),
            "density_frames": round(detector.density.frames),
            "density_frozen": detector.frozen,
        }
        errors = list(filter(None, (detector.model.trouble, self._unsaved)))
        return Health(warnings + self.provider_warnings(detector.model.provider), errors, figures)

    def _remarks(self) -> list[str]:
        return self._detector.height.remarks() + self._queue.navigator.remarks() * (not self._lacks)

    def _submit(self, stereo_frames: list[StereoFrame]) -> None:
        for stereo_frame in stereo_frames:
            self._lacks = stereo_frame.lacks()
            self._worker.submit(stereo_frame)

    def _select(self, stereo_frame: StereoFrame, waited_s: float) -> None:
        """Runs on the worker's thread, as does all that it calls."""
        spare_views = (self.settings.camera.backlog_s - waited_s) / self._view_s
        with self._surviving(stereo_frame.left.name):
            for decoded in self._detector.selector.add(stereo_frame, spare_views):
                self._search(decoded)

    def _finish(self) -> None:
        with self._surviving("at the end"):
            for decoded in self._detector.selector.flush():
                self._search(decoded)

    @contextmanager
    def _surviving(self, name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # noqa: BLE001 (no frame may end the search)
            self.fault(f"frame {name} failed: {described(error)}")

    def _search(self, decoded: DecodedFrame) -> None:
        started_s, lost = time.monotonic(), self._cadence.missing
        with self._surviving(decoded.stereo_frame.left.name):
            look = self._detector.search(self._detector.encode([decoded])[0])
            remarks = (*self._remarks(), *filter(None, [self._detector.model.trouble]))
            frame = replace(look.frame, lost=lost - self._lost, remarks=remarks)
            map_frame = self._queue.navigator.frame_id
            message = anomaly_array(frame, decoded.stereo_frame.left.frame_id, map_frame, self.settings.navigation)
            self._publisher.publish(message)
            self._lost = lost
            self._account(frame, look, started_s)
            self._show(look, message.header)

    def _account(self, frame: FrameResult, look: SearchResult, started_s: float) -> None:
        """Keep the figures and the faults that `health` reports."""
        self._statuses[frame.status] += 1
        if frame.lost:
            self._lost_s = started_s
        if frame.status == "dropped":
            self._dropped_s = started_s
        if frame.status == "searched":
            self._frame_ms = 1000 * (time.monotonic() - started_s)
            self._view_s = self._frame_ms / 1000 / len(look.decoded.codes)
        if frame.ground:
            self._coverage.add(frame.cells(), 0)
            self._coverage.stored()
        for fault in look.decoded.faults:
            self.fault(str(fault))
        if all(size_px := look.decoded.picture.size_px):
            if any(self._size_px) and size_px != self._size_px:
                self.fault("the image size changed from {} x {} to {} x {}".format(*self._size_px, *size_px))
            self._size_px = size_px
        if started_s - self._saved_s > SAVE_EVERY_S:
            self._save()

    def _show(self, look: SearchResult, header: Header) -> None:
        if look.frame.status in ("skipped", "dropped"):
            return
        number = self._statuses.total()
        self._boxes.show(number, lambda: [displays.detections_2d(look, header)])
        if (heat := look.heat) is not None:
            height, width = look.decoded.picture.pixels.shape[:2]
            self._annotated.show(number, lambda: [displays.annotated(look, header)])
            self._heatmap.show(number, lambda: [displays.heatmap(heat, (width, height), header)])

    def _save(self) -> None:
        self._saved_s = time.monotonic()
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._detector.density.save(self._file(""))
            self._unsaved = ""
        except OSError as error:
            self._unsaved = f"cannot save the density: {error}"

    def _file(self, path: str) -> Path:
        return Path(path).expanduser() if path else density_file(self.folder, self.dive)


def run(stop: Event) -> None:
    CameraAnomaly().run(stop)
