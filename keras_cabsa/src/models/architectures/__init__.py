"""The built-in networks, one a file, and their base classes."""
