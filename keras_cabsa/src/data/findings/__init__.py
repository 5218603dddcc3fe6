"""What a model answers, and the one table of its fields."""
