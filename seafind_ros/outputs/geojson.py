"""contacts.geojson, after RFC 7946."""

import json
from typing import Any

import numpy as np

from seafind_ros.contacts.logbook import Logbook, Reported
from seafind_ros.navigation import frames
from seafind_ros.navigation.boxes import EarthBox
from seafind_ros.records import stamp_text


def feature_collection(contacts: list[Reported], logbook: Logbook) -> str:
    features = [
        {
            "type": "Feature",
            "id": reported.contact.id,
            "geometry": _polygon(reported.earth) if reported.earth else None,
            "properties": properties(reported, logbook),
        }
        for reported in contacts
    ]
    return json.dumps({"type": "FeatureCollection", "features": features}, indent=1, allow_nan=False)


def properties(reported: Reported, logbook: Logbook) -> dict[str, Any]:
    contact, earth, box = reported.contact, reported.earth, reported.contact.estimate.box
    map_x, map_y, _ = frames.apply(logbook.navigator.enu_from_map, np.array(box.centre_m)).tolist()
    return {
        "id": contact.id,
        "kind": contact.kind,
        "latitude": round(earth.centre[0], 9) if earth else None,
        "longitude": round(earth.centre[1], 9) if earth else None,
        "depth_m": round(-box.centre_m[2], 2),
        "sigma_m": round(earth.sigma_m, 3) if earth else None,
        "navigation": "present",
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


def _polygon(box: EarthBox) -> dict[str, Any]:
    # A box on the 180th meridian keeps to its centre's side, rather than wrapping round the globe.
    middle = box.centre[1]
    ring = [[round(middle + (east - middle + 180) % 360 - 180, 9), round(north, 9)] for north, east, _ in box.corners]
    return {"type": "Polygon", "coordinates": [[*ring, ring[0]]]}
