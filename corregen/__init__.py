"""Clustering of multi-view data whose pairs may be wrong. The names in `__all__` are the public interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from corregen.checks.base import Check as Check
    from corregen.curate.cluster import cluster as cluster
    from corregen.curate.models import load_model as load_model
    from corregen.curate.run import load as load
    from corregen.io.matrix_file import read_features as read_features
    from corregen.methods.base import Method as Method
    from corregen.methods.bmvc import BMVC as BMVC
    from corregen.methods.candy import CANDY as CANDY
    from corregen.methods.cgcn import CGCN as CGCN
    from corregen.methods.contrastive import Contrastive as Contrastive
    from corregen.methods.corregen import CorreGen as CorreGen
    from corregen.methods.corregen_plus import CorreGenPlus as CorreGenPlus
    from corregen.methods.dccae import DCCAE as DCCAE
    from corregen.methods.dcp import DCP as DCP
    from corregen.methods.divide import DIVIDE as DIVIDE
    from corregen.methods.gcfagg import GCFAgg as GCFAgg
    from corregen.methods.infonce import InfoNCE as InfoNCE
    from corregen.methods.kmeans import KMeans as KMeans
    from corregen.methods.mvcln import MvCLN as MvCLN
    from corregen.methods.neural import Neural as Neural
    from corregen.methods.pair_mixture import PairMixture as PairMixture
    from corregen.methods.pvc import PVC as PVC
    from corregen.methods.roll import ROLL as ROLL
    from corregen.methods.sure import SURE as SURE
    from corregen.nn.batch import Batch as Batch
    from corregen.results import load_results as load_results

# The same names, loaded on first use: the Snakefile imports this package, and must not wait for torch.
# A saved model names its method by the name here, so none may ever change.
_HOMES = {
    "BMVC": "methods.bmvc",
    "Batch": "nn.batch",
    "CANDY": "methods.candy",
    "CGCN": "methods.cgcn",
    "Check": "checks.base",
    "Contrastive": "methods.contrastive",
    "CorreGen": "methods.corregen",
    "CorreGenPlus": "methods.corregen_plus",
    "DCCAE": "methods.dccae",
    "DCP": "methods.dcp",
    "DIVIDE": "methods.divide",
    "GCFAgg": "methods.gcfagg",
    "InfoNCE": "methods.infonce",
    "KMeans": "methods.kmeans",
    "Method": "methods.base",
    "MvCLN": "methods.mvcln",
    "Neural": "methods.neural",
    "PVC": "methods.pvc",
    "PairMixture": "methods.pair_mixture",
    "ROLL": "methods.roll",
    "SURE": "methods.sure",
    "cluster": "curate.cluster",
    "load": "curate.run",
    "load_model": "curate.models",
    "load_results": "results",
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
