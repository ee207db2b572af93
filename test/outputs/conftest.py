import shutil

import pytest

from seafind_ros.replay import build_baseline, replay
from seafind_ros.simulation.demo import write_dives


@pytest.fixture(scope="session")
def demo_results(built_once):
    def build(folder):
        earlier, dive = write_dives(folder)
        build_baseline([earlier], folder / "baseline")
        replay(dive, folder / "out", baseline=folder / "baseline")

    return built_once("demo", build) / "out"


@pytest.fixture
def results(demo_results, tmp_path):
    return shutil.copytree(demo_results, tmp_path / "out")
