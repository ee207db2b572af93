"""Dives to review, which are built without the networks."""

from contextlib import closing
from functools import cache

import cv2
import numpy as np
from helpers import observation, odometry, settings

from seafind_ros.camera.pictures import thumbnails
from seafind_ros.core.dives import new_dive_id
from seafind_ros.core.records import SECOND_NS
from seafind_ros.core.results import FrameResult
from seafind_ros.geometry.boxes import SeabedBox
from seafind_ros.outputs.folder import OutputFolder
from seafind_ros.outputs.ledgers import open_ledger
from seafind_ros.review.dive import RECORDING, DiveJudgements
from seafind_ros.review.verdicts import Judged, apply_review

SIZE_PX = (1200, 900)
BOX_PX = (480.0, 360.0, 720.0, 540.0)
COLOURS = ((40, 40, 220), (220, 90, 30), (30, 200, 230))  # BGR; every third object has the same


def photograph(number, seed=0):
    random = np.random.default_rng([number, seed])
    picture = cv2.resize(random.integers(60, 140, (18, 24, 1), np.uint8).repeat(3, 2), SIZE_PX)
    centre = random.integers((540, 410), (660, 490)).tolist()
    return cv2.circle(picture, centre, 50, COLOURS[number % len(COLOURS)], -1)


def write_photographs(folder, count):
    folder.mkdir()
    for number in range(count):
        cv2.imwrite(str(folder / f"{number}.jpg"), photograph(number))
    return folder


def run_dive(out, objects=range(4), *, frames=5, seed=0, placed=True, recording=None, faint=(), **fields):
    """As seafind run leaves it. Frame n shows object n, if that is among `objects`. Returns the dive's id."""
    dive = new_dive_id()
    with closing(OutputFolder(out, dive, settings(navigation__datum=(-35.5, -150.25)))) as folder:
        if recording:
            folder.manager.store.state[RECORDING] = str(recording)
        for number in range(frames):
            box = SeabedBox.square((number % 70 * 30, number // 70 * 30, -20), 0.3, 0.05)
            folder.manager.navigate(odometry(number, box.centre_m))
            found = ()
            if number in objects:
                rarity = 1.0 if number in faint else 11.0
                found = (_observation(box if placed else None, rarity, number % 12, seed, fields),)
            frame = FrameResult(
                number * SECOND_NS, f"{number}.jpg", "searched", observations=found, moved=not fields.get("cut")
            )
            folder.manager.add(frame)
        folder.manager.settle()
        folder.commit()
        DiveJudgements(folder.manager, out).inherit()
        folder.finish()
    return dive


@cache
def _thumbnails(number, seed, box_px):
    low, high = np.reshape(box_px, (2, 2)) / SIZE_PX
    working = cv2.resize(photograph(number, seed), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return thumbnails(working, np.eye(12, 16, dtype=np.float32), low, high)


def _observation(box, rarity, number, seed, fields):
    fields = {"box_px": BOX_PX} | fields
    thumbnail, heatmap = _thumbnails(number, seed, fields["box_px"])
    return observation(box, rarity, thumbnail=thumbnail, heatmap=heatmap, **fields)


def apply(out, *entries, keep=None):
    """Returns the remarks. The results are written again."""
    with open_ledger(out) as ledger:
        remarks = apply_review([Judged(**entry) for entry in entries], ledger, keep)
        ledger.write_results()
    return remarks


def judged_frames(out):
    """The verdict of each card that has one, by its first frame."""
    with open_ledger(out) as ledger:
        cards = ledger.contents().cards
    return {card["frames"][0]: card["judgement"]["verdict"] for card in cards if card["judgement"]["verdict"]}
