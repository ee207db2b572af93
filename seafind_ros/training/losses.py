"""The losses of both of the camera's VAEs. Maps are batches of one channel."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def plain_seabed(target: Tensor, window: int) -> Tensor:
    """The patches with no artefact in the window around them."""
    return functional.max_pool2d(target, window, 1, window // 2) == 0


def detection_loss(log_odds: Tensor, target: Tensor, seabed: Tensor) -> Tensor:
    """Every object counts alike whatever its size, and so do each picture's hardest negatives."""
    errors = functional.binary_cross_entropy_with_logits(log_odds, target, reduction="none")
    weights = target / (functional.avg_pool2d(target, 9, 1, 4) + 0.1)
    missed = (errors * weights).sum() / (weights.sum() + 1)
    hard_negatives = (errors * seabed).flatten(1).topk(target[0].numel() // 96).values.mean()
    return 2 * errors.mean() + (missed + hard_negatives) / 2


def negative_elbo(features: Tensor, posterior: nn.Module, reconstruct: nn.Module, channels: int) -> Tensor:
    """For each patch, divided by the number of features. `channels` is the features' axis."""
    mean, log_variance = posterior(features).float().chunk(2, channels)
    drawn = mean + torch.randn_like(mean) * (log_variance / 2).exp()
    squared_error = (reconstruct(drawn).float() - features.float()).square().sum(channels, keepdim=True)
    divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum(channels, keepdim=True) / 2
    return (squared_error + divergence) / features.shape[channels]
