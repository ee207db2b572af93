"""Each contact in some published form, kept so that an update costs little more late in a dive than early."""

from collections.abc import Callable
from typing import Generic, TypeVar

from seafind_ros.contacts.contact import Contact
from seafind_ros.contacts.logbook import Logbook, Reported

T = TypeVar("T")


class Renderings(Generic[T]):
    """One is made again only when its contact has changed, or a fix has moved it by a millimetre."""

    def __init__(self, logbook: Logbook, render: Callable[[Reported], T]) -> None:
        self._logbook, self._render = logbook, render
        self._known: dict[int, tuple[Contact, object, T]] = {}

    def ranked(self) -> list[T]:
        self._known = {contact.id: self._current(contact) for contact in self._logbook.ranked()}
        return [rendering for _, _, rendering in self._known.values()]

    def _current(self, contact: Contact) -> tuple[Contact, object, T]:
        navigator, known = self._logbook.navigator, self._known.get(contact.id)
        offset_m, sigma_m = navigator.tie.offset(contact.estimate.run_m)
        tie = (navigator.tie.origin, navigator.frame_id, *(round(m, 3) for m in offset_m.tolist()), round(sigma_m, 2))
        if known and known[0] is contact and known[1] == tie:
            return known
        return contact, tie, self._render(self._logbook.placed(contact))
