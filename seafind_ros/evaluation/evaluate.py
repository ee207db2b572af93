"""Runs a method on a dive or a pair, measures it, and writes the table and the plots."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import astuple, replace
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Plot

from seafind_ros.compare import compare
from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import DiveError, SettingsError
from seafind_ros.core.files import new_folder, write_csv
from seafind_ros.core.progress import Progress, silent
from seafind_ros.core.settings import Settings, changed
from seafind_ros.evaluation import labelled
from seafind_ros.evaluation.echoes import Echoes
from seafind_ros.evaluation.figures import Figure
from seafind_ros.evaluation.inserted import in_frames
from seafind_ros.evaluation.labelled import Evaluation
from seafind_ros.outputs.folder import open_dive_results
from seafind_ros.replay import Summary, replay
from seafind_ros.sidescan.tiles import Grid, Tile
from seafind_ros.sources.dive import open_dive

FAINTEST = {"sidescan.min_confidence": 0.1}  # so that the curve goes on below the threshold in use
EVERY_FRAME = {"camera.search_interval_s": 0}  # since any of them may be labelled
RUN = "run"
Search = Callable[..., Summary]  # a replay that lacks only its settings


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
    settings = settings or Settings()
    with new_folder(output) as built:
        search = partial(
            replay, dive, built / RUN, model, progress=progress, baseline=baseline, sidescan_model=sidescan_model
        )
        if labels:
            found = _against_labels(search, settings, labels, prevalence)
        elif baseline:
            found = _with_inserted_echoes(search, settings)
        else:
            found = _with_inserted_objects(dive, model, settings, progress)
        _write(found, built)
    return found


def _against_labels(search: Search, settings: Settings, labels: Path, prevalence: float | None) -> Evaluation:
    boxes, rows = labelled.read_labels(labels, pair=False)
    overrides = FAINTEST | EVERY_FRAME if boxes else FAINTEST
    summary = search(settings=changed(settings, overrides))
    if summary.fault:
        raise DiveError(summary.fault)
    if boxes:
        found = labelled.of_frames(summary.output, rows, prevalence)
    else:
        found = labelled.of_contacts(summary.output, rows, settings.sidescan.min_confidence)
    return replace(found, remarks=summary.remarks)


def _with_inserted_echoes(search: Search, settings: Settings) -> Evaluation:
    echoes = Echoes()
    summary = search(
        settings=settings, alter=lambda swath: replace(swath, tile=echoes.added(swath.tile), regridded=None)
    )
    manager = open_dive_results(summary.output)
    with closing(manager.store):
        found_m = [
            contact.best.passes[0].estimate.box.centre_m[:2]
            for contact in manager.ranked()
            if contact.kind == "appeared"
        ]
    return replace(echoes.evaluation(np.array(found_m)), remarks=summary.remarks)


def _with_inserted_objects(path: Path, model: Path | None, settings: Settings, progress: Progress) -> Evaluation:
    if settings.camera.method != "seafind":
        raise SettingsError(f"camera.method {settings.camera.method} ranks a whole dive, so it needs --labels")
    dive = open_dive(path, settings)
    if not dive.frame_count:
        raise DiveError(f"{path} holds only sidescan: give --baseline")
    return in_frames(dive, model, settings, progress)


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
    settings = settings or Settings()
    echoes = Echoes()

    def with_echoes(raster: Array, corner_m: Array) -> Array:
        """Their shadows fall to the right. North is up, so y is negated."""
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
        else:  # the echoes go into BEFORE, since changes are given in its pixels
            compared = compare(before, after, built / RUN, pixel_m, model, settings, progress, alter=with_echoes)
            found_px = [(change.x, -change.y) for change in compared.changes if change.kind == "disappeared"]
            found = echoes.evaluation(np.reshape(found_px, (-1, 2)) * compared.pixel_m)
        _write(found, built)
    return found


def _write(found: Evaluation, folder: Path) -> None:
    figures = map(astuple, (*found.figures, *found.grid.values()))
    write_csv(folder / "evaluation.csv", ("figure", "value", "low", "high"), figures)
    plot = Plot((6, 4.5), layout="constrained")
    if found.ranking:
        curve = found.ranking.curve()
        write_csv(folder / "curve.csv", ("threshold", "precision", "recall"), curve.tolist())
        _plot_precision(plot.subplots(), curve, found.figures[0])
    else:
        _plot_recall(plot.subplots(), found.grid)
    plot.savefig(folder / "evaluation.png", dpi=120)


def _plot_precision(axes: Axes, curve: Array, average: Figure) -> None:
    _, precision, recall = curve.T
    axes.step([0, *recall], [1, *precision], where="pre")
    title = f"Average precision {average.value:.3f} ({average.low:.3f} to {average.high:.3f})"
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1.02), ylim=(0, 1.02), title=title)


def _plot_recall(axes: Axes, grid: dict[tuple[str, str], Figure]) -> None:
    """Against size, with a line for each contrast."""
    sizes = sorted({size for size, _ in grid})
    for contrast in sorted({contrast for _, contrast in grid}):
        x = [index for index, size in enumerate(sizes) if (size, contrast) in grid]
        recalls = [grid[sizes[index], contrast] for index in x]
        axes.plot(x, [recall.value for recall in recalls], "o-", label=contrast)
        axes.fill_between(
            x, [recall.low or 0 for recall in recalls], [recall.high or 1 for recall in recalls], alpha=0.12
        )
    axes.set_xticks(range(len(sizes)), sizes)
    axes.set(xlabel="length", ylabel="recall", ylim=(0, 1.02), title="Inserted objects that were found")
    axes.legend()
