"""A camera model at run time: two VAEs, the density over each, and what the user's examples have taught."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from seafind_ros.camera.deep import DeepScores, DeepVae
from seafind_ros.camera.density import Density, Gaussian
from seafind_ros.camera.examples import Examples
from seafind_ros.camera.fine import FineCode, FineVae
from seafind_ros.camera.mask import resized, without_bars
from seafind_ros.camera.paleness import paleness
from seafind_ros.camera.visibility import Visibility
from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import ModelError
from seafind_ros.core.settings import InferenceSettings
from seafind_ros.inference import folder

PATCH_PX = 8
MIN_SEABED = 0.1  # share of a frame
FINE_SHARE = 0.1  # of the log odds. The fine VAE is the surer judge of small, rigid things on a reef.
RIGID_WEIGHT = 0.75  # and where it is sure of one, it counts for this much more
RIGID_OFFSET = 1.0  # how much higher it scores bare ground
SHARP_PX, MAX_SMOOTHING = 0.7, 2.0  # each pixel of blur beyond the first smooths by a patch, up to the second
TYPICAL_DISTANCE = -2.2  # of the deep VAE, over familiar seabed
FRAME_WEIGHT = 0.7  # of the frame's own seabed against that, so that a habitat that is merely new is no alarm
NOVELTY_MARGIN, NOVELTY_WEIGHT = 0.7, 5.0  # what seabed itself reaches, and the log odds for each unit beyond
FINE_NOVELTY = 0.2  # the same weight for the fine VAE's distance
REEF_ROUGHNESS = 0.06  # at which novelty counts half: a reef is full of things that are rare and natural


@dataclass(frozen=True)
class Code:
    """What the encoders make of a picture. It does not depend on the dive so far."""

    image: Array  # as they saw it
    fine: FineCode
    deep: Array  # its features; empty if the model has no deep VAE
    bars: Array  # the patches that they hide
    upright: bool  # if so, the picture was laid on its side, where it is squashed less

    def laid(self, grid: Array) -> Array:
        """From the picture's rows and columns to the encoders', or back."""
        return np.ascontiguousarray(grid.swapaxes(0, 1)) if self.upright else grid


@dataclass(frozen=True)
class Scores:
    """For rows and columns of patches."""

    made: Array  # log odds that it is a made thing, by its looks
    novelty: Array  # further log odds, for being unlike this dive's seabed
    rigid: Array  # the first again, by the fine VAE alone
    overlay: Array  # whether text, a logo, a bar or a laser dot hides it
    visibility: Visibility  # of the whole view

    @property
    def anomaly(self) -> Array:
        return np.ascontiguousarray(self.made + self.novelty, np.float32)

    def on_an_object(self) -> "Scores":
        """For a view that an object fills. Only the fine VAE tells its plain inside from bare ground."""
        return replace(self, made=np.maximum(self.made, self.rigid - RIGID_OFFSET))


class Model:
    def __init__(self, path: Path, settings: InferenceSettings, gpu_batch: int = 1) -> None:
        self.manifest = folder.read_manifest(path, folder.CameraManifest)
        self._fine = FineVae(path, settings, gpu_batch)
        self._deep = DeepVae(path, settings, gpu_batch) if self.manifest.deep_backbone else None
        self.examples = Examples.load(path / folder.EXAMPLES) if self._deep else Examples()
        self._vaes: dict[str, FineVae | DeepVae] = {"fine": self._fine}
        if self._deep:
            self._vaes["deep"] = self._deep
        # If only one encoder loads on the GPU, the other still sets the pace.
        slowest = min((vae.encoder for vae in self._vaes.values()), key=lambda encoder: encoder.provider != "cpu")
        self.provider, self.batch = slowest.provider, slowest.batch

    @property
    def trouble(self) -> str:
        sessions = [session for vae in self._vaes.values() for session in (vae.encoder, vae.decoder)]
        return next((session.trouble for session in sessions if session.trouble), "")

    def empty_density(self) -> Density:
        return Density({name: Gaussian.empty(vae.digest, vae.size) for name, vae in self._vaes.items()})

    def encode(self, pictures: Sequence[Array]) -> list[Code]:
        uprights, images, bars = [picture.shape[0] > picture.shape[1] for picture in pictures], [], []
        for picture, upright in zip(pictures, uprights, strict=True):
            laid = cv2.transpose(picture) if upright else picture
            image, hidden = without_bars(cv2.resize(laid, self.manifest.input_px))  # it is near this size already
            images.append(image)
            bars.append(hidden[PATCH_PX // 2 :: PATCH_PX, PATCH_PX // 2 :: PATCH_PX])
        deep = self._deep.encoder.features(images) if self._deep else [np.zeros(0)] * len(images)
        return list(map(Code, images, self._fine.encode(images), deep, bars, uprights))

    def score(self, code: Code, density: Density, valid: Array | None = None) -> tuple[Scores, Mapping[str, Array]]:
        """The scores, and each VAE's vectors for the density to learn. `valid` is what is known to show seabed."""
        shown = ~code.bars if valid is None else ~code.bars & resized(code.laid(valid), code.bars.shape)
        fine = self._fine.score(code.fine, density.gaussians["fine"])
        made, novelty = fine.error, fine.distance - _usual(fine.distance, shown & (fine.error < 0), 0)
        deep = self._deep.score(code.deep, fine.error, shown, density.gaussians["deep"]) if self._deep else None
        overlay = code.bars | (deep.overlay > 0) if deep else code.bars
        visibility, vectors = Visibility.of(code.image, shown & ~overlay), {"fine": fine.vectors}
        if deep:
            made = _made(deep, fine.error, visibility)
            novelty = _novelty(deep, shown & ~overlay, visibility) + FINE_NOVELTY * novelty
            novelty += paleness(code.image, shown & ~overlay)
            made, novelty = self.examples.applied(code.deep, made, novelty)
            vectors["deep"] = deep.vectors
        if not np.isfinite(made.sum() + novelty.sum()):  # the density must never learn it
            raise ModelError("the model gave NaN")
        scores = Scores(code.laid(made), code.laid(novelty), code.laid(fine.error), code.laid(overlay), visibility)
        return scores, {name: code.laid(own) for name, own in vectors.items()}


def _made(deep: DeepScores, fine_error: Array, visibility: Visibility) -> Array:
    made = (1 - FINE_SHARE) * deep.made + FINE_SHARE * fine_error + RIGID_WEIGHT * np.maximum(fine_error, 0)
    # What is no larger than the blur has no shape to be known by, and is mostly marine snow.
    sigma = float(np.clip(visibility.blur_px - SHARP_PX, 0.1, MAX_SMOOTHING))
    return cv2.GaussianBlur(made, (0, 0), sigma)


def _novelty(deep: DeepScores, shown: Array, visibility: Visibility) -> Array:
    distance = cv2.resize(deep.distance, shown.shape[::-1])
    usual = _usual(distance, shown & (deep.made < -1), TYPICAL_DISTANCE)
    expected = FRAME_WEIGHT * usual + (1 - FRAME_WEIGHT) * TYPICAL_DISTANCE
    weight = NOVELTY_WEIGHT / (1 + (visibility.roughness / REEF_ROUGHNESS) ** 2)
    return np.asarray(weight * np.maximum(distance - expected - NOVELTY_MARGIN, 0))


def plain_seabed(suspect: Array, valid: Array) -> Array:
    """The patches that are well clear of anything suspect or masked."""
    return cv2.dilate((suspect | ~valid).astype(np.uint8), np.ones((5, 5))) == 0


def _usual(distance: Array, seabed: Array, otherwise: float) -> float:
    """The median over the frame's own seabed. An object that fills the view leaves none."""
    return float(np.median(distance[seabed])) if seabed.mean() > MIN_SEABED else otherwise
