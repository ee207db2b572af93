"""One of anomalib's models, at its defaults, on a site. Run it with the Python of anomalib's own venv.

Writes frames.csv as seafind does, and timing.json.
"""

import argparse
import csv
import json
import time
from pathlib import Path

import torch
from anomalib import models
from anomalib.data.utils import read_image

PEERS = ("Padim", "Patchcore", "AnomalyDINO")


def main(peer: str, site: Path, output: Path, max_frames: int | None) -> None:
    torch.manual_seed(0)
    module = getattr(models, peer)()
    network, prepare = module.model, module.pre_processor.transform

    def tensor(path: Path) -> torch.Tensor:
        return prepare(read_image(path, as_tensor=True)[None])

    started = time.perf_counter()
    with torch.inference_mode():
        network.train()  # in this mode, each call adds to the model's memory
        for path in sorted((site / "train").iterdir()):
            network(tensor(path))
        module.fit()
        training_s = time.perf_counter() - started
        network.eval()
        scores, times_s = [], []
        for path in sorted((site / "test").iterdir())[:max_frames]:
            image = tensor(path)
            started = time.perf_counter()
            scores.append((path.name, float(network(image).pred_score)))
            times_s.append(time.perf_counter() - started)

    output.mkdir(parents=True, exist_ok=True)
    with (output / "frames.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("frame", "score"), *scores])
    timing = {"training_s": training_s, "frame_ms": 1000 * sorted(times_s)[len(times_s) // 2]}
    (output / "timing.json").write_text(json.dumps(timing), encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("site", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--max-frames", type=int, help="score only the first test frames, for timing")
    main(**vars(parser.parse_args()))
