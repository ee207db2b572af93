"""seafind review: a folder's ledger, its recordings and the page, behind one server."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from threading import Thread

from seafind_ros.outputs.ledgers import open_ledger, recordings_of
from seafind_ros.outputs.report import render_page
from seafind_ros.review.frames import frames_to_review, reading_frames
from seafind_ros.review.server import ReviewServer, Session

POLL_S = 0.1


@contextmanager
def serving(folder: Path, port: int = 0, dive: Path | None = None) -> Iterator[str]:
    """Gives the page's address. Afterwards the report and the exports are written again."""
    with ExitStack() as stack, ExitStack() as opened:
        ledger_thread = stack.enter_context(ThreadPoolExecutor(1))
        ledger = ledger_thread.submit(opened.enter_context, open_ledger(folder)).result()
        close_ledger = opened.pop_all().close
        stack.callback(lambda: ledger_thread.submit(close_ledger).result())

        recordings = ledger_thread.submit(recordings_of, ledger, dive).result()
        wanted = frames_to_review(ledger_thread.submit(ledger.contents).result())
        frames = stack.enter_context(reading_frames(recordings, wanted))
        session = Session(ledger, frames, partial(render_page, served=True))
        server = stack.enter_context(ReviewServer(port, session, frames, ledger_thread))
        stack.callback(lambda: ledger_thread.submit(ledger.write_results).result())
        Thread(target=server.serve_forever, args=(POLL_S,), daemon=True).start()
        stack.callback(server.shutdown)
        yield server.url
