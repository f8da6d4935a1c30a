"""The layouts whose samples are the rows of a table."""
