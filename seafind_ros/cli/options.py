"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Output = Annotated[Path, typer.Option("--output", "-o", help="Folder for the results.")]
NewFolder = Annotated[Path, typer.Option("--output", "-o", help="A new folder for the result.")]
Model = Annotated[Path | None, typer.Option(help="A site model. Without one, the general model is used.")]
Baseline = Annotated[Path | None, typer.Option(help="A baseline, to find sidescan changes against.")]
SonarModel = Annotated[Path | None, typer.Option(help="A sidescan model, in place of the shipped one.")]
Resolution = Annotated[float | None, typer.Option(min=0.001, help="Metres a pixel of plain images: 0.1.")]
Config = Annotated[Path | None, typer.Option(help="Settings as YAML; a ROS parameter file works too.")]
Overrides = Annotated[list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Override one setting.")]
