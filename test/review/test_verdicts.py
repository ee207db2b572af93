"""Applying a review, and running a reviewed dive again."""

import csv
import os
from base64 import b64encode
from contextlib import closing

import pytest
from helpers import contacts, observation, odometry, settings
from reviews import BOX_PX, apply, judged_frames, run_dive, write_photographs

from seafind_ros.core.dives import new_dive_id
from seafind_ros.core.errors import ContactError
from seafind_ros.core.records import SECOND_NS
from seafind_ros.core.results import SwathResult
from seafind_ros.geometry.boxes import SeabedBox
from seafind_ros.outputs.folder import OutputFolder
from seafind_ros.outputs.ledgers import open_ledger
from seafind_ros.review.verdicts import ConflictError


def entry(dive, id_, verdict, time_ms=1000, **fields):
    return {"dive": dive, "id": id_, "verdict": verdict, "time_ms": time_ms} | fields


def drawn(dive):
    return entry(dive, None, "accepted", drawn="a1", frames=["4.jpg"], box_px=BOX_PX, picture=b64encode(b"jpeg"))


def box_entry(out, index, verdict):
    with open_ledger(out) as ledger:
        card = ledger.contents().cards[index]
    assert card["id"] is None
    return entry(card["dive"], None, verdict, frames=card["frames"], picture=card["picture"])


def files(out):
    return {file: file.read_bytes() for file in out.iterdir() if file.is_file()}


def test_the_table_tells_a_persons_verdict_from_the_machines_state(tmp_path):
    apply(tmp_path, entry(run_dive(tmp_path), 1, "accepted", 86_400_000, label="tyre"))
    with (tmp_path / "contacts.csv").open(encoding="utf-8-sig") as file:
        accepted, unjudged, *_ = csv.DictReader(file)
    assert accepted["verdict"] == "accepted"
    assert accepted["class"] == "tyre"
    assert accepted["judged_at"] == "1970-01-02T00:00:00Z"
    assert accepted["machine_state"] == "tentative"
    assert accepted["state"] == "confirmed"
    assert unjudged["verdict"] == ""


def test_a_verdict_on_a_box_that_made_no_contact_is_stored_and_exported(tmp_path):
    run_dive(tmp_path, placed=False, cut=True)
    judged = box_entry(tmp_path, 1, "accepted")
    for _ in range(2):
        apply(tmp_path, judged)
    assert judged_frames(tmp_path) == {judged["frames"][0]: "accepted"}
    assert [contact["verdict"] for contact in contacts(tmp_path)] == ["accepted"]


def test_an_older_export_leaves_a_later_judgement_and_says_so(tmp_path):
    first = entry(run_dive(tmp_path), 1, "accepted")
    apply(tmp_path, first | {"verdict": "rejected", "time_ms": 2000, "replaces": [1000]})
    (remark,) = apply(tmp_path, first)
    assert "contact 1, as later judgements are stored" in remark
    assert judged_frames(tmp_path) == {"0.jpg": "rejected"}


def test_a_judgement_follows_what_its_author_saw_though_their_clock_is_behind(tmp_path):
    first = entry(run_dive(tmp_path), 1, "accepted")
    apply(tmp_path, first)
    apply(tmp_path, first | {"verdict": "rejected", "time_ms": 5, "replaces": [1000]})
    assert judged_frames(tmp_path) == {"0.jpg": "rejected"}


@pytest.mark.parametrize("time_ms", [0, 500, 2000])
def test_a_conflicting_review_changes_nothing(tmp_path, time_ms):
    dive = run_dive(tmp_path)
    apply(tmp_path, entry(dive, 2, "accepted"))
    before = files(tmp_path)
    with pytest.raises(ConflictError, match=r"of contact 2\. Nothing was stored.*--keep"):
        apply(tmp_path, entry(dive, 1, "accepted"), entry(dive, 2, "rejected", time_ms))
    assert files(tmp_path) == before


@pytest.mark.parametrize(("keep", "verdict"), [("stored", "accepted"), ("review", "rejected")])
def test_a_conflict_is_settled_as_the_user_says(tmp_path, keep, verdict):
    dive = run_dive(tmp_path)
    apply(tmp_path, entry(dive, 2, "accepted"))
    apply(tmp_path, entry(dive, 1, "accepted"), entry(dive, 2, "rejected", 2000), keep=keep)
    assert judged_frames(tmp_path) == {"0.jpg": "accepted", "1.jpg": verdict}


def test_a_review_of_another_dive_changes_nothing(tmp_path):
    run_dive(tmp_path)
    before = files(tmp_path)
    with pytest.raises(ContactError, match="is not of dive"):
        apply(tmp_path, entry("other", 2, "accepted"))
    assert files(tmp_path) == before


def test_a_review_of_several_dives_gives_each_its_own_part_and_names_the_rest(tmp_path):
    (remark,) = apply(tmp_path, entry(run_dive(tmp_path), 1, "accepted"), entry("other", 2, "accepted"))
    assert "dive other, as this folder holds another" in remark
    assert judged_frames(tmp_path) == {"0.jpg": "accepted"}


def test_the_title_is_the_recordings_name_whatever_its_encoding(tmp_path):
    run_dive(tmp_path, recording=os.fsdecode(b"/dives/r\xe9cif"))
    assert "<title>seafind: r%E9cif</title>" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("placed", [True, False])
def test_judgements_follow_their_objects_to_new_ids_when_a_dive_is_run_again(tmp_path, placed):
    dive = run_dive(tmp_path, placed=placed)
    apply(tmp_path, entry(dive, 2, "rejected"), entry(dive, 4, "accepted", label="tyre", note="old"), drawn(dive))
    run_dive(tmp_path, [1, 3], placed=placed)
    assert judged_frames(tmp_path) == {"1.jpg": "rejected", "3.jpg": "accepted", "4.jpg": "accepted"}
    (kept,) = contacts(tmp_path)
    assert kept["id"] == 2
    assert kept["class"] == "tyre"
    assert kept["note"] == "old"


def test_a_review_that_was_exported_before_two_more_runs_still_applies(tmp_path):
    dive = run_dive(tmp_path)
    run_dive(tmp_path, [2, 3])
    run_dive(tmp_path, [1, 3])
    (remark,) = apply(tmp_path, entry(dive, 1, "accepted"), entry(dive, 2, "rejected"))
    assert "contact 1, as the present run did not find them" in remark
    assert judged_frames(tmp_path) == {"1.jpg": "rejected"}


def test_so_does_one_of_a_box_that_made_no_contact(tmp_path):
    run_dive(tmp_path, placed=False, cut=True)
    judged = box_entry(tmp_path, 2, "rejected")
    run_dive(tmp_path, placed=False, cut=True)
    apply(tmp_path, judged)
    assert judged_frames(tmp_path) == {judged["frames"][0]: "rejected"}


def test_a_verdict_that_one_run_has_no_contact_for_is_named_and_returns_with_the_next(tmp_path):
    apply(tmp_path, entry(run_dive(tmp_path), 2, "rejected"))
    run_dive(tmp_path, [0, 3])
    assert "no contact of its own for contacts 2 of" in (tmp_path / "report.html").read_text(encoding="utf-8")
    run_dive(tmp_path)
    assert judged_frames(tmp_path) == {"1.jpg": "rejected"}


def test_a_verdict_that_was_taken_back_does_not_return(tmp_path):
    apply(tmp_path, entry(run_dive(tmp_path), 2, "rejected"))
    apply(tmp_path, entry(run_dive(tmp_path), 2, None, 2000, replaces=[1000]))
    run_dive(tmp_path)
    assert judged_frames(tmp_path) == {}


def test_another_dive_with_the_same_file_names_inherits_nothing(tmp_path):
    dive = run_dive(tmp_path)
    apply(tmp_path, *(entry(dive, id_, "rejected") for id_ in (1, 2, 3, 4)), drawn(dive))
    run_dive(tmp_path, seed=1)
    assert judged_frames(tmp_path) == {}
    assert "shares no object with this run" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_nor_does_another_dive_that_was_copied_to_the_same_path(tmp_path):
    photographs, out = write_photographs(tmp_path / "card", 5), tmp_path / "out"
    dive = run_dive(out, seed=1, recording=photographs)
    apply(out, entry(dive, 1, "rejected"), drawn(dive))
    run_dive(out, recording=photographs)
    assert judged_frames(out) == {}


def test_verdicts_follow_their_objects_when_another_model_boxes_them_differently(tmp_path):
    out = tmp_path / "out"
    apply(out, entry(run_dive(out, placed=False), 2, "rejected"))
    run_dive(out, placed=False, recording=write_photographs(tmp_path / "reef", 5), box_px=(540.0, 400.0, 820.0, 600.0))
    assert judged_frames(out) == {"1.jpg": "rejected"}


def run_sonar(out, easts_m, start_s):
    dive = new_dive_id()
    with closing(OutputFolder(out, dive, settings())) as folder:
        for east_m in easts_m:
            box, time_s = SeabedBox.square((east_m, 15, -20), 1, 0.5), start_s + east_m
            folder.manager.navigate(odometry(time_s, (east_m, 0, -15)))
            found = (observation(box, kind="appeared"),)
            folder.manager.add(SwathResult(round(time_s * SECOND_NS), "left", None, observations=found))
        folder.commit()
    return dive


@pytest.mark.parametrize(("start_s", "verdicts"), [(1000, {1: "rejected"}), (9000, {})])
def test_a_sidescan_verdict_goes_to_the_same_place_at_the_same_time_only(tmp_path, start_s, verdicts):
    apply(tmp_path, entry(run_sonar(tmp_path, [10, 30, 50], 1000), 2, "rejected"))
    run_sonar(tmp_path, [30.2, 50], start_s)  # it is cut short, so it inherits when it is opened
    with open_ledger(tmp_path) as ledger:
        assert {id_: judgement.verdict for id_, judgement in ledger.judgements().items()} == verdicts
