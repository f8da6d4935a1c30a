"""ROLL (Sun et al., CVPR 2025): pseudo-labels from a warm-up, and a contrastive loss that bears wrong pairs."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from sklearn.cluster import KMeans
from torch import Tensor, nn
from torch.nn.functional import normalize

from corregen.methods.neural import Neural
from corregen.nn.hardware import full_precision
from corregen.nn.layers import MLP, Parts, by_view
from corregen.nn.losses import reconstruction_loss
from corregen.nn.training import Trainer, encode
from corregen.validation import (
    Alignment,
    BatchSize,
    BelowOne,
    Count,
    Positive,
    ReadoutOnly,
    Scaling,
    Share,
    Switch,
    Weight,
    Widths,
)


def robust_loss(logits: Tensor, power: float) -> Tensor:
    """sum_i ((1 - q) (sum_j exp s_ij)^q - exp(q s_ii)) / q."""
    return ((1 - power) * (power * logits.logsumexp(1)).exp() - (power * logits.diagonal()).exp()).sum() / power


def pseudo_label_loss(scores: Tensor, labels: Tensor, corrected: bool) -> Tensor:
    """-(1 / B) sum_v sum_i w_i l_vi, for `scores` [2, B, K] and `labels` [2, B]. w_i is how far i's views agree.

    As released, R is a softmax over the samples, and l_vi = sum_j log R_v[j, y_vi]. Corrected, R is a softmax over the
    clusters, and l_vi = log R_v[i, y_vi].
    """
    log_shares = scores.log_softmax(2 if corrected else 1)
    agreement = log_shares.sum(0).exp().sum(1)
    # Not `gather`, whose gradient a GPU sums in a random order.
    is_label = labels[..., None] == torch.arange(scores.shape[2], device=scores.device)
    terms = (is_label * (log_shares if corrected else log_shares.sum(1, keepdim=True))).sum(2)
    return -(agreement / agreement.sum().detach() * terms).sum() / len(agreement)


@dataclass(eq=False, repr=False, kw_only=True)
class ROLL(Neural):
    """ROLL for two views, as released or with its pseudo-label term corrected.

    The released program gives each sample another sample's pseudo-label, and takes its softmax over the samples. The
    published figures rest on that, so it is the default.

    Parameters
    ----------
    epochs, batch_size : int, default=150, 128
        As for `Neural`. On data known to be clean, the authors use 250 epochs with a `warmup` of 0.2.
    widths : sequence of int, default=(1024, 1024, 512)
        The widths of an encoder's layers, which a decoder mirrors. The last is the code's.
    dropout : float, default=0.1
        The dropout rate after each hidden layer.
    temperature : float, default=0.5
        Cosines are divided by this to give the logits.
    warmup : float, default=0.3333
        The share of the run before the pseudo-labels are made.
    power : float, default=0.1
        q. A larger value makes the contrastive loss less sensitive to wrong pairs.
    contrast_weight, pseudo_label_weight : float, default=1e-4, 1e-2
        The weights of those losses beside the reconstruction.
    corrected : bool, default=False
        Whether each sample gets its own pseudo-label, and a softmax over the clusters.
    scaling, alignment, chunk_size : default="none", "greedy", 128
        As for `Neural`.

    The others are those of `Neural`.

    Attributes
    ----------
    As for `Method`.

    Examples
    --------
    >>> import numpy as np
    >>> from corregen import ROLL
    >>> views = list(np.random.default_rng(0).normal(size=(2, 40, 5)))
    >>> ROLL(n_clusters=2, epochs=2, widths=(16, 4), random_state=0).fit(views).labels_.shape
    (40,)
    """

    epochs: Count = 150
    batch_size: BatchSize = 128
    widths: Widths = (1024, 1024, 512)
    dropout: BelowOne = 0.1
    temperature: Positive = 0.5
    warmup: Share = 0.3333
    power: Positive = 0.1
    contrast_weight: Weight = 1e-4
    pseudo_label_weight: Weight = 1e-2
    corrected: Switch = False
    scaling: Scaling = "none"
    alignment: ReadoutOnly[Alignment] = "greedy"
    chunk_size: ReadoutOnly[Count] = 128

    _two_views_only: ClassVar[bool] = True
    _static_step: ClassVar[bool] = True

    def _network(self, widths: list[int]) -> nn.Module:
        *hidden, code = self.widths
        encoders = [
            MLP([d, *self.widths], norm=True, dropout=self.dropout, then=[nn.BatchNorm1d(code), nn.ReLU()])
            for d in widths
        ]
        return Parts(
            encoders=encoders, decoders=[MLP([2 * code, *hidden[::-1], d], dropout=self.dropout) for d in widths]
        )

    def _phases(self) -> dict[str, float]:
        return {"warm-up": 0, "robust": self.warmup}

    def _updates_weights(self, trainer: Trainer) -> bool:
        """A phase's first epoch moves only the statistics of batch norm, unless it is the phase's only one."""
        epochs = trainer.phases[trainer.phase]
        return trainer.epoch > epochs.start or len(epochs) == 1

    def _start_epoch(self, trainer: Trainer, epoch: int) -> None:
        if trainer.phase == "warm-up" or "labels" in trainer.memory:
            return
        codes = [code.cpu().numpy() for code in encode(self, trainer.network, trainer.views)]
        starts = np.random.RandomState(np.random.MT19937(trainer.seed))
        search = KMeans(self.n_clusters, n_init=self._restarts, random_state=starts)
        centres = search.fit(np.vstack(codes)).cluster_centers_
        by_kmeans = [KMeans(self.n_clusters, init=centres, n_init=1).fit_predict(code) for code in codes]
        labels = torch.tensor(np.stack(by_kmeans), dtype=torch.int64, device=trainer.device)
        trainer.memory["labels"] = labels if self.corrected else labels[:, trainer.shuffled(trainer.n_rows)]
        trainer.memory["centres"] = torch.tensor(centres, device=trainer.device)

    def _batch_loss(self, trainer: Trainer, rows: Tensor) -> Tensor:
        inputs = trainer.inputs(rows)
        codes = self._encode(trainer.network, inputs)
        joined = torch.cat(codes, dim=1)
        reconstruction = reconstruction_loss([decode(joined) for decode in trainer.network.decoders], inputs)
        with full_precision(rows):
            logits = codes[0] @ codes[1].T / self.temperature
            if trainer.phase == "warm-up":
                contrast = -logits.log_softmax(1).diagonal().mean()
                trainer.log(reconstruction=reconstruction, contrast=contrast)
                return reconstruction + self.contrast_weight * contrast
            scores = torch.stack(codes) @ trainer.memory["centres"].T
        robust = robust_loss(logits, self.power)
        pseudo_label = pseudo_label_loss(scores, trainer.memory["labels"][:, rows], self.corrected)
        trainer.log(reconstruction=reconstruction, robust_contrast=robust, pseudo_label=pseudo_label)
        return reconstruction + self.contrast_weight * robust + self.pseudo_label_weight * pseudo_label

    def _encode(self, network: Any, views: list[Tensor]) -> list[Tensor]:
        return [normalize(code) for code in by_view(network.encoders, views)]
