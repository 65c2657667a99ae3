"""The pretrained encoder of the built-in `general`. It runs on ONNX Runtime, and needs no torch."""
