"""The layers that turn a transformer's token states into the checkpoint's sentence embedding."""

from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from extractors.errors import ExtractionError
from extractors.sentence_checkpoints.description import WITHOUT_LAYERS, Checkpoint

_ACTIVATIONS = {layer.__name__: layer for layer in (nn.Identity, nn.Tanh, nn.ReLU, nn.GELU, nn.SiLU, nn.Sigmoid)}


class SentenceLayers(nn.Module):
    """`layers` are as `description.settings_in` gives them, with the pooling first."""

    def __init__(self, layers: list[dict[str, Any]], checkpoint: Checkpoint) -> None:
        super().__init__()
        pooling, *later = layers
        self.modes = pooling["modes"]
        self.after_pooling = nn.Sequential(*(_loaded(layer, checkpoint) for layer in later))

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        """`states` are [texts, tokens, d], and `mask` is 0 for the padding, which comes last."""
        weights = mask[..., None].float()
        return self.after_pooling(torch.cat([_pooled(states, weights, mode) for mode in self.modes], 1))


def _pooled(states: Tensor, weights: Tensor, mode: str) -> Tensor:
    if mode == "cls":
        return states[:, 0]
    if mode == "max":
        return states.masked_fill(weights == 0, -1e9).amax(1)
    positions = weights.cumsum(1) * weights  # from 1, and 0 for the padding
    if mode == "lasttoken":
        return (states * (positions == weights.sum(1, keepdim=True))).sum(1)
    if mode == "weightedmean":
        weights = positions
    total = weights.sum(1).clamp_min(1)
    return (states * weights).sum(1) / (total.sqrt() if mode == "mean_sqrt_len_tokens" else total)


# The attributes of these layers are named as the weights are in the checkpoint's files.


class _Dense(nn.Module):
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        n_inputs = config["in_features"]
        n_outputs = config["out_features"]
        self.linear = nn.Linear(n_inputs, n_outputs, config.get("bias", True))
        self.activation = _ACTIVATIONS[config.get("activation_function", "Tanh").rpartition(".")[2]]()
        self.residual: nn.Module | None = None
        if config.get("use_residual"):
            self.residual = nn.Identity() if n_inputs == n_outputs else nn.Linear(n_inputs, n_outputs, bias=False)

    def forward(self, vectors: Tensor) -> Tensor:
        output = self.activation(self.linear(vectors))
        return output if self.residual is None else output + self.residual(vectors)


class _LayerNorm(nn.Module):
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(config["dimension"])

    def forward(self, vectors: Tensor) -> Tensor:
        return self.norm(vectors)


class _Normalize(nn.Module):
    def forward(self, vectors: Tensor) -> Tensor:
        return nn.functional.normalize(vectors, dim=1)


def _loaded(layer: dict[str, Any], checkpoint: Checkpoint) -> nn.Module:
    if layer["type"] == "Normalize":
        return _Normalize()
    try:
        module = (_Dense if layer["type"] == "Dense" else _LayerNorm)(layer["config"])
        module.load_state_dict(_weights(checkpoint, layer["path"]))
    except (KeyError, RuntimeError, OSError) as error:
        name = checkpoint.repository or checkpoint.folder
        raise ExtractionError(
            f"the layer {layer['path']} of '{name}' cannot be loaded ({error!r})", advice=WITHOUT_LAYERS
        ) from error
    return module


def _weights(checkpoint: Checkpoint, folder: str) -> dict[str, Tensor]:
    path = checkpoint.file(f"{folder}/model.safetensors")
    if path:
        return load_file(path)
    path = checkpoint.file(f"{folder}/pytorch_model.bin")
    if path:
        return torch.load(path, map_location="cpu", weights_only=True)
    raise FileNotFoundError("it has no weights")
