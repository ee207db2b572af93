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
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from unittest.mock import patch

import typer

from seafind_ros.core.process import tune_process

tune_process()
import cv2
import inputs
import numpy as np
from common import PEERS, print_row, run_peer
from skimage.registration import optical_flow_tvl1

from seafind_ros.compare import compare
from seafind_ros.core.settings import Settings, changed
from seafind_ros.mission import acoustic
from seafind_ros.mission.revisit import Planner
from seafind_ros.outputs.folder import open_dive_results
from seafind_ros.replay import replay
from seafind_ros.sidescan import levels
from seafind_ros.sidescan.chain import DefaultChain
from seafind_ros.sidescan.change.pair import compare_rasters

HERE = Path(__file__).parent
ONE_THREAD = changed(Settings(), {"inference.threads": 1})
CAMERA_STAGES = {
    "decode the left image": "camera.decoded.DecodedFrame.of",
    "deep encoder": "camera.deep.DeepEncoder.features",
    "fine encoder": "camera.fine.FineVae.encode",
    "decoders, density and visibility": "camera.model.Model.score",
    "stereo range, with the right image": "camera.projection.Projection.stereo_height_m",
    "second view": "camera.agreement.contradicts",
    "learn": "camera.detector.Detector._learn",
    "contacts": "contacts.manager.ContactManager.add",
}
SIDESCAN_STAGES = {
    "search": "sidescan.registration.alignment.search",
    "blocks": "sidescan.registration.alignment._refined",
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
    """The CPU time that a job spends in each of these functions, in ms for each of `count` items."""
    spent = Counter[str]()

    def timed(name: str, function: Callable) -> Callable:
        def call(*arguments: object) -> object:
            started_s = time.thread_time()
            result = function(*arguments)
            spent[name] += time.thread_time() - started_s
            return result

        return call

    with ExitStack() as stack:
        for name, target in stages.items():
            function = resolve_name(f"seafind_ros.{target}")
            stack.enter_context(patch(f"seafind_ros.{target}", timed(name, function)))
        job()
    return ", ".join(f"{name} {1000 * spent[name] / count:.1f}" for name in stages)


def command(*words: object) -> str:
    """Wall time and peak memory. OUT stands for a new folder."""
    with TemporaryDirectory() as scratch:
        arguments = [Path(scratch, "out") if word == "OUT" else str(word) for word in words]
        line = [sys.executable, "-m", "seafind_ros.cli", *arguments]
        started_s = time.perf_counter()
        process = subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        peak_kb = 0
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text(encoding="ascii").partition("VmHWM:")[2].split()
            if status:
                peak_kb = int(status[0])
            time.sleep(0.01)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, line)
        return f"{time.perf_counter() - started_s:.2f} s, {peak_kb // 1000} MB"


def frame_ms(work: Path, *, objects: bool) -> float:
    """The difference between a long dive and a short one leaves out loading the model, as the peers' times do."""
    bags = (inputs.camera_bag(work, count, objects=objects) for count in (20, 200))
    few, many = (partial(replay, bag, work / "out", settings=ONE_THREAD) for bag in bags)
    tally = many().tally
    fewer = few().tally["frames"]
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
        if not (anomalib and site):
            return
        for peer in PEERS:
            # The thrifty setting costs time, so only the peer that needs it gets it.
            run_peer(anomalib, peer, site, work / peer, "--max-frames", "15", thrifty=peer == "Patchcore")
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
    def searching(track_m: int, baseline_m: int) -> list[object]:
        return ["run", inputs.sonar_bag(work, track_m), "--baseline", inputs.baseline(work, baseline_m), *to_out]

    def campaign(dives: int) -> list[object]:
        return ["run", *(inputs.frames(work, 60 + number) for number in range(dives)), *to_out]

    to_out = ["-o", "OUT"]
    jobs = {  # for each, its two sizes and its command at a size
        "run, 5 Mpx stereo frames": ((20, 200), lambda n: ["run", inputs.camera_bag(work, n), *to_out]),
        "run, JPEG frames": ((60, 600), lambda n: ["run", inputs.frames(work, n), *to_out]),
        "inspect, 5 Mpx stereo frames": ((20, 200), lambda n: ["inspect", inputs.camera_bag(work, n), *to_out]),
        "baseline, metres of track": (
            (60, 600),
            lambda n: ["baseline", inputs.sonar_bag(work, n, changes=False), *to_out],
        ),
        "run, metres of sidescan": ((60, 600), lambda n: searching(n, n)),
        "run 60 m, metres of baseline": ((60, 600), lambda n: searching(60, n)),
        "mosaic, metres of baseline": ((60, 600), lambda n: ["mosaic", inputs.baseline(work, n), *to_out]),
        "compare, pixels a side": ((1000, 3162), lambda n: ["compare", *inputs.pair(work, n), *to_out]),
        "report, contacts": ((500, 5000), lambda n: ["report", inputs.results(work, n)]),
        "run, a campaign's dives of 60 frames": ((2, 8), campaign),
        "evaluate without labels, frames": ((60, 600), lambda n: ["evaluate", inputs.frames(work, n), *to_out]),
        "train, frames": ((60, 600), lambda n: ["train", inputs.frames(work, n), *to_out]),
    }
    for word in ("--help", "doctor"):
        print_row(word, "", command(word), "")
    for name, ((small, large), words) in jobs.items():
        print_row(name, f"{small}, {large}", command(*words(small)), command(*words(large)))


def mission(work: Path) -> None:
    for count in (500, 5000):
        with closing((manager := open_dive_results(inputs.results(work, count))).store):
            jobs = {
                "list": manager.ranked,
                "acoustic report": lambda manager=manager: acoustic.next_report(manager),
                "thumbnail": lambda manager=manager: acoustic.thumbnail(manager, 1, 400),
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
