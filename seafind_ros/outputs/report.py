"""The page: as report.html, one file that needs no network, and as seafind review serves it."""

from base64 import b64decode, b64encode
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from seafind_ros.core.files import write_whole
from seafind_ros.core.limits import MAX_CLASS_CHARACTERS, MAX_NOTE_CHARACTERS
from seafind_ros.review.ledger import Contents, Judgement
from seafind_ros.review.likeness import appearance
from seafind_ros.review.verdicts import FORMAT_VERSION

REPORT = "report.html"
# As they load, each uses only those before it.
SCRIPTS = (
    "elements.js", "gestures.js", "judgements.js", "map.js", "charts.js", "pictures.js", "cards.js", "filters.js",
    "viewer.js", "review.js",
)  # fmt: skip
_PAGE = Path(__file__).with_name("page")


def write_report(title: str, views: list[dict[str, Any]], cards: list[dict[str, Any]], folder: Path) -> None:
    write_whole(folder / REPORT, render_page(Contents(title, views, cards, [])))


def render_page(contents: Contents, *, served: bool = False) -> bytes:
    script = "\n".join(map(_read, SCRIPTS))
    page = Environment(autoescape=True, undefined=StrictUndefined).from_string(_read("report.html.jinja"))
    data = {
        "title": contents.title,
        "dives": contents.views,
        "cards": [_completed(card) for card in contents.cards],
        "served": served,
        "format": FORMAT_VERSION,
        "longest": {"note": MAX_NOTE_CHARACTERS, "label": MAX_CLASS_CHARACTERS},
    }
    digest = b64encode(sha256(script.encode()).digest()).decode()  # no script but this one may run
    return page.render(data=data, style=_read("report.css"), script=script, digest=digest).encode()


def _completed(card: dict[str, Any]) -> dict[str, Any]:
    looks = appearance(b64decode(card.get("picture") or card.get("passes") or ""))
    return {"judgement": asdict(Judgement()), "former_keys": [], "boxes": [], "looks": looks} | card


def _read(name: str) -> str:
    return (_PAGE / name).read_text(encoding="utf-8")
