import fcntl
import os
import shutil
from pathlib import Path

from seafind_ros.core.process import tune_process

tune_process()
# Before anything starts ROS: no traffic leaves this machine, and no other run or xdist worker is heard.
WORKER = os.environ.get("PYTEST_XDIST_WORKER")
DOMAIN = os.getppid() + int(WORKER.removeprefix("gw")) if WORKER else os.getpid()
os.environ |= {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_DOMAIN_ID": str(1 + DOMAIN % 100)}
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # torch's idle threads would spin on another worker's core
if os.environ.get("ROS_DISTRO") == "humble":
    os.environ["ROS_LOCALHOST_ONLY"] = "1"

import hypothesis
import pytest
from helpers import GONE, SHORT, STAYS, sonar_survey

from seafind_ros.replay import build_baseline
from seafind_ros.simulation.recording import write_bag

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("SEAFIND_DATA"):
        pytest.skip("SEAFIND_DATA does not name the benchmark data")
    return Path(os.environ["SEAFIND_DATA"])


@pytest.fixture(scope="session")
def built_once(tmp_path_factory):
    """Gives a folder that `build` has filled, in whichever worker asked first. Tests only read it."""
    shared = tmp_path_factory.getbasetemp().parent if WORKER else tmp_path_factory.getbasetemp()

    def built(name, build):
        folder, done = shared / name, shared / f"{name}.done"
        with (shared / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not done.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                build(folder)
                done.touch()
        return folder

    return built


@pytest.fixture(scope="session")
def short_bag(built_once):
    return built_once("short", lambda folder: write_bag(SHORT, folder / "dive")) / "dive"


@pytest.fixture(scope="session")
def baseline(built_once):
    def build(folder):
        write_bag(sonar_survey((*STAYS, GONE), seed=1), folder / "bag")
        build_baseline([folder / "bag"], folder / "baseline")

    return built_once("earlier", build) / "baseline"


@pytest.fixture(scope="session")
def survey_baseline(data, built_once):
    def build(folder):
        build_baseline([data / "sidescan/survey/before.xtf"], folder / "baseline")

    return built_once("survey", build) / "baseline"
