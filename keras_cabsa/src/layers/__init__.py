"""The papers' four layers and their kin."""
