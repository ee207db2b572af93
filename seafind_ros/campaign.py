"""Many dives at once: on this machine's cores or on a Dask cluster, and then as one report."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Generator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from dataclasses import asdict, dataclass, field
from multiprocessing import get_context, parent_process
from pathlib import Path
from threading import Thread

from seafind_ros.contacts.store import stored_dive
from seafind_ros.core.dives import new_dive_id
from seafind_ros.core.errors import OutputError, SeafindError
from seafind_ros.core.files import set_aside, write_whole
from seafind_ros.core.progress import Progress, silent
from seafind_ros.core.settings import Settings, changed
from seafind_ros.inference.session import cores
from seafind_ros.outputs.exports import EXPORTS, write_exports
from seafind_ros.outputs.fingerprint import fingerprint
from seafind_ros.outputs.folder import RESULTS, open_dive_results
from seafind_ros.outputs.merging import merged
from seafind_ros.outputs.ownership import claimed, refuse_foreign
from seafind_ros.outputs.report import REPORT, write_report
from seafind_ros.outputs.sheet import Sheet, dive_sheet
from seafind_ros.replay import replay
from seafind_ros.sources.dive import open_dive

DONE, DIVES = "done.json", "dives"
JOINT_RESULTS = (*EXPORTS, REPORT)
CONNECT_S = 10


@dataclass(frozen=True)
class Done:
    """What done.json says of a dive that was searched to its end."""

    fingerprint: str
    dive: str | None  # the id in its store
    fault: str  # what could not be read, if anything


@dataclass(frozen=True)
class Job:
    """Every path is absolute, since a worker may start anywhere."""

    dive: Path
    folder: Path
    model: Path | None
    baseline: Path | None
    sidescan_model: Path | None
    settings: Settings
    fingerprint: str  # of the input, before the campaign began

    @property
    def name(self) -> str:
        return self.folder.name

    def done(self) -> Done | None:
        """None unless the folder still holds the store of a finished run on the same input."""
        try:
            done = Done(**json.loads((self.folder / DONE).read_bytes()))
        except (OSError, ValueError, TypeError):
            return None
        if done.fingerprint != self.fingerprint or done.dive != stored_dive(self.folder):
            return None
        return done

    def run(self) -> str:
        """Returns why the dive gave no result, if it gave none."""
        try:
            (self.folder / DONE).unlink(missing_ok=True)
            has_pings = self.baseline and open_dive(self.dive, self.settings, for_sidescan=True).ping_count
            baseline = self.baseline if has_pings else None
            summary = replay(self.dive, self.folder, self.model, self.settings, silent, baseline, self.sidescan_model)
            done = Done(self.fingerprint, stored_dive(self.folder), summary.fault)
            write_whole(self.folder / DONE, json.dumps(asdict(done)).encode())
        except (SeafindError, OSError) as error:
            return str(error)
        return ""


@dataclass(frozen=True)
class Campaign:
    resumed: int  # dives that were already done
    faults: dict[str, str]  # by dive
    remarks: dict[str, list[str]] = field(default_factory=dict)  # by dive, whenever it was run


def run_campaign(
    dives: Sequence[Path],
    output: Path,
    model: Path | None = None,
    settings: Settings | None = None,
    progress: Progress = silent,
    baseline: Path | None = None,
    sidescan_model: Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Campaign:
    """Each dive gets a folder under dives/. One that is finished, and whose input is unchanged, is not run again."""
    folders = _folders(dives, output.resolve() / DIVES)
    workers = min(workers or cores(), len(folders))
    settings = _sharing_cores(settings or Settings(), workers)
    model, baseline, sidescan_model = (path and path.resolve() for path in (model, baseline, sidescan_model))
    for folder in folders.values():
        refuse_foreign(folder, (*RESULTS, DONE))

    with claimed(output, JOINT_RESULTS):
        jobs = []
        for dive, folder in folders.items():
            digest = fingerprint(dive, (model, baseline, sidescan_model), settings)
            jobs.append(Job(dive, folder, model, baseline, sidescan_model, settings, digest))
        # This comes first, so that a campaign that is killed leaves no earlier report to be taken for its own.
        set_aside((output / name for name in JOINT_RESULTS), output, f"before-{new_dive_id()}")
        waiting = [job for job in jobs if not job.done()]
        finished = _on_cluster(waiting, scheduler) if scheduler else _on_cores(waiting, workers)
        with closing(finished):
            failures = dict(next(finished) for _ in progress(range(len(waiting)), "Dives"))
        sheets, faults = _collect(jobs, failures)
        views, cards, features = merged(sheets, {name: fault for name, fault in faults.items() if name not in sheets})
        write_exports(features, output)
        write_report(f"Campaign {output.resolve().name}", views, cards, output)
    remarks = {name: sheet.view["remarks"] for name, sheet in sheets.items()}
    return Campaign(len(jobs) - len(waiting), faults, remarks)


def _folders(dives: Sequence[Path], parent: Path) -> dict[Path, Path]:
    """Each dive's output folder. Dives of the same name are told apart by a digest of their paths."""
    paths = dict.fromkeys(dive.resolve() for dive in dives)
    counts = Counter(path.stem.lower() for path in paths)
    folders = {}
    for path in paths:
        name = path.stem
        if counts[name.lower()] > 1:
            name += f"-{hashlib.sha256(bytes(path)).hexdigest()[:6]}"
        folders[path] = parent / name
    return folders


def _sharing_cores(settings: Settings, workers: int) -> Settings:
    if settings.inference.threads:
        return settings
    return changed(settings, {"inference.threads": max(cores() // workers, 1)})


def _collect(jobs: list[Job], failures: dict[str, str]) -> tuple[dict[str, Sheet], dict[str, str]]:
    """The sheet of each dive that has a result, and the fault of each that has one."""
    sheets, faults = {}, {}
    for job in jobs:
        done = job.done()
        if done is None:
            faults[job.name] = failures.get(job.name) or "its result is not where this machine can see it"
            continue
        if done.fault:
            faults[job.name] = done.fault
        try:
            manager = open_dive_results(job.folder)
            with closing(manager.store):
                sheets[job.name] = dive_sheet(manager)
        except OutputError as error:
            faults[job.name] = f"{error}; delete {job.folder / DONE} to have it run again"
    return sheets, faults


def _on_cores(jobs: list[Job], workers: int) -> Generator[tuple[str, str], None, None]:
    """Each job's name and failure, as it ends."""
    pool = ThreadPoolExecutor(workers)
    try:
        futures = {pool.submit(_in_own_process, job): job.name for job in jobs}
        for future in as_completed(futures):
            yield futures[future], future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _in_own_process(job: Job) -> str:
    """A crash there takes no other dive with it."""
    try:
        with ProcessPoolExecutor(1, get_context("spawn"), initializer=_end_with_parent) as process:
            return process.submit(job.run).result()
    except BrokenProcessPool:
        return "the run was cut short, since its process crashed or was killed; if memory ran out, give fewer --jobs"
    except Exception as error:  # noqa: BLE001 (no dive may end the campaign)
        return repr(error)


def _end_with_parent() -> None:
    """A campaign that is killed cannot stop its workers, so each watches for that itself."""

    def watch() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    Thread(target=watch, daemon=True).start()


def _on_cluster(jobs: list[Job], scheduler: str) -> Generator[tuple[str, str], None, None]:
    """The workers must see the dives and the output under the same paths. The scheduler replaces one that dies."""
    import distributed  # noqa: PLC0415 (an optional extra)

    try:
        client = distributed.Client(scheduler, timeout=CONNECT_S)
    except (OSError, ValueError) as error:
        raise SeafindError(f"cannot reach the Dask scheduler at {scheduler}: {error}") from None
    with client:
        futures = {client.submit(job.run, pure=False): job.name for job in jobs}
        for future in distributed.as_completed(futures):
            yield futures[future], repr(future.exception()) if future.status == "error" else future.result()
