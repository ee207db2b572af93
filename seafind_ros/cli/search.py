"""The commands that search dives."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from seafind_ros.cli.options import Baseline, Config, Model, NewFolder, Output, Overrides, Resolution, SonarModel
from seafind_ros.core.errors import SeafindError


def run(
    dives: Annotated[
        list[Path], typer.Argument(help="Rosbags, sonar logs or videos, or folders of them or of images.")
    ],
    output: Output,
    model: Model = None,
    baseline: Baseline = None,
    sidescan_model: SonarModel = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Dives to run at once: one for each core.")] = None,
    scheduler: Annotated[str | None, typer.Option(help="A Dask scheduler's address, to run the dives there.")] = None,
    site: Annotated[bool, typer.Option("--site", help="Make the output a site, even of one dive.")] = False,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Search a recorded dive. Several make a site, to which later ones can be added."""
    from seafind_ros.cli.console import progress, show, show_campaign
    from seafind_ros.core.settings import load
    from seafind_ros.outputs.site import is_site
    from seafind_ros.replay import replay

    settings = load(config, overrides)
    if len(dives) == 1 and not (scheduler or site or is_site(output)):
        show(replay(dives[0], output, model, settings, progress, baseline, sidescan_model))
        return
    from seafind_ros.campaign import run_campaign

    campaign = run_campaign(dives, output, model, settings, progress, baseline, sidescan_model, jobs, scheduler)
    show_campaign(campaign, output)


def baseline(
    dives: Annotated[
        list[Path], typer.Argument(help="The earlier survey: rosbags, sonar logs, GeoTIFF mosaics, or folders of them.")
    ],
    output: NewFolder,
    sidescan_model: SonarModel = None,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Store a sidescan survey, for later dives to be compared with."""
    from seafind_ros.cli.console import progress, warn
    from seafind_ros.core import settings
    from seafind_ros.replay import build_baseline

    remarks, fault = build_baseline(dives, output, settings.load(config, overrides), progress, sidescan_model)
    warn(*remarks)
    if fault:
        raise SeafindError(f"{fault}; the baseline from the rest is in {output}")
    typer.echo(f"Baseline: {output}")


def compare(
    before: Annotated[Path, typer.Argument(help="A sidescan image or GeoTIFF mosaic.")],
    after: Annotated[Path, typer.Argument(help="A later one of the same ground.")],
    output: Output,
    resolution: Resolution = None,
    sidescan_model: SonarModel = None,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Find what changed between two sidescan images."""
    from seafind_ros import compare as comparing
    from seafind_ros.cli.console import progress, warn
    from seafind_ros.core import settings
    from seafind_ros.geometry.coverage import in_words
    from seafind_ros.outputs.comparison import CHANGES

    found = comparing.compare(
        before, after, output, resolution, sidescan_model, settings.load(config, overrides), progress
    )
    typer.echo(f"Changes: {len(found.changes)}, in {output / CHANGES}")
    warn(in_words(found.areas_m2))
    if not found.aligned:
        warn("nothing could be aligned, so objects were matched: the seabed is featureless, or the two do not overlap")


def detect(
    images: Annotated[list[Path], typer.Argument(help="Sidescan waterfalls or mosaics: files, or folders of them.")],
    output: Output,
    resolution: Resolution = None,
    layout: Annotated[
        Literal["auto", "waterfall", "mosaic"],
        typer.Option(help="A waterfall has a ping a row and nadir in the middle. auto looks for the water column."),
    ] = "auto",
    sidescan_model: SonarModel = None,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Find targets in sidescan images, with no earlier survey."""
    from seafind_ros import detect as detecting
    from seafind_ros.cli.console import progress, warn
    from seafind_ros.core import settings
    from seafind_ros.outputs.report import REPORT
    from seafind_ros.outputs.target_report import DETECTIONS

    found = detecting.detect(
        images, output, resolution, sidescan_model, settings.load(config, overrides), progress, layout
    )
    typer.echo(f"Targets: {len(found.targets)}, in {output / DETECTIONS}")
    typer.echo(f"Report: {(output / REPORT).resolve()}")
    warn(*found.remarks)
    if found.faults:
        raise SeafindError(f"{'; '.join(found.faults)}; the results from the rest are in {output}")


def evaluate(
    dive: Annotated[Path, typer.Argument(help="A dive, or the BEFORE of a sidescan pair.")],
    output: NewFolder,
    after: Annotated[Path | None, typer.Argument(help="The AFTER of a sidescan pair.")] = None,
    labels: Annotated[
        Path | None, typer.Option(help="A table of the true objects. Without one, simulated objects are inserted.")
    ] = None,
    prevalence: Annotated[
        float | None, typer.Option(min=1e-6, max=0.999, help="Weight the frames as if this fraction held an object.")
    ] = None,
    model: Model = None,
    baseline: Baseline = None,
    sidescan_model: SonarModel = None,
    resolution: Resolution = None,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Measure what is found and missed, on your own data."""
    from seafind_ros.cli.console import progress, show_figures, warn
    from seafind_ros.core.settings import load
    from seafind_ros.evaluation.evaluate import evaluate_dive, evaluate_pair

    settings = load(config, overrides)
    if after:
        found = evaluate_pair(dive, after, output, labels, resolution, sidescan_model, settings, progress)
    else:
        found = evaluate_dive(dive, output, labels, model, settings, progress, baseline, sidescan_model, prevalence)
    show_figures([*found.grid.values(), *found.figures])
    warn(*found.remarks)
    typer.echo(f"Table and plot: {output}")


def demo(output: Output) -> None:
    """Simulate a survey and its repeat, and search the repeat."""
    from tempfile import TemporaryDirectory

    from seafind_ros.cli.console import progress, show
    from seafind_ros.replay import build_baseline, replay
    from seafind_ros.simulation.demo import write_dives

    with TemporaryDirectory() as scratch:
        earlier, dive = write_dives(Path(scratch))
        build_baseline([earlier], Path(scratch, "baseline"))
        show(replay(dive, output, progress=progress, baseline=Path(scratch, "baseline")))


def simulate(
    output: NewFolder,
    mission: Annotated[
        bool, typer.Option("--mission", help="Write only the example mission's earlier survey.")
    ] = False,
) -> None:
    """Write the demo's two rosbags, earlier/ and dive/, and print what there is to find."""
    from seafind_ros.core.files import new_folder
    from seafind_ros.simulation.demo import truths, write_dives
    from seafind_ros.simulation.recording import write_bag
    from seafind_ros.simulation.steering import EARLIER

    with new_folder(output) as built:
        if mission:
            write_bag(EARLIER, built / "earlier")
            return
        write_dives(built)
    for kind, shape, latitude, longitude in truths():
        typer.echo(f"Simulated {shape} ({kind}) at {latitude:.7f}, {longitude:.7f}")
