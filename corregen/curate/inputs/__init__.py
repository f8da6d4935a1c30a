"""What a command reads: the input, new rows, other sets and the columns to check."""
