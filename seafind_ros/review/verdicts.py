"""An operator's verdicts on contacts, as the report exports them."""

from pathlib import Path
from typing import Literal

from pydantic import Base64Bytes, BaseModel, Field, ValidationError

from seafind_ros.contacts.contact import State
from seafind_ros.contacts.manager import ContactManager
from seafind_ros.core.errors import ContactError
from seafind_ros.core.files import read_text
from seafind_ros.core.limits import MAX_NOTE_CHARACTERS

FORMAT_VERSION = 1
STATES: dict[str | None, State | None] = {"accepted": "confirmed", "rejected": "dismissed", None: None}


class Judged(BaseModel):
    dive: str
    id: int | None  # None for a box that made no contact
    verdict: Literal["accepted", "rejected"] | None
    note: str = Field(default="", max_length=MAX_NOTE_CHARACTERS)
    frames: list[str] = []  # that show it
    picture: Base64Bytes = b""  # the camera's, as JPEG


class _Version(BaseModel):
    format_version: int


class Review(_Version):
    contacts: list[Judged]


def read_review(path: Path) -> list[Judged]:
    text = read_text(path)
    try:
        version = _Version.model_validate_json(text).format_version
        if version != FORMAT_VERSION:
            raise ContactError(f"{path} has review format {version}; this seafind reads format {FORMAT_VERSION}")
        return Review.model_validate_json(text).contacts
    except ValidationError as error:
        fault = error.errors()[0]
        where = "".join(f"{part}: " for part in fault["loc"])
        raise ContactError(f"{path} is damaged, or is not a review from a report: {where}{fault['msg']}") from None


def apply_review(review: list[Judged], manager: ContactManager) -> None:
    """Nothing is stored unless all of it fits this dive."""
    own = [judged for judged in review if judged.dive == manager.store.dive]
    if review and not own:
        raise ContactError(f"the review is not of dive {manager.store.dive}")
    for judged in own:
        if judged.id is not None:
            manager.judge(judged.id, STATES[judged.verdict], judged.note)
    manager.commit()
