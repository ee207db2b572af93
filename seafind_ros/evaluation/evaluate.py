"""Runs a method on a dive or a pair, measures it, and writes the table and the plots."""

import csv
from contextlib import closing
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure as Plot

from seafind_ros.compare import compare
from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import DiveError, SettingsError
from seafind_ros.core.files import new_folder
from seafind_ros.core.progress import Progress, silent
from seafind_ros.core.settings import Settings, changed
from seafind_ros.evaluation import labelled
from seafind_ros.evaluation.echoes import Echoes
from seafind_ros.evaluation.inserted import in_frames
from seafind_ros.evaluation.labelled import Evaluation
from seafind_ros.outputs.folder import open_logbook
from seafind_ros.replay import replay
from seafind_ros.sidescan.tiles import Grid, Tile
from seafind_ros.sources.dive import open_dive

FAINTEST = {"sidescan.min_confidence": 0.1}  # so that the curve goes on below the threshold in use
EVERY_FRAME = {"camera.search_interval_s": 0}  # since any of them may be labelled
RUN = "run"


def evaluate_dive(
    dive: Path,
    output: Path,
    labels: Path | None = None,
    model: Path | None = None,
    settings: Settings | None = None,
    progress: Progress = silent,
    baseline: Path | None = None,
    sidescan_model: Path | None = None,
    prevalence: float | None = None,
) -> Evaluation:
    settings, echoes = settings or Settings(), Echoes()
    with new_folder(output) as built:
        if labels:
            boxes, rows = labelled.read_labels(labels, pair=False)
            own = changed(settings, FAINTEST | EVERY_FRAME if boxes else FAINTEST)
            summary = replay(dive, built / RUN, model, own, progress, baseline, sidescan_model)
            if summary.fault:
                raise DiveError(summary.fault)
            least = settings.sidescan.min_confidence
            found = (
                labelled.of_frames(built / RUN, rows, prevalence)
                if boxes
                else labelled.of_contacts(built / RUN, rows, least)
            )
        elif baseline:
            replay(
                dive,
                built / RUN,
                model,
                settings,
                progress,
                baseline,
                sidescan_model,
                lambda swath: replace(swath, tile=echoes.added(swath.tile)),
            )
            with closing((logbook := open_logbook(built / RUN)).store):
                places_m = [
                    contact.estimate.box.centre_m[:2] for contact in logbook.ranked() if contact.kind == "appeared"
                ]
            found = echoes.evaluation(np.array(places_m))
        elif settings.camera.method != "seafind":
            raise SettingsError(f"camera.method {settings.camera.method} ranks a whole dive, so it needs --labels")
        elif (opened := open_dive(dive, settings)).frame_count:
            found = in_frames(opened, model, settings, progress)
        else:
            raise DiveError(f"{dive} holds only sidescan: give --baseline")
        _write(found, built)
    return found


def evaluate_pair(
    before: Path,
    after: Path,
    output: Path,
    labels: Path | None = None,
    pixel_m: float | None = None,
    model: Path | None = None,
    settings: Settings | None = None,
    progress: Progress = silent,
) -> Evaluation:
    settings, echoes = settings or Settings(), Echoes()

    def with_echoes(raster: Array, corner_m: Array) -> Array:
        """Their shadows fall to the right. North is up, so y is turned over."""
        grid = Grid(corner_m * [1, -1], 0, settings.sidescan.resolution_m, (raster.shape[0], raster.shape[1]))
        return echoes.added(Tile(grid, raster, 0)).levels

    with new_folder(output) as built:
        if labels:
            rows = labelled.read_labels(labels, pair=True)[1]
            quality = labelled.Quality(rows, settings)
            compared = compare(
                before, after, built / RUN, pixel_m, model, changed(settings, FAINTEST), progress, watch=quality.add
            )
            found = labelled.of_pair(compared, rows, settings.sidescan.min_confidence)
            found.figures.append(quality.figure())
        else:  # they go into BEFORE, whose pixels the changes are given in
            compared = compare(before, after, built / RUN, pixel_m, model, settings, progress, alter=with_echoes)
            places = [(change.x, -change.y) for change in compared.changes if change.kind == "disappeared"]
            found = echoes.evaluation(np.reshape(places, (-1, 2)) * compared.pixel_m)
        _write(found, built)
    return found


def _write(found: Evaluation, folder: Path) -> None:
    tables = {
        "evaluation.csv": [("figure", "value", "low", "high"), *map(astuple, (*found.figures, *found.grid.values()))]
    }
    plot = Plot((6, 4.5), layout="constrained")
    axes = plot.subplots()
    if found.ranking:
        curve = found.ranking.curve()
        tables["curve.csv"] = [("threshold", "precision", "recall"), *curve.tolist()]
        axes.step([0, *curve[:, 2]], [1, *curve[:, 1]], where="pre")
        title = "Average precision {1:.3f} ({2:.3f} to {3:.3f})".format(*astuple(found.figures[0]))
        axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1.02), ylim=(0, 1.02), title=title)
    else:
        for contrast in sorted({contrast for _, contrast in found.grid}):
            sizes, figures = zip(*((size, f) for (size, own), f in found.grid.items() if own == contrast), strict=True)
            places = [sorted({size for size, _ in found.grid}).index(size) for size in sizes]
            axes.plot(places, [figure.value for figure in figures], "o-", label=contrast)
            axes.fill_between(places, [f.low or 0 for f in figures], [f.high or 1 for f in figures], alpha=0.12)
            axes.set_xticks(places, sizes)
        axes.set(xlabel="length", ylabel="recall", ylim=(0, 1.02), title="Inserted objects that were found")
        axes.legend()
    plot.savefig(folder / "evaluation.png", dpi=120)
    for name, rows in tables.items():
        with (folder / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows)
