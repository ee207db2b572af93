"""Which object of one run of a recording is which of another run's.

An object is numbered by its contact's id, or if it is a box that made no contact, by minus its observation's number.
"""

from collections import Counter, defaultdict
from contextlib import suppress
from itertools import islice

import cv2
import numpy as np
from scipy.spatial import KDTree

from seafind_ros.contacts.contact import Contact
from seafind_ros.contacts.manager import ContactManager
from seafind_ros.contacts.store import StoredBox
from seafind_ros.core.errors import SeafindError
from seafind_ros.core.records import SECOND_NS, is_dated, stamp_text
from seafind_ros.review.frames import reading_frames
from seafind_ros.review.ledger import BoxPx, Recording

MIN_OVERLAP = 0.3  # intersection over union
MIN_CORRELATION = 0.6  # of two thumbnails of one object
SAME_CUT_CORRELATION = 0.9  # of two thumbnails of one box
SAMPLED_BOXES = 9
COMPARED_PX = 16
SAME_PASS_NS = 30 * SECOND_NS
MIN_REACH_M = 0.3


def counterparts(earlier: ContactManager, present: ContactManager, *, same_frames: bool) -> dict[int, int]:
    """For each earlier object that was found again, the present one. `same_frames` is False if that is not known."""
    return _by_time_and_place(earlier, present) | _by_boxes(earlier, present, same_frames=same_frames)


def shows_same_frames(earlier: ContactManager, recording: Recording) -> bool:
    """Whether the earlier run's thumbnails can be cut from this recording's frames, whatever was found in them now."""
    boxes = earlier.store.boxes()
    if any(map(_is_own_stamp, boxes)):  # the stamps tell, and a bag would have to be read again
        return False
    sample = list(islice((box for box in boxes if earlier.store.pictures(box.number)[0]), SAMPLED_BOXES))
    alike = 0
    with reading_frames({"": recording}, [("", box.frame) for box in sample]) as frames:
        for box in sample:
            with suppress(SeafindError):
                cut = frames.thumbnail(("", box.frame), box.box_px)
                alike += _look_alike(earlier.store.pictures(box.number)[0], cut, min_correlation=SAME_CUT_CORRELATION)
    return alike > len(sample) / 2


def object_number(box: StoredBox, manager: ContactManager) -> int:
    return manager.association.find(box.contact).id if box.contact else -box.number


def _by_boxes(earlier: ContactManager, present: ContactManager, *, same_frames: bool) -> dict[int, int]:
    """The same part of the same frame is the same object, whatever navigation says."""
    in_frame = defaultdict[str, list[StoredBox]](list)
    for box in present.store.boxes():
        in_frame[box.frame].append(box)
    overlaps = Counter[tuple[int, int]]()
    certain = set()
    for old in earlier.store.boxes():
        for new in in_frame[old.frame]:
            if (overlap := _overlap(old.box_px, new.box_px)) >= MIN_OVERLAP:
                pair = object_number(old, earlier), object_number(new, present)
                overlaps[pair] += round(100 * overlap)
                if same_frames or (old.stamp_ns == new.stamp_ns and _is_own_stamp(new)):
                    certain.add(pair)
    found: dict[int, int] = {}
    for (old_id, new_id), _ in overlaps.most_common():
        # Another dive's photographs may have the same names, so without a time they must also look the same.
        if (old_id, new_id) in certain or _look_alike(_thumbnail(old_id, earlier), _thumbnail(new_id, present)):
            found.setdefault(old_id, new_id)
    return found


def _by_time_and_place(earlier: ContactManager, present: ContactManager) -> dict[int, int]:
    """For the sidescan, and for a run that searched other frames."""
    contacts = [contact for contact in present.association.contacts.values() if _has_time_and_place(contact)]
    if not contacts:
        return {}
    tree = KDTree([_centre_m(contact) for contact in contacts])
    found = {}
    for old in filter(_has_time_and_place, earlier.association.contacts.values()):
        distance_m, index = tree.query(_centre_m(old))
        new = contacts[index]
        reach_m = max(old.best.passes[0].estimate.box.size_m[0] / 2, MIN_REACH_M)
        if distance_m <= reach_m and new.kind == old.kind and abs(new.first_ns - old.first_ns) <= SAME_PASS_NS:
            found[old.id] = new.id
    return found


def _has_time_and_place(contact: Contact) -> bool:
    return contact.is_located and (is_dated(contact.first_ns) or "camera" not in contact.evidence)


def _centre_m(contact: Contact) -> tuple[float, ...]:
    return tuple(contact.best.passes[0].estimate.box.centre_m[:2])


def _is_own_stamp(box: StoredBox) -> bool:
    """Photographs without times are given stamps, which are the same on every dive."""
    return is_dated(box.stamp_ns) or box.frame == stamp_text(box.stamp_ns)


def _overlap(one: BoxPx, other: BoxPx) -> float:
    width = max(min(one[2], other[2]) - max(one[0], other[0]), 0)
    height = max(min(one[3], other[3]) - max(one[1], other[1]), 0)
    union = sum((x1 - x0) * (y1 - y0) for x0, y0, x1, y1 in (one, other)) - width * height
    return width * height / union if union else 0.0


def _thumbnail(number: int, manager: ContactManager) -> bytes:
    observation = manager.association.find(number).evidence["camera"].picture if number > 0 else -number
    return manager.store.pictures(observation)[0]


def _look_alike(*thumbnails: bytes, min_correlation: float = MIN_CORRELATION) -> bool:
    pictures = [cv2.imdecode(np.frombuffer(one, np.uint8), cv2.IMREAD_GRAYSCALE) for one in thumbnails if one]
    small = [
        cv2.resize(picture, (COMPARED_PX, COMPARED_PX), interpolation=cv2.INTER_AREA)
        for picture in pictures
        if picture is not None
    ]
    if len(small) < len(thumbnails):
        return False
    return bool(cv2.matchTemplate(small[0], small[1], cv2.TM_CCOEFF_NORMED)[0, 0] >= min_correlation)
