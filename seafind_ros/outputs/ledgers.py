"""Opens an output folder, to have its contacts judged."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from seafind_ros.core.errors import ContactError, DiveError, SettingsError
from seafind_ros.outputs.folder import rewriting, write_results
from seafind_ros.outputs.sheet import Embedding, by_components, dive_sheet
from seafind_ros.outputs.site import is_site, open_site
from seafind_ros.review.dive import DiveJudgements, recording_of
from seafind_ros.review.ledger import Contents, Ledger, Recording
from seafind_ros.review.verdicts import Judged, read_review, review_of


@contextmanager
def open_ledger(folder: Path) -> Iterator[Ledger]:
    """The folder is locked until it is closed."""
    if is_site(folder):
        with open_site(folder) as site:
            site.take_in_dives()
            yield site
        return
    with rewriting(folder) as manager:
        manager.settle()
        ledger = DiveLedger(manager, folder)
        ledger.inherit()  # a run that was killed has not done so
        yield ledger


def recordings_of(ledger: Ledger, moved_to: Path | None) -> dict[str, Recording]:
    recordings = ledger.recordings()
    if moved_to is None:
        return recordings
    if len(recordings) > 1:
        raise SettingsError("--dive is for one dive's results: run a campaign again if its recordings have moved")
    if not moved_to.exists():
        raise DiveError(f"{moved_to} does not exist")
    return {dive: replace(recording, path=moved_to) for dive, recording in recordings.items()}


def read_feedback(path: Path) -> list[Judged]:
    """From an exported review, or from what an output folder has stored."""
    if not path.is_dir():
        return read_review(path)
    with open_ledger(path) as ledger:
        review = review_of(ledger.contents().cards)
    if not review:
        raise ContactError(f"nothing has been judged in {path}")
    return review


class DiveLedger(DiveJudgements):
    def contents(self) -> Contents:
        sheet = dive_sheet(self.manager)
        return Contents(sheet.view["name"], [sheet.view], sheet.cards, sheet.features + sheet.rejected)

    def recordings(self) -> dict[str, Recording]:
        return {self.manager.store.dive: recording_of(self.manager)}

    def write_results(self) -> list[str]:
        write_results(self.manager, self.folder, _best_embedding())
        return self.manager.remarks()


def _best_embedding() -> Embedding:
    try:
        from seafind_ros.papers.latents import embedding  # noqa: PLC0415 (scikit-learn is an optional extra)
    except ModuleNotFoundError:
        return by_components
    return embedding
