"""The report as one page: a summary, and a script that leads to the reviews."""
