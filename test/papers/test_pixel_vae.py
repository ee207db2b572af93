"""The camera paper's network. A constant picture would find a bright panel too, so this looks at what it rebuilds."""

import cv2
import numpy as np
import pytest
from helpers import settings

pytest.importorskip("torch")
from seafind_ros.core.progress import silent
from seafind_ros.core.settings import InferenceSettings
from seafind_ros.inference.folder import PIXEL_VAE
from seafind_ros.inference.session import Session
from seafind_ros.papers.camera import pixels
from seafind_ros.training.paper_camera import train_pixel_vae

PATCH = np.s_[24:40, 56:72]


def seabed(seed, *, bright_on_left):
    """One of two habitats, which are each other's mirror image."""
    picture = np.random.default_rng(seed).normal(60, 8, (64, 80, 3))
    picture[:, :40] += 120
    return (picture if bright_on_left else picture[:, ::-1]).clip(0, 255).astype(np.uint8)


def test_it_rebuilds_the_habitat_that_it_is_shown_but_not_an_object(tmp_path):
    for seed in range(10):
        cv2.imwrite(str(tmp_path / f"{seed}.png"), seabed(seed, bright_on_left=seed % 2))
    train_pixel_vae([tmp_path], tmp_path / "model", settings(paper__latent_size=8), 2, silent)
    session = Session(tmp_path / "model" / PIXEL_VAE, InferenceSettings(provider="cpu"))

    def squared_error(picture):
        image = pixels(picture)
        return np.square(session(image=image[None])[0][0] - image).mean(axis=0)

    left, right = seabed(20, bright_on_left=True), seabed(21, bright_on_left=False)
    best_constant = np.square((pixels(left) - pixels(right)) / 2).mean()
    assert squared_error(left).mean() < best_constant / 3
    assert squared_error(right).mean() < best_constant / 3

    left[PATCH] = 255
    assert squared_error(left)[PATCH].mean() > 0.2  # a network that copied its input would give 0
