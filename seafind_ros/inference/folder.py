"""A model folder: a manifest, two ONNX graphs and a density. Nothing in it is code or a pickle."""

import json
from pathlib import Path

from pydantic import BaseModel, Field

from seafind_ros.errors import ModelError

FORMAT_VERSION = 1
GENERAL_MODEL = Path(__file__).parent.parent / "models" / "general"
MANIFEST, ENCODER, DECODER, DENSITY = "model.json", "encoder.onnx", "decoder.onnx", "density.npz"


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    input_px: tuple[int, int]
    tail_scale: float = Field(gt=0)  # the rise in score that makes a false alarm e times rarer
    backbone: str
    trained_on: list[str]
    steps: int


def read_manifest(folder: Path) -> Manifest:
    if not folder.is_dir():
        raise ModelError(f"the model folder {folder} does not exist")
    if missing := [name for name in (MANIFEST, ENCODER, DECODER, DENSITY) if not (folder / name).is_file()]:
        raise ModelError(f"{folder} is not a model folder: it has no {', '.join(missing)}")
    try:
        content = json.loads((folder / MANIFEST).read_bytes())
        if (version := content["format_version"]) != FORMAT_VERSION:
            raise ModelError(f"{folder} has model format {version}; this seafind reads format {FORMAT_VERSION}")
        return Manifest.model_validate(content)
    except (ValueError, KeyError, TypeError) as error:
        raise ModelError(f"{folder / MANIFEST} is damaged") from error
