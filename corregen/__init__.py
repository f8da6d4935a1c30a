"""Clustering of multi-view data whose pairs may be wrong. The names in `__all__` are the public interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from corregen.app.api.cluster import cluster as cluster
    from corregen.app.api.models import load_model as load_model
    from corregen.app.api.run import load as load
    from corregen.io.matrix_file import read_features as read_features
    from corregen.methods.base import Method as Method
    from corregen.methods.candy import CANDY as CANDY
    from corregen.methods.contrastive import Contrastive as Contrastive
    from corregen.methods.corregen import CorreGen as CorreGen
    from corregen.methods.corregen_plus import CorreGenPlus as CorreGenPlus
    from corregen.methods.divide import DIVIDE as DIVIDE
    from corregen.methods.infonce import InfoNCE as InfoNCE
    from corregen.methods.kmeans import KMeans as KMeans
    from corregen.methods.pair_mixture import PairMixture as PairMixture
    from corregen.nn.training import Batch as Batch

# The same names, loaded on first use: the Snakefile imports this package, and must not wait for torch.
# A saved model names its method by the name here, so none may ever change.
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
    "cluster": "app.api.cluster",
    "load": "app.api.run",
    "load_model": "app.api.models",
    "read_features": "io.matrix_file",
}
__all__ = list(_HOMES)

if not TYPE_CHECKING:  # or a misspelt name would pass for Any

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'corregen' has no attribute '{name}'")
        return getattr(import_module(f"corregen.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
