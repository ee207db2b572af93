"""The camera's pipeline: records in, a result for each frame out."""

import time
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from math import inf
from pathlib import Path

from seafind_ros.camera.decoded import DecodedFrame
from seafind_ros.camera.detector import Detector, SearchResult
from seafind_ros.camera.sync import StereoFrame, StereoSync
from seafind_ros.core.pipeline import Health, Report
from seafind_ros.core.records import Record
from seafind_ros.core.results import FrameResult
from seafind_ros.core.settings import Settings, changed
from seafind_ros.geometry.coverage import CELL_M, Cover, Coverage
from seafind_ros.inference.session import cores, fallback_warning

GPU_BATCH, MAX_WORKERS = 8, 4


class CameraPipeline:
    """Live, each frame is searched at once, and no more closely than there is time for.

    In a replay there is time for all, and frames are encoded ahead, in batches, on other threads.
    """

    def __init__(self, model: Path | None, settings: Settings, density: Path, report: Report, *, live: bool) -> None:
        self._settings, self._density, self._report = settings, density, report
        self.sync = StereoSync(settings)
        self.navigator = self.sync.navigator
        self.on_search: Callable[[SearchResult], None] = lambda _: None
        self._pool: ThreadPoolExecutor | None = None
        self._max_ahead = 0
        self._view_s = 0.0  # how long the search of one view takes
        if live:
            self.detector = Detector(model, settings)
            started_s = time.monotonic()
            self.detector.rehearse()
            self._view_s = time.monotonic() - started_s
        else:
            workers = settings.inference.threads or min(cores(), MAX_WORKERS)
            self.detector = Detector(model, changed(settings, {"inference.threads": 1}), GPU_BATCH)
            self._pool = ThreadPoolExecutor(workers)
            self._max_ahead = workers if cores() > 1 else 0  # threads that share a core only spoil its cache
        self._batch: list[DecodedFrame] = []
        self._ahead: deque[Future[list[DecodedFrame]]] = deque()
        self._lacks: list[str] = []
        self._remarks: dict[str, None] = {}
        self._frame_ms = 0.0
        self._coverage = Coverage()
        self.statuses = Counter[str]()

    @property
    def provider(self) -> str:
        return self.detector.model.provider

    @property
    def missed_m2(self) -> float:
        return round(float(self._coverage.counts[Cover.UNJUDGED] * CELL_M**2), 1)

    def add(self, record: Record) -> list[StereoFrame]:
        return self._noted(self.sync.add(record))

    def flush(self) -> list[StereoFrame]:
        return self._noted(self.sync.flush())

    def process(self, work: StereoFrame, waited_s: float = 0.0) -> list[FrameResult]:
        spare_views = (self._settings.camera.backlog_s - waited_s) / self._view_s if self._view_s else inf
        return self._search_all(self.detector.selector.add(work, spare_views))

    def finish(self) -> list[FrameResult]:
        return self._search_all(self.detector.selector.flush()) + self._search_batch(0)

    def end(self) -> str:
        self._density.parent.mkdir(parents=True, exist_ok=True)
        self.detector.density.save(self._density)
        return ""

    def remarks(self) -> list[str]:
        return list(self._remarks)

    def retune(self, settings: Settings) -> None:
        self._settings = settings
        self.detector.retune(settings)

    def health(self) -> Health:
        detector = self.detector
        warnings = [*self._lacks, *self._present_remarks(placed=not self._lacks), *self.navigator.remarks()]
        if self._settings.camera.paused:
            warnings.append("detection is paused")
        if warning := fallback_warning(self.provider, self._settings.inference):
            warnings.append(warning)
        figures = {
            "provider": self.provider,
            "frames_processed": self.statuses.total() - self.statuses["dropped"],
            "frames_searched": self.statuses["searched"],
            "frames_dropped": self.statuses["dropped"],
            "ground_missed_m2": self.missed_m2,
            "frame_ms": round(self._frame_ms, 1),
            "threshold": round(detector.threshold, 2),
            "density_frames": round(detector.density.frames),
            "density_frozen": detector.frozen,
        }
        return Health(warnings, [detector.model.trouble] if detector.model.trouble else [], figures)

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def _noted(self, stereo_frames: list[StereoFrame]) -> list[StereoFrame]:
        if stereo_frames:
            self._lacks = stereo_frames[-1].lacks()
        return stereo_frames

    def _search_all(self, decoded_frames: list[DecodedFrame]) -> list[FrameResult]:
        results = []
        for decoded in decoded_frames:
            self._batch.append(decoded)
            wanted = sum(one.status != "skipped" for one in self._batch)
            if self._pool is None or wanted >= self.detector.model.batch:
                results += self._search_batch(self._max_ahead)
        return results

    def _search_batch(self, max_ahead: int) -> list[FrameResult]:
        batch, self._batch = self._batch, []
        if self._pool is None:
            return [self._search_timed(decoded) for decoded in batch]
        self._ahead.append(self._pool.submit(self.detector.encode, batch))
        results = []
        while len(self._ahead) > max_ahead:
            results += [self._search(decoded) for decoded in self._ahead.popleft().result()]
        return results

    def _search_timed(self, decoded: DecodedFrame) -> FrameResult:
        started_s = time.monotonic()
        (encoded,) = self.detector.encode([decoded])
        frame = self._search(encoded)
        if frame.status == "searched":
            self._frame_ms = 1000 * (time.monotonic() - started_s)
            self._view_s = self._frame_ms / 1000 / len(encoded.codes)
        if cells := frame.cells:
            self._coverage.add(cells, 0)
            self._coverage.stored()
        return frame

    def _search(self, encoded: DecodedFrame) -> FrameResult:
        searched = self.detector.search(encoded)
        for fault in searched.decoded.faults:
            self._report(str(fault))
        remarks = self._present_remarks(placed=bool(encoded.stereo_frame.lens and encoded.stereo_frame.has_pose))
        if self.detector.model.trouble:
            remarks.append(self.detector.model.trouble)
        self._remarks |= dict.fromkeys(remarks)
        self.statuses[searched.frame.status] += 1
        self.on_search(searched)
        return replace(searched.frame, remarks=tuple(remarks))

    def _present_remarks(self, *, placed: bool) -> list[str]:
        """Mounts matter only to frames that have a position."""
        remarks = [*self.detector.height.remarks(), *self.navigator.clocks.remarks(), *self.sync.remarks()]
        return remarks + self.navigator.mount_remarks() if placed else remarks
