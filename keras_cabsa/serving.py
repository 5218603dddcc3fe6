"""SavedModels that take raw text, and bulk scoring on Spark."""

from keras_cabsa.src.serving.exporting import export, publish
from keras_cabsa.src.serving.spark import analyze_spark, classify_spark

__all__ = ["analyze_spark", "classify_spark", "export", "publish"]
