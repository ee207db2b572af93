"""The incremental latent density: a running Gaussian over each patch's latent and residual."""

import io
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from scipy.linalg import cholesky, lapack

from seafind_ros.arrays import Array
from seafind_ros.camera.peaks import Peaks
from seafind_ros.errors import ModelError
from seafind_ros.files import write_whole

FORMAT_VERSION = 1
PRIOR_FRAMES = 10.0  # what a model's own density weighs against the frames of a dive
SHRINKAGE = 0.05


@dataclass(frozen=True)
class Density:
    mean: Array
    moment: Array  # the mean outer product
    frames: float = 0.0  # how many it rests on
    peaks: Peaks = field(default_factory=Peaks)  # of the scores that it gives

    @staticmethod
    def empty(size: int) -> "Density":
        return Density(np.zeros(size), np.eye(size))

    def learned(self, patches: Array, memory_frames: int) -> "Density":
        """After one more frame's seabed. Older frames fade once there are `memory_frames` of them."""
        frames = min(self.frames + 1, memory_frames)
        return replace(
            self,
            mean=self.mean + (patches.mean(axis=0) - self.mean) / frames,
            moment=self.moment + (patches.T @ patches / len(patches) - self.moment) / frames,
            frames=frames,
        )

    def as_prior(self, peaks: Peaks) -> "Density":
        return replace(self, frames=PRIOR_FRAMES, peaks=peaks)

    def save(self, path: Path, model_digest: str) -> None:
        content = io.BytesIO()
        np.savez(
            content,
            format_version=FORMAT_VERSION,
            model=model_digest,
            mean=self.mean,
            moment=self.moment,
            frames=self.frames,
            peaks=[self.peaks.usual, self.peaks.scale],
        )
        write_whole(path, content.getvalue())

    @staticmethod
    def load(path: Path, model_digest: str) -> "Density":
        try:
            with path.open("rb") as stream, np.load(stream, allow_pickle=False) as file:
                if (version := int(file["format_version"])) != FORMAT_VERSION:
                    raise ModelError(f"{path} has density format {version}; this seafind reads format {FORMAT_VERSION}")
                if str(file["model"]) != model_digest:
                    raise ModelError(f"{path} belongs to another model, or the model's graphs are damaged")
                return Density(file["mean"], file["moment"], float(file["frames"]), Peaks(*file["peaks"].tolist()))
        except FileNotFoundError:
            raise ModelError(f"the density file {path} does not exist") from None
        except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile, NotImplementedError) as error:
            raise ModelError(f"{path} is damaged or is not a density file") from error

    @cached_property
    def whitening(self) -> Array:
        covariance = self.moment - np.outer(self.mean, self.mean)
        covariance += np.eye(len(covariance)) * (SHRINKAGE * covariance.diagonal().mean() + 1e-4)
        return np.ascontiguousarray(lapack.dtrtri(cholesky(covariance))[0], np.float32)
