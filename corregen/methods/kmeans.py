"""The yardstick without a network."""

import numpy as np

from corregen.methods.base import Method
from corregen.scaling import unit
from corregen.storage import Arrays


class KMeans(Method):
    """Cosine k-means on the z-scored, unit views, joined as they were paired."""

    def _embed(self, state: Arrays, scaled: list[np.ndarray]) -> list[np.ndarray]:
        return [unit(view) for view in scaled]
