"""From bytes to a table of cells and back, and what was chosen on the way."""
