"""Matrix files, feature files and models, and their format versions."""
