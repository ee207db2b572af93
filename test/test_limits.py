"""Input past a limit is refused by name, in a process with little memory."""

import resource
import shutil
import sqlite3
import struct
import subprocess
import sys
import zlib
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import rasterio
from helpers import STAYS, rewritten, seafind, sonar_survey

from seafind_ros.simulation.recording import write_messages
from seafind_ros.sources.channels import FIX, ODOMETRY, PINGS

SHORT_LINE = sonar_survey(STAYS, line_length_m=12)


def capped(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (900, 900))  # only against a hang

    command = [sys.executable, "-m", "seafind_ros.cli", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, preexec_fn=cap, check=False)


def assert_refused(done, message):
    assert done.returncode == 1
    faults = [line for line in done.stderr.splitlines() if not line.startswith("Note: ")]
    assert len(faults) == 1, done.stderr
    assert message in faults[0]


def test_a_huge_image(tmp_path):
    header = b"IHDR" + struct.pack(">IIBBBBB", 60_000, 60_000, 8, 2, 0, 0, 0)
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\x0d" + header + struct.pack(">I", zlib.crc32(header)))
    assert_refused(
        capped("run", tmp_path, "-o", tmp_path / "out"), "60000 x 60000 is over the limit of 200,000,000 pixels"
    )


def test_a_huge_ping(tmp_path):
    def huge(time_s, channel, body):
        if time_s >= 0.1:
            return []
        if channel == PINGS:
            body = replace(body, port=np.ones(2_000_000, np.float32))
        return [(time_s, channel, body)]

    write_messages(rewritten(SHORT_LINE, huge), tmp_path / "bag")
    assert_refused(capped("baseline", tmp_path / "bag", "-o", tmp_path / "out"), "2000000 samples a side")


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_a_huge_mosaic(tmp_path):
    tiles = {"tiled": True, "blockxsize": 4096, "blockysize": 4096, "sparse_ok": True}
    rasterio.open(tmp_path / "a.tif", "w", "GTiff", 400_000, 400_000, 1, dtype="uint8", **tiles).close()
    assert_refused(capped("compare", tmp_path / "a.tif", tmp_path / "a.tif", "-o", tmp_path / "out"), "over the limit")


def test_one_wild_position_allocates_no_continent(baseline, tmp_path):
    def wild(time_s, channel, body):
        if abs(time_s - 4) < 0.01 and channel == FIX:
            body = replace(body, latitude=10.0)
        elif abs(time_s - 6) < 0.01 and channel == ODOMETRY:
            body.pose.pose.position.x = 3e6
        return [(time_s, channel, body)]

    write_messages(rewritten(SHORT_LINE, wild), tmp_path / "bag")
    assert capped("run", tmp_path / "bag", "--baseline", baseline, "-o", tmp_path / "out").returncode == 0
    assert capped("baseline", tmp_path / "bag", "-o", tmp_path / "baseline").returncode == 0
    assert capped("mosaic", tmp_path / "baseline", "-o", tmp_path / "a.tif").returncode == 0
    with rasterio.open(tmp_path / "a.tif") as mosaic:
        assert max(mosaic.shape) < 1000
    assert_refused(capped("mosaic", baseline, "-o", tmp_path / "a.tif"), "exists already")


def test_doctor_passes_a_sound_vehicle_and_names_what_is_not(baseline, tmp_path, monkeypatch):
    monkeypatch.setenv("FASTRTPS_DEFAULT_PROFILES_FILE", str(Path(__file__).parents[1] / "config/fastdds.xml"))
    done = seafind("doctor", "--baseline", baseline, "-o", tmp_path, "--set", "inference.provider=cpu")
    assert done.returncode == 0
    for text in ("ms a searched frame on cpu", "tiles over", "GB free"):
        assert text in done.stdout
    assert "large frames would be late" not in done.stdout

    monkeypatch.delenv("FASTRTPS_DEFAULT_PROFILES_FILE")
    damaged, newer = (shutil.copytree(baseline, tmp_path / name) / "baseline.sqlite" for name in ("damaged", "newer"))
    with closing(sqlite3.connect(damaged)) as db, closing(sqlite3.connect(newer)) as other:
        db.executescript("UPDATE tiles SET png = x'00'")
        other.executescript("PRAGMA user_version = 2")
    for path, message in ((damaged, "is damaged"), (newer, "has baseline format 2")):
        done = seafind("doctor", "--baseline", path.parent, "--model", tmp_path)
        assert done.returncode == 1
        assert done.stderr == "seafind: not ready: camera model, baseline\n"
        assert f"{path} {message}" in done.stdout
        assert "large frames would be late" in done.stdout
