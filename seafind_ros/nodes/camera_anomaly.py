"""The camera_anomaly node: frames and navigation in, anomalies out."""

import time
from collections.abc import Callable
from pathlib import Path
from threading import Event
from typing import Any

from rclpy.duration import Duration
from std_srvs.srv import SetBool, Trigger

from seafind_ros.camera.detector import Detector
from seafind_ros.camera.exposure import Exposure, ExposureQueue
from seafind_ros.dives import density_file
from seafind_ros.errors import SeafindError
from seafind_ros.msg import AnomalyArray
from seafind_ros.nodes.base import RECENT_S, Health, SeafindNode
from seafind_ros.nodes.cadence import Cadence
from seafind_ros.nodes.convert import anomaly_array
from seafind_ros.nodes.inputs import SIGHTINGS_QOS
from seafind_ros.nodes.worker import Worker
from seafind_ros.records import Calibration, Frame, Record
from seafind_ros.sources.messages import ALTITUDE, CAMERAS, FIX, MOUNTS, ODOMETRY
from seafind_ros.srv import DensityFile

SILENCE_S = 2.0
SAVE_EVERY_S = 30.0


class CameraAnomaly(SeafindNode):
    channels = (MOUNTS, ODOMETRY, FIX, ALTITUDE, *CAMERAS.values())

    def __init__(self) -> None:
        super().__init__("camera_anomaly")
        self._offer(DensityFile, "save_density", lambda request: self._detector.save(self._file(request.path)))
        self._offer(DensityFile, "restore_density", lambda request: self._detector.restore(self._file(request.path)))
        self._offer(Trigger, "reset_density", lambda _: self._detector.restore(None))
        self._offer(SetBool, "freeze_density", lambda request: setattr(self._detector, "frozen", request.data))

    def open(self) -> None:
        self._detector = Detector(Path(self.options.model).expanduser() if self.options.model else None, self.settings)
        self.folder.mkdir(parents=True, exist_ok=True)
        if self._file("").exists():  # this dive was under way before a restart
            self._detector.restore(self._file(""))
        self._queue = ExposureQueue(self.settings)
        self._publisher = self.create_publisher(AnomalyArray, "anomalies", SIGHTINGS_QOS)
        self.get_logger().info(f"inference runs on {self._detector.vae.provider}")

    def start(self) -> None:
        self._worker = Worker(self._search, self.settings.camera.backlog_s)
        self._cadence, self._lacks = Cadence(), list[str]()
        self._heard_s = self._saved_s = time.monotonic()
        self._processed, self._frame_ms, self._lost, self._lost_s = 0, 0.0, 0, -RECENT_S

    def take(self, record: Record) -> None:
        if isinstance(record, Frame) and record.side == "left":
            self._cadence.add(record.stamp_ns)
            self._heard_s = time.monotonic()
        elif isinstance(record, Calibration) and record.side == "left":
            self._cadence.announce(record.stamp_ns)
        self._submit(self._queue.add(record))

    def tick(self) -> None:
        if time.monotonic() - self._heard_s > SILENCE_S:
            self._submit(self._queue.flush())

    def stop(self) -> None:
        self._submit(self._queue.flush())
        self._worker.close()
        self._save()
        self._publisher.wait_for_all_acked(Duration(seconds=0.5))

    def close(self) -> None:
        self.destroy_publisher(self._publisher)
        del self._detector

    def health(self) -> Health:
        now_s, detector, troubles = time.monotonic(), self._detector, list(self._lacks)
        if (lost := self._worker.dropped + self._cadence.missing) > self._lost:
            self._lost, self._lost_s = lost, now_s
        if now_s - self._lost_s < RECENT_S:
            on_the_way = "on the way here: make the driver reliable, or give it seafind's config/fastdds.xml"
            troubles.append(
                f"frames are being lost {on_the_way if self._cadence.missing > self._worker.dropped else 'to overload'}"
            )
        if now_s - self._heard_s > SILENCE_S:
            troubles.append("no frames are arriving")
        return troubles + self.provider_troubles(detector.vae.provider), {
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

    def _submit(self, exposures: list[Exposure]) -> None:
        for exposure in exposures:
            self._lacks = exposure.lacks() or self._queue.navigator.remarks()
            self._worker.submit(exposure)

    def _search(self, exposure: Exposure) -> None:
        """Runs on the worker's thread."""
        started_s = time.monotonic()
        try:
            frame, fault = self._detector.process(exposure)
            self._publisher.publish(
                anomaly_array(frame, exposure.left.frame_id, self._queue.navigator.frame_id, self.settings.navigation)
            )
        except Exception as error:  # noqa: BLE001 (no frame may end the search)
            self.fault(f"frame {exposure.left.name} failed: {error!r}")
            return
        self._processed, self._frame_ms = self._processed + 1, 1000 * (time.monotonic() - started_s)
        if fault:
            self.fault(str(fault))
        if started_s - self._saved_s > SAVE_EVERY_S:
            self._save()

    def _save(self) -> None:
        self._saved_s = time.monotonic()
        try:
            self._detector.save(self._file(""))
        except OSError as error:
            self.fault(f"cannot save the density: {error}")

    def _file(self, path: str) -> Path:
        return Path(path).expanduser() if path else density_file(self.folder, self.dive)

    def _offer(self, service: Any, name: str, act: Callable[[Any], None]) -> None:
        def serve(request: Any, response: Any) -> Any:
            if self.state not in ("inactive", "active"):
                response.message = "the node is not configured"
                return response
            try:
                act(request)
                response.success = True
            except (SeafindError, OSError, ValueError) as error:
                response.message = str(error)
            return response

        self.create_service(service, f"~/{name}", serve)


def run(stop: Event) -> None:
    CameraAnomaly().run(stop)
