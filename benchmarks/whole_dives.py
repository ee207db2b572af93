"""What shows only over whole simulated dives: swimmers dropped, confidence that means what it says, and feedback."""

import json
from base64 import b64encode
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import inputs
import numpy as np
import typer
from sklearn.linear_model import LogisticRegression

from seafind_ros.contacts.contact import RAREST, Contact
from seafind_ros.core.process import tune_process
from seafind_ros.core.progress import silent
from seafind_ros.core.settings import Settings, changed
from seafind_ros.outputs.folder import open_logbook
from seafind_ros.replay import replay
from seafind_ros.review.verdicts import read_review
from seafind_ros.simulation.noise import log_uniform, pick
from seafind_ros.simulation.recording import write_bag
from seafind_ros.simulation.survey import Survey, Target
from seafind_ros.simulation.unseen import UNSEEN
from seafind_ros.simulation.water import Swimmer
from seafind_ros.training.camera import train_site

LENGTH_M, HIT_M = 60, 0.35
THINNING = 0.022 / 0.48  # with an object every 3 m, 48% of the frames hold one; in the camera paper, 2.2% do
HABITATS = ("sand", "mud", "gravel", "reef")
app = typer.Typer(help=__doc__)


def dive(seed: int, every_m: float, **more: object) -> Survey:
    """One line, with shapes that training never saw: of any size and colour, and some overgrown."""
    rng = np.random.default_rng(seed)
    targets = [
        Target(
            pick(rng, list(UNSEEN)),
            east_m,
            rng.uniform(-0.6, 0.6),
            log_uniform(rng, 0.1, 0.5),
            tuple(rng.uniform(0.25, 0.6) * rng.uniform(0.9, 1.1, 3)),
            rng.uniform(0, 0.5),
        )
        for east_m in np.arange(2, LENGTH_M - 1, every_m)
    ]
    return replace(
        Survey(
            tuple(targets), habitats=(HABITATS[seed % 4],), lines=1, line_length_m=LENGTH_M, speed_m_s=1.0, seed=seed
        ),
        **more,
    )


def judged(
    work: Path, name: str, survey: Survey, model: Path | None = None, **values: object
) -> list[tuple[Contact, bool, bool]]:
    """Each contact, whether it is a target, and whether it is reported."""
    bag = inputs.made(work / name, lambda path: write_bag(survey, path))
    out = replay(
        bag, work / f"{name}-out", model, changed(Settings(), {f"camera.{k}": v for k, v in values.items()})
    ).output
    with closing((logbook := open_logbook(out)).store):
        reported = {c.id for c in logbook.ranked()}
        truths = np.array([(t.east_m, t.north_m) for t in survey.targets if t.shape in UNSEEN])
        return [
            (c, np.linalg.norm(truths - c.estimate.box.centre_m[:2], axis=1).min() < HIT_M, c.id in reported)
            for c in logbook.ranked(every=True)
        ]


def tally(found: list[tuple[Contact, bool, bool]]) -> str:
    reported = [true for _, true, shown in found if shown]
    return f"{sum(reported)} true contacts and {len(reported) - sum(reported)} false"


@app.command()
def swimmers(work: Path) -> None:
    """Two dives with 24 objects, 48 swimmers and backscatter."""
    surveys, rng = [], np.random.default_rng(0)
    for seed in (1, 2):
        crowd = [
            Swimmer(
                pick(rng, ("fish", "ray", "squid", "jellyfish")),
                t + 0.4,
                rng.uniform(-0.3, 0.3),
                t,
                rng.uniform(0.15, 0.45),
                log_uniform(rng, 0.1, 1.2),
                rng.uniform(0.1, 0.6),
                rng.uniform(0, 6.3),
            )
            for t in np.arange(0.8, LENGTH_M, 2.5)
        ]
        surveys.append(dive(seed, 5, swimmers=tuple(crowd), backscatter=0.5))
    for drop in (False, True):
        print(
            f"drop_transients {drop}:",
            tally([row for s in surveys for row in judged(work, f"swimmers-{s.seed}", s, drop_transients=drop)]),
        )


@app.command()
def confidence(work: Path) -> None:
    """Fits the camera's log odds on four dives, and checks the shipped ones on four others."""
    # The threshold is low, to give false contacts too.
    fitting, checking = (
        [
            row
            for seed in seeds
            for row in judged(work, f"objects-{seed}", dive(seed, 3), false_alarms_per_1000_frames=150)
        ]
        for seeds in (range(10, 14), range(14, 18))
    )
    rows = [((min(c.best.strength, RAREST), np.log(c.best.count)), true) for c, true, _ in fitting if not c.cleared]
    model = LogisticRegression().fit(*zip(*rows, strict=True))
    print("PRIOR, BY_RARITY and BY_SIGHTINGS:", (model.intercept_ + np.log(THINNING)).round(2), model.coef_.round(2))
    for low, high in ((0, 0.1), (0.1, 0.5), (0.5, 0.9), (0.9, 1)):
        stated, true = np.reshape(
            [(c.confidence, true) for c, true, _ in checking if low <= c.confidence < high], (-1, 2)
        ).T
        weights = np.where(true, THINNING, 1)
        print(
            f"| {low} to {high} | {len(true)} |",
            f"{np.average(stated, weights=weights):.2f} | {np.average(true, weights=weights):.2f} |",
        )


@app.command()
def feedback(work: Path) -> None:
    """A site with barrel sponges. The first dive's are rejected, and the second has other sponges and other objects."""
    surveys = []
    for seed in (22, 26):
        rng, plain = np.random.default_rng(seed), dive(seed, 6)
        sponges = [
            Target("sponge", east_m, rng.uniform(-0.5, 0.5), rng.uniform(0.18, 0.32), (0.3, 0.55, 0.75))
            for east_m in range(5, LENGTH_M, 6)
        ]
        surveys.append(replace(plain, targets=(*plain.targets, *sponges)))
    first = judged(work, "sponges-first", surveys[0])
    with closing((logbook := open_logbook(work / "sponges-first-out")).store):
        frames = [(frame.name, ids) for _, frame, ids in logbook.store.frames()]
        entries = [
            {"dive": logbook.store.dive, "id": c.id, "verdict": "accepted" if true else "rejected"}
            | {
                "frames": [name for name, ids in frames if c.id in ids],
                "picture": b64encode(logbook.store.pictures(c.best.picture)[0]).decode(),
            }
            for c, true, shown in first
            if shown
        ]
    (work / "review.json").write_text(json.dumps({"format_version": 1, "contacts": entries}), encoding="utf-8")
    print(
        "first dive:", tally(first), "\nsecond dive, general model:", tally(judged(work, "sponges-second", surveys[1]))
    )
    for name, review in (("without", []), ("with", read_review(work / "review.json"))):
        model = inputs.made(
            work / f"model-{name}",
            lambda path, review=review: train_site([work / "sponges-first"], path, Settings(), silent, feedback=review),
        )
        print(
            f"second dive, trained on the first {name} feedback:",
            tally(judged(work, "sponges-second", surveys[1], model)),
            flush=True,
        )


if __name__ == "__main__":
    tune_process()
    app()
