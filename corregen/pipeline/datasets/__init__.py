"""A data set's raw files and samples."""
