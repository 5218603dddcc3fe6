"""What a model answers, and the one table of its fields."""

from keras_cabsa.src.data.findings.fields import (
    Answer,
    Field,
    FieldType,
    Finding,
    OpinionWords,
)

__all__ = ["Answer", "Field", "FieldType", "Finding", "OpinionWords"]
