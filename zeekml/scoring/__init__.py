"""Runs the ONNX models."""

import os

# Unless told this before it is imported, ONNX Runtime reports its use to its maker over the network.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
