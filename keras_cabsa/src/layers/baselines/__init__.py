"""The layers of the papers' baselines."""
