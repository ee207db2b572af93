"""Model folders: a manifest, ONNX graphs and arrays. Nothing in one is code or a pickle."""

import json
from pathlib import Path
from typing import ClassVar, TypeVar

from pydantic import BaseModel, Field

from seafind_ros.errors import ModelError

FORMAT_VERSION = 1
GENERAL_MODEL, SIDESCAN_MODEL = (Path(__file__).parent.parent / "models" / name for name in ("general", "sidescan"))
MANIFEST = "model.json"
ENCODER, QUANTISED, DECODER, DENSITY = "encoder.onnx", "encoder.int8.onnx", "decoder.onnx", "density.npz"
PIXEL_VAE = "pixel_vae.onnx"
ALIGNER, CHANGES, OBJECTS = "lku_net.onnx", "changes.onnx", "objects.onnx"
QUANTISED_SONAR = {CHANGES: "changes.int8.onnx", OBJECTS: "objects.int8.onnx"}


class Manifest(BaseModel):
    files: ClassVar[tuple[str, ...]]
    format_version: int = FORMAT_VERSION
    trained_on: list[str]
    steps: int


class CameraManifest(Manifest):
    files = (ENCODER, QUANTISED, DECODER, DENSITY)
    input_px: tuple[int, int]
    backbone: str


class PixelManifest(Manifest):
    files = (PIXEL_VAE,)
    latent_size: int
    error_level: float = Field(gt=0)  # above which a pixel belongs to a region


class SonarManifest(Manifest):
    files = (ALIGNER, CHANGES, OBJECTS, *QUANTISED_SONAR.values())


M = TypeVar("M", bound=Manifest)


def read_manifest(folder: Path, kind: type[M]) -> M:
    if not folder.is_dir():
        raise ModelError(f"the model folder {folder} does not exist")
    if missing := [name for name in (MANIFEST, *kind.files) if not (folder / name).is_file()]:
        raise ModelError(f"{folder} is not a model folder for this sensor and method: it has no {', '.join(missing)}")
    try:
        content = json.loads((folder / MANIFEST).read_bytes())
        if (version := content["format_version"]) != FORMAT_VERSION:
            raise ModelError(f"{folder} has model format {version}; this seafind reads format {FORMAT_VERSION}")
        return kind.model_validate(content)
    except (ValueError, KeyError, TypeError) as error:
        raise ModelError(f"{folder / MANIFEST} is damaged") from error


def write_manifest(folder: Path, manifest: Manifest) -> None:
    (folder / MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
