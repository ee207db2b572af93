"""Reads settings from YAML. Launch files import this, under a Python that has only ROS and PyYAML."""

from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from seafind_ros.core.errors import SettingsError


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, whose first value YAML would drop in silence."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:  # noqa: FBT001, FBT002
        keys = [key.value for key, _ in node.value]
        if repeated := [key for key in keys if keys.count(key) > 1]:
            raise yaml.YAMLError(f"{repeated[0]} is given twice")
        return super().construct_mapping(node, deep)


def read_yaml(text: str | bytes, source: str) -> dict[str, Any]:
    """Dotted settings from plain YAML, or from a ROS parameter file with a section for each node."""
    try:
        tree = yaml.load(text, _Loader) or {}  # noqa: S506 (a SafeLoader)
    except yaml.YAMLError as error:
        raise SettingsError(f"{source} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(tree, dict):
        raise SettingsError(f"{source} should hold lines of the form 'name: value'")
    return {name.rpartition("ros__parameters.")[2]: value for name, value in flattened(tree, "")}


def flattened(tree: Mapping[Any, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value
