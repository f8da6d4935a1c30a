"""What a cache key holds besides settings: digests of code and of models, and the revisions of models."""
