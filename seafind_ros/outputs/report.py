"""report.html: one file, which needs no network."""

from base64 import b64encode
from hashlib import sha256
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from seafind_ros.core.files import write_whole
from seafind_ros.core.limits import MAX_NOTE_CHARACTERS
from seafind_ros.review.verdicts import FORMAT_VERSION

REPORT = "report.html"
SCRIPTS = ("elements.js", "map.js", "charts.js", "cards.js", "review.js")  # each uses those before it
_PAGE = Path(__file__).with_name("page")


def write_report(title: str, views: list[dict[str, Any]], cards: list[dict[str, Any]], folder: Path) -> None:
    script = "\n".join(map(_read, SCRIPTS))
    page = Environment(autoescape=True, undefined=StrictUndefined).from_string(_read("report.html.jinja"))
    data = {"title": title, "dives": views, "cards": cards, "format": FORMAT_VERSION, "longest": MAX_NOTE_CHARACTERS}
    digest = b64encode(sha256(script.encode()).digest()).decode()  # no script but this one may run
    html = page.render(data=data, style=_read("report.css"), script=script, digest=digest)
    write_whole(folder / REPORT, html.encode())


def _read(name: str) -> str:
    return (_PAGE / name).read_text(encoding="utf-8")
