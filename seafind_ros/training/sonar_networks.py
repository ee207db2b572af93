"""The sidescan networks: LKU-Net for the last step of alignment, and the two detectors."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

WIDTHS = (8, 16, 32, 64, 64)
LARGE_KERNEL = 7
REACHES_PX = (1, 2, 4)


class LargeKernelBlock(nn.Module):
    """The sum of the identity and 1 x 1, 3 x 3 and 7 x 7 convolutions, folded into one kernel."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(nn.Conv2d(width, width, size, bias=False) for size in (1, 3, LARGE_KERNEL))
        self.bias = nn.Parameter(torch.zeros(width))
        self.activation = nn.PReLU()

    def forward(self, x: Tensor) -> Tensor:
        kernels = [
            functional.pad(weight, [(LARGE_KERNEL - weight.shape[-1]) // 2] * 4)
            for weight in self.branches.parameters()
        ]
        return self.activation(
            x + functional.conv2d(x, sum(kernels[1:], kernels[0]), self.bias, padding=LARGE_KERNEL // 2)
        )


def _step(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.PReLU())


class LkuNet(nn.Module):
    """Two roughly aligned textures in; the flow that is left, in pixels, out at half their size."""

    def __init__(self) -> None:
        super().__init__()
        self.first = _step(4 * len(REACHES_PX) + 2, WIDTHS[0])
        self.down = nn.ModuleList(nn.Sequential(*_step(a, b, 2), LargeKernelBlock(b)) for a, b in pairwise(WIDTHS))
        self.up = nn.ModuleList(_step(a + b, a) for a, b in pairwise(WIDTHS))
        self.flow = nn.Conv2d(WIDTHS[0], 2, 3, padding=1)

    def forward(self, textures: Tensor) -> Tensor:
        skips = [self.first(self._agreement(textures))]
        for down in self.down:
            skips.append(down(skips[-1]))
        x = skips.pop()
        for up in list(self.up)[::-1]:
            x = up(torch.cat([skips.pop(), functional.interpolate(x, scale_factor=2.0, mode="bilinear")], 1))
        with torch.autocast(x.device.type, enabled=False):
            return self.flow(x.float())

    @staticmethod
    def _agreement(textures: Tensor) -> Tensor:
        """How well the two agree under small shifts. From bare pixels, a network needs days to learn to multiply."""
        fixed, moving, far = textures[:, :1], textures[:, 1:], max(REACHES_PX)
        padded = functional.pad(moving, [far] * 4)

        def shifted(x: int, y: int) -> Tensor:
            return padded[:, :, far + y : y - far or None, far + x : x - far or None]

        planes = [fixed * moving, (fixed - moving).square() / 2]
        for reach in REACHES_PX:
            for ahead, behind in ((shifted(reach, 0), shifted(-reach, 0)), (shifted(0, reach), shifted(0, -reach))):
                planes += [(fixed - moving) * (ahead - behind), fixed * (2 * moving - ahead - behind)]
        return functional.avg_pool2d(torch.cat(planes, 1), 2)


def _stack(*layers: tuple[int, int, int, int]) -> nn.Sequential:
    """Each layer as its inputs, outputs, stride and dilation."""
    return nn.Sequential(
        *(
            part
            for inputs, outputs, stride, dilation in layers
            for part in (
                nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation, bias=False),
                nn.BatchNorm2d(outputs),
                nn.ReLU(),
            )
        )
    )


def _head(inputs: int) -> nn.Conv2d:
    """For each 4 x 4 pixels: the log odds of an object's centre, and the log of its length in tens of pixels."""
    head = nn.Conv2d(inputs, 2, 1)
    head.bias = nn.Parameter(torch.tensor([-4.0, 0.0]))
    return head


class ObjectNet(nn.Module):
    """Objects in one pass."""

    def __init__(self) -> None:
        super().__init__()
        self.body = _stack(
            (1, 16, 2, 1), (16, 32, 2, 1), (32, 32, 1, 1), (32, 32, 1, 2), (32, 32, 1, 4), (32, 32, 1, 1)
        )
        self.head = _head(32)

    def forward(self, image: Tensor) -> Tensor:
        return self.head(self.body(image))


class ChangeNet(nn.Module):
    """Objects that one of two aligned passes has and the other lacks. Both are judged by the same weights."""

    def __init__(self) -> None:
        super().__init__()
        self.alone = _stack((1, 16, 2, 1), (16, 32, 2, 1), (32, 32, 1, 1), (32, 32, 1, 2))
        self.against = _stack((2, 16, 2, 1), (16, 16, 2, 1))
        self.both = _stack((80, 48, 1, 1), (48, 48, 1, 2), (48, 48, 1, 4), (48, 32, 1, 1))
        self.head = _head(32)

    def forward(self, images: Tensor) -> Tensor:
        """Two channels in. Out: a head's two channels for what only the first has, then for the second."""
        first, second = self.alone(torch.cat([images[:, :1], images[:, 1:]])).chunk(2)
        pixels = self.against(torch.cat([images, images.flip(1)]))
        features = torch.cat([torch.cat([first, second]), torch.cat([second, first]), pixels], 1)
        return torch.cat(self.head(self.both(features)).chunk(2), 1)
