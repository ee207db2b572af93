"""The target network: a small fully convolutional detector, with a coarse branch that sees whole shadows."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from seafind_ros.sidescan.targets.maps import Map


def _layer(inputs: int, outputs: int, stride: int = 1, dilation: tuple[int, int] = (1, 1)) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class TargetNet(nn.Module):
    """`maps.planes` in; a `Map` for each 4 x 4 pixels out."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(_layer(2, 16, 2), _layer(16, 32, 2), _layer(32, 32))
        self.down = _layer(32, 64, 2)
        # Shadows fall along x, so the view is longer that way.
        self.coarse = nn.ModuleList(_layer(64, 64, dilation=dilation) for dilation in ((1, 1), (1, 2), (2, 3)))
        self.up = nn.Conv2d(64, 32, 1)
        self.merge = _layer(32, 32)
        self.head = nn.Conv2d(32, len(Map), 1)
        bias = torch.zeros(len(Map))
        bias[Map.SCORE] = -5.0  # nearly every cell is seabed
        self.head.bias = nn.Parameter(bias)

    def forward(self, image: Tensor) -> Tensor:
        fine = self.fine(image)
        coarse = self.down(fine)
        for layer in self.coarse:
            coarse = coarse + layer(coarse)
        merged = fine + functional.interpolate(self.up(coarse), scale_factor=2.0)
        return self.head(self.merge(merged))
