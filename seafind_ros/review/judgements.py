"""A contact's judgement, as the contact itself holds it."""

from dataclasses import replace

from seafind_ros.contacts.contact import Contact, State
from seafind_ros.review.ledger import Judgement, Verdict

_STATES: dict[Verdict | None, State] = {"accepted": "confirmed", "rejected": "dismissed"}
_VERDICTS: dict[State | None, Verdict] = {"confirmed": "accepted", "dismissed": "rejected"}


def judgement_of(contact: Contact) -> Judgement:
    *replaces, time_ms = contact.judged_ms or (0,)
    return Judgement(_VERDICTS.get(contact.verdict), contact.label, contact.note, time_ms, tuple(replaces))


def with_judgement(contact: Contact, judgement: Judgement) -> Contact:
    return replace(
        contact,
        verdict=_STATES.get(judgement.verdict),
        label=judgement.label,
        note=judgement.note,
        judged_ms=(*judgement.replaces, judgement.time_ms),
    )
