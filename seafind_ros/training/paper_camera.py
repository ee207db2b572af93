"""The camera paper's VAE on pixels, with its training recipe."""

from collections.abc import Sequence
from copy import deepcopy
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from seafind_ros.core.errors import DiveError
from seafind_ros.core.files import new_folder
from seafind_ros.core.progress import Progress
from seafind_ros.core.settings import Settings
from seafind_ros.inference import folder
from seafind_ros.papers.camera import INPUT_PX, heatmap, pixels
from seafind_ros.training.export import write_graph
from seafind_ros.training.fitting import best_device
from seafind_ros.training.frames import read_frames, site_name

WIDTHS = (3, 32, 64, 128, 256, 256)
SMALLEST = (2, 3)  # rows and columns after five halvings of 64 x 80
RATE, BATCH = 1e-3, 16
VALIDATION = 0.3  # the fraction of the frames that is held out
PATIENCE = 3  # epochs without a better validation loss
MAX_EPOCHS, MIN_BATCHES = 200, 20  # a small site is passed over several times in each epoch
PIXEL_SIGMA = 0.1
ERROR_QUANTILE = 0.97  # of the validation frames' errors: where a heatmap is cut into regions


class PixelVae(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()

        def layer(convolution: nn.Conv2d | nn.ConvTranspose2d) -> nn.Module:
            return nn.Sequential(convolution, nn.BatchNorm2d(convolution.out_channels), nn.LeakyReLU())

        flat = WIDTHS[-1] * SMALLEST[0] * SMALLEST[1]
        down = [layer(nn.Conv2d(a, b, 3, 2, 1)) for a, b in pairwise(WIDTHS)]
        self.encoder = nn.Sequential(*down, nn.Flatten(), nn.Linear(flat, 2 * size))
        # Each layer doubles the size, except that the first goes from 3 columns to 5.
        up = [
            nn.ConvTranspose2d(a, b, 3, 2, 1, output_padding=(1, 1) if index else (1, 0))
            for index, (a, b) in enumerate(pairwise(WIDTHS[::-1]))
        ]
        self.decoder = nn.Sequential(
            nn.Linear(size, flat), nn.Unflatten(1, (WIDTHS[-1], *SMALLEST)), *map(layer, up[:-1]), up[-1], nn.Sigmoid()
        )

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        mean = self.encoder(image).chunk(2, 1)[0]
        return self.decoder(mean), mean

    def loss(self, images: Tensor) -> Tensor:
        """The negative evidence lower bound, for each image."""
        mean, log_variance = self.encoder(images).chunk(2, 1)
        rebuilt = self.decoder(mean + torch.randn_like(mean) * (log_variance / 2).exp())
        divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum() / 2
        return ((rebuilt - images).square().sum() / (2 * PIXEL_SIGMA**2) + divergence) / len(images)


def train_pixel_vae(
    dives: Sequence[Path], output: Path, settings: Settings, epochs: int | None, progress: Progress
) -> None:
    torch.manual_seed(0)
    with new_folder(output) as built:
        sites = [[frame.pixels for frame in read_frames(dive, 2 * INPUT_PX[0], settings)] for dive in dives]
        frames = torch.from_numpy(np.array([pixels(frame) for site in sites for frame in site])).to(best_device())
        held_out = round(VALIDATION * len(frames))
        if not held_out:
            raise DiveError("the paper's VAE needs at least 2 frames: it holds some out to know when to stop")
        validation, training = frames[torch.randperm(len(frames))].tensor_split([held_out])
        vae = PixelVae(settings.paper.latent_size).to(frames.device)
        best, steps = _fit(vae, training, validation, epochs or MAX_EPOCHS, progress)

        with torch.no_grad():
            errors = list(map(heatmap, validation.cpu().numpy(), best(validation)[0].cpu().numpy()))
        write_graph(best.cpu(), {"image": frames[:1].cpu()}, ["rebuilt", "latent"], built / folder.PIXEL_VAE)
        manifest = folder.PixelManifest(
            trained_on=list(map(site_name, dives, sites)),
            steps=steps,
            latent_size=settings.paper.latent_size,
            error_level=float(np.quantile(errors, ERROR_QUANTILE)),
        )
        folder.write_manifest(built, manifest)


def _fit(vae: PixelVae, training: Tensor, validation: Tensor, epochs: int, progress: Progress) -> tuple[PixelVae, int]:
    """With early stopping. Returns the VAE as it was after its best epoch, and the number of steps taken."""
    optimiser = torch.optim.Adam(vae.parameters(), RATE, fused=True)
    batches = max(len(training) // BATCH, MIN_BATCHES)
    best = vae
    losses = []
    for epoch in progress(range(epochs), "Training"):
        vae.train()
        for _ in range(batches):
            images = training[torch.randint(len(training), (BATCH,))]
            mirrored_axes = [axis for axis in (2, 3) if torch.randint(2, ())]
            optimiser.zero_grad()
            vae.loss(images.flip(mirrored_axes)).backward()
            optimiser.step()
        with torch.no_grad():
            losses.append(float(vae.eval().loss(validation)))
        if losses[-1] == min(losses):
            best = deepcopy(vae)
        if epoch - np.argmin(losses) > PATIENCE:
            break
    return best, len(losses) * batches
