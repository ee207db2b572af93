"""A recorded dive through the core, without ROS."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from seafind_ros.camera.detector import Detector
from seafind_ros.camera.exposure import Exposure, ExposureQueue
from seafind_ros.dives import density_file, new_dive_id
from seafind_ros.errors import DiveError, MessageError
from seafind_ros.outputs.folder import OutputFolder
from seafind_ros.records import Record
from seafind_ros.settings import Settings
from seafind_ros.sources.dive import Dive, open_dive
from seafind_ros.sources.messages import decode


@dataclass(frozen=True)
class Summary:
    output: Path
    provider: str
    searched: int
    boxes: int
    remarks: list[str]
    fault: str  # what could not be read, if anything


def replay(
    path: Path,
    output: Path,
    model: Path | None = None,
    settings: Settings | None = None,
    progress: Callable[[range, str], Iterable[int]] = lambda steps, _: steps,
) -> Summary:
    """Search a dive and write its results. Whatever can be read is used, even if the rest is damaged."""
    settings, dive_id = settings or Settings(), new_dive_id()
    dive, detector, queue = open_dive(path, settings.topics), Detector(model, settings), ExposureQueue(settings)
    results = OutputFolder(output, dive_id, settings)
    logbook, faults = results.logbook, list[str]()

    def exposures() -> Iterator[Exposure]:
        for record in _records(dive, faults):
            logbook.navigator.add(record)
            yield from queue.add(record)
        yield from queue.flush()

    with closing(logbook.store):
        ticks = iter(progress(range(dive.frame_count), "Searching"))
        try:
            for exposure in exposures():
                next(ticks, None)
                frame, fault = detector.process(exposure)
                logbook.add(frame)
                faults.extend([str(fault)] if fault else [])
            list(ticks)
        finally:  # Ctrl-C keeps what was found so far
            logbook.fusion.settle()
            logbook.commit()
            remarks = logbook.remarks() + (queue.navigator.remarks() if logbook.tally["placed"] else [])
            if logbook.tally["frames"] < dive.frame_count:
                remarks.append(f"only {logbook.tally['frames']} of the dive's {dive.frame_count} frames were reached")
            fault_text = f"{faults[0]} (and {len(faults) - 1} more)".removesuffix(" (and 0 more)") if faults else ""
            results.write(logbook.reported(), [*remarks, fault_text] if faults else remarks)
            detector.save(density_file(output, dive_id))
    if results.set_aside:
        remarks.append(f"the folder's earlier results are now in {results.set_aside}")
    return Summary(
        output, detector.vae.provider, logbook.tally["searched"], logbook.tally["boxes"], remarks, fault_text
    )


def _records(dive: Dive, faults: list[str]) -> Iterator[Record]:
    try:
        for _, message in dive.messages():
            try:
                yield from decode(message)
            except MessageError as error:
                faults.append(f"{message.channel.topic}: {error}")
    except (DiveError, OSError) as error:
        faults.insert(0, str(error))
