"""DCP (Lin et al., TPAMI 2022): codes that share the most information, and that predict each other."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, permutations
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from corregen.arrays import Arrays
from corregen.methods.neural import Neural
from corregen.nn.hardware import full_precision
from corregen.nn.layers import MLP, Parts, by_view
from corregen.nn.losses import reconstruction_loss
from corregen.nn.training import Trainer
from corregen.validation import Alignment, Count, Positive, ReadoutOnly, Scaling, Share, Weight, Widths

_LEAST_PROBABILITY = 2.2e-16


def information_loss(first: Tensor, second: Tensor, entropy_weight: float) -> Tensor:
    """-(I(z_1; z_2) + w H(z_1) + w H(z_2)), under the symmetrised joint distribution of two batches of codes."""
    with full_precision(first):
        joint = first.T @ second
    joint = (joint + joint.T) / (2 * joint.sum())
    log_marginal = joint.sum(1).clamp_min(_LEAST_PROBABILITY).log()
    joint = joint.clamp_min(_LEAST_PROBABILITY)
    return -(joint * (joint.log() - (entropy_weight + 1) * (log_marginal[:, None] + log_marginal))).sum()


@dataclass(eq=False, repr=False, kw_only=True)
class DCP(Neural):
    """DCP as released, without its term that uses labels.

    Each view's code is a distribution over symbols. With more than two views, the information and prediction terms are
    averaged over all pairs of views.

    Parameters
    ----------
    epochs, learning_rate : default=500, 1e-4
        As for `Neural`.
    widths : sequence of int, default=(1024, 1024, 1024, 128)
        The widths of an encoder's layers, which a decoder mirrors. The last is the number of symbols.
    predictor_widths : sequence of int, default=(128, 256, 128, 256, 128)
        The hidden layers of the networks that predict one view's code from another's.
    entropy_weight : float, default=9.0
        The weight of each code's entropy beside the mutual information.
    reconstruction_weight, prediction_weight : float, default=0.1
        The weights of the decoders' and the predictors' errors.
    warmup : float, default=0.2
        The share of the run before the predictors join in.
    scaling : str, default="view-range"
        The decoders cannot give negative values, so inputs should have none.
    alignment : str, default="nearest"
        As for `Method`.

    The others are those of `Neural`.

    Attributes
    ----------
    As for `Method`.

    Examples
    --------
    >>> import numpy as np
    >>> from corregen import DCP
    >>> views = list(np.random.default_rng(0).normal(size=(2, 40, 5)))
    >>> DCP(n_clusters=2, epochs=2, widths=(16, 4), random_state=0).fit(views).labels_.shape
    (40,)
    """

    epochs: Count = 500
    learning_rate: Positive = 1e-4
    widths: Widths = (1024, 1024, 1024, 128)
    predictor_widths: Widths = (128, 256, 128, 256, 128)
    entropy_weight: Weight = 9.0
    reconstruction_weight: Weight = 0.1
    prediction_weight: Weight = 0.1
    warmup: Share = 0.2
    scaling: Scaling = "view-range"
    alignment: ReadoutOnly[Alignment] = "nearest"

    _remedy: ClassVar[str] = "lower learning_rate, or set scaling to view-range"
    _static_step: ClassVar[bool] = True

    def _network(self, widths: list[int]) -> nn.Module:
        predictor = [self.widths[-1], *self.predictor_widths, self.widths[-1]]
        return Parts(
            encoders=[MLP([d, *self.widths], norm=True, then=[nn.Softmax(1)]) for d in widths],
            decoders=[MLP([*self.widths[::-1], d], norm=True, then=[nn.BatchNorm1d(d), nn.ReLU()]) for d in widths],
            predictors=[MLP(predictor, norm=True, then=[nn.Softmax(1)]) for _ in permutations(widths, 2)],
        )

    def _phases(self) -> dict[str, float]:
        return {"warm-up": 0, "prediction": self.warmup}

    def _batches(self, trainer: Trainer) -> Sequence[Tensor]:
        """The program drops the last batch even when it is full."""
        count = max(math.ceil(trainer.n_rows / self.batch_size) - 1, 1)
        return trainer.shuffled(trainer.n_rows).split(self.batch_size)[:count]

    def _batch_loss(self, trainer: Trainer, rows: Tensor) -> Tensor:
        network = trainer.network
        inputs = trainer.inputs(rows)
        codes = self._encode(network, inputs)
        information = torch.stack([information_loss(a, b, self.entropy_weight) for a, b in combinations(codes, 2)])
        reconstruction = reconstruction_loss(by_view(network.decoders, codes), inputs)
        trainer.log(information=information.mean(), reconstruction=reconstruction)
        loss = information.mean() + self.reconstruction_weight * reconstruction
        if trainer.phase == "warm-up":
            return loss
        directions = zip(network.predictors, permutations(codes, 2), strict=True)
        prediction = 2 * torch.stack([mse_loss(predict(code), other) for predict, (code, other) in directions]).mean()
        trainer.log(prediction=prediction)
        return loss + self.prediction_weight * prediction

    def _encode(self, network: Any, views: list[Tensor]) -> list[Tensor]:
        return by_view(network.encoders, views)

    @torch.no_grad()
    def _joint_embeddings(self, views: list[np.ndarray]) -> list[np.ndarray]:
        """The anchor's code, and each other view's prediction of it. The codes themselves share no basis."""
        codes = self._embed(self._state, self._scaled_as_fitted(views))
        network = self._trained_network(self._state, [view.shape[1] for view in views])
        predictors = dict(zip(permutations(range(len(views)), 2), network.predictors, strict=True))
        predictions = [predictors[view, 0](code) for view, code in enumerate(self._on_device(codes[1:]), start=1)]
        return [codes[0], *(prediction.cpu().numpy() for prediction in predictions)]

    @torch.no_grad()
    def _recovered(self, state: Arrays, scaled: list[np.ndarray], present: np.ndarray, seed: int) -> list[np.ndarray]:
        """A missing code is the mean of what the row's other codes predict."""
        codes = self._embed(state, scaled)
        network = self._trained_network(state, [view.shape[1] for view in scaled])
        found = [code * has[:, None] for code, has in zip(codes, present, strict=True)]
        for predict, (view, other) in zip(network.predictors, permutations(range(len(codes)), 2), strict=True):
            rows = present[view] & ~present[other]
            if rows.any():
                predicted = predict(self._on_device([codes[view][rows]])[0]).cpu().numpy()
                found[other][rows] += predicted / present[:, rows].sum(0)[:, None]
        return found
