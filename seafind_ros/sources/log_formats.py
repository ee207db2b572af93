"""The formats of sonar logs. Each reader is imported only if it is needed, since they are slow to load."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name

from seafind_ros.core.settings import Settings
from seafind_ros.sources.logs import SonarLog

HUMMINBIRD_BEAMS = "[Bb]00[0-9].[Ss][Oo][Nn]"


def _humminbird_logs(files: list[Path]) -> list[Path]:
    """A recording is a .DAT file and a folder with a .SON file for each beam. Its first beam stands for it."""
    folders = [file.parent for file in files if file.match(HUMMINBIRD_BEAMS)]
    for file in files:
        if file.suffix.lower() == ".dat":
            folders += [file.with_suffix("") if file.with_suffix("").is_dir() else file.parent]
    beams = (min(folder.glob(HUMMINBIRD_BEAMS), default=None) for folder in dict.fromkeys(folders))
    return [beam for beam in beams if beam]


@dataclass(frozen=True)
class LogFormat:
    suffixes: tuple[str, ...]
    reader: str  # a LogReader, as module:function
    on_boat: bool = False
    find: Callable[[list[Path]], list[Path]] | None = None  # where a suffix does not tell
    parts: Callable[[Path], Iterable[Path]] = lambda log: [log]

    def logs_among(self, files: list[Path]) -> list[Path]:
        if self.find:
            return self.find(files)
        return [file for file in files if file.suffix.lower() in self.suffixes]

    def files_of(self, logs: list[Path]) -> list[Path]:
        """With those that belong to the same recordings."""
        return [file for log in logs for file in self.parts(log)]

    def open(self, logs: list[Path], settings: Settings) -> SonarLog:
        return SonarLog(logs, resolve_name(f"seafind_ros.sources.{self.reader}"), settings, on_boat=self.on_boat)


FORMATS = (
    LogFormat((".xtf",), "xtf:read_xtf"),
    LogFormat((".jsf",), "jsf:read_jsf"),
    LogFormat((".sl2", ".sl3"), "lowrance:read_lowrance", on_boat=True),
    LogFormat((".rsd",), "garmin:read_garmin", on_boat=True),
    LogFormat(
        (".son",),
        "humminbird:read_humminbird",
        on_boat=True,
        find=_humminbird_logs,
        parts=lambda log: log.parent.glob(HUMMINBIRD_BEAMS),
    ),
)
SUFFIXES = tuple(suffix for log_format in FORMATS for suffix in log_format.suffixes)


def first_format(files: list[Path]) -> LogFormat | None:
    return next((log_format for log_format in FORMATS if log_format.logs_among(files)), None)
