"""No order of reviewing, exporting, applying, running again and adding dives loses a verdict."""

import os
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import hypothesis
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from visits import THREE, add_to_site, apply, cards, judged

from seafind_ros.review.verdicts import ConflictError

ORDERS = int(os.environ.get("SEAFIND_ORDERS", "6"))
VISITS, VERDICTS, CHOICE = st.sampled_from(THREE), st.sampled_from(["accepted", "rejected", None]), st.integers(0, 59)


class Operator(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self._scratch = TemporaryDirectory()
        self.site = Path(self._scratch.name)
        self.times_ms = count(1)
        self.names = []  # of the dives so far
        self.shown, self.ids, self.stored = {}, {}, {}  # the site's cards, and what must hold of them, by letter
        self.pages, self.exported, self.applied = [], [], []

    def teardown(self):
        self._scratch.cleanup()

    @initialize(visit=VISITS)
    def begin(self, visit):
        self.run_a_dive(visit, "")
        self.open_a_page(0)

    @rule(visit=VISITS, missing=st.sampled_from(["", "a", "be", "d"]))
    def run_a_dive(self, visit, missing):
        add_to_site(self.site, visit, missing=missing)
        self.names.append(visit.name)

    @rule(choice=CHOICE)
    def open_a_page(self, choice):
        """The site's report, or a dive's own. It stays as it was, whatever happens afterwards."""
        folders = [self.site, *(self.site / "dives" / name for name in self.names)]
        self.pages.append(cards(pick(folders, choice)))

    @rule(page=CHOICE, choice=CHOICE, verdict=VERDICTS)
    def export_a_review(self, page, choice, verdict):
        letter, card = pick(sorted(pick(self.pages, page).items()), choice)
        self.exported.append((letter, self._judged(card, verdict)))

    @precondition(lambda self: self.exported)
    @rule(choice=CHOICE)
    def apply_a_review(self, choice):
        letter, review = self.exported.pop(choice % len(self.exported))
        try:
            remarks = apply(self.site, review)
        except ConflictError:
            self.every_verdict_stands()
            remarks = apply(self.site, review, keep="review")
        assert not remarks
        self.stored[letter] = review
        self.applied.append(review)

    @precondition(lambda self: self.applied)
    @rule(choice=CHOICE)
    def apply_a_review_again(self, choice):
        apply(self.site, pick(self.applied, choice))

    @rule(choice=CHOICE, verdict=VERDICTS)
    def review_the_site(self, choice, verdict):
        letter, card = pick(sorted(self.shown.items()), choice)
        self.stored[letter] = self._judged(card, verdict)
        apply(self.site, self.stored[letter])

    @rule(dive=CHOICE, choice=CHOICE, verdict=VERDICTS)
    def review_a_dive_in_its_own_folder(self, dive, choice, verdict):
        folder = self.site / "dives" / pick(self.names, dive)
        if fresh := [(letter, card) for letter, card in sorted(cards(folder).items()) if letter not in self.stored]:
            letter, card = pick(fresh, choice)
            self.stored[letter] = self._judged(card, verdict)
            apply(folder, self.stored[letter])

    @invariant()
    def every_verdict_stands(self):
        self.shown = cards(self.site)
        for letter, card in self.shown.items():
            assert card["id"] == self.ids.setdefault(letter, card["id"])
        for letter, review in self.stored.items():
            assert self.shown[letter]["verdict"] == review.verdict
            assert self.shown[letter]["class"] == review.label
            assert self.shown[letter]["note"] == review.note
        for letter in self.shown.keys() - self.stored.keys():
            assert not self.shown[letter]["note"]

    def _judged(self, card, verdict):
        time_ms = next(self.times_ms)
        return judged(card, verdict, time_ms, label=f"class {time_ms}", note=f"note {time_ms}")


def pick(options, choice):
    return options[choice % len(options)]


TestOperator = Operator.TestCase
TestOperator.settings = hypothesis.settings(
    max_examples=ORDERS,
    stateful_step_count=20,
    phases=[hypothesis.Phase.generate],  # shrinking would take minutes
    suppress_health_check=list(hypothesis.HealthCheck),
)
