import os
import signal
import socket
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import SHORT, contacts, errors_m, seafind

from seafind_ros.simulation.recording import write_bag
from seafind_ros.simulation.survey import Target

HANG_S = 900
OTHER = replace(SHORT, targets=(SHORT.targets[1], Target("disc", 1.4, 0.3, 0.2)), seed=3, bias_m=(0.1, 0.1))


@pytest.fixture(scope="module")
def other_bag(tmp_path_factory):
    path = tmp_path_factory.mktemp("other") / "second"
    write_bag(OTHER, path)
    return path


def assert_merged(folder):
    found = contacts(folder)
    assert sorted(len(contact["merged_ids"]) for contact in found) == [1, 1, 2]
    assert max(errors_m(SHORT, found) + errors_m(OTHER, found)) < 0.2


def test_dives_merge_past_a_broken_one_and_resume(short_bag, other_bag, tmp_path):
    (tmp_path / "broken.mcap").write_text("junk")
    done = seafind("run", short_bag, tmp_path / "broken.mcap", other_bag, "-o", tmp_path / "out")
    assert (done.returncode, "dive broken: cannot read the bag" in done.stderr) == (1, True)
    assert_merged(tmp_path / "out")
    assert "it was not searched" in (tmp_path / "out/report.html").read_text(encoding="utf-8")

    kept = (tmp_path / "out/dives/dive/contacts.geojson").read_bytes()
    (tmp_path / "out/dives/second/done.json").unlink()  # as an interruption leaves it
    done = seafind("run", short_bag, other_bag, "-o", tmp_path / "out")
    assert (done.returncode, "1 dives were done already" in done.stderr) == (0, True)
    assert (tmp_path / "out/dives/dive/contacts.geojson").read_bytes() == kept
    assert_merged(tmp_path / "out")
    done = seafind("run", short_bag, other_bag, "-o", tmp_path / "out", "--set", "camera.min_size_m=0.1")
    assert (done.returncode, done.stderr) == (0, "")


def test_a_dask_cluster_that_loses_a_worker_in_mid_job(short_bag, other_bag, tmp_path):
    distributed = pytest.importorskip("distributed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address, dask = f"tcp://127.0.0.1:{port}", [Path(sys.executable).with_name("dask")]
    quiet = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    commands = [
        [*dask, "scheduler", "--port", str(port), *quiet],
        *[[*dask, "worker", address, "--nthreads", "1", "--no-nanny", *quiet]] * 2,
        [sys.executable, "-m", "seafind_ros.cli", "run", short_bag, other_bag, "-o", tmp_path, "--scheduler", address],
    ]
    processes = [subprocess.Popen(command, stderr=subprocess.DEVNULL, cwd=tmp_path) for command in commands[:3]]
    try:
        with distributed.Client(address, timeout=HANG_S) as client:
            client.wait_for_workers(2, timeout=HANG_S)
            ids = client.run(os.getpid)
            processes.append(subprocess.Popen(commands[3]))
            while not any(tmp_path.glob("dives/*/dive.sqlite")):
                assert processes[-1].poll() is None
                time.sleep(0.01)
            tasks = client.processing()
            busiest = max(tasks, key=lambda worker: len(tasks[worker]))
            os.kill(ids[busiest], signal.SIGKILL)
        assert processes[-1].wait(HANG_S) == 0
    finally:
        for process in processes:
            process.kill()
            process.wait()
    assert_merged(tmp_path)
