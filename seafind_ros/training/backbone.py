"""A pretrained ResNet up to its third stage, under the layer names of timm's checkpoints."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from seafind_ros.core.arrays import Array


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.extend([nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)])

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_())) + self.downsample(x)
        return y.relu_()


class WideStem(nn.Module):
    """The first convolution, on runs of four pixels. ONNX Runtime's quick 8-bit kernels need channels in fours."""

    def __init__(self, stem: nn.Conv2d) -> None:
        super().__init__()
        # Each run gives two neighbouring outputs, from itself and the runs on either side.
        shifted = torch.cat([functional.pad(stem.weight, margins) for margins in ((1, 4), (3, 2))])
        self.weight = nn.Parameter(shifted.unflatten(3, (3, 4)).permute(0, 4, 1, 2, 3).flatten(1, 2))
        self.bias = nn.Parameter(stem.get_parameter("bias").repeat(2))

    def forward(self, x: Tensor) -> Tensor:
        pairs = functional.conv2d(_regrouped(x, 12), self.weight, self.bias, (2, 1), (3, 1)).relu()
        return _regrouped(pairs, len(self.bias) // 2)


def _regrouped(x: Tensor, channels: int) -> Tensor:
    """Neighbouring pixels as more channels, or the reverse. It costs nothing in 8 bits, where channels come last."""
    return x.permute(0, 2, 3, 1).reshape(*x.shape[::2], -1, channels).permute(0, 3, 1, 2)


class Backbone(nn.Module):
    """BGR pictures in; features at strides 8 and 16 out."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.pool = nn.MaxPool2d(3, 2, 1)
        self.layer1 = nn.Sequential(Block(64, 64), Block(64, 64))
        self.layer2 = nn.Sequential(Block(64, 128), Block(128, 128))
        self.layer3 = nn.Sequential(Block(128, 256), Block(256, 256))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        fine = self.layer2(self.layer1(self.pool(self.bn1(self.conv1(x)).relu_())))
        return fine, self.layer3(fine)

    def load_pretrained(self, weights: dict[str, Array]) -> None:
        bgr = weights | {"conv1.weight": weights["conv1.weight"][:, ::-1].copy()}
        self.load_state_dict({key: torch.from_numpy(bgr[key]) for key in self.state_dict()})
