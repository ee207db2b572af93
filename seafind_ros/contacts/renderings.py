"""Each contact in some published form, kept so that an update costs little more late in a dive than early."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from seafind_ros.contacts.contact import Contact
from seafind_ros.contacts.manager import ContactManager
from seafind_ros.contacts.placement import Placed

T = TypeVar("T")


@dataclass(frozen=True)
class _Rendering(Generic[T]):
    contact: Contact
    navigation: object  # all of navigation that it depends on
    value: T


class Renderings(Generic[T]):
    """One is made again only when its contact has changed, or navigation has moved it by a millimetre."""

    def __init__(self, manager: ContactManager, render: Callable[[Placed], T]) -> None:
        self._manager, self._render = manager, render
        self._known: dict[int, _Rendering[T]] = {}

    def ranked(self) -> list[T]:
        navigator = self._manager.navigator
        present = (navigator.georeference.plane, navigator.frame_id, navigator.odometry_from_local().tobytes())
        steering = (present, self._correction(navigator.now_s)[:-1])
        self._known = {contact.id: self._current(contact, steering) for contact in self._manager.ranked()}
        return [rendering.value for rendering in self._known.values()]

    def _current(self, contact: Contact, steering: object) -> _Rendering[T]:
        navigation = (steering, [self._correction(own.estimate.time_s) for own in contact.best.passes])
        known = self._known.get(contact.id)
        if known and known.contact is contact and known.navigation == navigation:
            return known
        return _Rendering(contact, navigation, self._render(self._manager.placed(contact)))

    def _correction(self, time_s: float) -> tuple[object, ...]:
        transform, sigma_m = self._manager.navigator.georeference.correction(time_s)
        shift_m = complex(transform.shift_m)
        return transform.rotation, transform.mirrored, round(shift_m.real, 3), round(shift_m.imag, 3), round(sigma_m, 2)
