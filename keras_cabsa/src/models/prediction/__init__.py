"""Running a network for answers and findings."""
