"""The server behind `corregen review`."""
