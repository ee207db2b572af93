"""Times every feature as a library call, as a command and through the nodes, beside the peers, at two sizes.

Prints the tables of docs/speed.md. WORK keeps the inputs. Source scripts/env.sh first.
"""

import json
import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import typer

from seafind_ros.core.process import tune_process

tune_process()
import cv2
import inputs
import numpy as np
from skimage.registration import optical_flow_tvl1

from seafind_ros.compare import compare
from seafind_ros.core.settings import Settings, changed
from seafind_ros.mission import acoustic
from seafind_ros.mission.revisit import Planner
from seafind_ros.outputs.folder import open_logbook
from seafind_ros.replay import replay
from seafind_ros.sidescan import levels
from seafind_ros.sidescan.chain import DefaultChain
from seafind_ros.sidescan.change.pair import compare_rasters

HERE, ONE_THREAD = Path(__file__).parent, changed(Settings(), {"inference.threads": 1})
CAMERA_STAGES = {
    "decode the left image": "camera.decoded.DecodedFrame.of",
    "deep encoder": "camera.deep.DeepEncoder.features",
    "fine encoder": "camera.fine.FineVae.encode",
    "decoders, density and visibility": "camera.model.Model.score",
    "stereo range, with the right image": "camera.projection.Projection.stereo_height_m",
    "second view": "camera.agreement.contradicts",
    "learn": "camera.detector.Detector._learn",
    "contacts": "contacts.logbook.Logbook.add",
}
SIDESCAN_STAGES = {
    "search": "sidescan.alignment.search",
    "blocks": "sidescan.alignment._refined",
    "LKU-Net": "sidescan.networks.Networks.residual_flow",
    "detectors": "sidescan.networks.Networks.changes",
}


@contextmanager
def one_core() -> Iterator[None]:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
        cv2.setNumThreads(-1)


def seconds(job: Callable[[], object], repeats: int = 1) -> float:
    times_s = []
    for _ in range(repeats):
        started_s = time.perf_counter()
        job()
        times_s.append(time.perf_counter() - started_s)
    return float(np.median(times_s))


def by_stage(job: Callable[[], object], stages: dict[str, str], count: int) -> str:
    spent = Counter[str]()

    def timed(name: str, function: Callable) -> Callable:
        def call(*arguments: object) -> object:
            started_s, result = time.thread_time(), function(*arguments)
            spent[name] += time.thread_time() - started_s
            return result

        return call

    with ExitStack() as stack:
        for name, target in stages.items():
            patcher = patch(f"seafind_ros.{target}")
            stack.enter_context(
                patch(f"seafind_ros.{target}", timed(name, getattr(patcher.getter(), patcher.attribute)))
            )
        job()
    return ", ".join(f"{name} {1000 * spent[name] / count:.1f}" for name in stages)


def command(*words: object) -> str:
    """Wall time and peak memory. OUT stands for a new folder."""
    with TemporaryDirectory() as scratch:
        line = [
            sys.executable,
            "-m",
            "seafind_ros.cli",
            *(Path(scratch, "out") if w == "OUT" else str(w) for w in words),
        ]
        started_s = time.perf_counter()
        process = subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        peak_kb = 0
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text(encoding="ascii").partition("VmHWM:")[2].split()
            peak_kb = int(status[0]) if status else peak_kb
            time.sleep(0.01)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, line)
        return f"{time.perf_counter() - started_s:.2f} s, {peak_kb // 1000} MB"


def frame_ms(work: Path, *, objects: bool) -> float:
    """The difference between a long dive and a short one leaves out loading the model, as the peers' times do."""
    bags = (inputs.camera_bag(work, count, objects=objects) for count in (20, 200))
    few, many = (partial(replay, bag, work / "out", settings=ONE_THREAD) for bag in bags)
    tally, fewer = many().tally, few().tally["frames"]
    many_s, few_s = seconds(many, 3), seconds(few, 3)
    each_ms = 1000 * (many_s - few_s) / (tally["frames"] - fewer)
    print(
        f"camera, one core, {tally['searched']} of {tally['frames']} frames searched, with {tally['boxes']} boxes:",
        f"{each_ms:.1f} ms a frame received, {each_ms * tally['frames'] / tally['searched']:.0f} a frame searched,",
        f"and {1000 * few_s - fewer * each_ms:.0f} ms to load the model and write the report",
    )
    print("  ms a searched frame, by stage:", by_stage(many, CAMERA_STAGES, tally["searched"]))
    return each_ms


def camera(work: Path, anomalib: Path | None, site: Path | None) -> None:
    with one_core():
        ours_ms = np.array([frame_ms(work, objects=objects) for objects in (False, True)])
        for peer in ("Padim", "Patchcore", "AnomalyDINO") if anomalib and site else ():
            line = [anomalib, HERE / "anomalib_peer.py", peer, site, work / peer, "--most-frames", "15"]
            thrifty = {"MALLOC_MMAP_THRESHOLD_": "131072"} if peer == "Patchcore" else {}
            subprocess.run(line, env=os.environ | thrifty, check=True, capture_output=True)
            peer_ms = json.loads((work / peer / "timing.json").read_bytes())["frame_ms"]
            print(f"  {peer}, inference alone: {peer_ms:.0f} ms, {(peer_ms / ours_ms).round(2)} times as long")


def sidescan(work: Path) -> None:
    paths = inputs.pair(work, 512)
    before, after = (cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in paths)
    with one_core():
        chain = DefaultChain(None, ONE_THREAD)

        def whole() -> None:
            compare_rasters(levels.image_levels(before), np.pad(levels.image_levels(after), 120), chain, 0.1, 12)

        ours_s, theirs_s = seconds(whole, 9), seconds(lambda: optical_flow_tvl1(before, after), 3)
        print(
            f"sidescan, one core, 512 x 512: {1000 * ours_s:.0f} ms;",
            f"TV-L1 alone {1000 * theirs_s:.0f} ms, {theirs_s / ours_s:.1f} times as long",
        )
        print("  ms by stage:", by_stage(whole, SIDESCAN_STAGES, 1))
        print(
            "  compare(), with loading and files, ms:",
            round(1000 * seconds(lambda: compare(*paths, work / "out", settings=ONE_THREAD), 3)),
        )


def commands(work: Path) -> None:
    def both(name: str, sizes: tuple[int, int], words: Callable[[int], list[object]]) -> None:
        print(
            f"| {name} | {sizes[0]}, {sizes[1]} |", " | ".join(command(*words(size)) for size in sizes), "|", flush=True
        )

    print("| --help | |", command("--help"), "| |\n| doctor | |", command("doctor"), "| |")
    both("run, 5 Mpx stereo frames", (20, 200), lambda n: ["run", inputs.camera_bag(work, n), "-o", "OUT"])
    both("run, JPEG frames", (60, 600), lambda n: ["run", inputs.frames(work, n), "-o", "OUT"])
    both("inspect, 5 Mpx stereo frames", (20, 200), lambda n: ["inspect", inputs.camera_bag(work, n), "-o", "OUT"])
    both(
        "baseline, metres of track",
        (60, 600),
        lambda n: ["baseline", inputs.sonar_bag(work, n, changes=False), "-o", "OUT"],
    )
    both(
        "run, metres of sidescan",
        (60, 600),
        lambda n: ["run", inputs.sonar_bag(work, n), "--baseline", inputs.baseline(work, n), "-o", "OUT"],
    )
    both(
        "run 60 m, metres of baseline",
        (60, 600),
        lambda n: ["run", inputs.sonar_bag(work, 60), "--baseline", inputs.baseline(work, n), "-o", "OUT"],
    )
    both("mosaic, metres of baseline", (60, 600), lambda n: ["mosaic", inputs.baseline(work, n), "-o", "OUT"])
    both("compare, pixels a side", (1000, 3162), lambda n: ["compare", *inputs.pair(work, n), "-o", "OUT"])
    both("report, contacts", (500, 5000), lambda n: ["report", inputs.results(work, n)])
    both(
        "run, a campaign's dives of 60 frames",
        (2, 8),
        lambda n: ["run", *(inputs.frames(work, 60 + i) for i in range(n)), "-o", "OUT"],
    )
    both("evaluate without labels, frames", (60, 600), lambda n: ["evaluate", inputs.frames(work, n), "-o", "OUT"])
    both("train, frames", (60, 600), lambda n: ["train", inputs.frames(work, n), "-o", "OUT"])


def mission(work: Path) -> None:
    for count in (500, 5000):
        with closing((logbook := open_logbook(inputs.results(work, count))).store):
            jobs = {
                "list": logbook.ranked,
                "acoustic report": lambda logbook=logbook: acoustic.next_report(logbook),
                "thumbnail": lambda logbook=logbook: acoustic.thumbnail(logbook, 1, 400),
                "revisit": lambda: Planner(Settings().revisit, 1.4).plan((0j, 0), np.array([30, 9]), np.eye(2), 0.5),
            }
            print(
                f"{count} contacts, ms:",
                ", ".join(f"{name} {1000 * seconds(job, 3):.1f}" for name, job in jobs.items()),
            )


def main(work: Path, anomalib: Path | None = None, site: Path | None = None, only: str = "") -> None:
    """With the Python of anomalib's venv, and a site to fit its models on, they are timed too."""
    parts = {
        "camera": lambda: camera(work, anomalib, site),
        "sidescan": lambda: sidescan(work),
        "commands": lambda: commands(work),
        "mission": lambda: mission(work),
        "nodes": lambda: subprocess.run([sys.executable, HERE / "live.py", "load", work], check=True),
    }
    for name in only.split(",") if only else parts:
        parts[name]()
        sys.stdout.flush()


if __name__ == "__main__":
    typer.run(main)
