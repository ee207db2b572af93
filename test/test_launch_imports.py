"""`ros2` from apt runs under the system's Python, which has none of the product's libraries."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
ROS = {"launch", "launch_ros"}
IMPORT = """
import importlib, sys
before = set(sys.modules)
for name in sys.argv[1:]:
    importlib.import_module(name)
loaded = {name.partition(".")[0] for name in set(sys.modules) - before if getattr(sys.modules[name], "__file__", None)}
print(*sorted(loaded - sys.stdlib_module_names))
"""


@pytest.mark.parametrize("file", sorted((ROOT / "launch").glob("*.launch.py")), ids=lambda file: file.name)
def test_a_launch_file_needs_only_ros_and_pyyaml(file):
    nodes = list(ast.walk(ast.parse(file.read_bytes())))
    names = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    names += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    others = [name for name in names if name.partition(".")[0] not in ROS]
    done = subprocess.run([sys.executable, "-c", IMPORT, *others], capture_output=True, text=True, check=True)
    assert set(done.stdout.split()) <= {"seafind_ros", "yaml"}
