"""Injected noise, and scores against labels."""
