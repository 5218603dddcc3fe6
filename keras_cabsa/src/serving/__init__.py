"""The SavedModel, ONNX and int8, and Spark."""
