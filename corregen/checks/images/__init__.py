"""Which rows show the same image. Vectors and thumbnails make a shortlist, and the pixels decide."""
