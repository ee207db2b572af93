"""Sidescan image pairs: results to score, what each stage of alignment adds, and hard pairs of our own."""

import time
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import typer
from common import landmark_errors_px, read_rows
from scipy.spatial.distance import cdist

from seafind_ros.compare import compare
from seafind_ros.core.settings import Settings
from seafind_ros.sidescan import levels
from seafind_ros.sidescan.chain import DefaultChain
from seafind_ros.sidescan.change.pair import compare_rasters
from seafind_ros.sidescan.networks import Networks, inner
from seafind_ros.sidescan.objects import is_reportable
from seafind_ros.sidescan.registration.alignment import align
from seafind_ros.sidescan.registration.rigid import search
from seafind_ros.training.pairs import ONLY_FIRST, ONLY_SECOND, make_pair

MARGIN_PX, HIT_PX = 120, 10
app = typer.Typer()


@app.command()
def run(pairs: Path, output: Path, model: Path | None = None) -> None:
    """Compare every pair that PAIRS/pairs.csv lists, and print the landmark errors after each stage."""
    networks = Networks(model, Settings().inference)
    errors = defaultdict(list)
    seconds = []
    for row in read_rows(pairs / "pairs.csv"):
        pair = pairs / row["pair"]
        paths = [pair / "before.png", pair / "after.png"]
        start_s = time.perf_counter()
        compare(*paths, output / row["pair"], float(row["resolution_m"]), model)
        seconds.append(time.perf_counter() - start_s)

        before, after = (levels.image_levels(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)) for path in paths)
        after = np.pad(after, MARGIN_PX)
        stages = {
            "search": search(levels.texture(before), levels.texture(after)),
            "blocks": align(before, after, None),
            "LKU-Net": align(before, after, networks),
        }
        for name, stage in stages.items():
            errors[row["set"], name] += landmark_errors_px(pair, stage.flow)
    for (name, stage), values in errors.items():
        print(f"{name:8}{stage:9}median {np.median(values):.2f} px, 90th percentile {np.percentile(values, 90):.2f} px")
    print(f"{1000 * np.median(seconds):.0f} ms a pair, with loading the networks and writing the results")


@app.command()
def hard(backgrounds: Path, count: int = 150, model: Path | None = None) -> None:
    """Fresh 38 m pairs from the training generator, with swung looks, fish, dropouts and faint objects."""
    rng = np.random.default_rng(1234)
    settings = Settings()
    chain = DefaultChain(model, settings)
    totals = defaultdict(lambda: np.zeros(3))  # hits, true changes and reported ones
    errors = defaultdict(list)
    images = [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in sorted(backgrounds.iterdir())]
    for pair in (make_pair(rng, images, 384, 3.0, 5) for _ in range(count)):
        result = compare_rasters(pair.first, np.pad(pair.second, MARGIN_PX), chain, 0.1, MARGIN_PX / 10)
        ground = "rocky" if pair.rocky else "other"
        both = inner((pair.first > 0) & (pair.second > 0))
        errors[ground].append(np.linalg.norm(result.flow - pair.flow, axis=2)[both][::50])
        for kind, passes in (("appeared", ONLY_SECOND), ("disappeared", ONLY_FIRST)):
            changed = [(o.x, o.y) for o in pair.objects if o.passes == passes and both[int(o.y), int(o.x)]]
            truth = np.reshape(changed, (-1, 2))
            truth -= pair.flow[truth[:, 1].astype(int), truth[:, 0].astype(int)]
            found = [o for o in result.changes[kind] if is_reportable(o.log_odds, o.length_px / 10, settings.sidescan)]
            found_px = np.reshape([o.position_px for o in found], (-1, 2))
            totals[ground] += (cdist(truth, found_px) <= HIT_PX).any(axis=1).sum(), len(truth), len(found)
    for ground, (hits, changes, found) in totals.items():
        print(
            f"{ground}: F1 {2 * hits / (changes + found):.3f}, {hits:.0f} of {changes:.0f} found, "
            f"{found - hits:.0f} false, median flow error {np.median(np.concatenate(errors[ground])):.2f} px"
        )


if __name__ == "__main__":
    app()
