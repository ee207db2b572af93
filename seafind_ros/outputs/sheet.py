"""What the report shows of one dive. Places are in metres east and north of the dive's origin, by every fix."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from seafind_ros.contacts.contact import Contact, Sensor
from seafind_ros.contacts.logbook import Logbook
from seafind_ros.core.arrays import Array
from seafind_ros.geometry.coverage import BLOCK, CELL_M, Cover
from seafind_ros.outputs.geojson import Feature, contact_feature
from seafind_ros.sidescan.levels import for_display

MAX_TRACK_POINTS, MAX_SCORES, MAX_LATENTS, MAX_UNPLACED, MAX_CARDS = 4000, 1500, 1000, 1000, 5000
LAYER_PX = 2400
MIN_LATENTS = 5
RARE = 0.2  # the camera paper's share of frames that count as lying at low density
_SWEPT = {"camera": (255, 160, 30, 90), "sidescan": (110, 190, 60, 50)}  # BGRA
_NOT_COMPARED = (20, 170, 255, 130)

# From frames' latents to their places in a plane, how rare each is there, and the name of the method.
Embedding = Callable[[Array], tuple[Array, Array, str]]


@dataclass(frozen=True)
class Sheet:
    origin: tuple[float, float] | None
    view: dict[str, Any]  # the map's layers, the charts and the remarks
    cards: list[dict[str, Any]]
    features: list[Feature]  # the contacts that we stand behind


def by_components(latents: Array) -> tuple[Array, Array, str]:
    """The two main axes and a kernel density, which take no time, as the end of a dive needs."""
    centred = latents - latents.mean(axis=0)
    places = centred @ np.linalg.svd(centred, full_matrices=False)[2][:2].T
    scaled = (places / (places.std() * len(places) ** (-1 / 6) + 1e-9)) @ [1, 1j]
    return places, -np.exp(-(np.abs(scaled - scaled[:, None]) ** 2) / 2).sum(axis=1), "principal components"


def dive_sheet(logbook: Logbook, embedding: Embedding = by_components) -> Sheet:
    store, tie, standing = logbook.store, logbook.navigator.tie, logbook.ranked()
    frames, shown_in, rows = [], defaultdict[int, list[str]](list), logbook.navigator.track.rows()
    every, reasons = -(-logbook.tally["searched"] // MAX_LATENTS), dict[int, str]()
    scores, index = np.zeros((logbook.tally["frames"], 3)), 0
    for _, frame, ids in store.frames():
        if frame.status == "skipped":  # it is no gap in the search
            continue
        scores[index] = (frame.score, frame.threshold, frame.status == "searched")
        frames += [frame] if frame.latent and index % every == 0 else []
        index += 1
        for found, id_ in zip(frame.detections, ids, strict=True):
            if id_:
                shown_in[id_].append(frame.name)
                reasons[id_] = found.reason if reasons.get(id_, found.reason) == found.reason else "both"

    # What a person has dismissed stays in the report, so that the verdict can be taken back.
    judged = [contact for contact in logbook.ranked(every=True) if contact.verdict == "dismissed"]
    features = {contact.id: contact_feature(logbook.placed(contact), logbook) for contact in (*standing, *judged)}
    cards = [
        _card(contact, features[contact.id], shown_in, logbook) | {"reason": reasons.get(contact.id, "")}
        for contact in (*standing[:MAX_CARDS], *judged)
    ]
    cards += [
        {"key": f"{store.dive}/box{number}", "dive": store.dive, "id": None, "score": score, "frames": [name]}
        | {"reason": reason}
        | dict(zip(("picture", "heatmap"), map(_text, store.pictures(number)), strict=True))
        for number, name, score, reason in store.unplaced(MAX_UNPLACED)
    ]
    view = {
        "dive": store.dive,
        "shift": [0, 0],
        "tally": logbook.tally,
        "searched": logbook.searched_in_words(),
        "remarks": logbook.remarks() + [f"only the best {MAX_CARDS} contacts are shown"] * (len(standing) > MAX_CARDS),
        "track": [
            (tie.offset(row[1])[0] + row[2:4]).round(2).tolist() for row in rows[:: len(rows) // MAX_TRACK_POINTS + 1]
        ],
        "layers": [*_layers(logbook, "sidescan"), *_layers(logbook, "camera")],
        # Each point is the highest of its stretch of frames, so that no peak is lost.
        "scores": [
            part.max(axis=0).round(2).tolist() for part in np.array_split(scores[:index], MAX_SCORES) if len(part)
        ],
        "latents": None,
    }
    if len(frames) >= MIN_LATENTS:
        places, rarity, method = embedding(np.array([frame.latent for frame in frames]))
        rare = rarity > np.quantile(rarity, 1 - RARE)
        points = zip(frames, places.round(3).tolist(), rare.tolist(), strict=True)
        view["latents"] = {"method": method, "points": [(*at, low, len(f.detections), f.name) for f, at, low in points]}
    return Sheet(tie.origin, view, cards, [features[contact.id] for contact in standing])


def _card(contact: Contact, feature: Feature, shown_in: dict[int, list[str]], logbook: Logbook) -> dict[str, Any]:
    pictures = {sensor: logbook.store.pictures(evidence.picture) for sensor, evidence in contact.evidence.items()}
    picture, heatmap = map(_text, pictures.get("camera", (b"", b"")))
    at_m = logbook.navigator.tie.offset(contact.estimate.run_m)[0] + contact.estimate.box.centre_m[:2]
    return feature["properties"] | {
        "key": f"{logbook.store.dive}/{contact.id}",
        "at": at_m.round(2).tolist(),
        "verdict": {"confirmed": "accepted", "dismissed": "rejected"}.get(contact.verdict or ""),
        "frames": [name for id_ in (contact.id, *contact.merged_ids) for name in shown_in[id_]],
        "picture": picture,
        "heatmap": heatmap,
        "passes": _text(pictures.get("sidescan", (b"",))[0]),
    }


def _layers(logbook: Logbook, sensor: Sensor) -> list[dict[str, Any]]:
    """A sensor's coverage and mosaic as pictures of bounded size, however much ground there is."""
    tie = logbook.navigator.tie
    corners_m = np.array(
        [np.multiply(key, BLOCK * CELL_M) + tie.offset(run_m)[0] for key, run_m in logbook.store.blocks(sensor)]
    )
    if not len(corners_m):
        return []
    low_m, extent_m = corners_m.min(axis=0), np.ptp(corners_m, axis=0) + BLOCK * CELL_M
    side = int(np.clip(LAYER_PX * BLOCK * CELL_M / extent_m.max(), 1, BLOCK))
    pixel_m = BLOCK * CELL_M / side
    if extent_m.max() > 2 * LAYER_PX * pixel_m:  # blocks that lie oceans apart
        return []
    planes = np.zeros((*((extent_m[::-1] / pixel_m).astype(int) + 2), 2), np.uint8)
    for (cells, _), (x, y) in zip(
        logbook.ground(sensor), ((corners_m - low_m) / pixel_m).round().astype(int), strict=True
    ):
        small = cv2.resize(
            np.dstack([cells.cover, np.asarray(cells.levels)]), (side, side), interpolation=cv2.INTER_NEAREST
        )
        np.copyto(planes[y : y + side, x : x + side], small, where=small[..., :1] > 0)
    x, y, width, height = cv2.boundingRect(np.ascontiguousarray(planes[..., 0]))
    if not width:
        return []
    cover, levels = cv2.split(np.ascontiguousarray(planes[y : y + height, x : x + width][::-1]))
    palette = np.array([(0, 0, 0, 0), *[_NOT_COMPARED] * (Cover.COMPARED - 1), _SWEPT[sensor]], np.uint8)
    pictures = {f"{sensor} coverage": ("png", palette.take(cover.astype(int), axis=0))}
    if sensor == "sidescan" and levels.any():
        pictures = {"mosaic": ("jpeg", np.where(levels > 0, for_display(levels), np.uint8(240)))} | pictures
    box_m = np.array([*(low_m + np.array([x, y]) * pixel_m), width * pixel_m, height * pixel_m]).round(2).tolist()
    return [
        {
            "name": name,
            "box": box_m,
            "url": f"data:image/{kind};base64,{_text(cv2.imencode(f'.{kind}', picture)[1].tobytes())}",
        }
        for name, (kind, picture) in pictures.items()
    ]


def _text(content: bytes) -> str:
    return b64encode(content).decode()
