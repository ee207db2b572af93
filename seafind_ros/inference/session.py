"""One ONNX graph, on the best execution provider that really loads."""

import hashlib
import io
import os
import time
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import onnxruntime

from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import ModelError
from seafind_ros.core.settings import InferenceSettings
from seafind_ros.inference.binding import Bound

PROVIDERS = {"tensorrt": "TensorrtExecutionProvider", "cuda": "CUDAExecutionProvider", "cpu": "CPUExecutionProvider"}
MAX_THREADS = 4
FATAL_ONLY = 4  # ONNX Runtime's log severity
RETRY_S = 10.0  # after an error, until the chosen graph is tried again
CPU_INFO = Path("/proc/cpuinfo")

Runner = Callable[[dict[str, Array]], list[Array]]


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def fallback_warning(provider: str, settings: InferenceSettings) -> str:
    """What to tell the user if the CPU was taken only because nothing else loaded. Otherwise it is empty."""
    if provider == "cpu" and settings.provider != "cpu":
        return "no GPU provider loaded, so inference runs on the CPU (set inference.provider: cpu if that is meant)"
    return ""


def _wanted_providers(settings: InferenceSettings, *, any_size: bool) -> list[str]:
    """In the order in which they are tried."""
    wanted: list[str] = list(PROVIDERS) if settings.provider == "auto" else [settings.provider]
    if any_size:  # TensorRT would stop to build an engine for each new shape
        wanted = list(dict.fromkeys("cuda" if name == "tensorrt" else name for name in wanted))
    if settings.require_gpu:
        wanted = [name for name in wanted if name != "cpu"]
    return wanted


def _has_vnni() -> bool:
    return CPU_INFO.exists() and b"vnni" in CPU_INFO.read_bytes()


class Session:
    def __init__(
        self,
        path: Path,
        settings: InferenceSettings,
        *,
        quantised: Path | None = None,
        full_range: bool = False,
        any_size: bool = False,
        gpu_batch: int = 1,
    ) -> None:
        """The CPU runs the `quantised` graph, if there is one. A GPU takes a dimension named batch as `gpu_batch`.

        `full_range` says that its weights use all 8 bits, so that sums would overflow on a processor without VNNI.
        """
        self._path = path
        self._settings = settings
        self._any_size = any_size
        self._full_range = full_range
        self.trouble = ""
        self._failed_s = -RETRY_S
        wanted = _wanted_providers(settings, any_size=any_size)
        for name in wanted:
            if name == "cpu":
                self.provider, self.batch = name, 1
                self._run = self._on_cpu(quantised if quantised and settings.quantised else path)
                return
            if run := self._on_gpu(name, gpu_batch):
                self.provider, self.batch, self._run = name, gpu_batch, run
                return
        setting = "inference.require_gpu" if settings.require_gpu else "inference.provider"
        raise ModelError(f"{setting} asks for {' or '.join(wanted)}, which ONNX Runtime cannot load on this machine")

    def __call__(self, **inputs: Array) -> list[Array]:
        """After an error, the unquantised graph stands in on the CPU, and `trouble` says so."""
        if time.monotonic() - self._failed_s >= RETRY_S:
            try:
                outputs = self._run(inputs)
            except Exception as error:  # noqa: BLE001 (ONNX Runtime's errors share no base class)
                self._failed_s = time.monotonic()
                self.trouble = f"inference failed on {self.provider}, and fell back to the CPU: {str(error)[:200]}"
            else:
                self.trouble = ""
                return outputs
        return self._fallback(inputs)

    def in_batches(self, name: str, items: Sequence[Array]) -> list[list[Array]]:
        """Each item's outputs. The graph takes exactly `batch` at a time, so the last batch is padded."""
        outputs = []
        for start in range(0, len(items), self.batch):
            batch = items[start : start + self.batch]
            padding = [batch[-1]] * (self.batch - len(batch))
            results = self(**{name: np.array([*batch, *padding])})
            outputs += [[result[index] for result in results] for index in range(len(batch))]
        return outputs

    @cached_property
    def _fallback(self) -> Runner:
        return self._on_cpu(self._path)

    def _on_cpu(self, path: Path) -> Runner:
        try:
            session = onnxruntime.InferenceSession(path.resolve(), self._options(), providers=[PROVIDERS["cpu"]])
        except Exception as error:
            raise ModelError(f"{path} is damaged or is not an ONNX graph") from error
        return partial(session.run, None)

    def _on_gpu(self, name: str, batch: int) -> Runner | None:
        if PROVIDERS[name] not in onnxruntime.get_available_providers():
            return None
        graph = self._path.read_bytes()
        options = self._options()
        options.add_free_dimension_override_by_name("batch", batch)
        # A CUDA graph replays fixed shapes, and is refused if any node would run on the CPU.
        for captured in (False,) if self._any_size else (True, False):
            try:
                with redirect_stdout(io.StringIO()):  # it prints a page about each provider that fails
                    providers = gpu_providers(name, graph, batch, captured=captured)
                    session = onnxruntime.InferenceSession(self._path.resolve(), options, providers=providers)
            except Exception:  # noqa: BLE001, S112 (the next way is tried, and the one in use is reported)
                continue
            # A provider can be listed as available and still not load. Only the session knows.
            if session.get_providers()[0] != PROVIDERS[name]:
                return None
            session.disable_fallback()
            return partial(session.run, None) if self._any_size else Bound(session, "cuda")
        return None

    def _options(self) -> onnxruntime.SessionOptions:
        onnxruntime.set_default_logger_severity(FATAL_ONLY)
        options = onnxruntime.SessionOptions()
        options.log_severity_level = FATAL_ONLY
        # Half of the cores are left to the vehicle's other software.
        options.intra_op_num_threads = self._settings.threads or min(max(cores() // 2, 1), MAX_THREADS)
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # idle threads would burn the battery
        if self._full_range and not _has_vnni():  # exact, but twice as slow
            options.add_session_config_entry("session.x64quantprecision", "1")
        return options


def gpu_providers(name: str, graph: bytes, batch: int, *, captured: bool) -> list[tuple[str, dict[str, object]]]:
    # By default, cuDNN would time every kernel for each new shape.
    cuda: dict[str, object] = {"cudnn_conv_algo_search": "HEURISTIC"}
    if name == "cuda":
        return [(PROVIDERS["cuda"], cuda | {"enable_cuda_graph": captured})]
    # Building an engine takes minutes, so it is kept. ONNX Runtime adds TensorRT's version and the device to its name.
    key = f"{onnxruntime.__version__}-{hashlib.sha256(graph).hexdigest()[:16]}-{batch}"
    cache = Path.home() / ".cache/seafind" / f"tensorrt-{key}"
    cache.parent.mkdir(parents=True, exist_ok=True)
    tensorrt: dict[str, object] = {
        "trt_engine_cache_enable": True,
        "trt_engine_cache_path": str(cache),
        "trt_fp16_enable": True,
        "trt_cuda_graph_enable": captured,
    }
    return [(PROVIDERS[name], tensorrt), (PROVIDERS["cuda"], cuda)]
