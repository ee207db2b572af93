"""Many dives at once: on this machine's cores or on a Dask cluster, and then as one report."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from contextlib import closing
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from seafind_ros import __version__
from seafind_ros.core.dives import new_dive_id
from seafind_ros.core.errors import SeafindError
from seafind_ros.core.files import set_aside, write_whole
from seafind_ros.core.progress import Progress, silent
from seafind_ros.core.settings import Settings, changed
from seafind_ros.inference.session import cores
from seafind_ros.outputs.exports import EXPORTS, write_exports
from seafind_ros.outputs.folder import open_logbook
from seafind_ros.outputs.merging import merged
from seafind_ros.outputs.report import REPORT, write_report
from seafind_ros.outputs.sheet import dive_sheet
from seafind_ros.replay import replay
from seafind_ros.sources.dive import open_dive

DONE, DIVES = "done.json", "dives"
CONNECT_S = 10


@dataclass(frozen=True)
class Job:
    """Every path is absolute, since a worker may start anywhere."""

    dive: Path
    folder: Path
    model: Path | None
    baseline: Path | None
    sidescan_model: Path | None
    settings: Settings

    def fingerprint(self) -> str:
        """It changes with anything that would change the result."""
        mask = Path(self.settings.camera.mask).expanduser() if self.settings.camera.mask else None
        roots = filter(None, (self.dive, self.model, self.baseline, self.sidescan_model, mask))
        files = sorted(file for root in roots for file in (root, *root.rglob("*")) if file.is_file())
        facts = [
            (str(file), file.stat().st_size, file.stat().st_mtime_ns)
            for file in files
            if self.folder.parent.parent not in file.parents
        ]
        return hashlib.sha256(
            repr((__version__, facts, changed(self.settings, {"inference.threads": 0}))).encode()
        ).hexdigest()

    def outcome(self) -> dict[str, Any]:
        """Of a finished run on the same input; empty if there is none."""
        done = json.loads((self.folder / DONE).read_bytes()) if (self.folder / DONE).exists() else {}
        return done if done.get("fingerprint") == self.fingerprint() else {}

    def run(self) -> str:
        """Returns why the dive gave no result, if it gave none."""
        try:
            fingerprint = self.fingerprint()
            (self.folder / DONE).unlink(missing_ok=True)
            baseline = self.baseline if self.baseline and open_dive(self.dive, self.settings).ping_count else None
            summary = replay(self.dive, self.folder, self.model, self.settings, silent, baseline, self.sidescan_model)
            write_whole(self.folder / DONE, json.dumps({"fingerprint": fingerprint, "fault": summary.fault}).encode())
        except (SeafindError, OSError) as error:
            return str(error)
        return ""


@dataclass(frozen=True)
class Campaign:
    resumed: int  # dives that were already done
    faults: dict[str, str]  # by dive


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
    paths, settings = list(dict.fromkeys(dive.resolve() for dive in dives)), settings or Settings()
    workers, names = min(workers or cores(), len(paths)), Counter(path.stem.lower() for path in paths)
    settings = changed(settings, {"inference.threads": settings.inference.threads or max(cores() // workers, 1)})
    others = [path and path.resolve() for path in (model, baseline, sidescan_model)]
    jobs = []
    for path in paths:
        name = path.stem + f"-{hashlib.sha256(bytes(path)).hexdigest()[:6]}" * (names[path.stem.lower()] > 1)
        jobs.append(Job(path, output.resolve() / DIVES / name, others[0], others[1], others[2], settings))

    waiting = [job for job in jobs if not job.outcome()]
    finished = _on_cluster(waiting, scheduler) if scheduler else _on_cores(waiting, workers)
    failures = dict(next(finished) for _ in progress(range(len(waiting)), "Dives"))
    list(finished)

    sheets, faults = {}, {}
    for job in jobs:
        name, outcome = job.folder.name, job.outcome()
        faults[name] = (
            outcome["fault"] if outcome else failures.get(name) or "its result is not where this machine can see it"
        )
        if outcome:
            with closing((logbook := open_logbook(job.folder)).store):
                sheets[name] = dive_sheet(logbook)
    faults = {name: fault for name, fault in faults.items() if fault}
    output.mkdir(parents=True, exist_ok=True)
    set_aside((output / name for name in (*EXPORTS, REPORT)), output, f"before-{new_dive_id()}")
    views, cards, features = merged(sheets, {name: fault for name, fault in faults.items() if name not in sheets})
    write_exports(features, output)
    write_report(f"Campaign {output.resolve().name}", views, cards, output)
    return Campaign(len(jobs) - len(waiting), faults)


def _on_cores(jobs: list[Job], workers: int) -> Iterator[tuple[str, str]]:
    def alone(job: Job) -> tuple[str, str]:
        """In a process of its own, so that a crash takes no other dive with it."""
        try:
            with ProcessPoolExecutor(1, context) as process:
                return job.folder.name, process.submit(job.run).result()
        except Exception as error:  # noqa: BLE001 (no dive may end the campaign)
            return job.folder.name, repr(error)

    context, pool = get_context("spawn"), ThreadPoolExecutor(workers)
    try:
        yield from (future.result() for future in as_completed([pool.submit(alone, job) for job in jobs]))
    finally:
        pool.shutdown(cancel_futures=True)


def _on_cluster(jobs: list[Job], scheduler: str) -> Iterator[tuple[str, str]]:
    """The workers must see the dives and the output under the same paths. The scheduler replaces one that dies."""
    import distributed  # noqa: PLC0415 (an optional extra)

    try:
        client = distributed.Client(scheduler, timeout=CONNECT_S)
    except (OSError, ValueError) as error:
        raise SeafindError(f"cannot reach the Dask scheduler at {scheduler}: {error}") from None
    with client:
        futures = {client.submit(job.run, pure=False): job.folder.name for job in jobs}
        for future in distributed.as_completed(futures):
            yield futures[future], repr(future.exception()) if future.status == "error" else future.result()
