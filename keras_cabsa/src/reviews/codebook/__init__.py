"""The list of what a report counts, and how findings are filed under it."""
