"""Runs the ONNX models."""
