"""One run of the grid: its noise, its training, its read-out and its metrics."""
