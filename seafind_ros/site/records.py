"""What a site's catalogue holds. All of it is stored, so a new field needs a default or a new format."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote_to_bytes

from seafind_ros.contacts.contact import Contact
from seafind_ros.contacts.matching import Look
from seafind_ros.review.ledger import Judgement


@dataclass(frozen=True)
class Run:
    """One search of one dive. A dive that is run again has several, and only the last counts."""

    id: str  # the dive's id in its store
    name: str  # of the dive's folder
    order: int  # in which its dive joined the site
    first_ns: int
    recording: str = ""  # the path of what was searched, if that is known, quoted as in a URL
    store_state: tuple[int, int] = (0, 0)  # the size and time of its store, when that was last read
    is_replaced: bool = False  # by a later run of the same dive
    absent: tuple[int, ...] | None = None  # the objects that it looked for in vain; None until that is worked out

    @property
    def recording_path(self) -> Path | None:
        return Path(os.fsdecode(unquote_to_bytes(self.recording))) if self.recording else None


@dataclass(frozen=True)
class Entry:
    """One run's contact, as a sighting of one of the site's objects."""

    run: str
    object_id: int
    contact: Contact  # with few sightings, true north up in its patches, and the judgement in its own dive's store
    looks: dict[str, list[Look]]  # by source, in its own dive's plane. Empty if it has no place on the Earth.
    place: tuple[float, float] | None  # the latitude and longitude of its last, closest look
    is_reported: bool  # on its evidence alone
    may_be: tuple[int, ...] = ()  # objects that it fitted, but too poorly or too equally to join one


@dataclass(frozen=True)
class SiteObject:
    id: int  # never changed, and never used again
    judgement: Judgement = field(default_factory=Judgement)
    disputed_by: tuple[str, ...] = ()  # dives whose own folders judge it otherwise, until it is judged again
