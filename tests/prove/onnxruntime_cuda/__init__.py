"""The check of a real GPU build of onnxruntime."""
