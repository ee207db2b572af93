"""The commands that train."""

from pathlib import Path
from typing import Annotated

import typer

from seafind_ros.cli.options import Config, NewFolder, Overrides
from seafind_ros.errors import SettingsError


def train(
    dives: Annotated[list[Path], typer.Argument(help="Dives with few or no objects. One named twice counts twice.")],
    output: NewFolder,
    feedback: Annotated[
        list[Path] | None, typer.Option(help="A review that a report exported. May be repeated.")
    ] = None,
    backbone: Annotated[
        str | None,
        typer.Option(help="Start from this ResNet-18 (hub name or folder), rather than from the general model."),
    ] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Training steps: 200, or 7000 from a backbone.")] = None,
    config: Config = None,
    overrides: Overrides = None,
) -> None:
    """Fit a site model. No example of an object is needed."""
    from seafind_ros.cli.console import progress, warn
    from seafind_ros.contacts.review import read_review
    from seafind_ros.settings import load

    settings, review = load(config, overrides), [judged for path in feedback or () for judged in read_review(path)]
    if settings.camera.method == "seafind":
        from seafind_ros.training.camera import train_camera

        warn(*train_camera(dives, output, settings, backbone, steps, progress, review))
    elif feedback or backbone:
        raise SettingsError("the paper's VAE takes neither --feedback nor --backbone")
    else:
        from seafind_ros.training.paper_camera import train_pixel_vae

        train_pixel_vae(dives, output, settings, steps, progress)
    typer.echo(f"Model: {output}")


def train_sidescan(
    images: Annotated[
        list[Path], typer.Argument(help="Folders of single-pass sidescan images, at about 10 cm a pixel.")
    ],
    output: NewFolder,
    afresh: Annotated[bool, typer.Option("--afresh", help="Start from random weights, not the shipped ones.")] = False,
    paper: Annotated[bool, typer.Option("--paper", help="Train the sidescan paper's networks instead.")] = False,
    steps: Annotated[
        int | None, typer.Option(min=1, help="Training steps: 400; 7000 afresh; 1000 for each of the paper's.")
    ] = None,
) -> None:
    """Fine-tune LKU-Net and the sidescan detectors. No repeat pass or label is needed."""
    from seafind_ros.cli.console import progress
    from seafind_ros.training.paper_sonar import train_paper_sonar
    from seafind_ros.training.sonar import train_sonar

    if paper:
        train_paper_sonar(images, output, steps, progress)
    else:
        train_sonar(images, output, steps, progress, afresh=afresh)
    typer.echo(f"Model: {output}")
