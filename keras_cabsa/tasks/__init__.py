"""The model classes that every architecture is built on, and how they are fed."""
