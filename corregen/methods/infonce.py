"""The contrastive baseline that trusts every pair."""

from typing import ClassVar

import torch
from torch import Tensor

from corregen.methods.contrastive import Contrastive
from corregen.nn.batch import Batch


class InfoNCE(Contrastive):
    """The row loss with T = I throughout: every given pair is a positive, and every other pair a negative.

    Its parameters are those of `Contrastive`.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each anchor.
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        Unit centres, in the space of `transform`.

    Examples
    --------
    >>> import numpy as np
    >>> from corregen import InfoNCE
    >>> views = list(np.random.default_rng(0).normal(size=(2, 60, 5)))
    >>> InfoNCE(n_clusters=3, epochs=2, widths=(16, 8), random_state=0).fit(views).labels_.shape
    (60,)
    """

    _static_step: ClassVar[bool] = True

    def _target(self, batch: Batch, view: int, other: int) -> Tensor:
        return torch.eye(len(batch.rows), device=batch.rows.device)
