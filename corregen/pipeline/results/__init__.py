"""Finished runs, as the metrics and `corregen.load_results` see them."""
