import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import cv2
import psutil
import pytest
from helpers import SHORT, contacts, errors_m, seafind

from seafind_ros.campaign import DONE, Job, run_campaign
from seafind_ros.core.errors import OutputError
from seafind_ros.core.settings import Settings
from seafind_ros.outputs.ownership import claimed
from seafind_ros.simulation.recording import write_bag
from seafind_ros.simulation.survey import Scenery, Target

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
    assert done.returncode == 1
    assert "dive broken: cannot read the bag" in done.stderr
    assert_merged(tmp_path / "out")
    assert "it was not searched" in (tmp_path / "out/report.html").read_text(encoding="utf-8")

    kept = (tmp_path / "out/dives/dive/contacts.geojson").read_bytes()
    (tmp_path / "out/dives/second/done.json").unlink()  # as an interruption leaves it
    done = seafind("run", short_bag, other_bag, "-o", tmp_path / "out")
    assert done.returncode == 0
    assert "1 dives were done already" in done.stderr
    assert (tmp_path / "out/dives/dive/contacts.geojson").read_bytes() == kept
    assert_merged(tmp_path / "out")


@pytest.fixture(scope="module")
def small_campaign(tmp_path_factory):
    """Two dives of one unplaced picture each, which lie under the campaign's own folder, and what it printed."""
    folder = tmp_path_factory.mktemp("small")
    (folder / "one").mkdir()
    cv2.imwrite(
        str(folder / "one/1.png"), Scenery(SHORT).photograph(SHORT.map_from_body(0) @ SHORT.body_from_camera(0))
    )
    (folder / "empty").mkdir()
    return folder, seafind("run", folder / "one", folder / "empty", "-o", folder).stderr


def test_a_campaign_prints_its_dives_remarks(small_campaign):
    assert "dive one: 1 boxes are in pixels only" in small_campaign[1]


def test_a_dive_that_was_done_already_still_has_its_remarks(small_campaign):
    folder, _ = small_campaign
    campaign = run_campaign([folder / "one"], folder)
    assert campaign.resumed == 1
    assert "pixels only" in " ".join(campaign.remarks["one"])


def test_a_later_dive_of_the_same_name_joins_the_site_beside_the_first(small_campaign, tmp_path):
    name, site = os.fsdecode(b"r\xe9cif"), tmp_path / "site"  # as an old archive spells it
    first, second = (shutil.copytree(small_campaign[0] / "one", tmp_path / year / name) for year in ("2025", "2026"))
    assert seafind("run", first, "--site", "-o", site).returncode == 0
    (before,) = contacts(site)
    assert seafind("run", second, "-o", site).returncode == 0
    assert len(list(site.glob("dives/*/dive.sqlite"))) == 2
    assert before in contacts(site)
    assert run_campaign([second, first], site).resumed == 2


@pytest.mark.parametrize("damaged", ["done.json", "dive.sqlite"])
def test_a_dive_whose_record_is_damaged_is_not_done(small_campaign, tmp_path, damaged):
    folder = shutil.copytree(small_campaign[0] / "dives/one", tmp_path / "one")
    job = Job(tmp_path, folder, None, None, None, Settings(), json.loads((folder / DONE).read_bytes())["fingerprint"])
    assert job.done()
    (folder / damaged).write_bytes(b"")
    assert job.done() is None


@pytest.mark.parametrize("name", ["contacts.csv", "dives/one/frames.csv", "dives/one/done.json"])
def test_a_campaign_leaves_the_users_own_file_alone(tmp_path, name):
    own = tmp_path / name
    own.parent.mkdir(parents=True, exist_ok=True)
    own.write_text("mine")
    with pytest.raises(OutputError, match=f"did not write {own}"):
        run_campaign([tmp_path / "one", tmp_path / "two"], tmp_path)
    assert own.read_text() == "mine"


def test_a_campaigns_busy_folder_is_refused(tmp_path):
    with claimed(tmp_path, ()), pytest.raises(OutputError, match=f"{tmp_path} is in use"):
        run_campaign([tmp_path / "one", tmp_path / "two"], tmp_path)


def test_a_killed_campaign_ends_its_worker_and_leaves_no_report(small_campaign, short_bag, other_bag, tmp_path):
    shutil.copy(small_campaign[0] / "report.html", tmp_path)
    command = [sys.executable, "-m", "seafind_ros.cli", "run", short_bag, other_bag, "--jobs", "1", "-o", tmp_path]
    campaign = psutil.Popen(command, stdout=subprocess.PIPE)
    while not any(tmp_path.glob("dives/*/dive.sqlite")):
        assert campaign.poll() is None
        time.sleep(0.01)
    children = campaign.children()
    campaign.kill()
    try:
        campaign.communicate(timeout=HANG_S)  # the workers share its output, which closes when the last has ended
    finally:
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()
    assert children
    assert not (tmp_path / "report.html").exists()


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
