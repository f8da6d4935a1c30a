"""One batch, as a contrastive method's targets see it."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor

Pair = tuple[int, int]


@dataclass(frozen=True)
class Batch:
    """What a contrastive method may build its targets from. Nothing here carries a gradient.

    Attributes
    ----------
    rows : Tensor of shape (B,)
        The positions of the batch in the data.
    keys : list of Tensor of shape (B, width)
        The target encoder's unit vectors k_v, for each view.
    similarity : dict of (int, int) to Tensor of shape (B, B)
        Cosines: z_v k_v^T at (v, v), and p_v k_u^T at (v, u).
    memory : dict of str to Tensor
        Whatever the method's `_start_epoch` keeps.
    product_type : torch.dtype
        The run's precision, for large matrix products that can bear it.

    Examples
    --------
    >>> import torch
    >>> from corregen import Batch
    >>> batch = Batch(torch.arange(2), keys=[torch.eye(2)] * 2, similarity={}, memory={})
    >>> graph = batch.once("graph", lambda: batch.keys[0] @ batch.keys[0].T)
    >>> batch.once("graph", lambda: torch.zeros(2, 2)) is graph
    True
    """

    rows: Tensor
    keys: list[Tensor]
    similarity: dict[Pair, Tensor]
    memory: dict[str, Tensor]
    product_type: torch.dtype = torch.float32
    _computed: dict[str, Tensor] = field(default_factory=dict)

    def once(self, name: str, compute: Callable[[], Tensor]) -> Tensor:
        """Share a result between the targets of this batch."""
        if name not in self._computed:
            self._computed[name] = compute()
        return self._computed[name]
