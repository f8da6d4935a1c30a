"""The layouts that have rows and columns, and what they share."""
