"""contacts.geojson and coverage.geojson, after RFC 7946."""

import json
from typing import Any

import numpy as np

from seafind_ros.arrays import Array
from seafind_ros.contacts.logbook import Logbook, Reported
from seafind_ros.navigation import frames
from seafind_ros.navigation.boxes import EarthBox
from seafind_ros.navigation.coverage import CELL_M, Cover
from seafind_ros.records import stamp_text


def feature_collection(contacts: list[Reported], logbook: Logbook) -> str:
    features = [
        {
            "type": "Feature",
            "id": reported.contact.id,
            "geometry": _polygon([np.array(place.corners)])
            if (place := reported.contact.baseline or reported.earth)
            else None,
            "properties": properties(reported, logbook),
        }
        for reported in contacts
    ]
    return json.dumps({"type": "FeatureCollection", "features": features}, indent=1, allow_nan=False)


def properties(reported: Reported, logbook: Logbook) -> dict[str, Any]:
    contact, present, box = reported.contact, reported.earth, reported.contact.estimate.box
    earth = contact.baseline or present
    map_x, map_y, _ = frames.apply(logbook.navigator.enu_from_map, np.array(box.centre_m)).tolist()
    return {
        "id": contact.id,
        "kind": contact.kind,
        **_position(earth, ""),
        "depth_m": round(-box.centre_m[2], 2),
        "navigation": "baseline" if contact.baseline else "present",
        **_position(present, "present_"),
        "confidence": round(contact.confidence, 4),
        "score": round(contact.score, 3),
        "length_m": round(box.size_m[0], 3),
        "width_m": round(box.size_m[1], 3),
        "seen_whole": not contact.estimate.cut,
        "sightings": contact.sightings,
        "first_seen": stamp_text(contact.first_ns),
        "last_seen": stamp_text(contact.last_ns),
        "map_frame": logbook.navigator.frame_id,
        "map_x_m": round(map_x, 3),
        "map_y_m": round(map_y, 3),
        "merged_ids": list(contact.merged_ids),
        "dive": logbook.store.dive,
    }


def coverage_collection(logbook: Logbook) -> str:
    """The swept ground by what became of it, in the present dive's navigation."""
    features = []
    for cells, run_m in logbook.coverage.blocks.values():
        anchor = logbook.navigator.tie.anchor(run_m)
        for cover in Cover:
            if (mask := cells.cover == cover).any():
                polygons = (
                    [
                        _polygon([anchor.geodetic(ring) for ring in patch])["coordinates"]
                        for patch in cells.outlines(mask)
                    ]
                    if anchor
                    else None
                )
                about = {
                    "cover": cover.name.lower(),
                    "compared": cover == Cover.COMPARED,
                    "area_m2": int(mask.sum()) * CELL_M**2,
                    "navigation": "present",
                }
                features.append(
                    {
                        "type": "Feature",
                        "geometry": polygons and {"type": "MultiPolygon", "coordinates": polygons},
                        "properties": about,
                    }
                )
    return json.dumps({"type": "FeatureCollection", "features": features}, allow_nan=False)


def _position(box: EarthBox | None, prefix: str) -> dict[str, float | None]:
    values = (round(box.centre[0], 9), round(box.centre[1], 9), round(box.sigma_m, 3)) if box else (None,) * 3
    return {prefix + name: value for name, value in zip(("latitude", "longitude", "sigma_m"), values, strict=True)}


def _polygon(rings: list[Array]) -> dict[str, Any]:
    """From rows that start with latitude and longitude."""
    # A shape on the 180th meridian keeps to one side, rather than wrapping round the globe.
    first = rings[0][0, 1]
    places = (
        np.column_stack([first + (ring[:, 1] - first + 180) % 360 - 180, ring[:, 0]]).round(9).tolist()
        for ring in rings
    )
    return {"type": "Polygon", "coordinates": [[*ring, ring[0]] for ring in places]}
