"""What commands print."""

import json
from collections.abc import Iterable
from pathlib import Path

from rich.console import Console
from rich.progress import track
from rich.table import Table

from seafind_ros.errors import DiveError
from seafind_ros.outputs.folder import CONTACTS, REPORT
from seafind_ros.replay import Summary

MOST_ROWS = 20
_OUT = Console(markup=False, highlight=False, soft_wrap=True)
_ERR = Console(markup=False, highlight=False, soft_wrap=True, stderr=True)


def progress(steps: range, label: str) -> Iterable[int]:
    return track(steps, label, console=_ERR, disable=not _ERR.is_terminal)


def warn(text: str) -> None:
    _ERR.print(f"Note: {text}", style="yellow")


def show(summary: Summary) -> None:
    _OUT.print(
        f"Frames searched: {summary.searched}. Boxes: {summary.boxes}. Swaths: {summary.swaths}. On: {summary.provider}"
    )
    show_contacts(summary.output)
    if summary.fault:
        raise DiveError(f"{summary.fault}; the results from the rest are in {summary.output}")
    for remark in summary.remarks:
        warn(remark)


def show_contacts(output: Path) -> None:
    contacts = [feature["properties"] for feature in json.loads((output / CONTACTS).read_bytes())["features"]]
    columns = ("id", "kind", "latitude", "longitude", "sigma_m", "length_m", "confidence")
    table = Table(*columns, box=None)
    for contact in contacts[:MOST_ROWS]:
        table.add_row(*(str(contact[column]) for column in columns))
    _OUT.print(f"Contacts: {len(contacts)}")
    if contacts:
        _OUT.print(table, soft_wrap=False)
    _OUT.print(f"Report: {(output / REPORT).resolve()}")
