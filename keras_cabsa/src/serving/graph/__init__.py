"""The package `data` again, in TensorFlow operations, for the SavedModel."""
