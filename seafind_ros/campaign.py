"""Many dives at once: on this machine's cores or on a Dask cluster, and then into a site and its report."""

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
from seafind_ros.core.errors import SeafindError
from seafind_ros.core.files import set_aside, write_whole
from seafind_ros.core.progress import Progress, silent
from seafind_ros.core.settings import Settings, changed
from seafind_ros.inference.session import cores
from seafind_ros.outputs.fingerprint import fingerprint
from seafind_ros.outputs.folder import RESULTS
from seafind_ros.outputs.ownership import refuse_foreign
from seafind_ros.outputs.site import DIVES, DONE, JOINT_RESULTS, open_site
from seafind_ros.replay import replay
from seafind_ros.sources.dive import open_dive
from seafind_ros.sources.names import printable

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
        return printable(self.folder.name)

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
    """Add dives to the site in `output`. One that is finished, and whose input is unchanged, is not run again."""
    workers = min(workers or cores(), len({dive.resolve() for dive in dives}))
    settings = _sharing_cores(settings or Settings(), workers)
    model, baseline, sidescan_model = (path and path.resolve() for path in (model, baseline, sidescan_model))

    with open_site(output) as site:
        site.take_in_dives()  # first, so that what is there keeps its ids and names
        jobs = []
        for dive, folder in _folders(dives, output.resolve() / DIVES, site.recordings_by_name()).items():
            refuse_foreign(folder, (*RESULTS, DONE))
            digest = fingerprint(dive, (model, baseline, sidescan_model), settings)
            jobs.append(Job(dive, folder, model, baseline, sidescan_model, settings, digest))
        # A campaign that is killed must leave no earlier report to be taken for its own.
        set_aside((output / name for name in JOINT_RESULTS), output, f"before-{new_dive_id()}")
        waiting = [job for job in jobs if not job.done()]
        finished = _on_cluster(waiting, scheduler) if scheduler else _on_cores(waiting, workers)
        with closing(finished):
            failures = dict(next(finished) for _ in progress(range(len(waiting)), "Dives"))
        site.take_in_dives()
        site.faults |= _faults(jobs, failures, site.faults)
        remarks = site.write()
    return Campaign(len(jobs) - len(waiting), site.faults, remarks)


def _folders(dives: Sequence[Path], parent: Path, recordings: dict[str, Path]) -> dict[Path, Path]:
    """Each dive's output folder. Dives of the same name are told apart by a digest of their paths.

    `recordings` are those of the site's dives, by folder. One that has moved keeps its folder.
    """
    paths = dict.fromkeys(dive.resolve() for dive in dives)
    names = {path: name for name, path in recordings.items() if path.exists()}
    counts = Counter(names.get(path, path.stem).lower() for path in paths | names)
    folders = {}
    for path in paths:
        name = f"{path.stem}-{hashlib.sha256(bytes(path)).hexdigest()[:6]}"
        if counts[path.stem.lower()] == 1 and not (parent / name).exists():
            name = path.stem
        folders[path] = parent / names.get(path, name)
    return folders


def _sharing_cores(settings: Settings, workers: int) -> Settings:
    if settings.inference.threads:
        return settings
    return changed(settings, {"inference.threads": max(cores() // workers, 1)})


def _faults(jobs: list[Job], failures: dict[str, str], unread: dict[str, str]) -> dict[str, str]:
    """By dive. `unread` says why the site could not read a dive's results."""
    faults = {}
    for job in jobs:
        done = job.done()
        if done is None:
            faults[job.name] = failures.get(job.name) or "its result is not where this machine can see it"
        elif job.name in unread:
            faults[job.name] = f"{unread[job.name]}; delete {job.folder / DONE} to have it run again"
        elif done.fault:
            faults[job.name] = done.fault
    return faults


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
