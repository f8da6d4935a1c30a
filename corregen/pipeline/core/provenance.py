"""What every output records of how it was made."""

import platform
from functools import cache
from importlib import metadata
from typing import Any

from corregen import __version__

_LIBRARIES = (
    "numpy scipy scikit-learn h5py torch torchvision transformers timm openvino pillow scikit-image ftfy pandas "
    "snakemake"
)


def provenance(spec: dict[str, Any]) -> dict[str, Any]:
    """`spec` holds the settings and a digest of the code."""
    return {"spec": spec, "versions": _versions()}


@cache
def _versions() -> dict[str, str]:
    libraries = {name: metadata.version(name) for name in _LIBRARIES.split()}
    return {"corregen": __version__, "python": platform.python_version(), **libraries}
