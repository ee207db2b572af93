"""What shows only over whole simulated dives: swimmers dropped, confidence that means what it says, and feedback."""

from base64 import b64encode
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import inputs
import numpy as np
import typer
from common import print_row
from sklearn.linear_model import LogisticRegression

from seafind_ros.camera.threshold import LOG_ODDS_BY_RARITY, PRIOR_LOG_ODDS
from seafind_ros.contacts.contact import Contact
from seafind_ros.contacts.store import FILE as STORE_FILE
from seafind_ros.contacts.store import Store
from seafind_ros.core.process import tune_process
from seafind_ros.core.progress import silent
from seafind_ros.core.settings import Settings, changed
from seafind_ros.outputs.folder import open_dive_results
from seafind_ros.replay import replay
from seafind_ros.review.verdicts import Judged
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


@dataclass(frozen=True)
class Outcome:
    contact: Contact
    is_true: bool  # whether it is one of the objects
    is_reported: bool


def dive(seed: int, every_m: float) -> Survey:
    """One line, with shapes that training never saw: of any size and colour, and some overgrown."""
    rng = np.random.default_rng(seed)
    targets = [
        Target(
            shape=pick(rng, list(UNSEEN)),
            east_m=east_m,
            north_m=rng.uniform(-0.6, 0.6),
            length_m=log_uniform(rng, 0.1, 0.5),
            colour=tuple(rng.uniform(0.25, 0.6) * rng.uniform(0.9, 1.1, 3)),
            fouled=rng.uniform(0, 0.5),
        )
        for east_m in np.arange(2, LENGTH_M - 1, every_m)
    ]
    habitats = (HABITATS[seed % len(HABITATS)],)
    return Survey(tuple(targets), habitats=habitats, lines=1, line_length_m=LENGTH_M, speed_m_s=1.0, seed=seed)


def search(work: Path, name: str, survey: Survey, model: Path | None = None, **camera: object) -> list[Outcome]:
    bag = inputs.made(work / name, partial(write_bag, survey))
    settings = changed(Settings(), {f"camera.{key}": value for key, value in camera.items()})
    manager = open_dive_results(replay(bag, work / f"{name}-out", model, settings).output)
    truths_m = np.array([(target.east_m, target.north_m) for target in survey.targets if target.shape in UNSEEN])
    outcomes = []
    with closing(manager.store):
        reported = {contact.id for contact in manager.ranked()}
        for contact in manager.ranked(every=True):
            error_m = np.linalg.norm(truths_m - manager.placed(contact).steering.centre_m[:2], axis=1).min()
            outcomes.append(Outcome(contact, error_m < HIT_M, contact.id in reported))
    return outcomes


def in_words(outcomes: list[Outcome]) -> str:
    reported = [outcome.is_true for outcome in outcomes if outcome.is_reported]
    return f"{sum(reported)} true contacts and {len(reported) - sum(reported)} false"


def any_swimmer(rng: np.random.Generator, time_s: float) -> Swimmer:
    """It is under the camera at this time."""
    return Swimmer(
        shape=pick(rng, ("fish", "ray", "squid", "jellyfish")),
        east_m=time_s + 0.4,
        north_m=rng.uniform(-0.3, 0.3),
        time_s=time_s,
        length_m=rng.uniform(0.15, 0.45),
        above_m=log_uniform(rng, 0.1, 1.2),
        speed_m_s=rng.uniform(0.1, 0.6),
        course_rad=rng.uniform(0, 6.3),
    )


@app.command()
def swimmers(work: Path) -> None:
    """Two dives with 24 objects, 48 swimmers and backscatter."""
    rng = np.random.default_rng(0)
    surveys = []
    for seed in (1, 2):
        crowd = tuple(any_swimmer(rng, time_s) for time_s in np.arange(0.8, LENGTH_M, 2.5))
        surveys.append(replace(dive(seed, 5), swimmers=crowd, backscatter=0.5))
    for drop in (False, True):
        outcomes = []
        for survey in surveys:
            outcomes += search(work, f"swimmers-{survey.seed}", survey, drop_transients=drop)
        print(f"drop_transients {drop}:", in_words(outcomes))


def with_low_threshold(work: Path, seeds: range) -> list[Outcome]:
    """So that there are false contacts too."""
    outcomes = []
    for seed in seeds:
        outcomes += search(work, f"objects-{seed}", dive(seed, 3), false_alarms_per_1000_frames=150)
    return outcomes


@app.command()
def confidence(work: Path) -> None:
    """Fits the camera's log odds on four dives, and checks the shipped ones on four others."""
    fitting = [outcome for outcome in with_low_threshold(work, range(10, 14)) if not outcome.contact.cleared]
    evidence = [outcome.contact.best for outcome in fitting]
    features = [((best.log_odds - PRIOR_LOG_ODDS) / LOG_ODDS_BY_RARITY, np.log(best.count)) for best in evidence]
    model = LogisticRegression().fit(features, [outcome.is_true for outcome in fitting])
    print("PRIOR_LOG_ODDS:", (model.intercept_ + np.log(THINNING)).round(2))
    print("LOG_ODDS_BY_RARITY and BY_SIGHTINGS:", model.coef_.round(2))

    checking = with_low_threshold(work, range(14, 18))
    stated = np.array([outcome.contact.confidence for outcome in checking])
    true = np.array([outcome.is_true for outcome in checking])
    weights = np.where(true, THINNING, 1)
    for low, high in pairwise((0, 0.1, 0.5, 0.9, 1)):
        within = (low <= stated) & (stated < high)
        means = (np.average(values[within], weights=weights[within]) for values in (stated, true))
        print_row(f"{low} to {high}", within.sum(), *(f"{mean:.2f}" for mean in means))


def with_sponges(seed: int) -> Survey:
    rng = np.random.default_rng(seed)
    plain = dive(seed, 6)
    sponges = [
        Target("sponge", east_m, rng.uniform(-0.5, 0.5), rng.uniform(0.18, 0.32), (0.3, 0.55, 0.75))
        for east_m in range(5, LENGTH_M, 6)
    ]
    return replace(plain, targets=(*plain.targets, *sponges))


def true_review(results: Path, outcomes: list[Outcome]) -> list[Judged]:
    """As an operator would export it who accepted each object and rejected all else."""
    review = []
    with closing(Store(results / STORE_FILE)) as store:
        frames = [(frame.name, ids) for _, frame, ids in store.frames()]
        for outcome in outcomes:
            if outcome.is_reported:
                contact = outcome.contact
                judged = Judged(
                    dive=store.dive,
                    id=contact.id,
                    verdict="accepted" if outcome.is_true else "rejected",
                    frames=[name for name, ids in frames if contact.id in ids],
                    picture=b64encode(store.pictures(contact.best.picture)[0]),
                )
                review.append(judged)
    return review


@app.command()
def feedback(work: Path) -> None:
    """A site with barrel sponges. The first dive's are rejected, and the second has other sponges and other objects."""
    first = search(work, "sponges-first", with_sponges(22))
    print("first dive:", in_words(first))
    search_second = partial(search, work, "sponges-second", with_sponges(26))
    print("second dive, general model:", in_words(search_second()))
    for name, review in (("without", []), ("with", true_review(work / "sponges-first-out", first))):
        train = partial(train_site, [work / "sponges-first"], settings=Settings(), progress=silent, feedback=review)
        model = inputs.made(work / f"model-{name}", train)
        print(f"second dive, trained on the first {name} feedback:", in_words(search_second(model)), flush=True)


if __name__ == "__main__":
    tune_process()
    app()
