"""A run's good rows, in the formats that people train from."""
