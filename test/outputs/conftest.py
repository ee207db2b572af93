import shutil

import pytest

from seafind_ros.replay import build_baseline, replay
from seafind_ros.simulation.demo import write_dives


@pytest.fixture(scope="session")
def demo_results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    earlier, dive = write_dives(folder)
    build_baseline([earlier], folder / "baseline")
    return replay(dive, folder / "out", baseline=folder / "baseline").output


@pytest.fixture
def results(demo_results, tmp_path):
    return shutil.copytree(demo_results, tmp_path / "out")
