"""Runs the ready models and topic encoders in int8 on ONNX Runtime, without Keras."""
