"""Recorded dives through the core, without ROS."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from threadpoolctl import threadpool_limits

from seafind_ros.core.dives import density_file, new_dive_id
from seafind_ros.core.errors import DiveError
from seafind_ros.core.files import new_folder
from seafind_ros.core.progress import Progress, silent
from seafind_ros.core.records import Record
from seafind_ros.core.settings import Settings, changed
from seafind_ros.halves import CameraHalf, Faults, Half, PaperHalf, SidescanHalf
from seafind_ros.outputs.folder import OutputFolder
from seafind_ros.sidescan.baseline import Baseline, Recorder
from seafind_ros.sidescan.networks import Networks
from seafind_ros.sidescan.preprocessing.builder import SwathBuilder
from seafind_ros.sidescan.preprocessing.swaths import Swath
from seafind_ros.sources.channels import Dive
from seafind_ros.sources.dive import open_dive, with_progress

COMMIT_EVERY = 500  # frames and swaths


@dataclass(frozen=True)
class Summary:
    output: Path
    provider: str
    tally: Counter[str]  # frames that were searched, boxes, swaths and more
    remarks: list[str]
    fault: str  # what could not be read or used, if anything
    searched: str = ""  # the camera's ground, by the smallest object that it could have shown


def replay(
    path: Path,
    output: Path,
    model: Path | None = None,
    settings: Settings | None = None,
    progress: Progress = silent,
    baseline: Path | None = None,
    sidescan_model: Path | None = None,
    alter: Callable[[Swath], Swath] = lambda swath: swath,
) -> Summary:
    """Search a dive and write its results. Whatever can be read is used, even if the rest is damaged."""
    settings, dive_id, faults = settings or Settings(), new_dive_id(), Faults()
    dive = open_dive(path, settings, for_sidescan=bool(baseline))
    if baseline and not dive.ping_count:
        raise DiveError(f"{path} holds no sidescan to compare with the baseline")
    if not baseline and not dive.frame_count:
        raise DiveError(f"{path} holds only sidescan: give --baseline, made from an earlier survey by seafind baseline")

    with ExitStack() as stack:
        halves: list[Half] = []
        if dive.frame_count and settings.camera.method == "seafind":
            halves.append(
                stack.enter_context(
                    closing(CameraHalf(model, suited(settings, dive), faults, density_file(output, dive_id)))
                )
            )
        elif dive.frame_count:
            halves.append(PaperHalf(model, settings, faults))
        if baseline:
            earlier = stack.enter_context(closing(Baseline(baseline)))
            halves.append(SidescanHalf(earlier, sidescan_model, settings, faults, alter))
        stack.enter_context(threadpool_limits(1, "blas"))  # in a user's program, BLAS threads would only spin
        results, committed = OutputFolder(output, dive_id, settings), 0
        logbook, stopped = results.logbook, ["the run was stopped before the end of the dive"]
        stack.callback(results.close)
        try:
            for record in records(dive, faults, progress, "Searching"):
                logbook.navigate(record)
                for half in halves:
                    half.add(record, logbook)
                if logbook.tally["turns"] >= committed + COMMIT_EVERY:
                    committed = logbook.tally["turns"]
                    results.commit()
            for half in halves:
                half.finish(logbook)
            stopped = []
        finally:  # Ctrl-C keeps what was found so far
            unused = ["the sidescan was not used: give --baseline"] * bool(dive.ping_count and not baseline)
            logbook.note(*stopped, *dive.remarks, *unused, *filter(None, [str(faults)]))
            logbook.fusion.settle()
            results.commit()
            results.finish()
        searched = logbook.searched_in_words()
    moved = [f"the folder's earlier results are now in {results.set_aside}"] * bool(results.set_aside)
    return Summary(output, halves[0].provider, logbook.tally, logbook.remarks() + moved, str(faults), searched)


def build_baseline(
    paths: Sequence[Path],
    output: Path,
    settings: Settings | None = None,
    progress: Progress = silent,
    model: Path | None = None,
) -> tuple[list[str], str]:
    """Store the dives' sidescan as a baseline. Returns remarks, and what could not be read, if anything."""
    settings, faults = settings or Settings(), Faults()
    dives, networks = (
        [open_dive(path, settings, for_sidescan=True) for path in paths],
        Networks(model, settings.inference),
    )
    with new_folder(output) as built, closing(Baseline(built, write=True)) as baseline:
        for path, dive in zip(paths, dives, strict=True):
            if not dive.ping_count:
                raise DiveError(f"{path} holds no sidescan")
            builder, recorder = SwathBuilder(settings, live=False), Recorder(baseline, networks, new_dive_id())
            for record in records(dive, faults, progress, "Storing"):
                with faults.noted():
                    for swath in builder.add(record):
                        recorder.add(swath)
            for swath in builder.flush():
                recorder.add(swath)
            if lack := builder.lack(recorder.count):
                raise DiveError(f"{path}: {str(faults) or lack}")
            recorder.finish(builder.navigator.tie)
    return [remark for dive in dives for remark in dive.remarks], str(faults)


def suited(settings: Settings, dive: Dive) -> Settings:
    """Photographs without times are all searched: those with one position between them may show different ground."""
    return settings if dive.is_timed else changed(settings, {"camera.search_interval_s": 0})


def records(dive: Dive, faults: Faults, progress: Progress, label: str) -> Iterator[Record]:
    try:
        yield from with_progress(dive, faults.add, progress, label)
    except (DiveError, OSError) as error:
        faults.add(str(error), gravest=True)
