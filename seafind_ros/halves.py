"""The camera's and the sidescan's share of a replay: what the two detecting nodes do on a vehicle."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from math import inf
from pathlib import Path
from typing import Protocol

from seafind_ros.camera.decoded import DecodedFrame
from seafind_ros.camera.detector import Detector
from seafind_ros.camera.sync import StereoFrame, StereoSync
from seafind_ros.contacts.logbook import Logbook
from seafind_ros.core.errors import MessageError
from seafind_ros.core.records import Record
from seafind_ros.core.results import FrameResult
from seafind_ros.core.settings import Settings, changed
from seafind_ros.inference.session import cores
from seafind_ros.papers.camera import Errors, PixelDetector
from seafind_ros.sidescan.baseline import Baseline
from seafind_ros.sidescan.chain import open_chain
from seafind_ros.sidescan.change.detector import ChangeDetector
from seafind_ros.sidescan.preprocessing.builder import SwathBuilder
from seafind_ros.sidescan.preprocessing.swaths import Swath

GPU_BATCH, MAX_WORKERS = 8, 4


class Faults:
    """What a run lived through, as one line."""

    def __init__(self) -> None:
        self._first, self._count = "", 0

    def add(self, text: str, *, gravest: bool = False) -> None:
        self._first, self._count = text if gravest else self._first or text, self._count + 1

    @contextmanager
    def noted(self) -> Iterator[None]:
        try:
            yield
        except MessageError as error:
            self.add(str(error))

    def __str__(self) -> str:
        return self._first + f" (and {self._count - 1} more)" * (self._count > 1)


class Half(Protocol):
    provider: str

    def add(self, record: Record, logbook: Logbook) -> None: ...
    def finish(self, logbook: Logbook) -> None: ...


class CameraHalf:
    """Frames are encoded ahead, on other threads, and then searched in order."""

    def __init__(self, model: Path | None, settings: Settings, faults: Faults, density: Path) -> None:
        self._workers = settings.inference.threads or min(cores(), MAX_WORKERS)
        single = changed(settings, {"inference.threads": 1})
        self._detector, self._queue = Detector(model, single, GPU_BATCH), StereoSync(settings)
        self._faults, self._density, self.provider = faults, density, self._detector.model.provider
        self._pool = ThreadPoolExecutor(self._workers)
        self._ahead = deque[Future[list[DecodedFrame]]]()
        self._batch = list[DecodedFrame]()

    def add(self, record: Record, logbook: Logbook) -> None:
        for stereo_frame in self._queue.add(record):
            self._take(self._detector.selector.add(stereo_frame), logbook)

    def finish(self, logbook: Logbook) -> None:
        for stereo_frame in self._queue.flush():
            self._take(self._detector.selector.add(stereo_frame), logbook)
        self._take(self._detector.selector.flush(), logbook)
        self._search(logbook, 0)
        self._detector.density.save(self._density)
        logbook.note(*self._detector.height.remarks(), *self._queue.navigator.remarks() * bool(logbook.tally["placed"]))

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _take(self, decoded_frames: list[DecodedFrame], logbook: Logbook) -> None:
        for decoded in decoded_frames:
            self._batch.append(decoded)
            if sum(decoded.status != "skipped" for decoded in self._batch) >= self._detector.model.batch:
                self._search(logbook, self._workers * (cores() > 1))  # threads that share a core only spoil its cache

    def _search(self, logbook: Logbook, ahead: int) -> None:
        self._ahead.append(self._pool.submit(self._detector.encode, self._batch))
        self._batch = []
        while len(self._ahead) > ahead:
            for decoded in self._ahead.popleft().result():
                logbook.add(self._detector.search(decoded).frame)
                logbook.note(*filter(None, [self._detector.model.trouble]))
                for fault in decoded.faults:
                    self._faults.add(str(fault))


class PaperHalf:
    """The camera paper's thresholds are percentiles of the dive, so nothing is known before its end."""

    def __init__(self, model: Path | None, settings: Settings, faults: Faults) -> None:
        self._detector, self._queue, self._faults = PixelDetector(model, settings), StereoSync(settings), faults
        self._frames: list[Errors | FrameResult] = []
        self.provider = self._detector.provider

    def add(self, record: Record, logbook: Logbook) -> None:  # noqa: ARG002
        self._look(self._queue.add(record))

    def finish(self, logbook: Logbook) -> None:
        self._look(self._queue.flush())
        judged = iter(self._detector.judged([frame for frame in self._frames if isinstance(frame, Errors)]))
        for frame in self._frames:
            logbook.add(next(judged) if isinstance(frame, Errors) else frame)

    def _look(self, stereo_frames: list[StereoFrame]) -> None:
        for frame, decoded in map(self._detector.errors, stereo_frames):
            self._frames.append(frame)
            for fault in decoded.faults:
                self._faults.add(str(fault))


class SidescanHalf:
    def __init__(
        self,
        baseline: Baseline,
        model: Path | None,
        settings: Settings,
        faults: Faults,
        alter: Callable[[Swath], Swath],
    ) -> None:
        chain = open_chain(model, settings)
        self._detector, self._builder = ChangeDetector(baseline, chain, settings), SwathBuilder(settings, live=True)
        self._faults, self._alter, self._nearest_m, self.provider = faults, alter, inf, chain.networks.provider

    def add(self, record: Record, logbook: Logbook) -> None:
        with self._faults.noted():
            self._compare(self._builder.add(record), logbook)

    def finish(self, logbook: Logbook) -> None:
        self._compare(self._builder.flush(), logbook)
        for result in self._detector.finish():
            logbook.add_swath(result)
        if lack := self._builder.lack(logbook.tally["swaths"]):
            self._faults.add(lack)
        elif 0 < self._nearest_m < inf:
            away = f"this dive came no nearer than {self._nearest_m / 1000:.3g} km"
            self._faults.add(f"the baseline is of another place: {away}", gravest=True)
        logbook.note(*self._builder.navigator.remarks())
        logbook.note(*self._builder.remarks())

    def _compare(self, swaths: list[Swath], logbook: Logbook) -> None:
        for swath in swaths:
            logbook.add_swath(self._detector.process(self._alter(swath)))
            self._nearest_m = min(self._nearest_m, self._detector.distance_m)
