"""Jobs and their cache keys. Nothing here imports torch."""
