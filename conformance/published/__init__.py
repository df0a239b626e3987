"""Runs published models through Tessera and ONNX Runtime, on real inputs."""
