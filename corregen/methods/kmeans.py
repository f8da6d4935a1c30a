"""The yardstick without a network."""

from corregen.methods.base import Method


class KMeans(Method):
    """Cosine k-means on the z-scored, unit views, joined as they were paired.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    random_state : int, RandomState or None, default=None
        Seeds the starts of k-means.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each anchor.
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        Unit centres, in the space of `transform`.

    Examples
    --------
    >>> import numpy as np
    >>> from corregen import KMeans
    >>> views = list(np.random.default_rng(0).normal(size=(2, 60, 5)))
    >>> KMeans(n_clusters=3, random_state=0).fit(views).labels_.shape
    (60,)
    """
