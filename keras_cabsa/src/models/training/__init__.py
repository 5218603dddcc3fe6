"""From raw rows to batches, and the default optimizer, loss and metrics."""
