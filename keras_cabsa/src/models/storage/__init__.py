"""`.keras` files and presets."""
