"""Checks of quality. That is a matter of taste, so their rows are marked and stay."""
