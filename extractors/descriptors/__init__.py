"""Hand-made descriptors of images and texts."""
