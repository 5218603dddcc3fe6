"""From a file of reviews to a report."""
