"""The incremental latent density: a running Gaussian over each patch's latent and residual."""

import io
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from scipy.linalg import cholesky, lapack

from seafind_ros.arrays import Array
from seafind_ros.errors import ModelError
from seafind_ros.files import write_whole

FORMAT_VERSION = 1
PRIOR_FRAMES = 10.0  # what a model's own density weighs against the frames of a dive
SHRINKAGE = 0.05
PEAK_STEP = 0.5


@dataclass(frozen=True)
class Density:
    mean: Array
    moment: Array  # the mean outer product
    frames: float  # how many it rests on
    usual_peak: float  # the running median of a frame's highest score on seabed

    @staticmethod
    def of(patches: Array) -> "Density":
        return Density(patches.mean(axis=0, dtype=float), (patches.T @ patches).astype(float) / len(patches), 1.0, 0.0)

    def surprise(self, patches: Array) -> Array:
        """Log of each row's squared Mahalanobis distance, by dimension. About 0 on familiar seabed."""
        white = (patches - self.mean.astype(np.float32)) @ self._whitening
        return np.asarray(np.log(np.einsum("ij,ij->i", white, white) / len(self.mean) + 1e-6))

    def learned(self, patches: Array, peak: float | None, memory_frames: int) -> "Density":
        """After one more frame's seabed. Older frames fade once there are `memory_frames` of them."""
        frames, new = min(self.frames + 1, memory_frames), Density.of(patches)
        # Only the side counts, so that no one frame can drag the threshold far.
        side = 0.0 if peak is None else float(np.sign(peak - self.usual_peak))
        return Density(
            mean=self.mean + (new.mean - self.mean) / frames,
            moment=self.moment + (new.moment - self.moment) / frames,
            frames=frames,
            usual_peak=self.usual_peak + PEAK_STEP * side / frames**0.5,
        )

    def as_prior(self, usual_peak: float) -> "Density":
        return replace(self, frames=PRIOR_FRAMES, usual_peak=usual_peak)

    def save(self, path: Path, model_digest: str) -> None:
        content = io.BytesIO()
        np.savez(content, format_version=FORMAT_VERSION, model=model_digest, **asdict(self))
        write_whole(path, content.getvalue())

    @staticmethod
    def load(path: Path, model_digest: str) -> "Density":
        try:
            with path.open("rb") as stream, np.load(stream, allow_pickle=False) as file:
                if (version := int(file["format_version"])) != FORMAT_VERSION:
                    raise ModelError(f"{path} has density format {version}; this seafind reads format {FORMAT_VERSION}")
                if str(file["model"]) != model_digest:
                    raise ModelError(f"{path} belongs to another model, or the model's graphs are damaged")
                return Density(file["mean"], file["moment"], float(file["frames"]), float(file["usual_peak"]))
        except FileNotFoundError:
            raise ModelError(f"the density file {path} does not exist") from None
        except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
            raise ModelError(f"{path} is damaged or is not a density file") from error

    @cached_property
    def _whitening(self) -> Array:
        covariance = self.moment - np.outer(self.mean, self.mean)
        covariance += np.eye(len(covariance)) * (SHRINKAGE * covariance.diagonal().mean() + 1e-4)
        return np.asarray(lapack.dtrtri(cholesky(covariance))[0], np.float32)
