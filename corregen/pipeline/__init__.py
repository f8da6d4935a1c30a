"""Joins the extractors to the clustering core: config, cache keys, stages and the command line. All private."""
