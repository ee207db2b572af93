"""Recorded dives through the core, without ROS."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from seafind_ros.camera.detector import Detector
from seafind_ros.camera.exposure import Exposure, ExposureQueue
from seafind_ros.contacts.logbook import Logbook
from seafind_ros.dives import density_file, new_dive_id
from seafind_ros.errors import DiveError, MessageError
from seafind_ros.files import new_folder
from seafind_ros.outputs.folder import OutputFolder
from seafind_ros.progress import Progress, silent
from seafind_ros.records import Record
from seafind_ros.settings import Settings
from seafind_ros.sidescan.baseline import Baseline, Recorder
from seafind_ros.sidescan.detector import ChangeDetector
from seafind_ros.sidescan.networks import Networks
from seafind_ros.sidescan.swaths import Swath
from seafind_ros.sidescan.sweeper import Sweeper
from seafind_ros.sources.dive import Dive, open_dive
from seafind_ros.sources.messages import SONARS, decode


@dataclass(frozen=True)
class Summary:
    output: Path
    provider: str
    searched: int  # frames
    boxes: int
    swaths: int
    remarks: list[str]
    fault: str  # what could not be read or used, if anything


def replay(
    path: Path,
    output: Path,
    model: Path | None = None,
    settings: Settings | None = None,
    progress: Progress = silent,
    baseline: Path | None = None,
    sidescan_model: Path | None = None,
) -> Summary:
    """Search a dive and write its results. Whatever can be read is used, even if the rest is damaged."""
    settings, dive_id, faults = settings or Settings(), new_dive_id(), list[str]()
    dive = open_dive(path, settings.topics)
    if baseline and not dive.ping_count:
        raise DiveError(f"{path} holds no sidescan to compare with the baseline")
    if not baseline and not dive.frame_count:
        raise DiveError(f"{path} holds only sidescan: give --baseline, made from an earlier survey by seafind baseline")

    with ExitStack() as stack:
        halves: list[_Camera | _Sidescan] = []
        if dive.frame_count:
            halves.append(_Camera(Detector(model, settings), settings, faults, density_file(output, dive_id)))
        if baseline:
            halves.append(
                _Sidescan(
                    stack.enter_context(closing(Baseline(baseline))),
                    Networks(sidescan_model, settings.inference),
                    settings,
                    faults,
                )
            )
        results = OutputFolder(output, dive_id, settings)
        logbook, remarks = results.logbook, ["the run was stopped before the end of the dive"]
        stack.callback(logbook.store.close)
        try:
            for record in _records(dive, faults, progress, "Searching", with_pings=bool(baseline)):
                logbook.navigator.add(record)
                for half in halves:
                    half.add(record, logbook)
            remarks = [remark for half in halves for remark in half.finish(logbook)]
        finally:  # Ctrl-C keeps what was found so far
            logbook.fusion.settle()
            logbook.commit()
            remarks += logbook.remarks() + ["the sidescan was not used: give --baseline"] * bool(
                dive.ping_count and not baseline
            )
            results.write(logbook.reported(), [*remarks, *faults[:1]])
    if results.set_aside:
        remarks.append(f"the folder's earlier results are now in {results.set_aside}")
    tally = logbook.tally
    return Summary(
        output, halves[0].provider, tally["searched"], tally["boxes"], tally["swaths"], remarks, _in_one_line(faults)
    )


def build_baseline(
    paths: Sequence[Path],
    output: Path,
    settings: Settings | None = None,
    progress: Progress = silent,
    model: Path | None = None,
) -> str:
    """Store the dives' sidescan as a baseline. Returns what could not be read, if anything."""
    settings, faults = settings or Settings(), list[str]()
    dives, networks = [open_dive(path, settings.topics) for path in paths], Networks(model, settings.inference)
    with new_folder(output) as built, closing(Baseline(built, write=True)) as baseline:
        for path, dive in zip(paths, dives, strict=True):
            if not dive.ping_count:
                raise DiveError(f"{path} holds no sidescan")
            sweeper, recorder = Sweeper(settings, live=False), Recorder(baseline, networks)
            for record in _records(dive, faults, progress, "Storing", with_pings=True):
                for swath in _swept(sweeper, record, faults):
                    recorder.add(swath)
            for swath in sweeper.flush():
                recorder.add(swath)
            if lack := sweeper.lack(len(recorder.recorded)):
                raise DiveError(f"{path}: {_in_one_line(faults) or lack}")
            recorder.finish(sweeper.navigator.tie)
    return _in_one_line(faults)


class _Camera:
    def __init__(self, detector: Detector, settings: Settings, faults: list[str], density: Path) -> None:
        self._detector, self._queue, self._faults, self._density = detector, ExposureQueue(settings), faults, density
        self.provider = detector.vae.provider

    def add(self, record: Record, logbook: Logbook) -> None:
        self._search(self._queue.add(record), logbook)

    def finish(self, logbook: Logbook) -> list[str]:
        self._search(self._queue.flush(), logbook)
        self._detector.save(self._density)
        return self._queue.navigator.remarks() if logbook.tally["placed"] else []

    def _search(self, exposures: list[Exposure], logbook: Logbook) -> None:
        for frame, fault in map(self._detector.process, exposures):
            logbook.add(frame)
            self._faults += [str(fault)] if fault else []


class _Sidescan:
    def __init__(self, baseline: Baseline, networks: Networks, settings: Settings, faults: list[str]) -> None:
        self._detector, self._sweeper, self._faults = (
            ChangeDetector(baseline, networks, settings),
            Sweeper(settings, live=True),
            faults,
        )
        self._nearest_m = float("inf")
        self.provider = networks.provider

    def add(self, record: Record, logbook: Logbook) -> None:
        self._compare(_swept(self._sweeper, record, self._faults), logbook)

    def finish(self, logbook: Logbook) -> list[str]:
        self._compare(self._sweeper.flush(), logbook)
        for result in self._detector.finish():
            logbook.add_swath(result)
        if lack := self._sweeper.lack(logbook.tally["swaths"]):
            self._faults.append(lack)
        elif 0 < self._nearest_m < float("inf"):
            away = f"this dive came no nearer than {self._nearest_m / 1000:.3g} km"
            self._faults.insert(0, f"the baseline is of another place: {away}")
        unplaced = self._sweeper.lines.unplaced
        return self._sweeper.navigator.remarks() + [
            f"{unplaced} half pings had no pose or no bottom, and were left out"
        ] * bool(unplaced)

    def _compare(self, swaths: list[Swath], logbook: Logbook) -> None:
        for swath in swaths:
            logbook.add_swath(self._detector.process(swath))
            self._nearest_m = min(self._nearest_m, self._detector.distance_m)


def _swept(sweeper: Sweeper, record: Record, faults: list[str]) -> list[Swath]:
    try:
        return sweeper.add(record)
    except MessageError as error:
        faults.append(str(error))
        return []


def _records(dive: Dive, faults: list[str], progress: Progress, label: str, *, with_pings: bool) -> Iterator[Record]:
    ticks = iter(progress(range(dive.frame_count + dive.ping_count), label))
    try:
        for _, message in dive.messages():
            if message.channel.is_left_image or message.channel in SONARS:
                next(ticks, None)
            try:
                yield from decode(message) if with_pings or message.channel not in SONARS else ()
            except MessageError as error:
                faults.append(f"{message.channel.topic}: {error}")
    except (DiveError, OSError) as error:
        faults.insert(0, str(error))
    list(ticks)


def _in_one_line(faults: list[str]) -> str:
    return "".join(faults[:1]) + f" (and {len(faults) - 1} more)" * (len(faults) > 1)
