"""What a person has judged, and what a folder must offer for its contacts to be judged."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

from pydantic import ConfigDict

from seafind_ros.core.errors import ContactError
from seafind_ros.core.settings import Settings

Verdict = Literal["accepted", "rejected"]
BoxPx = tuple[float, float, float, float]  # x0, y0, x1, y1 in the original image


class OtherDiveError(ContactError):
    """A card of a dive that the folder does not hold."""


@dataclass(frozen=True)
class Judgement:
    """One with a time and nothing else has been taken back."""

    verdict: Verdict | None = None
    label: str = ""  # the operator's own class
    note: str = ""
    time_ms: int = 0  # when it was given, since 1970. 0 if that is not known, as for the mission's.
    replaces: tuple[int, ...] = ()  # the times of the judgements that its author had seen

    @property
    def is_given(self) -> bool:
        return bool(self.verdict or self.label or self.note or self.time_ms)

    def says_same(self, other: "Judgement") -> bool:
        return (self.verdict, self.label, self.note) == (other.verdict, other.label, other.note)

    def follows(self, other: "Judgement") -> bool:
        """Whether it can take the other's place without overruling anything unseen."""
        return other.time_ms == 0 or other.time_ms in self.replaces


@dataclass(frozen=True)
class DrawnBox:
    """Round something that was missed."""

    __pydantic_config__ = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    key: str  # random, and its own for good
    dive: str
    frame: str
    box_px: BoxPx
    judgement: Judgement
    picture: bytes  # JPEG, cut as a contact's thumbnail is


@dataclass(frozen=True)
class Reference:
    """How a card, or a review that was exported from it, names a contact."""

    dive: str  # the card's: the id of a run, perhaps an earlier one, or of a site
    id: int | None  # None for a box that made no contact, which is known by its picture
    picture: bytes = b""
    frame: str = ""  # the first that shows it


@dataclass(frozen=True)
class Contents:
    """What the page and the exports are made from. outputs/sheet.py gives the form of a view and a card."""

    title: str
    views: list[dict[str, Any]]
    cards: list[dict[str, Any]]
    features: list[dict[str, Any]]  # the contacts that we stand behind, and then those that a person rejected


@dataclass(frozen=True)
class Recording:
    """Where a dive's frames can be read again."""

    path: Path | None  # None if the results do not say, as those of the nodes do not
    settings: Settings


class Ledger(Protocol):
    """A folder whose contacts can be judged. `outputs.ledgers.open_ledger` opens one, and holds its lock."""

    def judgements(self) -> dict[int, Judgement]:
        """By contact id, for each contact that has ever had one."""

    def find(self, reference: Reference) -> int | None:
        """The contact's id now, or None if it is of an earlier run and was not found again.

        Raises ContactError if the folder has never held it, or OtherDiveError if it has never held its dive.
        """

    def judge(self, id_: int, judgement: Judgement) -> None:
        """It takes the place of the contact's judgement, whatever that was."""

    def drawn_boxes(self) -> list[DrawnBox]: ...

    def draw(self, box: DrawnBox) -> None:
        """It takes the place of any box with its key. Raises ContactError if its dive is not of this folder."""

    def commit(self) -> None:
        """Nothing is stored until this is called."""

    def contents(self) -> Contents: ...

    def recordings(self) -> dict[str, Recording]:
        """By the id of each dive's present run."""

    def write_results(self) -> list[str]:
        """Write the report and the exports again. Returns remarks for the user."""
