"""What commands print."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import track
from rich.table import Table

from seafind_ros.core.errors import DiveError

if TYPE_CHECKING:
    from seafind_ros.campaign import Campaign
    from seafind_ros.evaluation.figures import Figure
    from seafind_ros.replay import Summary

MAX_ROWS = 20  # of contacts
UNWRAPPED = 400  # a width at which no table's row is wrapped
_OUT = Console(markup=False, highlight=False, width=UNWRAPPED)
_ERR = Console(markup=False, highlight=False, soft_wrap=True, stderr=True)


def progress(steps: range, label: str) -> Iterable[int]:
    return track(steps, label, console=_ERR) if _ERR.is_terminal else steps


def warn(*texts: str) -> None:
    for text in texts:
        _ERR.print(f"Note: {text}", style="yellow")


def table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    made = Table(*columns, box=None)
    for row in rows:
        made.add_row(*("" if cell is None else str(cell) for cell in row))
    _OUT.print(made)


def show(summary: "Summary") -> None:
    tally = summary.tally
    _OUT.print(
        f"Frames searched: {tally['searched']}. Boxes: {tally['boxes']}. Swaths: {tally['swaths']}.",
        f"On: {summary.provider}",
    )
    if summary.searched:
        _OUT.print(f"Ground searched: {summary.searched}")
    show_contacts(summary.output)
    warn(*(remark for remark in summary.remarks if remark != summary.fault))
    if summary.fault:
        raise DiveError(f"{summary.fault}; the results from the rest are in {summary.output}")


def show_campaign(campaign: "Campaign", output: Path) -> None:
    show_contacts(output)
    for name, remarks in campaign.remarks.items():
        warn(*(f"dive {name}: {remark}" for remark in remarks if remark != campaign.faults.get(name)))
    if campaign.resumed:
        warn(f"{campaign.resumed} dives were done already, and were not run again")
    if campaign.faults:
        raise DiveError("; ".join(f"dive {name}: {fault}" for name, fault in campaign.faults.items()))


def show_figures(figures: Iterable["Figure"]) -> None:
    def rounded(value: float | None) -> str | None:
        return None if value is None else f"{value:.4g}"

    rows = [(figure.name, rounded(figure.value), rounded(figure.low), rounded(figure.high)) for figure in figures]
    table(("figure", "value", "95% from", "to"), rows)


def show_contacts(output: Path) -> None:
    from seafind_ros.outputs.exports import CONTACTS
    from seafind_ros.outputs.report import REPORT

    contacts = [feature["properties"] for feature in json.loads((output / CONTACTS).read_bytes())["features"]]
    columns: tuple[str, ...] = ("id", "kind", "state", "latitude", "longitude", "sigma_m", "length_m", "confidence")
    if any(contact["site_status"] for contact in contacts):
        columns += ("site_status",)
    _OUT.print(f"Contacts: {len(contacts)}")
    if contacts:
        table(columns, ([contact[column] for column in columns] for contact in contacts[:MAX_ROWS]))
    if len(contacts) > MAX_ROWS:
        _OUT.print(f"The other {len(contacts) - MAX_ROWS} are in the report.")
    _OUT.print(f"Report: {(output / REPORT).resolve()}", soft_wrap=True)
