"""Serves the review on loopback, and stores each judgement as it is given.

Every address begins with a secret that only the user is shown, which keeps out other users and other web pages. It is
not a cookie, since a browser would send that to every port of this machine.
"""

import json
from base64 import b64encode
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import asdict
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from secrets import compare_digest, token_urlsafe
from typing import Any, NamedTuple
from urllib.parse import parse_qs, urlsplit

from pydantic import ValidationError

from seafind_ros.camera.pictures import jpeg
from seafind_ros.core.errors import ContactError, OutputError, SeafindError
from seafind_ros.review.frames import QUALITY, Frames
from seafind_ros.review.ledger import Contents, Judgement, Ledger
from seafind_ros.review.verdicts import ConflictError, Judged, apply_review

LOOPBACK = "127.0.0.1"
MAX_BODY_BYTES = 4 << 20
FRAME_WAIT_S = 1.0  # a browser has few connections, and verdicts must not queue behind frames
JSON = "application/json"
HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class Answer(NamedTuple):
    status: HTTPStatus
    content_type: str
    body: bytes


class _Given(Judged):
    key: str  # the card's


class Session:
    """What the page asks of a ledger. SQLite needs all of it to be done on one thread."""

    def __init__(self, ledger: Ledger, frames: Frames, render: Callable[[Contents], bytes]) -> None:
        self._ledger, self._frames, self._render = ledger, frames, render
        self._ids: dict[str, int] = {}  # by the card's key

    def page(self) -> Answer:
        contents = self._ledger.contents()
        for card in contents.cards:
            if card["id"] is not None:
                self._note_id(card["key"], Judged(dive=card["dive"], id=card["id"], verdict=None))
        return Answer(HTTPStatus.OK, "text/html; charset=utf-8", self._render(contents))

    def judgements(self) -> Answer:
        return _json(HTTPStatus.OK, {key: asdict(judgement) for key, judgement in self._by_key().items()})

    def judge(self, given: _Given) -> Answer:
        """The answer holds what is stored now, which after a conflict is not what was given."""
        if given.drawn and given.box_px and not given.picture:
            picture = self._frames.thumbnail((given.dive, given.frames[0]), given.box_px)
            given = given.model_copy(update={"picture": picture})
        with suppress(ConflictError):
            apply_review([given], self._ledger)
        if not given.drawn:
            self._note_id(given.key, given)
        self._ledger.commit()  # also when this is a second try, after the disk was full
        stored = self._by_key().get(given.key, Judgement())
        return _json(HTTPStatus.OK, {"judgement": asdict(stored), "picture": b64encode(given.picture).decode()})

    def _note_id(self, key: str, judged: Judged) -> None:
        id_ = self._ledger.find(judged.reference)
        if id_ is None:
            raise ContactError(f"{judged.name} is of an earlier run, and was not found again")
        self._ids[key] = id_

    def _by_key(self) -> dict[str, Judgement]:
        by_id = self._ledger.judgements()
        drawn = {f"drawn/{box.key}": box.judgement for box in self._ledger.drawn_boxes()}
        return drawn | {key: by_id[id_] for key, id_ in self._ids.items() if id_ in by_id}


class ReviewServer(ThreadingHTTPServer):
    def __init__(self, port: int, session: Session, frames: Frames, ledger_thread: Executor) -> None:
        try:
            super().__init__((LOOPBACK, port), _Handler)
        except OSError as error:
            raise OutputError(f"cannot listen on port {port}: {error.strerror}; give another --port") from None
        self.session, self.frames, self.ledger_thread = session, frames, ledger_thread
        self.secret = token_urlsafe(24)
        self.url = f"http://{LOOPBACK}:{self.server_port}/{self.secret}/"


class _Handler(BaseHTTPRequestHandler):
    server: ReviewServer
    timeout = 60

    def do_GET(self) -> None:
        self._respond()

    def do_POST(self) -> None:
        self._respond()

    def log_message(self, *_: Any) -> None:
        """Addresses hold the secret."""

    def _respond(self) -> None:
        try:
            answer = self._answer()
        except ValidationError as error:
            answer = _refusal(HTTPStatus.BAD_REQUEST, f"not a judgement: {error.errors()[0]['msg']}")
        except (SeafindError, OSError) as error:
            answer = _refusal(HTTPStatus.UNPROCESSABLE_ENTITY, str(error))
        headers = HEADERS | {"Content-Type": answer.content_type, "Content-Length": str(len(answer.body))}
        with suppress(ConnectionError):  # the page has moved on
            self.send_response(answer.status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer.body)

    def _answer(self) -> Answer:
        address, session = urlsplit(self.path), self.server.session
        secret, _, route = address.path.removeprefix("/").partition("/")
        if not (compare_digest(secret.encode(), self.server.secret.encode()) and self._is_from_own_page()):
            return _refusal(HTTPStatus.FORBIDDEN, "open the whole address that seafind review printed")
        match self.command, route:
            case "GET", "":
                return self.server.ledger_thread.submit(session.page).result()
            case "GET", "judgements":
                return self.server.ledger_thread.submit(session.judgements).result()
            case "POST", "judgements":
                return self._judge()
            case "GET", "frame":
                query = parse_qs(address.query)
                return self._frame(query.get("dive", [""])[0], query.get("name", [""])[0])
        return _refusal(HTTPStatus.NOT_FOUND, "there is no such page")

    def _is_from_own_page(self) -> bool:
        """A page of another site names that site in one of these headers, even if its name leads to this machine."""
        host = self.headers.get("Host", "")
        is_own_origin = self.headers.get("Origin", f"http://{host}") == f"http://{host}"
        return is_own_origin and host.partition(":")[0] in (LOOPBACK, "localhost")

    def _judge(self) -> Answer:
        length = self.headers.get("Content-Length", "")
        if self.headers.get_content_type() != JSON or not length.isdecimal() or int(length) > MAX_BODY_BYTES:
            return _refusal(HTTPStatus.BAD_REQUEST, f"a judgement is JSON, of {MAX_BODY_BYTES >> 20} MB at most")
        given = _Given.model_validate_json(self.rfile.read(int(length)))
        return self.server.ledger_thread.submit(self.server.session.judge, given).result()

    def _frame(self, dive: str, name: str) -> Answer:
        if not self.server.frames.is_ready((dive, name), FRAME_WAIT_S):
            return _json(HTTPStatus.ACCEPTED, {})
        return Answer(HTTPStatus.OK, "image/jpeg", jpeg(self.server.frames.pixels((dive, name)), QUALITY))


def _json(status: HTTPStatus, content: object) -> Answer:
    return Answer(status, JSON, json.dumps(content).encode())


def _refusal(status: HTTPStatus, message: str) -> Answer:
    return Answer(status, "text/plain; charset=utf-8", message.encode())
