"""A session with fixed shapes, bound to buffers that stay on its device."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime

from seafind_ros.core.arrays import Array

_TYPES = {"tensor(float)": np.float32, "tensor(uint8)": np.uint8}


class Bound:
    """A CUDA graph replays the addresses that it captured, and belongs to the thread that captured it."""

    def __init__(self, session: onnxruntime.InferenceSession, device: str) -> None:
        self._session = session
        self._binding = session.io_binding()
        self._thread = ThreadPoolExecutor(1)
        self._inputs = _buffers(session.get_inputs(), device)
        self._outputs = _buffers(session.get_outputs(), device)
        for name, buffer in self._inputs.items():
            self._binding.bind_ortvalue_input(name, buffer)
        for name, buffer in self._outputs.items():
            self._binding.bind_ortvalue_output(name, buffer)

    def __call__(self, inputs: dict[str, Array]) -> list[Array]:
        return self._thread.submit(self._run, inputs).result()

    def _run(self, inputs: dict[str, Array]) -> list[Array]:
        for name, values in inputs.items():
            self._inputs[name].update_inplace(np.ascontiguousarray(values))
        self._session.run_with_iobinding(self._binding)
        return [buffer.numpy().copy() for buffer in self._outputs.values()]


def _buffers(ports: Iterable[onnxruntime.NodeArg], device: str) -> dict[str, onnxruntime.OrtValue]:
    allocate = onnxruntime.OrtValue.ortvalue_from_shape_and_type
    return {port.name: allocate(port.shape, _TYPES[port.type], device, 0) for port in ports}
