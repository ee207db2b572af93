"""The judgements in one dive's folder, and those that it inherits from earlier runs of the same recording."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import TypeAdapter, ValidationError

from seafind_ros.contacts import store
from seafind_ros.contacts.manager import ContactManager
from seafind_ros.contacts.store import Store, StoredBox, may_share_recording, stored_dive
from seafind_ros.core.errors import ContactError, OutputError
from seafind_ros.review.counterparts import counterparts, object_number, shows_same_frames
from seafind_ros.review.judgements import judgement_of, with_judgement
from seafind_ros.review.ledger import DrawnBox, Judgement, OtherDiveError, Recording, Reference

# In the store's state: the path of what was searched; the runs that were inherited from; and for each of their
# cards' keys, the number of the object now.
RECORDING, EARLIER_RUNS, FORMER_KEYS = "recording", "earlier_runs", "former_keys"
_DRAWN = TypeAdapter(DrawnBox)


def card_key(dive: str, number: int) -> str:
    """Of an object, numbered as in counterparts.py. A browser keeps what it has not exported under this."""
    return f"{dive}/{number}" if number > 0 else f"{dive}/box{-number}"


def recording_of(manager: ContactManager) -> Recording:
    state = manager.store.state
    return Recording(Path(state[RECORDING]) if RECORDING in state else None, manager.settings)


def drawn_boxes(own: Store) -> list[DrawnBox]:
    try:
        return [_DRAWN.validate_json(text) for text in own.drawn()]
    except ValidationError:
        raise OutputError(f"cannot read the store {own.path}: a drawn box is damaged") from None


class DiveJudgements:
    """The part of a dive's ledger that needs only its store."""

    def __init__(self, manager: ContactManager, folder: Path) -> None:
        self.manager, self.folder = manager, folder
        self._state = manager.store.state

    def judgements(self) -> dict[int, Judgement]:
        contacts = self.manager.association.contacts.values()
        return {contact.id: judgement_of(contact) for contact in contacts if contact.is_judged}

    def find(self, reference: Reference) -> int | None:
        dive = self.manager.store.dive
        if reference.dive == dive:
            return self._contact_id(self._number(reference))
        if reference.dive not in self._state.get(EARLIER_RUNS, ()):
            raise OtherDiveError(f"the review is not of dive {dive}, nor of an earlier run of it in this folder")
        number = self._earlier_number(reference)
        now = self._state[FORMER_KEYS].get(card_key(reference.dive, number))
        return self._contact_id(now) if now else None

    def judge(self, id_: int, judgement: Judgement) -> None:
        association = self.manager.association
        association.keep(with_judgement(association.find(id_), judgement))

    def drawn_boxes(self) -> list[DrawnBox]:
        return drawn_boxes(self.manager.store)

    def draw(self, box: DrawnBox) -> None:
        dive = self.manager.store.dive
        if box.dive != dive and box.dive not in self._state.get(EARLIER_RUNS, ()):
            raise ContactError(f"the box in {box.frame} was not drawn on dive {dive}")
        self.manager.store.add_drawn(box.key, _DRAWN.dump_json(replace(box, dive=dive)).decode())

    def commit(self) -> None:
        self.manager.commit()

    def inherit(self) -> None:
        """Take over what was judged on this recording's runs in previous/, once. They are left as they are."""
        paths = sorted(self.folder.glob(f"previous/*/{store.FILE}"), key=lambda path: -path.stat().st_mtime_ns)
        if EARLIER_RUNS in self._state or not paths:
            return
        self.commit()
        self._state |= {EARLIER_RUNS: [], FORMER_KEYS: {}}
        for path in paths:
            if may_share_recording(path, self.manager.store):
                try:
                    with self._copy_of(path) as earlier:
                        self._inherit_from(earlier)
                except OutputError:
                    self.manager.note(f"no verdict was carried over from {path.parent}: its store cannot be read")
        self.commit()

    def _inherit_from(self, earlier: "DiveJudgements") -> None:
        dive, recording = earlier.manager.store.dive, recording_of(self.manager)
        same_frames = shows_same_frames(earlier.manager, recording)
        found = counterparts(earlier.manager, self.manager, same_frames=same_frames)
        # A run that found nothing can be known only by its path.
        is_same_path = recording.path is not None and recording.path == recording_of(earlier.manager).path
        if found or same_frames or (is_same_path and not earlier.manager.association.contacts):
            self._state[EARLIER_RUNS].append(dive)
            keys = {card_key(dive, old): found[new] for old, new in earlier.names() if new in found}
            self._state[FORMER_KEYS] |= keys
            self._take_judgements(earlier, found)
        elif earlier.judgements() or earlier.drawn_boxes():
            self.manager.note(f"the verdicts in {earlier.folder} stay there, since it shares no object with this run")

    def _take_judgements(self, earlier: "DiveJudgements", found: dict[int, int]) -> None:
        judged, lost = self.judgements(), []
        for old_id, judgement in earlier.judgements().items():
            id_ = self._contact_id(found[old_id]) if old_id in found else 0
            if id_ and _is_later(judgement, judged.get(id_)):
                judged[id_] = judgement
                self.judge(id_, judgement)
            elif not id_ or not (judged[id_].says_same(judgement) or judged[id_].follows(judgement)):
                lost.append(str(old_id))
        if lost:
            self.manager.note(
                f"this run has no contact of its own for contacts {', '.join(lost)} of {earlier.folder}. Their "
                "verdicts stay there, and return with a run that finds them"
            )
        boxes = {box.key: box.judgement for box in self.drawn_boxes()}
        for box in earlier.drawn_boxes():
            if _is_later(box.judgement, boxes.get(box.key)):
                self.draw(box)
        self.commit()

    def names(self) -> Iterator[tuple[int, int]]:
        """Each number that an object has had in this run, with its number now."""
        for contact in self.manager.association.contacts.values():
            yield from ((id_, contact.id) for id_ in (contact.id, *contact.merged_ids))
        for box in self.manager.store.boxes():
            if box.contact is None or box.number in self.manager.adopted:
                yield -box.number, object_number(box, self.manager)

    def _number(self, reference: Reference) -> int:
        if reference.id is not None:
            return self.manager.association.find(reference.id).id
        for box in self._boxes_by_frame.get(reference.frame, ()):
            if self.manager.store.pictures(box.number)[0] == reference.picture:
                return -box.number
        raise ContactError(f"dive {reference.dive} has no such box in frame {reference.frame}")

    def _earlier_number(self, reference: Reference) -> int:
        if reference.id is not None:
            return reference.id
        for path in self.folder.glob(f"previous/*/{store.FILE}"):
            if stored_dive(path.parent) == reference.dive:
                with self._copy_of(path) as earlier:
                    return earlier._number(reference)  # noqa: SLF001
        raise ContactError(f"the results of run {reference.dive} are no longer in {self.folder / 'previous'}")

    def _contact_id(self, number: int) -> int:
        """A box that made no contact becomes one, so that its verdict is kept and exported like any other."""
        return (self.manager.association.find(number) if number > 0 else self.manager.adopt(-number)).id

    @cached_property
    def _boxes_by_frame(self) -> dict[str, list[StoredBox]]:
        boxes: dict[str, list[StoredBox]] = {}
        for box in self.manager.store.boxes():
            boxes.setdefault(box.frame, []).append(box)
        return boxes

    @contextmanager
    def _copy_of(self, path: Path) -> Iterator["DiveJudgements"]:
        """Opening a store of an earlier format would change it."""
        with TemporaryDirectory() as scratch:
            for file in path.parent.glob(f"{store.FILE}*"):  # with any journal that a crash left
                shutil.copy(file, scratch)
            with closing(Store(Path(scratch, store.FILE))) as copy:
                yield DiveJudgements(ContactManager(copy, self.manager.settings), path.parent)


def _is_later(judgement: Judgement, other: Judgement | None) -> bool:
    return other is None or (judgement.time_ms != other.time_ms and other.time_ms in judgement.replaces)
