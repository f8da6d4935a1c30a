"""SURE (Yang et al., TPAMI 2023): MvCLN's loss, and decoders that rebuild both views from the joined codes."""

from dataclasses import dataclass
from itertools import product
from typing import ClassVar

import numpy as np
import torch
from sklearn.metrics import euclidean_distances
from torch import Tensor, nn

from corregen.arrays import Arrays
from corregen.errors import InputError
from corregen.methods.mvcln import MvCLN
from corregen.nn.layers import MLP, Parts
from corregen.nn.losses import reconstruction_loss
from corregen.nn.training import Trainer
from corregen.numeric.readout import random_chunks
from corregen.validation import Switch, Weight

_CHUNK = 1024
_NEIGHBOURS = 3


@dataclass(eq=False, repr=False, kw_only=True)
class SURE(MvCLN):
    """SURE as released, for two views, taking every given pair as aligned.

    Parameters
    ----------
    reconstruction_weight : float, default=0.5
        The weight of the decoders' errors, on positive and negative pairs alike.
    shared_networks : bool, default=False
        Whether both views pass through one encoder and one decoder, as in the program for Caltech101.

    The others are those of `MvCLN`.

    Attributes
    ----------
    As for `Method`.

    Examples
    --------
    >>> import numpy as np
    >>> from corregen import SURE
    >>> views = list(np.random.default_rng(0).normal(size=(2, 40, 5)))
    >>> SURE(n_clusters=2, epochs=2, widths=(16, 4), random_state=0).fit(views).labels_.shape
    (40,)
    """

    reconstruction_weight: Weight = 0.5
    shared_networks: Switch = False

    _static_step: ClassVar[bool] = True

    def _network(self, widths: list[int]) -> nn.Module:
        if not self.shared_networks:
            return Parts(encoders=list(map(self._encoder, widths)), decoders=list(map(self._decoder, widths)))
        if widths[0] != widths[1]:
            raise InputError(f"shared_networks needs views of one width, not {widths}; set it to false")
        return Parts(encoders=[self._encoder(widths[0])] * 2, decoders=[self._decoder(widths[0])] * 2)

    def _decoder(self, width: int) -> nn.Module:
        *hidden, code = self.widths
        return MLP([2 * code, *hidden[::-1], width], dropout=self.dropout)

    def _further_loss(self, trainer: Trainer, inputs: list[Tensor], codes: list[Tensor]) -> Tensor:
        joined = torch.cat(codes, dim=1)
        reconstruction = reconstruction_loss([decode(joined) for decode in trainer.network.decoders], inputs)
        trainer.log(reconstruction=reconstruction)
        return self.reconstruction_weight * reconstruction

    def _recovered(self, state: Arrays, scaled: list[np.ndarray], present: np.ndarray, seed: int) -> list[np.ndarray]:
        """A missing code is the mean of that view's codes that lie nearest to the row's other one, within a chunk."""
        codes = self._embed(state, scaled)
        for chunk, view in product(random_chunks(present.shape[1], _CHUNK, seed), (0, 1)):
            # A last, short chunk may have no row with that view.
            known = chunk[present[view, chunk]] if present[view, chunk].any() else np.flatnonzero(present[view])
            rows = chunk[~present[view, chunk]]
            if len(rows):
                distances = euclidean_distances(codes[1 - view][rows], codes[view][known])
                codes[view][rows] = codes[view][known[distances.argsort(1)[:, :_NEIGHBOURS]]].mean(1)
        return codes
