"""Which samples exist, and where their content is."""
