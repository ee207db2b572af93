"""seafind review and seafind export, without a browser."""

import json
import signal
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import cv2
import pytest
from helpers import COMMAND, contacts, rows
from reviews import BOX_PX, SIZE_PX, apply, judged_frames, run_dive, write_photographs

from seafind_ros.core.errors import ContactError, DiveError, OutputError
from seafind_ros.core.records import Frame
from seafind_ros.core.settings import Settings
from seafind_ros.outputs.annotations import export_review
from seafind_ros.outputs.ledgers import read_feedback
from seafind_ros.outputs.serving import serving
from seafind_ros.review.frames import reading_frames
from seafind_ros.review.ledger import Recording
from seafind_ros.review.verdicts import of_classes
from seafind_ros.sources.dive import open_dive
from seafind_ros.sources.labels import read_boxes


def ask(url, body=None, **headers):
    address = urlsplit(url)
    with closing(HTTPConnection(address.hostname, address.port)) as connection:
        headers = {"Content-Type": "application/json"} | headers
        connection.request("POST" if body else "GET", address.path, body and json.dumps(body), headers)
        response = connection.getresponse()
        return response.status, response.read()


def verdict(dive, id_=1, **fields):
    return {"key": f"{dive}/{id_}", "dive": dive, "id": id_, "verdict": "accepted", "time_ms": 1} | fields


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_the_command_needs_no_torch_and_a_kill_loses_no_verdict(tmp_path, ending):
    dive = run_dive(tmp_path)
    command = [sys.executable, "-c", COMMAND.format(without=("torch", "sklearn")), "review", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            status, _ = ask(process.stdout.readline().split()[1] + "judgements", verdict(dive))
        finally:
            process.send_signal(ending)
        process.communicate()
    assert status == 200
    assert judged_frames(tmp_path) == {"0.jpg": "accepted"}
    if ending == signal.SIGTERM:
        assert process.returncode == 0
        assert contacts(tmp_path)[0]["verdict"] == "accepted"


def test_nothing_is_read_or_written_without_the_secret_or_from_another_site(tmp_path):
    dive = run_dive(tmp_path)
    with serving(tmp_path) as url:
        root = url.rsplit("/", 2)[0]
        assert urlsplit(url).hostname == "127.0.0.1"
        assert ask(url)[0] == 200
        assert ask(f"{root}/")[0] == 403
        assert ask(f"{root}/wrong/judgements", verdict(dive))[0] == 403
        assert ask(url, Host="other.example")[0] == 403
        assert ask(f"{url}judgements", verdict(dive), Origin="http://other.example")[0] == 403
        assert ask(f"{url}judgements", verdict(dive), **{"Content-Type": "text/plain"})[0] == 400
        assert ask(f"{url}dive.sqlite")[0] == 404
    assert judged_frames(tmp_path) == {}


def test_a_wrong_judgement_is_refused_by_name(tmp_path):
    dive = run_dive(tmp_path)
    with serving(tmp_path) as url:
        assert ask(f"{url}judgements", verdict(dive, 99)) == (422, b"there is no contact 99")
        assert ask(f"{url}judgements", verdict(dive, verdict="maybe"))[0] == 400
    assert judged_frames(tmp_path) == {}


def test_a_folder_or_a_port_in_use_is_refused(tmp_path):
    for name in ("one", "other"):
        run_dive(tmp_path / name)
    with serving(tmp_path / "one") as url:
        with pytest.raises(OutputError, match="is in use"), serving(tmp_path / "one"):
            pass
        with pytest.raises(OutputError, match="another --port"), serving(tmp_path / "other", urlsplit(url).port):
            pass
    assert judged_frames(tmp_path / "other") == {}  # its lock was let go


def test_a_bags_frames_are_read_again_whole(short_bag):
    records = open_dive(short_bag, Settings()).records(pytest.fail)
    frame = next(record for record in records if isinstance(record, Frame) and record.side == "left")
    names = [("a", frame.name), ("a", "missing")]
    with reading_frames({"a": Recording(short_bag, Settings())}, names) as frames:
        assert cv2.PSNR(frames.pixels(names[0]), frame.decode(10_000).pixels) > 30
        with pytest.raises(DiveError, match="the recording has no frame missing"):
            frames.pixels(names[1])


@pytest.fixture
def reviewed(tmp_path):
    out = tmp_path / "out"
    dive = run_dive(out, recording=write_photographs(tmp_path / "reef", 5))
    drawn = verdict(dive, None, drawn="a", frames=["4.jpg"], box_px=(1, 2, 30, 40), picture="AAAA")
    apply(out, verdict(dive, 1, label="tyre"), verdict(dive, 2, verdict="rejected", note="sponge"), drawn)
    return out


def test_an_export_holds_the_rejected_contacts_and_the_accepted_boxes(reviewed, tmp_path):
    assert export_review(reviewed, tmp_path / "export") == []
    assert [contact["verdict"] for contact in contacts(tmp_path / "export")] == ["accepted", None, None, "rejected"]
    coco = json.loads((tmp_path / "export" / "coco.json").read_bytes())
    assert coco["images"][0] == {"id": 1, "file_name": "0.jpg", "width": SIZE_PX[0], "height": SIZE_PX[1]}
    assert coco["categories"] == [{"id": 1, "name": "object"}, {"id": 2, "name": "tyre"}]
    boxes = [(box["image_id"], box["category_id"], box["bbox"]) for box in coco["annotations"]]
    assert boxes == [(1, 2, [480, 360, 240, 180]), (2, 1, [1, 2, 29, 38])]
    assert [label.box_px for label in read_boxes(tmp_path / "export" / "boxes.csv")] == [BOX_PX, (1, 2, 30, 40)]
    assert [row["class"] for row in rows(tmp_path / "export" / "boxes.csv")] == ["tyre", "object"]


def test_an_export_says_that_the_recording_has_moved_and_can_be_told_where_to(reviewed, tmp_path):
    moved = (tmp_path / "reef").rename(tmp_path / "moved")
    (remark,) = export_review(reviewed, tmp_path / "first")
    assert "no size or picture for 2 frames" in remark
    assert export_review(reviewed, tmp_path / "second", moved) == []


def test_feedback_can_be_kept_to_one_class(reviewed):
    review = read_feedback(reviewed)
    learned = [(judged.verdict, judged.label) for judged in of_classes(review, ["tyre"]) if judged.picture]
    assert learned == [("accepted", "tyre"), ("rejected", "")]
    with pytest.raises(ContactError, match="nothing was accepted as tire; the feedback's classes are: tyre"):
        of_classes(review, ["tire"])
