"""`AspectClassifier`, with its training, prediction and storage."""
