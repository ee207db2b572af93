"""The sheets of several dives as one, in which each object is one contact."""

from collections import Counter
from math import hypot
from typing import Any

import numpy as np
import pymap3d
from scipy.spatial import KDTree

from seafind_ros.contacts.contact import SURE
from seafind_ros.contacts.matching import CROSS_RATIO, LENGTH_RATIO, lengths_agree
from seafind_ros.outputs.geojson import Feature
from seafind_ros.outputs.sheet import Sheet

FURTHEST_M = 15.0  # however poor the navigation of two dives
GATE_SIGMAS = 2.0
COUNTS = ("sightings", "camera_sightings", "sidescan_sightings")

Members = dict[str, Feature]  # the contacts of one object: at most one from each dive


def merged(
    sheets: dict[str, Sheet], failed: dict[str, str]
) -> tuple[list[dict[str, Any]], list[dict[str, Any]], list[Feature]]:
    """Views, cards and features. An object keeps the place and picture of the dive that was surest of it."""
    plane = next((sheet.plane for sheet in sheets.values() if sheet.plane), None)
    views, cards = [], dict[str, dict[str, Any]]()
    for name, sheet in sheets.items():
        shift = (
            plane.metres(np.array([sheet.plane.latitude, sheet.plane.longitude]))
            if sheet.plane and plane
            else np.zeros(2)
        )
        unmapped: dict[str, Any] = {"track": [], "layers": []} if plane and not sheet.plane else {}
        views.append(sheet.view | {"dive": name, "shift": shift.tolist()} | unmapped)
        for card in sheet.cards:
            at = (shift + card["at"]).round(2).tolist() if card.get("at") and not unmapped else None
            cards[card["key"]] = card | {"at": at, "dives": [name]}
    blank: dict[str, Any] = {
        "shift": [0, 0],
        "tally": Counter(),
        "track": [],
        "layers": [],
        "scores": [],
        "latents": None,
    }
    views += [blank | {"dive": name, "remarks": [f"it was not searched: {fault}"]} for name, fault in failed.items()]

    features, shown = list[Feature](), list[dict[str, Any]]()
    for number, found in enumerate(_objects(sheets), 1):
        members = [feature["properties"] for feature in found.values()]
        best = max(found.values(), key=lambda feature: feature["properties"]["confidence"])
        confirmed = len(members) > 1 and best["properties"]["confidence"] >= SURE
        joint = {name: sum(member[name] for member in members) for name in COUNTS} | (
            {"state": "confirmed"} if confirmed else {}
        )
        sources = [f"{name}/{feature['id']}" for name, feature in found.items()]
        about = best["properties"] | joint | {"id": number, "merged_ids": sources, "dive": " ".join(found)}
        features.append(best | {"id": number, "properties": about})
        if own := cards.get(f"{best['properties']['dive']}/{best['id']}"):
            frames = [name for m in members for name in cards.get(f"{m['dive']}/{m['id']}", {}).get("frames", ())]
            shown.append(own | joint | {"label": number, "dives": sources, "frames": frames})
    shown.sort(key=lambda card: -card["confidence"])
    features.sort(key=lambda feature: -feature["properties"]["confidence"])
    return views, shown + [card for card in cards.values() if card["id"] is None], features


def _objects(sheets: dict[str, Sheet]) -> list[Members]:
    """The nearest pairs are joined first. Two contacts of one dive are never the same object."""
    entries = [(name, feature) for name, sheet in sheets.items() for feature in sheet.features]
    objects = [{name: feature} for name, feature in entries]
    placed = [index for index, (_, feature) in enumerate(entries) if feature["geometry"]]
    geodetic = np.array(
        [[entries[i][1]["properties"][key] for key in ("latitude", "longitude")] for i in placed]
    ).reshape(-1, 2)
    places_m = (
        np.column_stack(pymap3d.geodetic2ecef(*geodetic.T, np.zeros(len(placed)))) if placed else np.zeros((0, 3))
    )
    pairs = KDTree(places_m).query_pairs(FURTHEST_M, output_type="ndarray")
    owners = {id(feature): found for found, (_, feature) in zip(objects, entries, strict=True)}
    for gap_m, a, b in sorted(
        zip(np.linalg.norm(places_m[pairs[:, 0]] - places_m[pairs[:, 1]], axis=1), *pairs.T, strict=True)
    ):
        one, other = entries[placed[a]][1], entries[placed[b]][1]
        first, second = owners[id(one)], owners[id(other)]
        if not first.keys() & second.keys() and _alike(one["properties"], other["properties"], gap_m):
            owners |= {id(feature): first for feature in second.values()}
            first.update(second)
            second.clear()
    return [found for found in objects if found]


def _alike(one: dict[str, Any], other: dict[str, Any], gap_m: float) -> bool:
    ratio = LENGTH_RATIO if one["camera_sightings"] and other["camera_sightings"] else CROSS_RATIO
    sized = lengths_agree([(about["length_m"], not about["seen_whole"]) for about in (one, other)], ratio)
    reach_m = GATE_SIGMAS * hypot(one["sigma_m"], other["sigma_m"]) + max(one["length_m"], other["length_m"]) / 2
    return sized and gap_m <= reach_m and (one["kind"] == "disappeared") == (other["kind"] == "disappeared")
