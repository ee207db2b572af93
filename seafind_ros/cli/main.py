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
    dive: Annotated[Path, typer.Argument(help="A rosbag, or a folder of images.")],
    output: Output,
    model: Annotated[Path | None, typer.Option(help="A site model. Without one, the general model is used.")] = None,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Search a recorded dive."""
    from seafind_ros import settings
    from seafind_ros.cli.console import progress, show
    from seafind_ros.replay import replay

    show(replay(dive, output, model, settings.load(config, overrides), progress))


@app.command()
def train(
    dives: Annotated[list[Path], typer.Argument(help="Dives with few or no objects. One named twice counts twice.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A new folder for the model.")],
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

    try:
        from seafind_ros.training import train as training
    except ModuleNotFoundError as error:
        raise SeafindError(f'training needs {error.name}: in seafind\'s folder, run pip install ".[train]"') from None
    for remark in training.train(dives, output, settings.load(config, overrides), backbone, steps, progress):
        warn(remark)
    typer.echo(f"Model: {output}")


@app.command()
def demo(output: Output) -> None:
    """Simulate a dive and search it."""
    from tempfile import TemporaryDirectory

    from seafind_ros.cli.console import progress, show
    from seafind_ros.replay import replay
    from seafind_ros.settings import Settings
    from seafind_ros.simulation.recording import write_bag
    from seafind_ros.simulation.survey import Survey

    with TemporaryDirectory() as scratch:
        write_bag(Survey(), Path(scratch, "dive"))
        show(replay(Path(scratch, "dive"), output, None, Settings(), progress))


@app.command()
def simulate(output: Annotated[Path, typer.Option("--output", "-o", help="A new folder for the rosbag.")]) -> None:
    """Write the demo's dive as a rosbag, and print where its objects are."""
    from seafind_ros.simulation.recording import true_position, write_bag
    from seafind_ros.simulation.survey import Survey

    if output.exists():
        raise SeafindError(f"{output} exists already; give a new folder for the bag")
    survey = Survey()
    write_bag(survey, output)
    for target in survey.targets:
        latitude, longitude = true_position(survey, target.east_m, target.north_m)
        typer.echo(f"Simulated {target.shape} at {latitude:.7f}, {longitude:.7f}")


def main() -> None:
    tune_process()
    try:
        app(prog_name="seafind")
    except (SeafindError, OSError) as error:
        sys.exit(f"seafind: {' '.join(str(error).split())}")
