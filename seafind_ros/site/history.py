"""What each dive made of each object: new, known or gone."""

from collections import defaultdict
from dataclasses import dataclass

from seafind_ros.contacts.contact import SiteStatus
from seafind_ros.site.catalogue import Catalogue
from seafind_ros.site.records import Entry, Run


@dataclass(frozen=True)
class Visit:
    """A dive that saw an object, or looked for it in vain."""

    run: Run
    is_seen: bool
    status: SiteStatus | None  # None until the object has been more than a near miss


class History:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._absent_on = defaultdict[int, set[str]](set)  # runs, by object
        for run in catalogue.runs.values():
            if not run.is_replaced:
                for id_ in run.absent or ():
                    self._absent_on[id_].add(run.id)

    def visits(self, id_: int) -> list[Visit]:
        """In the order of the dives."""
        has_verdict = bool(self._catalogue.objects[id_].judgement.verdict)
        visits: list[Visit] = []
        status: SiteStatus | None = None
        for run, entries in self._entries_by_run(id_).items():
            if status:
                status = "known" if entries else "gone"
            elif any(has_verdict or entry.is_reported for entry in entries):
                status = "unsure" if self.possible_objects(entries) else "new"
            visits.append(Visit(self._catalogue.runs[run], bool(entries), status))
        return visits

    def possible_objects(self, entries: list[Entry]) -> list[int]:
        """That these may be. A near miss casts no doubt, and nor does an object that was gone by then."""
        return sorted(
            {
                id_
                for entry in entries
                for id_ in entry.may_be
                if self._catalogue.is_established(id_) and not self.is_gone(id_, before=entry.run)
            }
        )

    def is_gone(self, id_: int, before: str | None = None) -> bool:
        """Whether the last dive that looked, of all or of those before a run, did not find it."""
        sequence = self._catalogue.sequence
        were_seen = [
            bool(entries)
            for run, entries in self._entries_by_run(id_).items()
            if before is None or sequence(run) < sequence(before)
        ]
        return any(were_seen) and not were_seen[-1]

    def _entries_by_run(self, id_: int) -> dict[str, list[Entry]]:
        """In order, with none for a run that looked in vain."""
        entries: dict[str, list[Entry]] = {run: [] for run in self._absent_on[id_]}
        for entry in self._catalogue.standing(id_):
            entries.setdefault(entry.run, []).append(entry)
        return {run: entries[run] for run in sorted(entries, key=self._catalogue.sequence)}
