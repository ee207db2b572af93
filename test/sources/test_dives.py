from dataclasses import replace
from math import inf, nan

import pytest
from helpers import SHORT

from seafind_ros.core.errors import DiveError, MessageError
from seafind_ros.core.settings import Settings, TopicSettings
from seafind_ros.simulation import recording
from seafind_ros.sources.channels import ALTITUDE, CAMERA_INFO, COMPRESSED, FIX, IMAGE, ODOMETRY, RAW_TYPE, Message
from seafind_ros.sources.dive import open_dive
from seafind_ros.sources.messages import decode
from seafind_ros.sources.topics import assign


@pytest.fixture(scope="module")
def samples():
    return {
        channel.type: Message(channel, body)
        for _, channel, body in recording.messages(replace(SHORT, line_length_m=0.5))
    }


def changed(message, **fields):
    return decode(replace(message, body=replace(message.body, **fields)))


def test_readings_that_mean_no_reading(samples):
    fix, altitude, info = samples[FIX.type], samples[ALTITUDE.type], samples[CAMERA_INFO]
    assert all(len(decode(message)) == 1 for message in (fix, altitude, info))
    assert not any(changed(altitude, range=value) for value in (-1, 0, nan, inf, 50))
    assert not changed(fix, latitude=0, longitude=0)
    assert not changed(fix, latitude=nan)
    assert not changed(fix, status=replace(fix.body.status, status=-1))
    assert not changed(info, k=info.body.k * 0)


def test_impossible_messages_are_named(samples):
    with pytest.raises(MessageError, match="distortion model 'omni'"):
        changed(samples[CAMERA_INFO], distortion_model="omni")
    pose = samples[ODOMETRY.type].body.pose
    with pytest.raises(MessageError, match="impossible position"):
        changed(
            samples[ODOMETRY.type],
            pose=replace(pose, pose=replace(pose.pose, position=replace(pose.pose.position, y=nan))),
        )


def test_topics_are_found_by_type():
    types = {
        "/auv/cam_right/image_raw/compressed": COMPRESSED,
        "/auv/cam_right/camera_info": CAMERA_INFO,
        "/auv/cam_left/image_rect_color": IMAGE,
        "/auv/cam_left/image_raw/compressed": COMPRESSED,
        "/auv/cam_left/image_raw": IMAGE,
        "/auv/cam_left/camera_info": CAMERA_INFO,
        "/auv/depth/image_raw": IMAGE,
        "/ins/pose": ODOMETRY.type,
    }
    assert {channel.topic: topic for topic, channel in assign(types, TopicSettings()).items()} == {
        "stereo/left/image_raw": "/auv/cam_left/image_raw",
        "stereo/left/camera_info": "/auv/cam_left/camera_info",
        "stereo/right/image_raw/compressed": "/auv/cam_right/image_raw/compressed",
        "stereo/right/camera_info": "/auv/cam_right/camera_info",
        "odometry": "/ins/pose",
    }


def test_only_a_real_ambiguity_asks():
    types = {"/front/image": IMAGE, "/down/image": IMAGE}
    with pytest.raises(DiveError, match=r"/down/image, /front/image; choose one with --set topics\.left"):
        assign(types, TopicSettings())
    assert list(assign(types, TopicSettings(left="down/image"))) == ["/down/image"]
    with pytest.raises(DiveError, match="topics found: /chatter"):
        assign({"/chatter": "std_msgs/msg/String"}, TopicSettings())


def test_sidescan_topics():
    types = dict.fromkeys(("/sss/stbd", "/sss/port", "/multibeam/water_column"), RAW_TYPE)
    assert {topic: c.topic for topic, c in assign(types, TopicSettings()).items()} == {
        "/sss/port": "sidescan/port",
        "/sss/stbd": "sidescan/starboard",
    }
    types["/sss/port_hf"] = RAW_TYPE
    with pytest.raises(DiveError, match=r"topics\.sidescan"):
        assign(types, TopicSettings())
    assert list(assign(types, TopicSettings(sidescan="/sss/port_hf, /sss/stbd"))) == ["/sss/port_hf", "/sss/stbd"]


def test_a_bag_opens_as_a_folder_or_a_bare_file(short_bag):
    counts = {open_dive(path, Settings()).frame_count for path in (short_bag, *short_bag.glob("*.mcap"))}
    assert counts == {11}


def test_folders_are_read_in_natural_order(tmp_path):
    for name in ("10.tif", "2.JPG", "é 1.png", "1.tif", "._1.tif", "Thumbs.db"):
        (tmp_path / name).write_bytes(b"x")
    assert [frame.name for frame in open_dive(tmp_path, Settings()).records(pytest.fail)] == [
        "1.tif",
        "2.JPG",
        "10.tif",
        "é 1.png",
    ]
