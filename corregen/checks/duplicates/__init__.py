"""Rows that repeat an image: within the input, across its splits, or in another set."""
