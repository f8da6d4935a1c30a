"""Rows that are no use as pairs. They are flagged, and take no part in the fit."""
