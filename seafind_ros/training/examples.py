"""Learns from a handful of things that the user wants, and of things that they rejected."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from seafind_ros.camera.examples import Examples, directions
from seafind_ros.camera.pictures import THUMBNAIL_MARGIN, THUMBNAIL_MARGIN_PX
from seafind_ros.core.arrays import Array
from seafind_ros.simulation.noise import mix

PROBE_STEPS = 200
REGULARISATION = 0.01  # scikit-learn's C. With a looser fit, ten boxes are learned by heart.
EXAMPLE_WEIGHT = 30  # patches of seabed that one example counts for, whatever its size
MAX_SEABED_PATCHES, MAX_COMPARED_PATCHES = 12_000, 2000
REACH_OF_SIZE, REACHES = 1 / 6, (0.5, 1.8)
AMPLY, MAX_GAIN = 2.0, 3.0  # log odds over the threshold that most examples are to reach, within this gain
PROTOTYPES = 6  # patches that are kept of each view of a rejected thing
THUMBNAIL_SCALES = (1.0, 1.3)


@dataclass(frozen=True)
class Example:
    """One view of a thing. Maps are rows and columns of the deep encoder's patches."""

    features: Array
    anomaly: Array  # by the model so far
    box: Array  # the patches that the thing lies within


def box_mask(box: Array, grid: tuple[int, ...]) -> Array:
    """At least one patch. The box's two corners are shares of the frame's width and height."""
    low = np.clip((box[0] * grid[1::-1]).round().astype(int), 0, np.subtract(grid[1::-1], 1))
    high = np.maximum((box[1] * grid[1::-1]).round().astype(int), low + 1)
    mask = np.zeros(grid[:2], bool)
    mask[low[1] : high[1], low[0] : high[0]] = True
    return mask


def in_context(thumbnail: Array, seabed: Array) -> Iterator[tuple[Array, Array]]:
    """A review's thumbnail, set into a frame of the site in several ways. Gives each picture, and the thing's box."""
    frame_px = np.array(seabed.shape[1::-1])
    for turns, scale in enumerate(THUMBNAIL_SCALES):
        turned = np.rot90(thumbnail, turns).astype(np.float32)
        fitted = min(scale, *(frame_px / turned.shape[1::-1]))
        size_px = np.maximum(np.multiply(turned.shape[1::-1], fitted).astype(int), 1)
        left, top = (frame_px - size_px) // 2
        picture, window = seabed.astype(np.float32), np.s_[top : top + size_px[1], left : left + size_px[0]]

        # The thumbnail's rim is seabed, so the frame takes its colour, and it fades into the frame.
        margin_px = (THUMBNAIL_MARGIN * size_px.max() + THUMBNAIL_MARGIN_PX * fitted) / (1 + 2 * THUMBNAIL_MARGIN)
        across, down = (np.minimum(np.arange(side), np.arange(side)[::-1]) / (0.6 * margin_px) for side in size_px)
        share, patch = np.minimum.outer(down, across).clip(0, 1), cv2.resize(turned, size_px.tolist())
        picture *= (patch[share < 1].mean(axis=0) + 1) / (picture[window].mean(axis=(0, 1)) + 1)
        picture[window] = mix(picture[window], patch, share)
        half_px = np.maximum(size_px / 2 - margin_px, size_px / 8)
        yield cv2.convertScaleAbs(picture), 0.5 + np.array([-half_px, half_px]) / frame_px


def fit_examples(
    wanted: Sequence[Example], rejected: Sequence[Example], seabed: Array, threshold: float, steps: int | None
) -> Examples:
    """`seabed` holds the features of patches with nothing on them."""
    seabed = seabed[:: len(seabed) // MAX_SEABED_PATCHES + 1]
    examples = Examples(seabed=seabed.mean(axis=0))
    known = directions(seabed[:: len(seabed) // MAX_COMPARED_PATCHES + 1], examples.seabed)
    wanted_patches, rejected_patches = (
        [_own_patches(example, known, examples.seabed) for example in group] for group in (wanted, rejected)
    )
    if rejected:
        spread = [patches[:: -(-len(patches) // PROTOTYPES)] for patches in rejected_patches]
        examples = replace(examples, rejected=directions(np.concatenate(spread), examples.seabed))
    if not wanted:
        return examples

    things = [*wanted_patches, *rejected_patches]
    weights = [*(np.full(len(patches), EXAMPLE_WEIGHT / len(patches)) for patches in things), np.ones(len(seabed))]
    features = np.concatenate([*things, seabed])
    is_wanted = np.arange(len(features)) < sum(map(len, wanted_patches))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the user may ask for few steps
        probe = LogisticRegression(C=REGULARISATION, max_iter=steps or PROBE_STEPS)
        probe.fit(features, is_wanted, np.concatenate(weights))
    size = np.median([example.box.sum() ** 0.5 for example in wanted])
    examples = replace(
        examples,
        probe=probe.coef_[0].astype(np.float32),
        bias=float(probe.intercept_[0]),
        reach=float(np.clip(REACH_OF_SIZE * size, *REACHES)),
    )
    return replace(examples, gain=_gain(examples, wanted, threshold))


def _own_patches(example: Example, seabed_directions: Array, origin: Array) -> Array:
    """A box takes in seabed too. The thing itself is the half of it that is least like any."""
    patches = example.features[example.box]
    likeness = (directions(patches, origin) @ seabed_directions.T).max(axis=1)
    return patches[np.argsort(likeness)[: max(len(patches) // 2, 1)]]


def _gain(examples: Examples, wanted: Sequence[Example], threshold: float) -> float:
    """More than 1 where the general model takes what is wanted for nature, so that there is more to make up."""
    gains = []
    for example in wanted:
        lacking = threshold + AMPLY - example.anomaly[example.box]
        gains.append((lacking / np.maximum(examples.evidence(example.features)[example.box], 1e-3)).min())
    return float(np.clip(np.quantile(gains, 0.75), 1, MAX_GAIN))
