"""The fine VAE, on a ResNet's features at every 8 pixels. It knows rigid shapes, and draws their outlines closely."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from seafind_ros.camera.density import Gaussian
from seafind_ros.core.arrays import Array
from seafind_ros.core.settings import InferenceSettings
from seafind_ros.inference import folder
from seafind_ros.inference.session import Session


class FineCode(NamedTuple):
    features: Array
    latent: Array


class FineScores(NamedTuple):
    vectors: Array  # each patch's latent and residual, which the density is over
    error: Array  # the residual's weighted energy, as log odds of a made thing
    distance: Array  # log of the squared Mahalanobis distance, by dimension: about 0 on familiar seabed


class FineVae:
    size = 208  # of a patch's vector

    def __init__(self, path: Path, settings: InferenceSettings, gpu_batch: int = 1) -> None:
        self.encoder = Session(path / folder.ENCODER, settings, quantised=path / folder.QUANTISED, gpu_batch=gpu_batch)
        self.decoder = Session(path / folder.DECODER, settings)
        self.digest = folder.digest(path, folder.FINE_GRAPHS)

    def encode(self, images: Sequence[Array]) -> list[FineCode]:
        return [FineCode(features[None], latent[None]) for features, latent in self.encoder.in_batches("image", images)]

    def score(self, code: FineCode, gaussian: Gaussian) -> FineScores:
        vectors, error, distance = self.decoder(
            latent=code.latent,
            features=code.features,
            mean=gaussian.mean.astype(np.float32),
            whitening=gaussian.whitening,
        )
        return FineScores(vectors.reshape(*error.shape, -1), error, distance)
