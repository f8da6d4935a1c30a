"""What a sentence-transformers checkpoint adds to its transformer: pooling, and dense and normalising layers."""
