"""CGCN (Wang et al., TCSVT 2024): a sample's nearest neighbours, and their partners, are its positives."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, ClassVar

import numpy as np
import torch
from sklearn.neighbors import NearestNeighbors
from torch import Tensor, nn
from torch.nn.functional import normalize

from corregen.arrays import Arrays
from corregen.methods.neural import Neural
from corregen.nn.hardware import full_precision
from corregen.nn.layers import MLP, Parts, by_view
from corregen.nn.losses import reconstruction_loss, stacked_loss
from corregen.nn.training import Trainer
from corregen.numeric.scaling import fit_scaling
from corregen.validation import Alignment, BatchSize, Count, Distance, ReadoutOnly, Scaling, Weight, Widths

_SETTLED_EPOCHS = 49
_SETTLED_WITHIN = 1e-4


def nearest_rows(view: np.ndarray, count: int, distance: str) -> np.ndarray:
    """[count, N]: each row itself, and then its nearest others. There are fewer if the rows run out."""
    itself = np.arange(len(view))[None]
    others = min(count, len(view)) - 1
    if not others:
        return itself
    search = NearestNeighbors(n_neighbors=others, metric=distance).fit(view)
    return np.vstack([itself, search.kneighbors(return_distance=False).T])


@dataclass(eq=False, repr=False, kw_only=True)
class CGCN(Neural):
    """CGCN as released, taking every given pair as aligned, and with one distance that no label chooses.

    From halfway, training ends once the loss has settled.

    Parameters
    ----------
    epochs, batch_size : int, default=500, 1024
        As for `Neural`. The batches are the same in every epoch, and a short one is kept.
    widths : sequence of int, default=(1024, 32)
        An encoder's layers after its first two, which are as wide as its view and as the first view.
    neighbours : int, default=3
        The positives of each sample, itself included.
    distance : {"euclidean", "manhattan", "cosine"}, default="euclidean"
        The distance by which neighbours are found.
    neighbour_scaling : str, default="none"
        The scaling of the features among which neighbours are found.
    contrast_weight : float, default=0.01
        The weight of the contrastive loss beside the reconstruction.
    alignment : str, default="nearest"
        As for `Method`. Rows are aligned by the cosine of their codes.

    The others are those of `Neural`.

    Attributes
    ----------
    As for `Method`.

    Examples
    --------
    >>> import numpy as np
    >>> from corregen import CGCN
    >>> views = list(np.random.default_rng(0).normal(size=(2, 40, 5)))
    >>> CGCN(n_clusters=2, epochs=2, widths=(16, 4), random_state=0).fit(views).labels_.shape
    (40,)
    """

    epochs: Count = 500
    batch_size: BatchSize = 1024
    widths: Widths = (1024, 32)
    neighbours: Count = 3
    distance: Distance = "euclidean"
    neighbour_scaling: Scaling = "none"
    contrast_weight: Weight = 0.01
    alignment: ReadoutOnly[Alignment] = "nearest"

    _restarts: ClassVar[int] = 20
    _static_step: ClassVar[bool] = True

    def _network(self, widths: list[int]) -> nn.Module:
        layers = [[d, d, widths[0], *self.widths] for d in widths]
        network = Parts(encoders=list(map(MLP, layers)), decoders=[MLP([sizes[-1], *sizes[::-1]]) for sizes in layers])
        for layer in network.modules():
            if isinstance(layer, nn.Linear):
                nn.init.xavier_uniform_(layer.weight)
                nn.init.zeros_(layer.bias)
        return network

    def _first_memory(self, views: list[np.ndarray], seed: int) -> Arrays:
        features = [fit_scaling(view, self.neighbour_scaling)(view) for view in views]
        neighbours = np.stack([nearest_rows(view, self.neighbours, self.distance) for view in features])
        return {"neighbours": neighbours, "order": np.random.default_rng(seed).permutation(len(views[0]))}

    def _batches(self, trainer: Trainer) -> Sequence[Tensor]:
        return trainer.memory["order"].split(self.batch_size)

    def _batch_loss(self, trainer: Trainer, rows: Tensor) -> Tensor:
        network = trainer.network
        inputs = trainer.inputs(rows)
        neighbours = trainer.memory["neighbours"]
        codes = by_view(network.encoders, inputs)
        count = neighbours.shape[1]
        reconstruction = reconstruction_loss(by_view(network.decoders, codes), inputs)
        contrast = torch.zeros((), device=rows.device)
        for rank, view in product(range(count), range(len(codes))):
            # A row is its own first neighbour.
            positives = by_view(network.encoders, trainer.inputs(neighbours[view, rank, rows])) if rank else codes
            weight = 1 / (count * (rank + 1) * (math.log(count) + np.euler_gamma))
            with full_precision(rows):
                contrast = contrast + weight * sum(stacked_loss(positive, codes[view]) for positive in positives)
        trainer.log(reconstruction=reconstruction, contrast=contrast)
        return reconstruction + self.contrast_weight * contrast

    def _has_converged(self, trainer: Trainer) -> bool:
        losses = trainer.losses
        if len(losses) < max(trainer.epochs / 2, _SETTLED_EPOCHS):
            return False
        # The program tests the sum of an epoch's losses, and these are means.
        steps = math.ceil(trainer.n_rows / self.batch_size)
        return bool(steps * abs(losses[-1] - np.mean(losses[-_SETTLED_EPOCHS:])) < _SETTLED_WITHIN)

    def _encode(self, network: Any, views: list[Tensor]) -> list[Tensor]:
        codes = by_view(network.encoders, views)
        return codes + [normalize(code) for code in codes]
