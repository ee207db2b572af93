"""Random dives with random faults of navigation. Run it with test/ on PYTHONPATH, for the flights."""

import numpy as np
from common import print_row
from flights import FAULTS, fly

from seafind_ros.core.process import tune_process

CHANCE = 0.2  # of each fault, in a faulty dive


def measure(name: str, seeds: range, chance: float) -> None:
    outcomes, objects = [], 0
    for seed in seeds:
        rng = np.random.default_rng([seed, 1])
        dive = fly(seed, {fault for fault in FAULTS if rng.random() < chance})
        outcomes += dive
        objects += len({number for outcome in dive for number in outcome.objects})
    errors_m, sigmas_m = np.array([(outcome.error_m, outcome.sigma_m) for outcome in outcomes]).T
    print_row(
        f"{len(seeds)} {name}",
        objects,
        len(outcomes),
        f"{np.mean(errors_m <= 3 * sigmas_m):.1%}",
        sum(len(outcome.objects) > 1 for outcome in outcomes),
        f"{np.sqrt(np.mean(errors_m**2) / 2):.1f}",
        f"{np.median(sigmas_m):.1f}",
    )


if __name__ == "__main__":
    tune_process()
    print_row("dives", "objects", "contacts", "within 3 sigma", "shared", "spread, m", "median sigma, m")
    measure("clean", range(1000, 1030), 0)
    measure("faulty", range(7000, 7150), CHANCE)
