"""What the report and the exports show of a site, in which each object is one contact."""

from collections import Counter
from dataclasses import asdict
from typing import Any, get_args

import numpy as np

from seafind_ros.contacts.contact import SURE, SiteStatus
from seafind_ros.contacts.manager import ContactManager
from seafind_ros.core.arrays import Array
from seafind_ros.geometry.plane import LocalPlane
from seafind_ros.outputs.geojson import Feature, contact_feature, judgement_properties
from seafind_ros.outputs.sheet import Sheet, dive_sheet
from seafind_ros.review.dive import card_key
from seafind_ros.review.ledger import Contents
from seafind_ros.site.catalogue import Catalogue
from seafind_ros.site.history import History, Visit
from seafind_ros.site.records import Entry, Run

COUNTS = ("sightings", "camera_sightings", "sidescan_sightings")
STATES = {"accepted": "confirmed", "rejected": "dismissed"}
MISSING = "its folder is gone, so what only it saw is not shown; the catalogue keeps those ids and judgements"

Card = dict[str, Any]


class SiteSheet:
    """An object has the place and picture of the dive that was surest of it."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self._history = catalogue, History(catalogue)
        self._visits = {id_: self._history.visits(id_) for id_ in catalogue.objects}
        self._sheets: dict[str, Sheet] = {}  # by run
        self._planes: dict[str, LocalPlane | None] = {}
        self._features: dict[str, Feature] = {}  # by the key of a dive's card
        self._cards: dict[str, Card] = {}

    def runs_with_orphans(self) -> list[Run]:
        """Replaced runs that alone can show an object that a person has judged."""
        catalogue = self._catalogue
        judged = [id_ for id_, known in catalogue.objects.items() if known.judgement.is_given]
        runs = {entry.run for id_ in judged if not catalogue.standing(id_) for entry in self._entries(id_)}
        return [catalogue.runs[run] for run in sorted(runs)]

    def add(self, run: Run, manager: ContactManager) -> None:
        sheet = dive_sheet(manager)
        self._planes[run.id] = sheet.plane
        if not run.is_replaced:
            self._sheets[run.id] = sheet
        self._features |= {card_key(run.id, feature["id"]): feature for feature in sheet.features}
        for card in sheet.cards:
            self._cards[card["key"]] = card | {"dives": [run.name]}
            if card["id"] and card["key"] not in self._features:
                self._features[card["key"]] = contact_feature(
                    manager.placed(manager.association.find(card["id"])), manager
                )

    def contents(self, title: str, faults: dict[str, str]) -> Contents:
        """Call this once, when every run has been added."""
        self._put_on_map()
        features = [feature for id_ in self._catalogue.objects if (feature := self._feature(id_))]
        features.sort(key=lambda feature: (self._rank(feature["id"]), -feature["properties"]["confidence"]))
        cards = [card for feature in features if (card := self._card(feature))]
        cards += [card for card in self._cards.values() if card["id"] is None and card["dive"] in self._sheets]
        exported = [feature for feature in features if self._catalogue.is_established(feature["id"])]
        return Contents(title, self._views(faults), cards, exported)

    def _rank(self, id_: int) -> int:
        """Near misses come after what we stand behind, and what was rejected comes last."""
        if self._catalogue.objects[id_].judgement.verdict == "rejected":
            return 2
        return 0 if self._catalogue.is_established(id_) else 1

    def _entries(self, id_: int) -> list[Entry]:
        """Those that show an object. Once no run finds it, only a judgement keeps it in sight."""
        catalogue = self._catalogue
        if standing := catalogue.standing(id_):
            return standing
        return catalogue.of_object(id_)[-1:] if catalogue.objects[id_].judgement.is_given else []

    def _shown(self, id_: int) -> list[str]:
        """The keys of its dives' contacts, the surest first."""
        entries = sorted(self._entries(id_), key=lambda entry: -entry.contact.confidence)
        return [key for entry in entries if (key := card_key(entry.run, entry.contact.id)) in self._features]

    def _feature(self, id_: int) -> Feature | None:
        shown = [self._features[key] for key in self._shown(id_)]
        if not shown:
            return None
        runs, entries, visits = self._catalogue.runs, self._entries(id_), self._visits[id_]
        best, judgement = shown[0]["properties"], self._catalogue.objects[id_].judgement
        is_repeated = len({entry.run for entry in entries}) > 1 and best["confidence"] >= SURE
        machine_state = "confirmed" if is_repeated else best["machine_state"]
        properties = best | judgement_properties(judgement)
        properties |= {name: sum(feature["properties"][name] for feature in shown) for name in COUNTS}
        properties |= {
            "id": id_,
            "state": STATES.get(judgement.verdict or "", machine_state),
            "machine_state": machine_state,
            "first_seen": min((feature["properties"]["first_seen"] for feature in shown), key=float),
            "last_seen": max((feature["properties"]["last_seen"] for feature in shown), key=float),
            "merged_ids": [f"{runs[entry.run].name}/{entry.contact.id}" for entry in entries],
            "dive": " ".join(dict.fromkeys(runs[entry.run].name for entry in entries)),
            "site_id": id_,
            "site_status": visits[-1].status if visits else None,
            "history": self._in_words(visits, entries),
        }
        return shown[0] | {"id": id_, "properties": properties}

    def _in_words(self, visits: list[Visit], entries: list[Entry]) -> str:
        parts = [f"{'seen' if visit.is_seen else 'absent'} on {visit.run.name}" for visit in visits]
        if not any(visit.is_seen for visit in visits):
            parts.append(f"seen only by an earlier run of {self._catalogue.runs[entries[-1].run].name}")
        if possible := self._history.possible_objects(entries):
            parts.append(f"may be {' or '.join(map(str, possible))}")
        return "; ".join(parts)

    def _card(self, feature: Feature) -> Card | None:
        id_, catalogue = feature["id"], self._catalogue
        cards = [self._cards[key] for key in self._shown(id_) if key in self._cards]
        if not cards:
            return None
        former_keys = [card_key(entry.run, entry.contact.id) for entry in catalogue.of_object(id_)]
        return {
            **cards[0],
            **feature["properties"],
            "key": card_key(catalogue.id, id_),
            "former_keys": former_keys + [key for card in cards for key in card["former_keys"]],
            "dive": catalogue.id,
            "dives": feature["properties"]["merged_ids"],
            "judgement": asdict(catalogue.objects[id_].judgement),
            "near_miss": not catalogue.is_established(id_) and all(card["near_miss"] for card in cards),
            "frames": [name for card in cards for name in card["frames"]],
            "boxes": [box for card in cards for box in card["boxes"]],
        }

    def _shift_m(self, run: str) -> Array | None:
        """From a dive's plane to the site's map. None if the dive has no place on that."""
        site_plane, plane = next(filter(None, self._planes.values()), None), self._planes[run]
        if site_plane is None:
            return np.zeros(2)
        return site_plane.metres(np.array([plane.latitude, plane.longitude])) if plane else None

    def _put_on_map(self) -> None:
        shifts_m = {run: self._shift_m(run) for run in self._planes}
        for card in self._cards.values():
            shift_m = shifts_m[card["dive"]]
            card["at"] = (shift_m + card["at"]).round(2).tolist() if card.get("at") and shift_m is not None else None

    def _views(self, faults: dict[str, str]) -> list[dict[str, Any]]:
        views = []
        for run in sorted(self._catalogue.runs.values(), key=lambda run: self._catalogue.sequence(run.id)):
            if run.id in self._sheets:
                view, shift_m = self._sheets[run.id].view, self._shift_m(run.id)
                place = {"track": [], "layers": []} if shift_m is None else {"shift": shift_m.tolist()}
                views.append(view | place | {"dive": run.name, "remarks": [*self._remarks(run), *view["remarks"]]})
            elif not run.is_replaced and run.name not in faults:
                views.append(_blank_view(run.name, MISSING))
        for name, fault in faults.items():
            if own := [view for view in views if view["dive"] == name]:
                own[-1]["remarks"] = list(dict.fromkeys([*own[-1]["remarks"], fault]))
            else:
                views.append(_blank_view(name, f"it was not searched, or its results cannot be read: {fault}"))
        return views

    def _remarks(self, run: Run) -> list[str]:
        objects = self._catalogue.objects
        counts = Counter(
            visit.status
            for id_ in {*(run.absent or ()), *(entry.object_id for entry in self._catalogue.of_run(run.id).values())}
            for visit in self._visits[id_]
            if visit.run.id == run.id and objects[id_].judgement.verdict != "rejected"
        )
        remarks = [", ".join(f"{counts[status]} {status}" for status in get_args(SiteStatus))]
        if disputed := [str(id_) for id_, known in objects.items() if run.name in known.disputed_by]:
            remarks.append(
                f"its own folder holds another judgement of contacts {', '.join(disputed)}; the site's stands until "
                "they are judged again"
            )
        return remarks


def _blank_view(name: str, remark: str) -> dict[str, Any]:
    nothing: dict[str, Any] = {part: [] for part in ("track", "layers", "scores", "near_frames")}
    about = {"dive": name, "name": name, "remarks": [remark], "searched": ""}
    return nothing | about | {"shift": [0, 0], "tally": Counter(), "latents": None}
