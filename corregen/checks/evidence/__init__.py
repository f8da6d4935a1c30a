"""What several checks ask about the rows' images, captions and embeddings."""
