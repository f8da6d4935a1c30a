"""Embed a few texts, such as a search query, with the least start-up.

Importing PyTorch and loading a model take ten times as long as SigLIP needs for one text. So its text encoder is
written out here in NumPy. The weights are mapped, and of the large vocabulary only the rows in use are read.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from extractors import catalogue, siglip
from extractors.catalogue import TextTransformerSettings
from extractors.texts import usable_text

# For more, the converted network wins back its start-up.
_MAX_TEXTS = 100
_BATCH_SIZE = 8
_N_LAYERS = 12
_N_HEADS = 12


def embed_texts(entry: Mapping[str, Any], texts: Sequence[str], state: Mapping[str, Any] | None = None) -> np.ndarray:
    """[N, d]: what the catalogue `entry` gives for the texts in float32. `state` is that of a fitted extractor."""
    embeddings = quick_embeddings(entry, texts)
    if embeddings is not None:
        return embeddings
    extractor = catalogue.build(entry, "cpu", "float32")
    if state:
        extractor.restore(state)
    return extractor(texts)


def quick_embeddings(entry: Mapping[str, Any], texts: Sequence[str]) -> np.ndarray | None:
    """The same, or None if that needs the extractor itself."""
    settings = catalogue.settings_of(entry)
    if not isinstance(settings, TextTransformerSettings) or not siglip.is_shipped(settings) or len(texts) > _MAX_TEXTS:
        return None
    weights = settings.cached_file("model.safetensors")
    tokenizer = siglip.Tokenizer.of(settings)
    if not weights or not tokenizer:
        return None
    cleaned = list(map(usable_text, texts))
    if any(len(tokenizer(text)) >= siglip.N_POSITIONS for text in cleaned):
        return None
    encoder = SiglipText(weights)
    padded = tokenizer.padded(cleaned)
    return np.vstack([encoder(padded[start : start + _BATCH_SIZE]) for start in range(0, len(padded), _BATCH_SIZE)])


class SiglipText:
    """The text encoder in a safetensors file of float32 weights."""

    def __init__(self, path: Path) -> None:
        file = np.memmap(path, np.uint8, "r")
        header_end = 8 + int(file[:8].view("<u8")[0])
        self._header = json.loads(file[8:header_end].tobytes())
        self._data = np.asarray(file[header_end:])

    def __call__(self, tokens: np.ndarray) -> np.ndarray:
        """[texts, positions] -> [texts, width]"""
        states = self._weights("embeddings.token_embedding.weight")[tokens]
        states = states + self._weights("embeddings.position_embedding.weight")
        for number in range(_N_LAYERS):
            layer = f"encoder.layers.{number}"
            # Of the last layer, only the last position is read.
            needed = slice(-1 if number == _N_LAYERS - 1 else 0, None)
            normalised = self._normalised(f"{layer}.layer_norm1", states)
            states = states[:, needed] + self._attention(f"{layer}.self_attn", normalised[:, needed], normalised)
            hidden = self._linear(f"{layer}.mlp.fc1", self._normalised(f"{layer}.layer_norm2", states))
            states += self._linear(f"{layer}.mlp.fc2", _gelu(hidden))
        return self._linear("head", self._normalised("final_layer_norm", states[:, -1]))

    def _weights(self, name: str) -> np.ndarray:
        stored = self._header[f"text_model.{name}"]
        start, end = stored["data_offsets"]
        return self._data[start:end].view("<f4").reshape(stored["shape"])

    def _linear(self, name: str, states: np.ndarray) -> np.ndarray:
        # Unlike @, tensordot makes one large product of a batch.
        return np.tensordot(states, self._weights(f"{name}.weight").T, 1) + self._weights(f"{name}.bias")

    def _normalised(self, name: str, states: np.ndarray) -> np.ndarray:
        standardised = (states - states.mean(-1, keepdims=True)) / np.sqrt(states.var(-1, keepdims=True) + 1e-6)
        return standardised * self._weights(f"{name}.weight") + self._weights(f"{name}.bias")

    def _attention(self, name: str, asking: np.ndarray, states: np.ndarray) -> np.ndarray:
        queries = _by_head(self._linear(f"{name}.q_proj", asking))
        keys = _by_head(self._linear(f"{name}.k_proj", states))
        values = _by_head(self._linear(f"{name}.v_proj", states))
        logits = queries @ keys.mT * queries.shape[-1] ** -0.5
        attention = np.exp(logits - logits.max(-1, keepdims=True))
        attention /= attention.sum(-1, keepdims=True)
        return self._linear(f"{name}.out_proj", (attention @ values).swapaxes(1, 2).reshape(asking.shape))


def _by_head(states: np.ndarray) -> np.ndarray:
    """[texts, positions, width] -> [texts, heads, positions, width / heads]"""
    return states.reshape(*states.shape[:2], _N_HEADS, -1).swapaxes(1, 2)


def _gelu(values: np.ndarray) -> np.ndarray:
    """The tanh approximation, with which SigLIP was trained."""
    return 0.5 * values * (1 + np.tanh((2 / np.pi) ** 0.5 * (values + 0.044715 * values * values * values)))
