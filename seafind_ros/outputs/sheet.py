"""What the report shows of one dive. Places are in metres east and north in its plane, by every fix."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from datetime import datetime, timezone
from heapq import nsmallest
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np

from seafind_ros.contacts.contact import Contact
from seafind_ros.contacts.manager import ContactManager
from seafind_ros.contacts.placement import corrected
from seafind_ros.contacts.store import Store
from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import OutputError
from seafind_ros.core.records import SECOND_NS, is_dated
from seafind_ros.core.results import SOURCES, FrameResult
from seafind_ros.geometry.plane import LocalPlane
from seafind_ros.outputs.geojson import Feature, contact_feature
from seafind_ros.outputs.layers import map_layers
from seafind_ros.review.counterparts import object_number
from seafind_ros.review.dive import FORMER_KEYS, RECORDING, card_key, drawn_boxes
from seafind_ros.review.judgements import judgement_of
from seafind_ros.review.ledger import DrawnBox, Judgement
from seafind_ros.sidescan.targets.snippets import reduction
from seafind_ros.sources.names import printable

MAX_TRACK_POINTS, MAX_SCORES, MAX_LATENTS, MAX_UNPLACED, MAX_CARDS = 4000, 1500, 1000, 1000, 5000
MIN_LATENTS = 5
MAX_NEAR_FRAMES = 200
RARE = 0.2  # the camera paper's share of frames that count as lying at low density

# From frames' latents to their places in a plane, how rare each is there, and the name of the method.
Embedding = Callable[[Array], tuple[Array, Array, str]]


@dataclass(frozen=True)
class Sheet:
    plane: LocalPlane | None
    view: dict[str, Any]  # the map's layers, the charts and the remarks
    cards: list[dict[str, Any]]
    features: list[Feature]  # the contacts that we stand behind
    rejected: list[Feature] = field(default_factory=list)  # by a person or the mission


@dataclass
class _Frames:
    """What the report takes from the stored frames."""

    scores: list[tuple[float, float, bool]] = field(default_factory=list)  # with the threshold, and if it was searched
    sampled: list[FrameResult] = field(default_factory=list)  # for their latents
    # By the numbers of objects, as in review/counterparts.py.
    boxes: defaultdict[int, list[list[Any]]] = field(default_factory=lambda: defaultdict(list))  # dive, frame and box
    former_keys: defaultdict[int, list[str]] = field(default_factory=lambda: defaultdict(list))
    quiet: list[tuple[float, str]] = field(default_factory=list)  # those with no box: how far below the threshold
    reasons: dict[int, str] = field(default_factory=dict)


def by_components(latents: Array) -> tuple[Array, Array, str]:
    """The two main axes and a kernel density, which take no time, as the end of a dive needs."""
    centred = latents - latents.mean(axis=0)
    places = centred @ np.linalg.svd(centred, full_matrices=False)[2][:2].T
    scaled = (places / (places.std() * len(places) ** (-1 / 6) + 1e-9)) @ [1, 1j]
    return places, -np.exp(-(np.abs(scaled - scaled[:, None]) ** 2) / 2).sum(axis=1), "principal components"


def dive_sheet(manager: ContactManager, embedding: Embedding = by_components) -> Sheet:
    frames, standing = _read_frames(manager), manager.ranked()
    shown = [*standing[:MAX_CARDS], *_also_shown(manager, standing)]
    features = {contact.id: contact_feature(manager.placed(contact), manager) for contact in (*standing, *shown)}
    cards = [_card(contact, features[contact.id], frames, manager) for contact in shown]
    reported = {contact.id for contact in standing}
    for card, contact in zip(cards, shown, strict=True):
        card["near_miss"] = contact.is_located and not contact.verdict and contact.id not in reported
    remarks = manager.remarks()
    if len(standing) > MAX_CARDS:
        remarks.append(f"only the best {MAX_CARDS} contacts are shown")
    # Each point is the highest of its stretch of frames, so that no peak is lost.
    stretches = np.array_split(np.reshape(frames.scores, (-1, 3)).astype(float), MAX_SCORES)
    view = {
        "dive": manager.store.dive,
        "name": dive_name(manager.store),
        "near_frames": [[manager.store.dive, name] for _, name in nsmallest(MAX_NEAR_FRAMES, frames.quiet)],
        "shift": [0, 0],
        "tally": manager.tally,
        "searched": manager.searched_in_words(),
        "remarks": remarks,
        "track": _track(manager),
        "layers": [layer for source in reversed(SOURCES) for layer in map_layers(manager, source)],
        "scores": [stretch.max(axis=0).round(2).tolist() for stretch in stretches if len(stretch)],
        "latents": _latents(frames.sampled, embedding),
    }
    plane = manager.navigator.georeference.plane
    cards += [*_box_cards(frames, manager), *map(drawn_card, drawn_boxes(manager.store))]
    rejected = [features[contact.id] for contact in shown if contact.verdict == "dismissed"]
    return Sheet(plane, view, cards, [features[contact.id] for contact in standing], rejected)


def dive_name(store: Store) -> str:
    """The recording's name and its date, as far as they are known."""
    name = printable(Path(store.state[RECORDING]).name) if RECORDING in store.state else f"Dive {store.dive}"
    stamp_ns = store.first_stamp_ns()
    if not is_dated(stamp_ns):
        return name
    return f"{name}, {datetime.fromtimestamp(stamp_ns // SECOND_NS, timezone.utc):%Y-%m-%d %H:%M} UTC"


def drawn_card(box: DrawnBox) -> dict[str, Any]:
    return {
        "key": f"drawn/{box.key}",
        "drawn": box.key,
        "dive": box.dive,
        "id": None,
        "judgement": asdict(box.judgement),
        "frames": [box.frame],
        "box_px": box.box_px,
        "boxes": [[box.dive, box.frame, *box.box_px]],
        "picture": _text(box.picture),
    }


def _also_shown(manager: ContactManager, standing: list[Contact]) -> list[Contact]:
    """The near misses, and whatever a person has judged, so that the verdict can be taken back."""
    reported = {contact.id for contact in standing[:MAX_CARDS]}
    others = [contact for contact in manager.ranked(every=True) if contact.id not in reported]
    faint = [contact for contact in others if not contact.is_judged][max(len(standing) - MAX_CARDS, 0) :]
    return [*faint[:MAX_UNPLACED], *(contact for contact in others if contact.is_judged)]


def _read_frames(manager: ContactManager) -> _Frames:
    frames, every = _Frames(), max(ceil(manager.tally["searched"] / MAX_LATENTS), 1)
    for _, frame, ids in manager.store.frames():
        if frame.status == "skipped":  # it is no gap in the search
            continue
        if frame.latent and len(frames.scores) % every == 0:
            frames.sampled.append(frame)
        frames.scores.append((frame.score, frame.threshold, frame.status == "searched"))
        if frame.status == "searched" and not frame.observations:
            frames.quiet.append((frame.threshold - frame.score, frame.name))
        for observation, id_ in zip(frame.observations, ids, strict=True):
            if id_:
                is_same = frames.reasons.get(id_, observation.reason) == observation.reason
                frames.reasons[id_] = observation.reason if is_same else "both"
    _add_boxes_and_keys(frames, manager)
    return frames


def _add_boxes_and_keys(frames: _Frames, manager: ContactManager) -> None:
    dive = manager.store.dive
    for box in manager.store.boxes():
        frames.boxes[object_number(box, manager)].append([dive, box.frame, *(round(px, 1) for px in box.box_px)])
    for number, id_ in manager.adopted.items():
        frames.former_keys[id_].append(card_key(dive, -number))
    for key, number in manager.store.state.get(FORMER_KEYS, {}).items():
        frames.former_keys[manager.adopted.get(-number, number)].append(key)


def _track(manager: ContactManager) -> list[list[float]]:
    georeference, rows = manager.navigator.georeference, manager.navigator.track.rows()
    places_m = [
        georeference.correction(time_s)[0](complex(east_m, north_m))
        for time_s, _, east_m, north_m, _ in rows[:: len(rows) // MAX_TRACK_POINTS + 1].tolist()
    ]
    return [[round(place_m.real, 2), round(place_m.imag, 2)] for place_m in places_m]


def _latents(frames: list[FrameResult], embedding: Embedding) -> dict[str, Any] | None:
    if len(frames) < MIN_LATENTS:
        return None
    places, rarity, method = embedding(np.array([frame.latent for frame in frames]))
    is_rare = rarity > np.quantile(rarity, 1 - RARE)
    points = [
        (*place, rare, len(frame.observations), frame.name)
        for frame, place, rare in zip(frames, places.round(3).tolist(), is_rare.tolist(), strict=True)
    ]
    return {"method": method, "points": points}


def _card(contact: Contact, feature: Feature, frames: _Frames, manager: ContactManager) -> dict[str, Any]:
    pictures = {source: manager.store.pictures(evidence.picture) for source, evidence in contact.evidence.items()}
    picture, heatmap = pictures.get("camera", (b"", b""))
    at_m = None
    if contact.is_located:
        at_m = np.round(corrected(contact, manager.navigator.georeference)[0].box.centre_m[:2], 2).tolist()
    dive, boxes = manager.store.dive, frames.boxes[contact.id]
    former_keys = [key for id_ in (contact.id, *contact.merged_ids) for key in frames.former_keys[id_]]
    return feature["properties"] | {
        "key": card_key(dive, contact.id),
        "former_keys": former_keys + [card_key(dive, id_) for id_ in contact.merged_ids],
        "at": at_m,
        "judgement": asdict(judgement_of(contact)),
        "frames": [name for _, name, *_ in boxes],
        "boxes": boxes,
        "sonar": _sonar_layout(contact, manager) if "sidescan" in pictures else None,
        "reason": frames.reasons.get(contact.id, ""),
        "picture": _text(picture),
        "heatmap": _text(heatmap),
        "passes": _text(pictures.get("sidescan", (b"",))[0]),
    }


def _sonar_layout(contact: Contact, manager: ContactManager) -> dict[str, Any] | None:
    """Whether the sidescan's picture is of one pass or two, and its scale. None if a full disk lost its observation."""
    try:
        _, shown = manager.store.observation(contact.evidence["sidescan"].picture)
    except OutputError:
        return None
    pixel_m = manager.settings.sidescan.resolution_m
    if shown.kind == "target" and shown.size_m:
        pixel_m *= reduction(shown.size_m[0] / pixel_m)
    return {"is_pair": shown.kind != "target", "pixel_m": pixel_m}


def _box_cards(frames: _Frames, manager: ContactManager) -> list[dict[str, Any]]:
    """Boxes with no position that made no contact."""
    store, cards = manager.store, []
    for number, name, score, reason in store.without_contact(MAX_UNPLACED):
        picture, heatmap = store.pictures(number)
        cards.append(
            {
                "key": card_key(store.dive, -number),
                "former_keys": frames.former_keys[-number],
                "judgement": asdict(Judgement()),
                "boxes": frames.boxes[-number],
                "dive": store.dive,
                "id": None,
                "score": score,
                "frames": [name],
                "reason": reason,
                "picture": _text(picture),
                "heatmap": _text(heatmap),
            }
        )
    return cards


def _text(content: bytes) -> str:
    return b64encode(content).decode()
