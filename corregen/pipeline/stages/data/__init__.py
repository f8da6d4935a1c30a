"""From a data set's raw files to its table of rows and their embeddings."""
