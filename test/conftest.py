import os
from pathlib import Path

from seafind_ros.process import tune_process

tune_process()
# Before anything starts ROS: no traffic leaves this machine, and no other run is heard.
os.environ |= {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_DOMAIN_ID": str(1 + os.getpid() % 100)}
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
def short_bag(tmp_path_factory):
    path = tmp_path_factory.mktemp("short") / "dive"
    write_bag(SHORT, path)
    return path


@pytest.fixture(scope="session")
def baseline(tmp_path_factory):
    folder = tmp_path_factory.mktemp("earlier")
    write_bag(sonar_survey((*STAYS, GONE), seed=1), folder / "bag")
    build_baseline([folder / "bag"], folder / "baseline")
    return folder / "baseline"
