"""Text, files, labelled rows, features and findings. Nothing here imports Keras."""
