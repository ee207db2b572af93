"""The commands that look before anything is run."""

from pathlib import Path
from typing import Annotated

import typer

from seafind_ros.cli.options import Baseline, Config, Model, Overrides, SonarModel
from seafind_ros.core.errors import OutputError, SeafindError


def inspect(
    dive: Annotated[Path, typer.Argument(help="A rosbag, a sonar log or a video, or a folder of them or of images.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A new file for the config: DIVE.seafind.yaml, here.")
    ] = None,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Say what a dive holds and lacks, and write a starting config for it."""
    from seafind_ros.cli.console import progress, table, warn
    from seafind_ros.core import settings
    from seafind_ros.core.files import write_whole
    from seafind_ros.preflight.inspection import inspect_dive

    if output and output.exists():
        raise OutputError(f"{output} exists already; give a new file")
    found = inspect_dive(dive, settings.load(config, overrides), progress)
    output = output or Path(f"{dive.resolve().stem}.seafind.yaml")
    table(("input", "from", "messages", "Hz", "gaps", "longest, s"), found.rows)
    for label, lines in (("Found", found.facts), ("Not used", found.unused), ("Check", found.missing)):
        for line in lines:
            typer.echo(f"{label}: {line}")
    if output.exists():
        warn(f"{output} exists already, and was left as it is")
    else:
        write_whole(output, found.config.encode())
        typer.echo(f"Config: {output}")


def doctor(
    model: Model = None,
    baseline: Baseline = None,
    sidescan_model: SonarModel = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Where the dive's results will go: ~/seafind.")
    ] = None,
    recording: Annotated[
        Path | None, typer.Option(help="A bag of the vehicle's own topics, to check what they claim.")
    ] = None,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Check a vehicle before launch: provider, models, baseline, navigation, disk and DDS."""
    from seafind_ros.core.settings import load_both
    from seafind_ros.preflight.doctor import FAIL, check

    settings, node = load_both(config, overrides)
    model = model or _named(node.model)
    baseline = baseline or _named(node.baseline)
    sidescan_model = sidescan_model or _named(node.sidescan_model)
    output = output or Path(node.output or "~/seafind").expanduser()
    failed = []
    for name, verdict, text in check(model, baseline, sidescan_model, output, settings, recording):
        typer.echo(f"{verdict:8}{name}: {text}")
        if verdict == FAIL:
            failed.append(name)
    if failed:
        raise SeafindError(f"not ready: {', '.join(failed)}")


def _named(setting: str) -> Path | None:
    return Path(setting).expanduser() if setting else None
