"""A dive's output folder."""

from contextlib import closing
from pathlib import Path

import yaml

from seafind_ros.contacts import store
from seafind_ros.contacts.logbook import Logbook
from seafind_ros.contacts.renderings import Renderings
from seafind_ros.contacts.store import Store
from seafind_ros.core import settings as schema
from seafind_ros.core.dives import density_file, new_dive_id
from seafind_ros.core.errors import OutputError
from seafind_ros.core.files import is_full, set_aside, write_whole
from seafind_ros.core.settings import Settings
from seafind_ros.outputs.exports import CONTACTS, EXPORTS, write_exports
from seafind_ros.outputs.geojson import as_text, collection, contact_feature, coverage_features, joined
from seafind_ros.outputs.report import REPORT, write_report
from seafind_ros.outputs.sheet import Embedding, by_components, dive_sheet
from seafind_ros.outputs.tables import TABLES, Tables

SETTINGS, COVERAGE = "settings.yaml", "coverage.geojson"


class OutputFolder:
    """Resumes this dive's results if they are there. Another dive's are moved to previous/, never overwritten."""

    def __init__(self, path: Path, dive: str, settings: Settings) -> None:
        self.path = path
        self.set_aside: Path | None = None
        try:
            self._claim(dive)
            stored = Store(path / store.FILE, dive)
        except (OSError, OutputError):
            if not is_full(path):
                raise
            stored = Store(None, dive)  # until there is room
        self.logbook, self._tables = Logbook(stored, settings), Tables(path)
        self._features = Renderings(self.logbook, lambda reported: as_text(contact_feature(reported, self.logbook)))
        self._settings: Settings | None = None  # as last written

    def commit(self) -> None:
        self.logbook.commit()
        if self.logbook.store.path is None:
            self._claim(self.logbook.store.dive)
            self.logbook.store.move_to(self.path / store.FILE)

    def update(self) -> None:
        """Bring the tables and contacts.geojson up to date with the store."""
        self._write_tables()
        write_whole(self.path / CONTACTS, joined(self._features.ranked()))

    def finish(self) -> None:
        self._write_tables()
        write_results(self.logbook, self.path)

    def _claim(self, dive: str) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        if (owner := _owner(self.path, dive)) != dive:
            names = (*TABLES, *EXPORTS, COVERAGE, REPORT, SETTINGS, density_file(self.path, owner).name, store.FILE)
            files = (self.path / name for name in names)
            # An empty store is what a full disk, or a crash at the very start, leaves.
            self.set_aside = set_aside(
                (file for file in files if file.exists() and file.stat().st_size), self.path, owner
            )

    def _write_tables(self) -> None:
        self._tables.extend(self.logbook.store)
        if self._settings != (settings := self.logbook.settings):
            write_whole(
                self.path / SETTINGS, yaml.safe_dump(settings.model_dump(mode="json", exclude_none=True)).encode()
            )
            self._settings = settings


def open_logbook(folder: Path) -> Logbook:
    """Of a dive that has run, with the settings that it used."""
    return Logbook(Store(folder / store.FILE), schema.load(folder / SETTINGS if (folder / SETTINGS).exists() else None))


def write_results(logbook: Logbook, folder: Path, embedding: Embedding = by_components) -> None:
    sheet = dive_sheet(logbook, embedding)
    write_exports(sheet.features, folder)
    write_whole(folder / COVERAGE, collection(coverage_features(logbook)))
    write_report(f"Dive {logbook.store.dive}", [sheet.view], sheet.cards, folder)


def _owner(path: Path, dive: str) -> str:
    """The dive whose results are in a folder. A store that cannot be read is nobody's, and is kept as it is."""
    try:
        with closing(Store(path / store.FILE)) as found:
            return Path(found.dive).name
    except OutputError:
        return f"before-{dive}-{new_dive_id()[-4:]}"
