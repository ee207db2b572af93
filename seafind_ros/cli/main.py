"""The seafind command. Each subcommand imports what it needs when it runs, so that --help is quick."""

import sys
from typing import Annotated

import typer

from seafind_ros import __version__
from seafind_ros.cli import checks, results, search, training
from seafind_ros.core.errors import SeafindError
from seafind_ros.core.process import tune_process

EXTRAS = {"distributed": "cluster", "pingverter": "fishfinder"}  # by the package that is missing

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    search.run, results.review, results.report, results.export,
    checks.inspect, checks.doctor, training.train, search.baseline, search.compare,
    search.detect,
    search.evaluate, results.mosaic, results.decode, training.train_sidescan, search.demo, search.simulate,
):  # fmt: skip
    app.command()(command)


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


def main() -> None:
    tune_process()
    try:
        app(prog_name="seafind")
    except (SeafindError, OSError) as error:
        sys.exit(f"seafind: {' '.join(str(error).split())}")
    except ModuleNotFoundError as error:
        extra = EXTRAS.get(error.name or "", "train")
        sys.exit(f'seafind: this command needs {error.name}: in seafind\'s folder, run pip install ".[{extra}]"')
