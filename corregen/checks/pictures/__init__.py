"""Which rows show the same picture. Vectors and thumbnails make a shortlist, and the pixels decide."""
