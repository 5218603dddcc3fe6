"""Turns a network's numbers into the export's outputs, by the table of fields."""

from collections.abc import Sequence

import tensorflow as tf

from keras_cabsa.src.data.findings.fields import Field, Fields, FieldType

# What stands in a bad row, and past a text's last finding.
BLANKS = {
    FieldType.CHOICE: "",
    FieldType.NUMBER: 0.0,
    FieldType.OFFSET: -1,
    FieldType.FLAG: False,
    FieldType.BY_CHOICE: 0.0,
}


def served(fields: Sequence[Field]) -> list[Field]:
    """Returns the fields that an export gives."""
    return [field for field in fields if field.is_served]


def decoded(fields: Fields, answers: tf.Tensor) -> dict[str, tf.Tensor]:
    """Names the columns of `answers`, and looks up choices, as `Fields.decoded` does."""
    num_labels = len(fields.labels)
    values = {"probabilities": answers[:, :num_labels]}
    for column, field in enumerate(fields.predicted, num_labels):
        values[field.name] = answers[:, column]
        if field.choices:
            indices = tf.cast(answers[:, column], tf.int32)
            values[field.name] = tf.gather(list(field.choices), indices)
    return values


def no_rows(field: Field, *shape: int) -> tf.Tensor:
    """Returns a field's output for an empty request. `shape` is that of one row."""
    by_choice = [len(field.choices)] if field.type is FieldType.BY_CHOICE else []
    return tf.zeros([0, *shape, *by_choice], tf.constant(BLANKS[field.type]).dtype)


def where_found(fields: Sequence[Field], values: dict[str, tf.Tensor]) -> dict:
    """Returns each field's values, with blanks in the rows that are not `found`."""
    found = values["found"]
    return {
        field.name: tf.where(
            found[:, None] if field.type is FieldType.BY_CHOICE else found,
            values[field.name],
            BLANKS[field.type],
        )
        for field in fields
    }
