"""The optimisation loop."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.random import Generator

from seafind_ros.arrays import Array
from seafind_ros.training.samples import scene
from seafind_ros.training.vae import Vae

BATCH, CROP_PX = 16, (192, 192)
FIRST_RATE, SITE_RATE = 2e-3, 1.5e-4


def fit(
    vae: Vae, sites: Sequence[Sequence[Array]], steps: Iterable[int], total: int, rng: Generator, *, first: bool
) -> None:
    """Train on fresh scenes. After the `first` training, the early layers and the norms are left alone."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    # bfloat16 is three times as fast where the processor has it, and far slower where it is emulated.
    native = torch.cuda.is_bf16_supported() if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()  # noqa: SLF001
    vae.to(device, memory_format=torch.channels_last).train(first)  # type: ignore[call-overload]
    backbone = vae.encoder.backbone
    for early in (backbone.conv1, backbone.bn1, backbone.layer1):
        early.requires_grad_(first)

    rate = FIRST_RATE if first else SITE_RATE
    scales = [vae.decoder.log_weights, *vae.decoder.odds.parameters()]  # few, and far from where they end
    weights = [weight for weight in vae.parameters() if weight.requires_grad and all(weight is not s for s in scales)]
    groups: list[dict[str, Any]] = [{"params": weights}, {"params": scales, "weight_decay": 0}]
    optimiser = torch.optim.AdamW(groups, weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, [rate, 5 * rate], total + 1, pct_start=0.08)
    for _ in steps:
        scenes = [scene(rng, sites, CROP_PX, int(rng.choice([0, 1, 1, 2, 2, 3]))) for _ in range(BATCH)]
        images, made = (torch.from_numpy(np.stack(part)).to(device) for part in zip(*scenes, strict=True))
        with torch.autocast(device.type, torch.bfloat16, enabled=native):
            loss = vae.loss(images, made)
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(vae.parameters(), 5.0)
        optimiser.step()
        schedule.step()
    vae.to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
