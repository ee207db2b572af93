"""The sidescan_change node: pings and navigation in, changes out; and the next baseline, if asked."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import inf
from pathlib import Path
from threading import Event

from rclpy.duration import Duration

from seafind_ros.core.errors import BaselineError, SettingsError
from seafind_ros.core.files import is_full
from seafind_ros.core.records import Ping, Record
from seafind_ros.core.results import SwathResult
from seafind_ros.msg import ChangeArray
from seafind_ros.nodes.base import RECENT_S, Health, SeafindNode, described
from seafind_ros.nodes.convert_changes import change_array
from seafind_ros.nodes.inputs import SWATHS_QOS
from seafind_ros.nodes.worker import Worker
from seafind_ros.sidescan.baseline import Baseline, Recorder
from seafind_ros.sidescan.chain import open_chain
from seafind_ros.sidescan.change.detector import ChangeDetector
from seafind_ros.sidescan.preprocessing.builder import SwathBuilder
from seafind_ros.sidescan.preprocessing.swaths import Swath
from seafind_ros.sources.channels import NAVIGATION, SONARS

MAX_QUEUED = 64


class SidescanChange(SeafindNode):
    channels = (*NAVIGATION, *SONARS)

    def __init__(self) -> None:
        super().__init__("sidescan_change")
        self.offer_pause("sidescan.paused")

    def open(self) -> None:
        options, settings = self.options, self.settings
        earlier, self._following, model = (
            Path(path).expanduser().resolve() if path else None
            for path in (options.baseline, options.record_baseline, options.sidescan_model)
        )
        if earlier == self._following:
            raise SettingsError("sidescan_change needs baseline, record_baseline or both, and they must differ")
        chain = open_chain(model, settings)
        self._networks, self._unrecorded = chain.networks, ""
        self._baselines: list[Baseline] = []
        self._detector: ChangeDetector | None = None
        self._recorder: Recorder | None = None
        self._builders: list[tuple[SwathBuilder, Callable[[Swath], None]]] = []
        if earlier:
            self._baselines.append(Baseline(earlier))
            self._detector = detector = ChangeDetector(self._baselines[-1], chain, settings)
            self._builders.append(
                (SwathBuilder(settings, live=True), lambda swath: self._publish([detector.process(swath)]))
            )
        if self._following:
            self._builders.append(
                (SwathBuilder(settings, live=False), lambda swath: self._record(lambda r: r.add(swath)))
            )
            self._record(lambda _: None)
            if self._unrecorded and not is_full(self._following):
                raise BaselineError(self._unrecorded)
        for builder, _ in self._builders:
            self.resume(builder.navigator)
        self._publisher = self.create_publisher(ChangeArray, "changes", SWATHS_QOS)
        self.get_logger().info(f"inference runs on {self._networks.provider}")

    def start(self) -> None:
        # Unlike frames, swaths come seldom and each shows other ground, so none is skipped while there is room.
        self._worker: Worker[Callable[[], None]] = Worker(self._attempt, inf, MAX_QUEUED)
        self._pings, self._unflushed, self._unplaced, self._unplaced_s = 0, False, 0, -RECENT_S
        self._last: SwathResult | None = None
        self._swaths, self._changes = 0, 0

    def take(self, record: Record) -> None:
        if isinstance(record, Ping):
            self._pings, self._unflushed = self._pings + 1, self._unflushed or not self.settings.sidescan.paused
        for builder, use in self._builders:
            for swath in builder.add(record):
                self._worker.submit(partial(use, swath))

    def tick(self) -> None:
        if self._unflushed and (self.settings.sidescan.paused or self.watch.is_silent(Ping)):
            self._flush()
        if (unplaced := self._builders[0][0].corrector.unplaced) > self._unplaced:
            self._unplaced, self._unplaced_s = unplaced, time.monotonic()

    def retune(self) -> None:
        for builder, _ in self._builders:
            builder.paused = self.settings.sidescan.paused
        if self._detector:
            self._detector.settings = self.settings.sidescan

    def stop(self) -> None:
        self._flush()
        self._worker.close()
        if self._following:
            self._record(lambda recorder: recorder.finish(self._builders[-1][0].navigator.tie))
        self._publisher.wait_for_all_acked(Duration(seconds=0.5))

    def close(self) -> None:
        self.destroy_publisher(self._publisher)
        for baseline in self._baselines:
            baseline.close()

    def health(self) -> Health:
        navigator, distance_m = self._builders[0][0].navigator, self._detector.distance_m if self._detector else inf
        troubles = {
            "no pings have arrived": not self.watch.has_heard(Ping),
            "detection is paused": self.settings.sidescan.paused,
            "pings have no pose, or no bottom": time.monotonic() - self._unplaced_s < 1,
            "no fix yet, and navigation.datum is not set": self._pings and navigator.tie.origin is None,
            "there is no baseline here": 0 < distance_m < inf,
        }
        figures = {
            "provider": self._networks.provider,
            "half_pings": self._pings,
            "half_pings_unplaced": self._unplaced,
            "swaths": self._swaths,
            "swaths_dropped": self._worker.dropped,
            "swaths_recorded": self._recorder.count if self._recorder else 0,
            "changes": self._changes,
            "baseline_distance_m": round(distance_m, 0) if self._detector else "",
            "alignment_confidence": round(self._last.alignment_confidence, 2) if self._last else "",
        }
        warnings = [text for text, holds in troubles.items() if holds] + self._remarks()
        errors = list(filter(None, (self._networks.trouble, self._unrecorded)))
        return Health(warnings + self.provider_warnings(self._networks.provider), errors, figures)

    def _remarks(self) -> list[str]:
        dropped = ["swaths were dropped, and their ground was not compared"] * bool(self._worker.dropped)
        return self._builders[0][0].navigator.remarks() + dropped

    def _flush(self) -> None:
        self._unflushed = False
        for builder, use in self._builders:
            for swath in builder.flush():
                self._worker.submit(partial(use, swath))
        if detector := self._detector:
            self._worker.submit(lambda: self._publish(detector.finish()))

    def _attempt(self, job: Callable[[], None], _waited_s: float) -> None:
        """Runs on the worker's thread."""
        try:
            job()
        except Exception as error:  # noqa: BLE001 (no swath may end the search)
            self.fault(f"a swath failed: {described(error)}")

    def _record(self, act: Callable[[Recorder], None]) -> None:
        """The baseline is opened when it first can be, which on a full disk is not at the start."""
        try:
            if self._following and not self._recorder:
                self._following.mkdir(parents=True, exist_ok=True)
                self._baselines.append(Baseline(self._following, write=True))
                self._recorder = Recorder(self._baselines[-1], self._networks, self.dive)
            if self._recorder:
                act(self._recorder)
            self._unrecorded = ""
        except (BaselineError, OSError) as error:
            self._unrecorded = f"the baseline is not being recorded: {error}"

    def _publish(self, results: list[SwathResult]) -> None:
        for result in results:
            remarked = replace(result, remarks=tuple(self._remarks()))
            map_frame = self._builders[0][0].navigator.frame_id
            self._publisher.publish(change_array(remarked, map_frame, self.settings.navigation))
            self._last, self._swaths, self._changes = result, self._swaths + 1, self._changes + len(result.changes)


def run(stop: Event) -> None:
    SidescanChange().run(stop)
