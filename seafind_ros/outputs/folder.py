"""A dive's output folder."""

from pathlib import Path

import yaml

from seafind_ros.contacts.logbook import Logbook, Reported
from seafind_ros.contacts.store import Store
from seafind_ros.dives import density_file
from seafind_ros.files import set_aside, write_whole
from seafind_ros.outputs.geojson import coverage_collection, feature_collection
from seafind_ros.outputs.report import report_page
from seafind_ros.outputs.tables import DETECTIONS, FRAMES, SWATHS, Tables
from seafind_ros.settings import Settings

STORE, CONTACTS, REPORT, SETTINGS = "dive.sqlite", "contacts.geojson", "report.html", "settings.yaml"
COVERAGE = "coverage.geojson"


class OutputFolder:
    """Resumes this dive's results if they are there. Another dive's are moved to previous/, never overwritten."""

    def __init__(self, path: Path, dive: str, settings: Settings) -> None:
        self.path = path
        path.mkdir(parents=True, exist_ok=True)
        owner = f"before-{dive}"
        if (path / STORE).exists():
            found = Store(path / STORE, owner)
            found.close()
            owner = Path(found.dive).name
        results = [path / name for name in (FRAMES, DETECTIONS, SWATHS, CONTACTS, COVERAGE, REPORT, SETTINGS)]
        self.set_aside = (
            None if owner == dive else set_aside([*results, density_file(path, owner), path / STORE], path, owner)
        )
        self.logbook = Logbook(Store(path / STORE, dive), settings)
        self._tables = Tables(path)
        write_whole(path / SETTINGS, yaml.safe_dump(settings.model_dump(mode="json", exclude_none=True)).encode())

    def write(self, contacts: list[Reported], remarks: list[str]) -> None:
        """Bring the result files up to date with the store."""
        self._tables.extend(self.logbook.store)
        write_whole(self.path / CONTACTS, feature_collection(contacts, self.logbook).encode())
        if self.logbook.coverage.blocks:
            write_whole(self.path / COVERAGE, coverage_collection(self.logbook).encode())
        write_whole(self.path / REPORT, report_page(contacts, self.logbook, remarks).encode())
