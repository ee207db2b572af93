"""One ONNX graph, on the best execution provider that really loads."""

import hashlib
import io
import os
from contextlib import redirect_stdout
from pathlib import Path

import onnxruntime

from seafind_ros.arrays import Array
from seafind_ros.errors import ModelError
from seafind_ros.settings import InferenceSettings

PROVIDERS = {"tensorrt": "TensorrtExecutionProvider", "cuda": "CUDAExecutionProvider", "cpu": "CPUExecutionProvider"}
MOST_THREADS = 4
FATAL_ONLY = 4


class Session:
    def __init__(self, path: Path, settings: InferenceSettings, *, any_size: bool = False) -> None:
        graph = path.read_bytes()
        self.digest = hashlib.sha256(graph).hexdigest()
        wanted = list(PROVIDERS) if settings.provider == "auto" else [settings.provider]
        if any_size:  # TensorRT would stop to build an engine for each new shape
            wanted = list(dict.fromkeys("cuda" if name == "tensorrt" else name for name in wanted))
        if settings.require_gpu:
            wanted = [name for name in wanted if name != "cpu"]
        for name in wanted:
            if PROVIDERS[name] not in onnxruntime.get_available_providers():
                continue
            try:
                self._session = self._open(graph, name, settings.threads)
            except Exception as error:  # ONNX Runtime's errors share no base class
                if name == "cpu":
                    raise ModelError(f"{path} is damaged or is not an ONNX graph") from error
                continue
            # A provider can be listed as available and still not load. Only the session knows.
            if self._session.get_providers()[0] == PROVIDERS[name]:
                self._session.disable_fallback()
                self.provider = name
                return
        setting = "inference.require_gpu" if settings.require_gpu else "inference.provider"
        raise ModelError(f"{setting} asks for {' or '.join(wanted)}, which ONNX Runtime cannot load on this machine")

    def __call__(self, **inputs: Array) -> list[Array]:
        return list(self._session.run(None, inputs))

    def _open(self, graph: bytes, provider: str, threads: int) -> onnxruntime.InferenceSession:
        onnxruntime.set_default_logger_severity(FATAL_ONLY)
        options = onnxruntime.SessionOptions()
        options.log_severity_level = FATAL_ONLY
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        options.intra_op_num_threads = threads or min(cores, MOST_THREADS)
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # idle threads would burn the battery
        cuda = (
            PROVIDERS["cuda"],
            {"cudnn_conv_algo_search": "HEURISTIC"},
        )  # the default times every kernel, for each shape
        providers: list[object] = [PROVIDERS["cpu"] if provider == "cpu" else cuda]
        if provider == "tensorrt":
            # Building an engine takes minutes, so it is kept, for this graph and this runtime only.
            cache = Path.home() / ".cache/seafind" / f"tensorrt-{onnxruntime.__version__}-{self.digest[:16]}"
            cache.parent.mkdir(parents=True, exist_ok=True)
            caching = {"trt_engine_cache_enable": True, "trt_engine_cache_path": str(cache)}
            providers = [(PROVIDERS[provider], caching), cuda]
        with redirect_stdout(io.StringIO()):  # it prints a page about each provider that fails
            return onnxruntime.InferenceSession(graph, options, providers=providers)
