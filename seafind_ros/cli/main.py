"""The commands and their options. Each imports what it needs when it runs, so that --help is quick."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from seafind_ros import __version__
from seafind_ros.errors import SeafindError
from seafind_ros.process import tune_process

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

Output = Annotated[Path, typer.Option("--output", "-o", help="Folder for the results.")]
NewFolder = Annotated[Path, typer.Option("--output", "-o", help="A new folder for the result.")]
SonarModel = Annotated[Path | None, typer.Option(help="A sidescan model, in place of the shipped one.")]
Config = Annotated[Path | None, typer.Option(help="Settings as YAML; a ROS parameter file works too.")]
Overrides = Annotated[list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Override one setting.")]


def _version(*, wanted: bool) -> None:
    if wanted:
        typer.echo(__version__)
        raise typer.Exit


@app.callback()
def seafind(
    _: Annotated[
        bool, typer.Option("--version", callback=lambda value: _version(wanted=value), help="Print the version.")
    ] = False,
) -> None:
    """Find artificial objects on the seabed."""


@app.command()
def run(
    dive: Annotated[Path, typer.Argument(help="A rosbag, an XTF file or a folder of them, or a folder of images.")],
    output: Output,
    model: Annotated[Path | None, typer.Option(help="A site model. Without one, the general model is used.")] = None,
    baseline: Annotated[Path | None, typer.Option(help="A baseline, to find sidescan changes against.")] = None,
    sidescan_model: SonarModel = None,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Search a recorded dive."""
    from seafind_ros import settings
    from seafind_ros.cli.console import progress, show
    from seafind_ros.replay import replay

    show(replay(dive, output, model, settings.load(config, overrides), progress, baseline, sidescan_model))


@app.command()
def baseline(
    dives: Annotated[list[Path], typer.Argument(help="The earlier survey: rosbags, XTF files or folders of them.")],
    output: NewFolder,
    sidescan_model: SonarModel = None,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Store a sidescan survey, for later dives to be compared with."""
    from seafind_ros import settings
    from seafind_ros.cli.console import progress
    from seafind_ros.replay import build_baseline

    if fault := build_baseline(dives, output, settings.load(config, overrides), progress, sidescan_model):
        raise SeafindError(f"{fault}; the baseline from the rest is in {output}")
    typer.echo(f"Baseline: {output}")


@app.command()
def mosaic(
    baseline: Annotated[Path, typer.Argument(help="A baseline folder.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A new GeoTIFF file.")],
    resolution: Annotated[float, typer.Option(min=0.01, help="Metres a pixel.")] = 0.1,
) -> None:
    """Export a baseline as a GeoTIFF."""
    from seafind_ros.outputs.geotiff import write_mosaic
    from seafind_ros.sidescan.baseline import Baseline

    write_mosaic(Baseline(baseline), output, resolution)
    typer.echo(f"Mosaic: {output}")


@app.command()
def compare(
    before: Annotated[Path, typer.Argument(help="A sidescan image or GeoTIFF mosaic.")],
    after: Annotated[Path, typer.Argument(help="A later one of the same ground.")],
    output: Output,
    resolution: Annotated[float | None, typer.Option(min=0.001, help="Metres a pixel of plain images: 0.1.")] = None,
    sidescan_model: SonarModel = None,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Find what changed between two sidescan images."""
    from seafind_ros import compare as comparing
    from seafind_ros import settings
    from seafind_ros.cli.console import progress, warn
    from seafind_ros.navigation.coverage import in_words

    found = comparing.compare(
        before, after, output, resolution, sidescan_model, settings.load(config, overrides), progress
    )
    typer.echo(f"Changes: {len(found.changes)}, in {output / comparing.CHANGES}")
    warn(in_words(found.areas_m2))
    if not found.aligned:
        warn("nothing could be aligned, so objects were matched: the seabed is featureless, or the two do not overlap")


@app.command()
def train(
    dives: Annotated[list[Path], typer.Argument(help="Dives with few or no objects. One named twice counts twice.")],
    output: NewFolder,
    backbone: Annotated[
        str | None,
        typer.Option(help="Start from this ResNet-18 (hub name or folder), rather than from the general model."),
    ] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Training steps: 200, or 6000 from a backbone.")] = None,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Fit a site model. No example of an object is needed."""
    from seafind_ros import settings
    from seafind_ros.cli.console import progress, warn
    from seafind_ros.training.camera import train_camera

    for remark in train_camera(dives, output, settings.load(config, overrides), backbone, steps, progress):
        warn(remark)
    typer.echo(f"Model: {output}")


@app.command()
def train_sidescan(
    images: Annotated[
        list[Path], typer.Argument(help="Folders of single-pass sidescan images, at about 10 cm a pixel.")
    ],
    output: NewFolder,
    afresh: Annotated[bool, typer.Option("--afresh", help="Start from random weights, not the shipped ones.")] = False,
    steps: Annotated[int | None, typer.Option(min=1, help="Training steps: 400, or 7000 afresh.")] = None,
) -> None:
    """Fine-tune LKU-Net and the sidescan detectors. No repeat pass or label is needed."""
    from seafind_ros.cli.console import progress
    from seafind_ros.training.sonar import train_sonar

    train_sonar(images, output, steps, progress, afresh=afresh)
    typer.echo(f"Model: {output}")


@app.command()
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


@app.command()
def simulate(output: NewFolder) -> None:
    """Write the demo's two rosbags, earlier/ and dive/, and print what there is to find."""
    from seafind_ros.files import new_folder
    from seafind_ros.simulation.demo import truths, write_dives

    with new_folder(output) as built:
        write_dives(built)
    for kind, shape, latitude, longitude in truths():
        typer.echo(f"Simulated {shape} ({kind}) at {latitude:.7f}, {longitude:.7f}")


def main() -> None:
    tune_process()
    try:
        app(prog_name="seafind")
    except (SeafindError, OSError) as error:
        sys.exit(f"seafind: {' '.join(str(error).split())}")
    except ModuleNotFoundError as error:
        sys.exit(f'seafind: this command needs {error.name}: in seafind\'s folder, run pip install ".[train]"')
