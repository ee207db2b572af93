"""report.html: one file, which needs no network."""

from base64 import b64encode
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from seafind_ros.arrays import Array
from seafind_ros.contacts.logbook import Logbook, Reported
from seafind_ros.navigation.coverage import Cover
from seafind_ros.outputs.geojson import properties

MOST_TRACK_POINTS = 4000
MOST_UNPLACED = 200
MAP_PX, MAP_MARGIN_PX = np.array([900, 420]), 36

_TEMPLATES = Environment(loader=PackageLoader("seafind_ros.outputs", "."), autoescape=True, undefined=StrictUndefined)
_TEMPLATES.filters["jpeg"] = lambda data: f"data:image/jpeg;base64,{b64encode(data).decode()}"


def report_page(contacts: list[Reported], logbook: Logbook, remarks: list[str]) -> str:
    store = logbook.store
    return _TEMPLATES.get_template("report.html.jinja").render(
        dive=store.dive,
        tally=logbook.tally,
        remarks=remarks,
        map=_map(contacts, logbook),
        contacts=[(properties(found, logbook), store.thumbnail(found.contact.picture)) for found in contacts],
        unplaced=store.unplaced(MOST_UNPLACED),
    )


def _map(contacts: list[Reported], logbook: Logbook) -> dict[str, Any] | None:
    """The track and the contacts in page pixels, north up, both corrected by the fixes."""
    track, tie = logbook.navigator.track, logbook.navigator.tie
    if not track:
        return None
    track = track[:: len(track) // MOST_TRACK_POINTS + 1]
    places = [(point.position_m, point.run_m) for point in track]
    places += [(found.contact.estimate.box.centre_m, found.contact.estimate.run_m) for found in contacts]
    metres = np.array([tie.offset(run_m)[0] + place[:2] for place, run_m in places]) * [1, -1]
    ground = {
        name: [
            (ring + tie.offset(run_m)[0]) * [1, -1]
            for cells, run_m in logbook.coverage.blocks.values()
            for patch in cells.outlines(cells.cover >= least)
            for ring in patch
        ]
        for name, least in (("swept", Cover.NADIR), ("compared", Cover.COMPARED))
    }
    low, high = (end(np.concatenate([metres, *ground["swept"]]), axis=0) for end in (np.min, np.max))
    px_per_m = ((MAP_PX - 2 * MAP_MARGIN_PX) / np.maximum(high - low, 2)).min()

    def on_page(places_m: Array) -> list[list[float]]:
        return ((places_m - (low + high) / 2) * px_per_m + MAP_PX / 2).round(1).tolist()

    def path(places_m: Array) -> str:
        return "M" + " ".join(f"{x},{y}" for x, y in on_page(places_m))

    bar_m = 10 ** np.floor(np.log10(MAP_PX[0] / 4 / px_per_m))
    return {
        "size": MAP_PX,
        "track": path(metres[: len(track)]),
        **{name: "".join(f"{path(ring)}Z" for ring in rings) for name, rings in ground.items()},
        "marks": [(found.contact.id, *at) for found, at in zip(contacts, on_page(metres[len(track) :]), strict=True)],
        "bar_m": f"{bar_m:g}",
        "bar_px": round(bar_m * px_per_m, 1),
    }
