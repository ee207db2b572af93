"""Contacts and coverage as GeoJSON features, after RFC 7946. Every other export is made from these."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from seafind_ros.contacts.contact import SENSORS, Sensor
from seafind_ros.contacts.logbook import Logbook, Reported
from seafind_ros.core.arrays import Array
from seafind_ros.core.records import stamp_text
from seafind_ros.geometry.boxes import EarthBox
from seafind_ros.geometry.coverage import CELL_M, Cells, Cover
from seafind_ros.navigation import frames

Feature = dict[str, Any]
# Each property of a contact, in order, with its type in a GeoPackage.
COLUMNS = {
    name: kind
    for kind, names in (
        ("INTEGER", "id"),
        ("TEXT", "kind state"),
        ("REAL", "latitude longitude sigma_m depth_m"),
        ("TEXT", "navigation"),
        ("REAL", "present_latitude present_longitude present_sigma_m variance_east_m2 variance_north_m2 covariance_m2"),
        ("REAL", "confidence score length_m width_m"),
        ("BOOLEAN", "seen_whole"),
        ("INTEGER", "sightings camera_sightings sidescan_sightings"),
        ("TEXT", "first_seen last_seen map_frame"),
        ("REAL", "map_x_m map_y_m"),
        ("TEXT", "merged_ids dive note"),
    )
    for name in names.split()
}


def as_text(feature: Feature) -> str:
    return json.dumps(feature, allow_nan=False)


def collection(features: Iterable[Feature]) -> bytes:
    return joined(map(as_text, features))


def joined(texts: Iterable[str]) -> bytes:
    lines = ",\n".join(texts)
    return f'{{"type": "FeatureCollection", "features": [\n{lines}\n]}}\n'.encode()


def contact_feature(reported: Reported, logbook: Logbook) -> Feature:
    contact, present, box = reported.contact, reported.earth, reported.contact.estimate.box
    earth = contact.baseline or present
    map_x, map_y, _ = frames.apply(logbook.navigator.enu_from_map, np.array(box.centre_m)).tolist()
    values = (
        contact.id,
        contact.kind,
        contact.state,
        *_position(earth),
        round(-box.centre_m[2], 2),
        "baseline" if contact.baseline else "present",
        *_position(present),
        *(reported.covariance_m2.ravel()[[0, 3, 1]].round(5).tolist() if present else [None] * 3),
        round(contact.confidence, 4),
        round(contact.best.score, 3),
        *(round(side_m, 3) for side_m in box.size_m),
        not contact.estimate.cut,
        sum(map(contact.sightings, SENSORS)),
        *map(contact.sightings, SENSORS),
        stamp_text(contact.first_ns),
        stamp_text(contact.last_ns),
        logbook.navigator.frame_id,
        round(map_x, 3),
        round(map_y, 3),
        list(contact.merged_ids),
        logbook.store.dive,
        contact.note,
    )
    return {
        "type": "Feature",
        "id": contact.id,
        "geometry": {"type": "Polygon", "coordinates": _rings([np.array(earth.corners)])} if earth else None,
        "properties": dict(zip(COLUMNS, values, strict=True)),
    }


def coverage_features(logbook: Logbook) -> Iterator[Feature]:
    """The swept ground by what became of it, in the present dive's navigation."""
    for sensor in SENSORS:
        for cells, run_m in logbook.ground(sensor):
            anchor = logbook.navigator.tie.anchor(run_m)
            for cover, smallest_m, mask in _parts(sensor, cells):
                patches = (
                    [_rings(list(map(anchor.geodetic, rings))) for rings in cells.outlines(mask)] if anchor else []
                )
                yield {
                    "type": "Feature",
                    "geometry": {"type": "MultiPolygon", "coordinates": patches} if patches else None,
                    "properties": {
                        "sensor": sensor,
                        "cover": "searched" if (sensor, cover) == ("camera", Cover.COMPARED) else cover.name.lower(),
                        "searched": cover == Cover.COMPARED,
                        "smallest_m": smallest_m,
                        "area_m2": int(mask.sum()) * CELL_M**2,
                        "navigation": "present",
                    },
                }


def _parts(sensor: Sensor, cells: Cells) -> Iterator[tuple[Cover, float | None, Array]]:
    """A mask for each cover, and of the camera's searched ground, for each size."""
    for cover in Cover:
        if sensor == "camera" and cover == Cover.COMPARED:
            yield from ((cover, smallest_m, mask) for smallest_m, mask in cells.by_size())
        elif (mask := cells.cover == cover).any():
            yield cover, None, mask


def _position(box: EarthBox | None) -> tuple[float | None, ...]:
    return (round(box.centre[0], 9), round(box.centre[1], 9), round(box.sigma_m, 3)) if box else (None,) * 3


def _rings(rings: list[Array]) -> list[list[list[float]]]:
    """From rows that start with latitude and longitude."""
    # A shape on the 180th meridian keeps to one side, rather than wrapping round the globe.
    first = rings[0][0, 1]
    places = (
        np.column_stack([first + (ring[:, 1] - first + 180) % 360 - 180, ring[:, 0]]).round(9).tolist()
        for ring in rings
    )
    return [[*ring, ring[0]] for ring in places]
