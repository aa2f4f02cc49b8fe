"""ONNX export, quantising and shrinking."""
