"""The VAE at run time, through ONNX Runtime."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from seafind_ros.arrays import Array
from seafind_ros.camera.density import Density
from seafind_ros.camera.pictures import without_rim
from seafind_ros.inference import folder
from seafind_ros.inference.session import Session
from seafind_ros.settings import InferenceSettings

LEAST_SEABED = 0.1  # share of a frame


@dataclass(frozen=True)
class Patches:
    """A frame as a grid of patches."""

    features: Array  # rows x columns x channels, from the backbone
    latent: Array
    residual: Array  # what the decoder could not rebuild of the features
    error: Array  # rows x columns: the residual's weighted energy, as log odds of an artefact

    @property
    def vectors(self) -> Array:
        """What the density is over, a row for each patch. The latent alone would discard the anomaly."""
        return np.concatenate([self.latent, self.residual], axis=2).reshape(self.error.size, -1)


class Vae:
    def __init__(self, path: Path, input_px: tuple[int, int], settings: InferenceSettings) -> None:
        self._input_px = input_px
        self._encoder, self._decoder = (Session(path / name, settings) for name in (folder.ENCODER, folder.DECODER))
        self.provider = self._encoder.provider
        self.digest = self._encoder.digest[:32] + self._decoder.digest[:32]

    def __call__(self, picture: Array) -> Patches:
        upright = picture.shape[0] > picture.shape[1]  # laid on its side, it is squashed less
        image = cv2.resize(cv2.transpose(picture) if upright else picture, self._input_px, interpolation=cv2.INTER_AREA)
        features, latent = self._encoder(image=without_rim(image)[None])
        residual, error = self._decoder(latent=latent, features=features)
        features, latent, residual, error = (
            grid[0].transpose((2, 1, 0) if upright else (1, 2, 0)) for grid in (features, latent, residual, error)
        )
        return Patches(features, latent, residual, error[..., 0])


def anomaly_map(error: Array, vectors: Array, density: Density) -> Array:
    """The VAE's error, plus how much less likely each patch is than the seabed around it."""
    surprise = density.surprise(vectors).reshape(error.shape)
    # Against the frame's own seabed, a new habitat is no alarm. An object that fills the view leaves none.
    seabed = surprise[error < 0]
    return np.asarray(
        error + surprise - (np.median(seabed) if seabed.size > LEAST_SEABED * error.size else 0), np.float32
    )
