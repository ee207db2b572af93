"""The VAE at run time, through ONNX Runtime."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from seafind_ros.arrays import Array
from seafind_ros.camera.density import Density
from seafind_ros.camera.pictures import without_rim
from seafind_ros.errors import ModelError
from seafind_ros.inference import folder
from seafind_ros.inference.session import Session
from seafind_ros.settings import InferenceSettings

LEAST_SEABED = 0.1  # share of a frame


@dataclass(frozen=True)
class Code:
    """What the encoder makes of a picture. It does not depend on the dive so far."""

    features: Array
    latent: Array
    upright: bool  # if so, the picture was laid on its side, where it is squashed less


@dataclass(frozen=True)
class Patches:
    """A frame as rows and columns of patches."""

    vectors: Array  # latent and residual, which the density is over
    error: Array  # the residual's weighted energy, as log odds of an artefact
    surprise: Array  # log of the squared Mahalanobis distance, by dimension: about 0 on familiar seabed

    @property
    def anomaly(self) -> Array:
        """The VAE's error, plus how much less likely each patch is than the seabed around it."""
        # Against the frame's own seabed, a new habitat is no alarm. An object that fills the view leaves none.
        seabed = self.surprise[self.error < 0]
        usual = np.median(seabed) if seabed.size > LEAST_SEABED * self.error.size else 0
        return np.ascontiguousarray(self.error + self.surprise - usual, np.float32)


class Vae:
    def __init__(self, path: Path, input_px: tuple[int, int], settings: InferenceSettings, gpu_batch: int = 1) -> None:
        self.input_px = input_px
        self._encoder = Session(path / folder.ENCODER, settings, quantised=path / folder.QUANTISED, gpu_batch=gpu_batch)
        self._decoder = Session(path / folder.DECODER, settings)
        self.provider, self.batch = self._encoder.provider, self._encoder.batch
        graphs = (folder.ENCODER, folder.QUANTISED, folder.DECODER)
        self.digest = hashlib.sha256(b"".join((path / name).read_bytes() for name in graphs)).hexdigest()

    @property
    def trouble(self) -> str:
        return self._encoder.trouble or self._decoder.trouble

    def encode(self, pictures: Sequence[Array]) -> list[Code]:
        codes, images = [], np.zeros((self.batch, *self.input_px[::-1], 3), np.uint8)
        for start in range(0, len(pictures), self.batch):
            uprights = [picture.shape[0] > picture.shape[1] for picture in pictures[start : start + self.batch]]
            for image, picture, upright in zip(images, pictures[start:], uprights, strict=False):
                laid = cv2.transpose(picture) if upright else picture
                image[:] = without_rim(cv2.resize(laid, self.input_px))  # decoding has brought it near this size
            features, latents = self._encoder(image=images)
            codes += [Code(features[[index]], latents[[index]], upright) for index, upright in enumerate(uprights)]
        return codes

    def score(self, code: Code, density: Density) -> Patches:
        vectors, error, surprise = self._decoder(
            latent=code.latent,
            features=code.features,
            mean=density.mean.astype(np.float32),
            whitening=density.whitening,
        )
        if not np.isfinite(error.sum() + surprise.sum()):  # the density must never learn it
            raise ModelError("the model gave NaN")
        grids = vectors.reshape(*error.shape, -1), error, surprise
        return Patches(*(grid.swapaxes(0, 1) if code.upright else grid for grid in grids))

    def __call__(self, picture: Array, density: Density) -> Patches:
        return self.score(self.encode([picture])[0], density)
