"""ONNX Runtime sessions and the text encoder. Nothing here knows a task or imports torch."""
