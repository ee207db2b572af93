"""One dive in every form of bag."""

import shutil
import sqlite3
from contextlib import closing

import pytest
import zstandard
from helpers import SHORT, contacts, errors_m, rewritten, seafind
from rosbags import rosbag1, rosbag2
from rosbags.convert import convert
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin
from rosbags.typesys import Stores

from seafind_ros.core.errors import DiveError
from seafind_ros.core.records import Frame, Mount, Odometry
from seafind_ros.core.settings import Settings
from seafind_ros.replay import replay
from seafind_ros.simulation.recording import write_messages
from seafind_ros.sources.bag import typestore
from seafind_ros.sources.channels import ALTITUDE, MOUNTS
from seafind_ros.sources.dive import open_dive
from seafind_ros.sources.messages import decode
from seafind_ros.sources.salvage import salvaged


def summary(path):
    dive, found = open_dive(path, Settings()), []
    for record in (record for _, message in dive.messages() for record in decode(message)):
        content = (
            record.decode().pixels.sum()
            if isinstance(record, Frame)
            else record.position_m[0]
            if isinstance(record, Odometry)
            else 0
        )
        found.append((0 if isinstance(record, Mount) else record.stamp_ns, type(record).__name__, content))
    return sorted(found), dive.remarks


@pytest.fixture(scope="module")
def clean(short_bag):
    return summary(short_bag)[0]


def copied(source, path, plugin=StoragePlugin.MCAP, mode=None, keep=lambda *_: True):
    writer = rosbag2.Writer(path, version=8, storage_plugin=plugin)
    if mode:
        writer.set_compression(mode, CompressionFormat.ZSTD)
    with rosbag2.Reader(source) as reader, writer:
        own = {
            c.id: writer.add_connection(c.topic, c.msgtype, typestore=typestore(Stores.ROS2_JAZZY))
            for c in reader.connections
        }
        for index, (connection, time_ns, raw) in enumerate(reader.messages()):
            if keep(index):
                writer.write(own[connection.id], time_ns, raw)
    return path


def ros1(source, path, compression=None):
    convert([source], path.with_suffix(".bag"), None, None, compression, "file", None, None, (), (), (), ())
    return path.with_suffix(".bag")


FORMS = {
    "mcap": copied,
    "sqlite3": lambda source, path: copied(source, path, StoragePlugin.SQLITE3),
    "zstd by file": lambda source, path: copied(source, path, StoragePlugin.SQLITE3, CompressionMode.FILE),
    "zstd by message": lambda source, path: copied(source, path, StoragePlugin.SQLITE3, CompressionMode.MESSAGE),
    "zstd chunks": lambda source, path: copied(source, path, mode=CompressionMode.STORAGE),
    "ROS 1": ros1,
    "ROS 1, lz4": lambda source, path: ros1(source, path, "lz4"),
    "ROS 1, bz2": lambda source, path: ros1(source, path, "bz2"),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_whole_and_cut_off(short_bag, clean, tmp_path, form):
    path = FORMS[form](short_bag, tmp_path / "bag")
    assert summary(path) == (clean, [])

    if path.is_dir():
        (path / "metadata.yaml").unlink()
    (file,) = path.iterdir() if path.is_dir() else [path]
    assert summary(file)[0] == clean
    file.write_bytes(file.read_bytes()[: int(0.8 * file.stat().st_size)])
    found, (remark,) = summary(path)
    assert set(found) < set(clean)
    assert len(found) > 0.55 * len(clean)
    assert "was cut off" in remark


def test_a_split_bag_with_a_blank_storage_id_and_mounts_only_in_its_first_part(short_bag, clean, tmp_path):
    (tmp_path / "bag").mkdir()
    for number, keep in ((2, lambda index: index < 70), (10, lambda index: index >= 70)):
        (file,) = copied(short_bag, tmp_path / str(number), keep=keep).glob("*.mcap")
        file.rename(tmp_path / f"bag/bag_{number}.mcap")
    (tmp_path / "bag/metadata.yaml").write_text("rosbag2_bagfile_information:\n  storage_identifier: ''\n")
    assert summary(tmp_path / "bag") == (clean, [])


def test_humbles_sqlite_without_definitions_beside_a_vendors_type(short_bag, clean, tmp_path):
    (file,) = copied(short_bag, tmp_path / "bag", StoragePlugin.SQLITE3).glob("*.db3")
    with closing(sqlite3.connect(file)) as db, db:
        db.execute("DELETE FROM message_definitions")
        db.execute("UPDATE schema SET schema_version = 3")
        db.execute("INSERT INTO topics VALUES (99, '/battery', 'vendor/msg/Cell', 'cdr', '', '')")
        db.execute("INSERT INTO messages VALUES (9999, 99, 1, x'00010000')")
        # Humble's Range has no variance.
        db.execute(
            "UPDATE messages SET data = substr(data, 1, length(data) - 4) "
            "WHERE topic_id = (SELECT id FROM topics WHERE type = ?)",
            [ALTITUDE.type],
        )
    assert summary(file.parent) == (clean, [])


def test_messages_that_a_power_loss_left_in_sqlites_log(short_bag, clean, tmp_path):
    (file,) = copied(short_bag, tmp_path / "bag", StoragePlugin.SQLITE3).glob("*.db3")
    with closing(sqlite3.connect(file)) as db:
        rows = db.execute("SELECT * FROM messages WHERE id > 50").fetchall()
        db.executescript("DELETE FROM messages WHERE id > 50; PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0")
        db.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", rows)
        db.commit()
        shutil.copytree(file.parent, tmp_path / "crashed")
    assert summary(tmp_path / "crashed")[0] == clean


def test_a_cut_bag_runs_with_a_warning(short_bag, tmp_path):
    (file,) = short_bag.glob("*.mcap")
    with zstandard.open(tmp_path / "cut.mcap.zstd", "wb") as packed:
        packed.write(file.read_bytes()[: int(0.9 * file.stat().st_size)])
    done = seafind("run", tmp_path / "cut.mcap.zstd", "-o", tmp_path / "out")
    assert done.returncode == 0
    assert "was cut off" in done.stderr
    assert len(contacts(tmp_path / "out")) == 2


def test_without_mounts_it_says_which_are_assumed_and_settings_supply_them(tmp_path):
    write_messages(rewritten(SHORT, lambda *entry: [entry] * (entry[1] != MOUNTS)), tmp_path / "bag")
    assert "the camera is assumed to lie square" in " ".join(replay(tmp_path / "bag", tmp_path / "a").remarks)
    done = seafind("run", tmp_path / "bag", "-o", tmp_path / "b", "--set", "mounts.camera=[0.4, 0.05, -0.15, 0, 0, 0]")
    assert "camera is assumed" not in done.stderr
    assert max(errors_m(SHORT, contacts(tmp_path / "b"))) < 0.05


@pytest.mark.parametrize(
    "name",
    ["ros1/example.bag", "ros1/example-lz4.bag", "ros1/example-bz2.bag", "ros2/mcap/talker", "ros2/sqlite3/talker"],
)
def test_bags_from_other_writers_are_read_whole_and_cut(data, tmp_path, name):

    path = data / "formats" / name
    with pytest.raises(DiveError, match=r"topics found: .*/rosout \("):
        open_dive(path, Settings())
    file = next(path.glob("talker.*")) if path.is_dir() else path
    with (rosbag2 if path.is_dir() else rosbag1).Reader(file) as reader:
        expected = sorted((connection.topic, time_ns, bytes(raw)) for connection, time_ns, raw in reader.messages())
    assert sorted((topic.name, time_ns, raw) for topic, time_ns, raw in salvaged(file)) == expected
    (tmp_path / file.name).write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    assert {(topic.name, time_ns, raw) for topic, time_ns, raw in salvaged(tmp_path / file.name)} <= set(expected)
