"""From a file of reviews to what to fix first, with the reviews behind each number."""

from keras_cabsa.src.reviews.summarizing import summarize
from keras_cabsa.src.reviews.summary import Summary

__all__ = ["Summary", "summarize"]
