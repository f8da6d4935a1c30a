"""Clustering of multi-view data whose pairs may be wrong. The names in `__all__` are the public interface."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Loaded on first use: the Snakefile imports this package, and must not wait for torch.
_HOMES = {
    "Batch": "nn.training",
    "CANDY": "methods.candy",
    "Contrastive": "methods.contrastive",
    "CorreGen": "methods.corregen",
    "CorreGenPlus": "methods.corregen_plus",
    "DIVIDE": "methods.divide",
    "InfoNCE": "methods.infonce",
    "KMeans": "methods.kmeans",
    "Method": "methods.base",
    "PairMixture": "methods.pair_mixture",
    "read_features": "io.matrix_file",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'corregen' has no attribute '{name}'")
    return getattr(import_module(f"corregen.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
