"""Tables as people and spreadsheets save them."""

import csv
import re
from collections.abc import Iterable
from dataclasses import dataclass
from math import isfinite
from pathlib import Path

from seafind_ros.core.errors import DiveError
from seafind_ros.core.files import read_text

# Each column under the names that it goes by, without case, spaces or units.
_NAMES = {
    "frame": "image imagename imagefile file filename name photo relativepath",
    "time": "timestamp stamp datetime epoch utc timeutc",
    "latitude": "lat",
    "longitude": "lon long lng",
    "altitude": "alt",
    "heading": "yaw hdg",
    **dict.fromkeys(("easting", "northing", "depth", "pitch", "roll", "kind", "x", "y", "x0", "y0", "x1", "y1"), ""),
}
_COLUMNS = {alias: name for name, aliases in _NAMES.items() for alias in (name, *aliases.split())}
_UNIT = re.compile(r"[\s_(\[]+(m|s|px|deg|degrees|°|rad|radians|ft|feet)[)\]]?$")
_SCALES = {"rad": 57.29577951308232, "radians": 57.29577951308232, "ft": 0.3048, "feet": 0.3048}
_NUMBER = re.compile(r"([-+]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:e[-+]?[0-9]+)?) ?°? ?([nesw]?)")
_NOTHING = ("", "nan", "n/a", "na", "#n/a", "null", "none", "-")
HEADER_WITHIN = 30  # lines, for a title or notes above it


@dataclass(frozen=True)
class Row:
    place: str  # file and line
    cells: dict[str, str]
    scales: dict[str, float]

    def optional(self, name: str) -> float | None:
        text = self.cells.get(name, "").lower().replace("\u2212", "-")
        if text in _NOTHING:
            return None
        found = _NUMBER.fullmatch(text)
        if not found or not isfinite(value := float(found[1].replace(",", "."))):
            raise DiveError(f"{self.place}: {name} is {self.cells[name]!r}, which is not a plain number")
        south_or_west = found[2] in ("s", "w") and name in ("latitude", "longitude")
        return (-abs(value) if south_or_west else value) * self.scales[name]

    def number(self, name: str) -> float:
        if (value := self.optional(name)) is None:
            raise DiveError(f"{self.place}: {name} is missing")
        if abs(value) > {"latitude": 90, "longitude": 360}.get(name, 1e10):
            raise DiveError(f"{self.place}: {name} is {self.cells[name]}, which is out of range")
        return value


def read_table(path: Path, *choices: Iterable[str]) -> tuple[set[str], list[Row]]:
    """The known columns and the rows, under the first header that has all of one choice of columns."""
    lines, wanted = read_text(path).split("\n"), [set(choice) for choice in choices]
    try:
        for start, line in enumerate(lines[:HEADER_WITHIN]):
            for delimiter in ",;\t|":
                titles = [
                    " ".join(t.lower().split())
                    for t in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
                ]
                names = [_COLUMNS.get(re.sub(r"[^a-z0-9]", "", _UNIT.sub("", title)), "") for title in titles]
                if any(choice <= set(names) for choice in wanted):
                    return set(names), _rows(path, lines, start, delimiter, titles, names)
    except csv.Error as error:
        raise DiveError(f"{path} is not a readable table: {error}") from None
    raise MissingColumnsError(f"{path} needs a header with {' or '.join(', '.join(choice) for choice in choices)}")


class MissingColumnsError(DiveError):
    """A table of something else."""


def _rows(path: Path, lines: list[str], start: int, delimiter: str, titles: list[str], names: list[str]) -> list[Row]:
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise DiveError(f"{path} has two columns for {twice[0]}: keep one")
    units = (_UNIT.search(title) for title in titles)
    scales = {name: _SCALES.get(unit[1], 1.0) if unit else 1.0 for name, unit in zip(names, units, strict=True)}
    reader, rows = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True, strict=True), []
    for cells in reader:
        place, texts = f"{path}, line {start + 1 + reader.line_num}", [cell.strip() for cell in cells]
        if not any(texts) or texts[0].startswith("#") or [" ".join(text.lower().split()) for text in texts] == titles:
            continue
        if any(texts[len(names) :]):
            raise DiveError(f"{place} has more cells than the header: is a decimal comma not in quotes?")
        rows.append(Row(place, dict(zip(names, texts, strict=False)), scales))
    return rows
