"""ONNX Runtime sessions and model folders."""

import os

# ONNX Runtime reports usage to its maker over the network, unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
