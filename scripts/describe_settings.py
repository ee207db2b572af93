"""Writes config/seafind.yaml and docs/settings.md from the settings schema."""

import json
import textwrap
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import get_args

from pydantic.fields import FieldInfo

from seafind_ros.core.settings import LIVE, NodeSettings, Settings, fields

ROOT = Path(__file__).parent.parent
BOUNDS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}
ESCAPES = str.maketrans({"*": "&ast;", "<": "&lt;"})
PAGE = """# Settings

One schema serves the nodes and the command line. An unknown or impossible setting is an error that names it.

- Live: copy [config/seafind.yaml](../config/seafind.yaml), edit it, and pass it as `params_file:=`. A node reads
  its parameters when it is configured. Those marked *Live* can change while it runs. In a list, ROS wants every
  number written alike: `0.0`, not `0`.
- Offline: `--config FILE` takes the same file, or plain YAML without the `ros__parameters` lines.
  `--set camera.min_size_m=0.2` overrides one setting.

Each dive's folder gets a `settings.yaml` with the values that were used. `make settings` rewrites this page.

| setting | default | range | meaning |
|---|---|---|---|
"""


def config_lines() -> Iterator[str]:
    yield "# Every setting at its default. Pass a copy as params_file:= to a launch file, or as --config to seafind."
    yield "/**:\n  ros__parameters:"
    named = (*fields(NodeSettings), *fields(Settings))
    for group, members in groupby(named, key=lambda member: member[0].rpartition(".")[0]):
        own = dict(members)
        # ROS has no null, and refuses a group with nothing in it. So a group that is all unset gets no heading.
        has_heading = bool(group) and any(field.default is not None for field in own.values())
        if group:
            yield ""
        if has_heading:
            yield f"    {group}:"
        for name, field in own.items():
            if has_heading:
                yield from setting_lines(name.removeprefix(f"{group}."), field, " " * 6)
            else:
                yield from setting_lines(name, field, " " * 4)


def setting_lines(key: str, field: FieldInfo, indent: str) -> Iterator[str]:
    """A setting that has no default is shown as a comment, with its example."""
    comment = f"{indent}# "
    yield textwrap.fill(field.description or "", 116, initial_indent=comment, subsequent_indent=comment)
    value = json.dumps(field.examples[0] if field.examples else field.default)
    yield f"{comment if field.default is None else indent}{key}: {value}"


def allowed(field: FieldInfo) -> str:
    bounds = [
        f"{sign} {getattr(rule, key)}" for rule in field.metadata for key, sign in BOUNDS.items() if hasattr(rule, key)
    ]
    words = [choice for choice in get_args(field.annotation) if isinstance(choice, str)]
    return ", ".join(bounds + words + [f"like {example}" for example in field.examples or []])


def table_row(name: str, field: FieldInfo) -> str:
    default = "not set" if field.default is None else f"`{json.dumps(field.default)}`"
    meaning = (field.description or "").translate(ESCAPES)
    if name in LIVE:
        meaning = f"*Live.* {meaning}"
    if name in NodeSettings.model_fields:
        meaning = f"Nodes only. {meaning}"
    return f"| `{name}` | {default} | {allowed(field)} | {meaning} |\n"


def texts() -> dict[Path, str]:
    rows = [table_row(name, field) for name, field in (*fields(NodeSettings), *fields(Settings))]
    return {
        ROOT / "config/seafind.yaml": "\n".join(config_lines()) + "\n",
        ROOT / "docs/settings.md": PAGE + "".join(rows),
    }


if __name__ == "__main__":
    for path, text in texts().items():
        path.write_text(text, encoding="utf-8")
