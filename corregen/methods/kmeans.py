"""The yardstick without a network."""

from corregen.methods.base import Method


class KMeans(Method):
    """Cosine k-means on the z-scored, unit views, joined as they were paired."""
