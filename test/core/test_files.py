import errno
import os
import subprocess
import sys

import pytest

from seafind_ros.core.files import new_folder, replacing, whole, write_whole

KILLED_WRITER = """
import os, pathlib, sys
from seafind_ros.core.files import whole
with whole(pathlib.Path(sys.argv[1])) as partial:
    partial.write_text("half")
    os._exit(1)
"""


def test_two_writers_of_one_file_do_not_disturb_each_other(tmp_path):
    path = tmp_path / "density.npz"
    with whole(path) as partial:
        partial.write_bytes(b"slow")
        write_whole(path, b"quick")
        assert path.read_bytes() == b"quick"
    assert path.read_bytes() == b"slow"
    assert list(tmp_path.iterdir()) == [path]


def test_the_next_writer_removes_what_a_killed_one_left(tmp_path):
    subprocess.run([sys.executable, "-c", KILLED_WRITER, tmp_path / "one"], check=False)
    assert [path.read_text() for path in tmp_path.glob(".*/one")] == ["half"]
    write_whole(tmp_path / "other", b"")
    assert list(tmp_path.iterdir()) == [tmp_path / "other"]


@pytest.mark.parametrize("writer", [whole, new_folder, lambda path: replacing(path, ["one"])])
def test_a_full_disk_is_reported_with_the_path(tmp_path, writer):
    with pytest.raises(OSError, match="No space left") as raised, writer(tmp_path / "result"):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))  # as write() raises it
    assert raised.value.filename == str(tmp_path / "result")
