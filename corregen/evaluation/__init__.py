"""Held-out rows, injected noise, and the metrics of a run."""
