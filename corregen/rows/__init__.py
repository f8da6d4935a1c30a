"""The table of rows, its vectors, and what the user decides about its rows."""
