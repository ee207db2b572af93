import shutil

import pytest
from visits import THREE, add_to_site


@pytest.fixture
def one_dive(built_once, tmp_path):
    """A site with the first of the three dives."""
    return shutil.copytree(built_once("site-one", lambda folder: add_to_site(folder, THREE[0])), tmp_path / "site")


@pytest.fixture
def two_dives(built_once, tmp_path):
    return shutil.copytree(built_once("site-two", lambda folder: add_to_site(folder, *THREE[:2])), tmp_path / "site")
