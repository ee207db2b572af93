"""The optimisation loop."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from seafind_ros.core.progress import Progress


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def batch(arrays: Sequence[object], device: torch.device) -> Tensor:
    return torch.from_numpy(np.array(arrays, np.float32)).to(device)


def optimise(
    network: nn.Module,
    loss_on: Callable[[torch.device], Tensor],
    steps: range,
    rate: float,
    progress: Progress,
    label: str,
    scales: Sequence[Tensor] = (),
) -> None:
    """Minimise a loss that draws its own batch. `scales` start far from their best, so they learn faster."""
    device = best_device()
    # bfloat16 is three times as fast where the processor has it, and far slower where it is emulated.
    native = torch.cuda.is_bf16_supported() if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()  # noqa: SLF001
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    scale_ids = {id(scale) for scale in scales}
    weights = [weight for weight in network.parameters() if weight.requires_grad and id(weight) not in scale_ids]
    groups: list[dict[str, Any]] = [{"params": weights}, {"params": scales, "weight_decay": 0}]
    optimiser = torch.optim.AdamW(groups, weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, [rate, 5 * rate], len(steps) + 1, pct_start=0.08)
    for _ in progress(steps, label):
        with torch.autocast(device.type, torch.bfloat16, enabled=native):
            loss = loss_on(device)
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5.0)
        optimiser.step()
        schedule.step()
    network.to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
