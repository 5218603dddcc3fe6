"""The ready models in int8 on ONNX Runtime, which needs no Keras."""
