"""Writes config/seafind.yaml and docs/settings.md from the settings schema."""

import json
import textwrap
from collections.abc import Iterator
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
    last_group = ""
    for name, field in (*fields(NodeSettings), *fields(Settings)):
        group, _, leaf = name.rpartition(".")
        settled = any(other.default is not None for key, other in fields(Settings) if key.startswith(f"{group}."))
        if group != last_group and settled:
            yield f"\n    {group}:"
        elif group != last_group:
            yield ""
        last_group, indent = group, " " * (6 if settled else 4)
        yield textwrap.fill(field.description or "", 116, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}# ")
        # ROS has no null, and refuses a group with nothing in it.
        value = json.dumps(field.examples[0] if field.examples else field.default)
        yield f"{indent}{'# ' * (field.default is None)}{leaf if settled else name}: {value}"


def allowed(field: FieldInfo) -> str:
    bounds = [
        f"{sign} {getattr(rule, key)}" for rule in field.metadata for key, sign in BOUNDS.items() if hasattr(rule, key)
    ]
    words = [choice for choice in get_args(field.annotation) if isinstance(choice, str)]
    return ", ".join(bounds + words + [f"like {example}" for example in field.examples or []])


def texts() -> dict[Path, str]:
    rows = [
        f"| `{name}` | {'not set' if field.default is None else f'`{json.dumps(field.default)}`'} | {allowed(field)} "
        f"| {'Nodes only. ' * ('.' not in name)}{'*Live.* ' * (name in LIVE)}"
        f"{(field.description or '').translate(ESCAPES)} |\n"
        for name, field in (*fields(NodeSettings), *fields(Settings))
    ]
    return {
        ROOT / "config/seafind.yaml": "\n".join(config_lines()) + "\n",
        ROOT / "docs/settings.md": PAGE + "".join(rows),
    }


if __name__ == "__main__":
    for path, text in texts().items():
        path.write_text(text, encoding="utf-8")
