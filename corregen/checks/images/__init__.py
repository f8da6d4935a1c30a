"""Which rows show the same image. Embeddings and thumbnails make a shortlist, and the pixels decide."""
