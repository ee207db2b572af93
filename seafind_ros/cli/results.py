"""The commands that make something of stored results."""

import os.path
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from seafind_ros.cli.options import NewFolder
from seafind_ros.core.errors import ContactError

Results = Annotated[Path, typer.Argument(help="An output folder, from the nodes or from seafind run.")]
MovedDive = Annotated[Path | None, typer.Option(help="The recording, if it has moved or the nodes made the results.")]


class Keep(Enum):
    STORED = "stored"
    REVIEW = "review"


def report(
    folder: Results,
    review: Annotated[Path | None, typer.Option(help="A review that the report exported, to store and apply.")] = None,
    keep: Annotated[
        Keep | None,
        typer.Option(help="Whose judgement stands, where the review conflicts with one that is stored."),
    ] = None,
) -> None:
    """Write the report and the exports again, from a dive's store."""
    from seafind_ros.cli.console import show_contacts, warn
    from seafind_ros.outputs.ledgers import open_ledger
    from seafind_ros.review.verdicts import apply_review, read_review

    with open_ledger(folder) as ledger:
        remarks = apply_review(read_review(review), ledger, keep.value if keep else None) if review else []
        remarks += ledger.write_results()
    show_contacts(folder)
    warn(*remarks)


def review(
    folder: Results,
    dive: MovedDive = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="On this machine's loopback. 0 takes a free one.")] = 0,
) -> None:
    """Judge the contacts in a browser, with whole frames. Each verdict is stored as it is given."""
    import signal
    import time
    from contextlib import suppress

    from seafind_ros.cli.console import show_contacts
    from seafind_ros.outputs.serving import serving

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with serving(folder, port, dive) as url, suppress(KeyboardInterrupt):
        typer.echo(f"Review: {url}\nWhoever has that address can judge. Ctrl-C ends it, and writes the exports.")
        while True:
            time.sleep(1)
    show_contacts(folder)


def export(folder: Results, output: NewFolder, dive: MovedDive = None) -> None:
    """Write every contact, rejected ones too, and the accepted boxes as COCO and as a table."""
    from seafind_ros.cli.console import warn
    from seafind_ros.outputs.annotations import export_review

    warn(*export_review(folder, output, dive))
    typer.echo(f"Exports: {output}")


def decode(
    frames: Annotated[list[str], typer.Argument(help="Acoustic frames, in hexadecimal or as files.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="Folder for thumbnails.")] = Path(),
) -> None:
    """Print acoustic reports as JSON, one a line, and save thumbnails."""
    import json

    from seafind_ros.core.files import write_whole
    from seafind_ros.mission import acoustic

    faults = []
    for text in frames:
        try:
            fields = acoustic.decode(_frame(text))
        except ValueError:
            faults.append(f"{text[:80]} is neither a file nor hexadecimal")
            continue
        except ContactError as error:
            faults.append(f"{text[:80]}: {error}")
            continue
        if webp := fields.pop("webp", None):
            path = output / f"contact-{fields['dive_tag']}-{fields['id']}-{len(webp)}.webp"
            output.mkdir(parents=True, exist_ok=True)
            write_whole(path, webp)
            fields["file"] = str(path)
        typer.echo(json.dumps(fields))
    if faults:
        raise ContactError("; ".join(faults))


def _frame(text: str) -> bytes:
    if os.path.isfile(text):  # noqa: PTH113 (Path raises on a long name)
        return Path(text).read_bytes()
    return bytes.fromhex(text)


def mosaic(
    baseline: Annotated[Path, typer.Argument(help="A baseline folder.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A new GeoTIFF file.")],
    resolution: Annotated[float, typer.Option(min=0.01, help="Metres a pixel.")] = 0.1,
    crs: Annotated[
        str | None, typer.Option("--crs", "--epsg", help="An EPSG code. Without one, the survey's UTM zone.")
    ] = None,
) -> None:
    """Export a baseline as a GeoTIFF mosaic."""
    from contextlib import closing

    from seafind_ros.outputs.geotiff import write_mosaic
    from seafind_ros.sidescan.baseline import Baseline

    with closing(Baseline(baseline)) as opened:
        used = write_mosaic(opened, output, resolution, crs)
    typer.echo(f"Mosaic: {output}, in {used}")
