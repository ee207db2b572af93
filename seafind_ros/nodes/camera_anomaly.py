"""The camera_anomaly node: frames and navigation in, anomalies out."""

import time
from dataclasses import replace
from pathlib import Path
from threading import Event

from rclpy.duration import Duration
from std_msgs.msg import Header
from std_srvs.srv import SetBool, Trigger

from seafind_ros.camera.detector import Detector, Look
from seafind_ros.camera.exposure import Exposure, ExposureQueue
from seafind_ros.dives import density_file
from seafind_ros.errors import ModelError, SettingsError
from seafind_ros.msg import AnomalyArray
from seafind_ros.nodes import displays
from seafind_ros.nodes.base import RECENT_S, Health, SeafindNode, described
from seafind_ros.nodes.cadence import Cadence
from seafind_ros.nodes.convert import anomaly_array
from seafind_ros.nodes.inputs import FRAMES_QOS
from seafind_ros.nodes.worker import Worker
from seafind_ros.records import Calibration, Frame, Record
from seafind_ros.sources.channels import CAMERAS, IMAGE, NAVIGATION
from seafind_ros.srv import DensityFile

SAVE_EVERY_S = 5.0


class CameraAnomaly(SeafindNode):
    channels = (*NAVIGATION, *CAMERAS.values())

    def __init__(self) -> None:
        super().__init__("camera_anomaly")
        self.offer(DensityFile, "save_density", lambda request: self._detector.save(self._file(request.path)))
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
        self._queue, self._unsaved = ExposureQueue(self.settings), ""
        self.resume(self._queue.navigator)
        if self._file("").exists():  # this dive was under way before a restart
            try:
                self._detector.restore(self._file(""))
            except ModelError as error:
                self.fault(f"{error}; the density starts afresh")
        self._publisher = self.create_publisher(AnomalyArray, "anomalies", FRAMES_QOS)
        self.get_logger().info(f"inference runs on {self._detector.vae.provider}")

    def start(self) -> None:
        self._worker = Worker(self._search, self.settings.camera.backlog_s)
        self._cadence, self._lacks, self._size_px = Cadence(), list[str](), (0, 0)
        self._processed, self._frame_ms, self._saved_s = 0, 0.0, time.monotonic()
        self._lost, self._lost_s = 0, -RECENT_S

    def take(self, record: Record) -> None:
        if isinstance(record, Frame) and record.side == "left":
            self._cadence.add(record.stamp_ns)
        elif isinstance(record, Calibration) and record.side == "left":
            self._cadence.announce(record.stamp_ns)
        self._submit(self._queue.add(record))

    def tick(self) -> None:
        if self.watch.is_silent(Frame):
            self._submit(self._queue.flush())

    def retune(self) -> None:
        self._detector.settings = self.settings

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
        if time.monotonic() - self._lost_s < RECENT_S:
            on_the_way = "on the way here: make the driver reliable, or give it seafind's config/fastdds.xml"
            warnings.append(
                f"frames are being lost {on_the_way if self._cadence.missing > self._worker.dropped else 'to overload'}"
            )
        warnings += ["no frames have arrived"] * (not self.watch.has_heard(Frame))
        warnings += ["detection is paused"] * self.settings.camera.paused
        figures = {
            "provider": detector.vae.provider,
            "frames_received": self._cadence.received,
            "frames_processed": self._processed,
            "frames_dropped": self._worker.dropped,
            "frames_missing": self._cadence.missing,
            "frame_ms": round(self._frame_ms, 1),
            "threshold": round(detector.threshold, 2),
            "density_frames": round(detector.density.frames),
            "density_frozen": detector.frozen,
        }
        errors = list(filter(None, (detector.vae.trouble, self._unsaved)))
        return Health(warnings + self.provider_warnings(detector.vae.provider), errors, figures)

    def _remarks(self) -> list[str]:
        return self._detector.height.remarks() + self._queue.navigator.remarks() * (not self._lacks)

    def _submit(self, exposures: list[Exposure]) -> None:
        for exposure in exposures:
            self._lacks = exposure.lacks()
            self._worker.submit(exposure)

    def _search(self, exposure: Exposure) -> None:
        """Runs on the worker's thread."""
        started_s, lost = time.monotonic(), self._worker.dropped + self._cadence.missing
        try:
            look = self._detector.process(exposure)
            remarks = (*self._remarks(), *filter(None, [self._detector.vae.trouble]))
            frame = replace(look.frame, lost=lost - self._lost, remarks=remarks)
            map_frame = self._queue.navigator.frame_id
            message = anomaly_array(frame, exposure.left.frame_id, map_frame, self.settings.navigation)
            self._publisher.publish(message)
            self._processed, self._frame_ms = self._processed + 1, 1000 * (time.monotonic() - started_s)
            self._lost, self._lost_s = lost, started_s if frame.lost else self._lost_s
            self._show(look, message.header)
        except Exception as error:  # noqa: BLE001 (no frame may end the search)
            self.fault(f"frame {exposure.left.name} failed: {described(error)}")
            return
        for fault in look.shot.faults:
            self.fault(str(fault))
        if all(size_px := look.shot.picture.size_px):
            if any(self._size_px) and size_px != self._size_px:
                self.fault("the image size changed from {} x {} to {} x {}".format(*self._size_px, *size_px))
            self._size_px = size_px
        if started_s - self._saved_s > SAVE_EVERY_S:
            self._save()

    def _show(self, look: Look, header: Header) -> None:
        self._boxes.show(self._processed, lambda: [displays.detections_2d(look, header)])
        if (heat := look.heat) is not None:
            height, width = look.shot.picture.pixels.shape[:2]
            self._annotated.show(self._processed, lambda: [displays.annotated(look, header)])
            self._heatmap.show(self._processed, lambda: [displays.heatmap(heat, (width, height), header)])

    def _save(self) -> None:
        self._saved_s = time.monotonic()
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._detector.save(self._file(""))
            self._unsaved = ""
        except OSError as error:
            self._unsaved = f"cannot save the density: {error}"

    def _file(self, path: str) -> Path:
        return Path(path).expanduser() if path else density_file(self.folder, self.dive)


def run(stop: Event) -> None:
    CameraAnomaly().run(stop)
