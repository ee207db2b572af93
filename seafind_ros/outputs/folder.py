"""A dive's output folder."""

from pathlib import Path
from secrets import token_hex

import yaml

from seafind_ros.contacts.logbook import Logbook, Reported
from seafind_ros.contacts.store import Store
from seafind_ros.dives import density_file
from seafind_ros.files import write_whole
from seafind_ros.outputs.geojson import feature_collection
from seafind_ros.outputs.report import report_page
from seafind_ros.outputs.tables import DETECTIONS, FRAMES, Tables
from seafind_ros.settings import Settings

STORE, CONTACTS, REPORT, SETTINGS = "dive.sqlite", "contacts.geojson", "report.html", "settings.yaml"


class OutputFolder:
    """Resumes this dive's results if they are there. Another dive's are moved to previous/, never overwritten."""

    def __init__(self, path: Path, dive: str, settings: Settings) -> None:
        self.path = path
        self.set_aside: Path | None = None
        path.mkdir(parents=True, exist_ok=True)
        owner = f"before-{dive}"
        if (path / STORE).exists():
            found = Store(path / STORE, owner)
            found.close()
            owner = Path(found.dive).name
        results = [path / name for name in (FRAMES, DETECTIONS, CONTACTS, REPORT, SETTINGS)]
        earlier = [file for file in (*results, density_file(path, owner), path / STORE) if file.exists()]
        if earlier and owner != dive:
            self.set_aside = path / "previous" / owner
            if self.set_aside.exists():  # that id was used before
                self.set_aside = self.set_aside.with_name(f"{owner}-{token_hex(2)}")
            self.set_aside.mkdir(parents=True)
            for file in earlier:
                file.rename(self.set_aside / file.name)
        self.logbook = Logbook(Store(path / STORE, dive), settings)
        self._tables = Tables(path)
        write_whole(path / SETTINGS, yaml.safe_dump(settings.model_dump(mode="json", exclude_none=True)).encode())

    def write(self, contacts: list[Reported], remarks: list[str]) -> None:
        """Bring the result files up to date with the store."""
        self._tables.extend(self.logbook.store)
        write_whole(self.path / CONTACTS, feature_collection(contacts, self.logbook).encode())
        write_whole(self.path / REPORT, report_page(contacts, self.logbook, remarks).encode())
