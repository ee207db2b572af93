"""The sidescan_change node: pings and navigation in, changes out; and the next baseline, if asked."""

import time
from collections.abc import Callable
from functools import partial
from math import inf
from pathlib import Path
from threading import Event

from rclpy.duration import Duration

from seafind_ros.errors import SettingsError
from seafind_ros.findings import SwathResult
from seafind_ros.msg import ChangeArray
from seafind_ros.nodes.base import Health, SeafindNode
from seafind_ros.nodes.convert_changes import change_array
from seafind_ros.nodes.inputs import SIGHTINGS_QOS
from seafind_ros.nodes.worker import Worker
from seafind_ros.records import Ping, Record
from seafind_ros.sidescan.baseline import Baseline, Recorder
from seafind_ros.sidescan.detector import ChangeDetector
from seafind_ros.sidescan.networks import Networks
from seafind_ros.sidescan.swaths import Swath
from seafind_ros.sidescan.sweeper import Sweeper
from seafind_ros.sources.messages import ALTITUDE, FIX, MOUNTS, ODOMETRY, SONARS

SILENCE_S = 2.0
MOST_QUEUED = 64


class SidescanChange(SeafindNode):
    channels = (MOUNTS, ODOMETRY, FIX, ALTITUDE, *SONARS)

    def __init__(self) -> None:
        super().__init__("sidescan_change")

    def open(self) -> None:
        options, settings = self.options, self.settings
        earlier, following, model = (
            Path(path).expanduser().resolve() if path else None
            for path in (options.baseline, options.record_baseline, options.sidescan_model)
        )
        if earlier == following:
            raise SettingsError("sidescan_change needs baseline, record_baseline or both, and they must differ")
        self._networks = Networks(model, settings.inference)
        self._baselines, self._detector, self._recorder = [], None, None
        self._sweepers: list[tuple[Sweeper, Callable[[Swath], None]]] = []
        if earlier:
            self._baselines.append(Baseline(earlier))
            self._detector = detector = ChangeDetector(self._baselines[-1], self._networks, settings)
            self._sweepers.append(
                (Sweeper(settings, live=True), lambda swath: self._publish([detector.process(swath)]))
            )
        if following:
            following.mkdir(parents=True, exist_ok=True)
            self._baselines.append(Baseline(following, write=True))
            self._recorder = Recorder(self._baselines[-1], self._networks)
            self._sweepers.append((Sweeper(settings, live=False), self._recorder.add))
        self._publisher = self.create_publisher(ChangeArray, "changes", SIGHTINGS_QOS)
        self.get_logger().info(f"inference runs on {self._networks.provider}")

    def start(self) -> None:
        # Unlike frames, swaths come seldom and each shows other ground, so none is skipped while there is room.
        self._worker: Worker[Callable[[], None]] = Worker(self._attempt, inf, MOST_QUEUED)
        self._heard_s, self._pings, self._unflushed, self._unplaced = time.monotonic(), 0, False, 0
        self._last: SwathResult | None = None
        self._swaths, self._changes = 0, 0

    def take(self, record: Record) -> None:
        if isinstance(record, Ping):
            self._heard_s, self._pings, self._unflushed = time.monotonic(), self._pings + 1, True
        for sweeper, use in self._sweepers:
            for swath in sweeper.add(record):
                self._worker.submit(partial(use, swath))

    def tick(self) -> None:
        if self._unflushed and time.monotonic() - self._heard_s > SILENCE_S:
            self._flush()

    def stop(self) -> None:
        self._flush()
        self._worker.close()
        if self._recorder:
            self._recorder.finish(self._sweepers[-1][0].navigator.tie)
        self._publisher.wait_for_all_acked(Duration(seconds=0.5))

    def close(self) -> None:
        self.destroy_publisher(self._publisher)
        for baseline in self._baselines:
            baseline.close()

    def health(self) -> Health:
        sweeper, troubles = self._sweepers[0][0], self.provider_troubles(self._networks.provider)
        if time.monotonic() - self._heard_s > SILENCE_S:
            troubles.append("no pings are arriving")
        if sweeper.lines.unplaced > self._unplaced:
            troubles.append("pings have no pose, or no bottom")
        self._unplaced = sweeper.lines.unplaced
        if self._pings and sweeper.navigator.tie.origin is None:
            troubles.append("no fix yet, and navigation.datum is not set")
        if self._detector and 0 < self._detector.distance_m < inf:
            troubles.append("there is no baseline here")
        if self._worker.dropped:
            troubles.append("swaths were dropped, and their ground was not compared")
        return troubles + sweeper.navigator.remarks(), {
            "provider": self._networks.provider,
            "half_pings": self._pings,
            "half_pings_unplaced": self._unplaced,
            "swaths": self._swaths,
            "swaths_dropped": self._worker.dropped,
            "swaths_recorded": len(self._recorder.recorded) if self._recorder else 0,
            "changes": self._changes,
            "baseline_distance_m": round(self._detector.distance_m, 0) if self._detector else "",
            "alignment_confidence": round(self._last.alignment_confidence, 2) if self._last else "",
        }

    def _flush(self) -> None:
        self._unflushed = False
        for sweeper, use in self._sweepers:
            for swath in sweeper.flush():
                self._worker.submit(partial(use, swath))
        if detector := self._detector:
            self._worker.submit(lambda: self._publish(detector.finish()))

    def _attempt(self, job: Callable[[], None]) -> None:
        """Runs on the worker's thread."""
        try:
            job()
        except Exception as error:  # noqa: BLE001 (no swath may end the search)
            self.fault(f"a swath failed: {error!r}")

    def _publish(self, results: list[SwathResult]) -> None:
        for result in results:
            self._publisher.publish(
                change_array(result, self._sweepers[0][0].navigator.frame_id, self.settings.navigation)
            )
            self._last, self._swaths, self._changes = result, self._swaths + 1, self._changes + len(result.changes)


def run(stop: Event) -> None:
    SidescanChange().run(stop)
