"""The extractor families, and how a catalogue entry becomes an extractor. Importing this loads no model library."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import yaml

from extractors.errors import ExtractionError

if TYPE_CHECKING:
    from extractors.base import Extractor


class Family(NamedTuple):
    home: str
    """module:class"""
    reads: str
    """'image' or 'text'"""
    settings: tuple[str, ...]
    neural: bool = False
    fitted: bool = False
    """It must see every sample before it encodes any."""


_NETWORK = ("model", "pretrained", "batch_size")
_TRANSFORMER = (*_NETWORK, "revision", "pooling", "trust_remote_code")
FAMILIES = {
    "transformers-image": Family(
        "extractors.networks.transformer_models:ImageModel", "image", _TRANSFORMER, neural=True
    ),
    "transformers-text": Family(
        "extractors.networks.transformer_models:TextModel",
        "text",
        (*_TRANSFORMER, "max_tokens", "padding"),
        neural=True,
    ),
    "timm": Family("extractors.networks.timm_models:TimmModel", "image", (*_NETWORK, "revision"), neural=True),
    "alexnet": Family("extractors.networks.alexnet:AlexNet", "image", ("pretrained", "batch_size"), neural=True),
    "tfidf": Family("extractors.descriptors.tfidf:Tfidf", "text", ("max_words",), fitted=True),
    "phog": Family("extractors.descriptors.phog:Phog", "image", ("bins", "levels")),
    "gist": Family("extractors.descriptors.gist:Gist", "image", ("orientations", "grid", "size")),
    "lbp": Family("extractors.descriptors.lbp:Lbp", "image", ("grid",)),
}


def entry(name: str) -> dict[str, Any]:
    root = Path(__file__).parent.parent
    installed = root / "corregen" / "config"
    path = (installed if installed.is_dir() else root / "config") / "extractors.yaml"
    entries = yaml.safe_load(path.read_text(encoding="utf-8"))["extractors"]
    if name not in entries:
        raise ExtractionError(f"unknown extractor '{name}'; choose from: {', '.join(entries)}")
    return dict(entries[name])


def build(settings: Mapping[str, Any], device: str, precision: str) -> "Extractor":
    arguments = dict(settings)
    family = FAMILIES[arguments.pop("family")]
    if unknown := sorted(set(arguments) - set(family.settings)):
        raise ExtractionError(f"unknown setting '{unknown[0]}'; choose from: {', '.join(family.settings)}")
    if family.neural:
        arguments |= {"device": device, "precision": precision}
    module, name = family.home.split(":")
    extractor: Extractor = getattr(import_module(module), name)(**arguments)
    return extractor
