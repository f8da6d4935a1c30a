"""Quicker ways to a network's same vectors. Where one does not apply, the network stays as it is."""

from contextlib import suppress
from functools import partial

import torch
from torch import Tensor, nn


def pack_linear_layers(network: nn.Module) -> None:
    """For bfloat16 on a CPU: round and lay out each weight once, where autocast would do both for every batch."""
    # PyTorch does not promise these kernels, and refuses them on a CPU that lacks the instructions.
    with suppress(AttributeError, RuntimeError):
        for layer in network.modules():
            if type(layer) is nn.Linear:
                weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach().bfloat16())
                packed = partial(_packed_linear, weight, None if layer.bias is None else layer.bias.detach().bfloat16())
                packed(torch.zeros(1, layer.in_features))
                layer.forward = packed  # type: ignore[method-assign]


def _packed_linear(weight: Tensor, bias: Tensor | None, rows: Tensor) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(rows.bfloat16(), weight, bias, "none", [], "")


def finish_first_token_only(vit: nn.Module) -> None:
    """No attention follows the last MLP, so it can skip the tokens that are not read. Their states are then wrong."""
    with suppress(AttributeError):
        last = vit.get_submodule("layers")[-1].mlp  # type: ignore[index]
        last.register_forward_pre_hook(lambda _, inputs: inputs[0][:, :1])
