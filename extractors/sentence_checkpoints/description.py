"""Read which layers a checkpoint lists in its modules.json. This loads no model library."""

import json
import re
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from extractors.errors import ExtractionError

# Older checkpoints have a switch for each mode. Several are concatenated in this order.
_POOLING_SWITCHES = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
_ENCODER_HEAD = re.compile("For(?!CausalLM)[A-Z]|LMHead")
_MEAN_ONLY = [{"type": "Pooling", "modes": ["mean"]}]
_TYPES = ("Pooling", "Dense", "LayerNorm", "Normalize")
WITHOUT_LAYERS = "set its pooling to cls or mean, to use the transformer alone"


class NotFetchedError(ExtractionError):
    """A file is not in the cache, and whether the checkpoint has it is unknown."""


class Checkpoint(NamedTuple):
    folder: Path
    """The local folder, or the snapshot in the hub's cache."""
    repository: str | None

    def file(self, name: str) -> Path | None:
        """None if it has no such file. transformers does not fetch these files, so the hub may have to be asked.

        Raises `NotFetchedError` if the hub does not say.
        """
        path = self.folder / name
        if path.is_file():
            return path
        return _fetched(self.repository, name, self.folder.name) if self.repository else None

    def json(self, name: str) -> Any:
        path = self.file(name)
        return json.loads(path.read_bytes()) if path else None


def settings_in(checkpoint: Checkpoint) -> dict[str, Any]:
    """The extractor's settings that the checkpoint asks for. Empty unless it is one of sentence-transformers."""
    try:
        modules = _modules(checkpoint)
        if not modules:
            return {}
        layers = [
            _layer(checkpoint, module) for module in modules if _type_of(module) not in ("Transformer", "Dropout")
        ]
        of_texts = checkpoint.json("sentence_bert_config.json") or {}
        settings = {"max_tokens": of_texts.get("max_seq_length"), "lowercase": of_texts.get("do_lower_case")}
        if not layers or layers[0]["type"] != "Pooling":
            raise ValueError("they do not start with a pooling")
    except NotFetchedError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ExtractionError(
            f"the layers that '{checkpoint.repository or checkpoint.folder}' lists cannot be run ({error})",
            advice=WITHOUT_LAYERS,
        ) from error
    if layers != _MEAN_ONLY:  # that is the default, and its embeddings may be cached
        settings["layers"] = layers
    return {key: value for key, value in settings.items() if value}


def _modules(checkpoint: Checkpoint) -> Any:
    if checkpoint.repository and not _may_have_layers(checkpoint):
        return _modules_if_fetched(checkpoint)
    return checkpoint.json("modules.json")


@cache  # without a network, each try may wait
def _modules_if_fetched(checkpoint: Checkpoint) -> Any:
    try:
        return checkpoint.json("modules.json")
    except NotFetchedError:
        return None


def _may_have_layers(checkpoint: Checkpoint) -> bool:
    """By its name and its config. sentence-transformers saves an encoder without a head, but keeps a decoder's."""
    architectures = checkpoint.json("config.json").get("architectures") or []
    is_of_the_library = str(checkpoint.repository).startswith("sentence-transformers/")
    return is_of_the_library or any(not _ENCODER_HEAD.search(name) for name in architectures)


def _type_of(module: dict[str, Any]) -> str:
    return module["type"].rpartition(".")[2]


def _layer(checkpoint: Checkpoint, module: dict[str, Any]) -> dict[str, Any]:
    kind = _type_of(module)
    if kind not in _TYPES:
        raise ValueError(f"{module['type']} is not known")
    if kind == "Normalize":
        return {"type": kind}
    config = checkpoint.json(f"{module['path']}/config.json")
    if config is None:
        raise ValueError(f"{module['path']}/config.json is missing")
    if kind != "Pooling":
        return {"type": kind, "path": module["path"], "config": config}
    stated = config.get("pooling_mode") or [mode for switch, mode in _POOLING_SWITCHES.items() if config.get(switch)]
    modes = [stated] if isinstance(stated, str) else stated or ["mean"]
    unknown = [mode for mode in modes if mode not in _POOLING_SWITCHES.values()]
    if unknown:
        raise ValueError(f"the pooling {unknown[0]} is not known")
    return {"type": kind, "modes": modes}


@cache
def _fetched(repository: str, name: str, commit: str) -> Path | None:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    is_known_absent = try_to_load_from_cache(repository, name, revision=commit) is not None
    if is_known_absent:
        return None
    try:
        return Path(hf_hub_download(repository, name, revision=commit))
    except RemoteEntryNotFoundError:
        return None
    except Exception as error:  # the hub's errors share no base class
        raise NotFetchedError(
            f"'{repository}' may have layers of its own, but its {name} is not in the cache and cannot be fetched",
            advice=f"run once with a network, or {WITHOUT_LAYERS}",
        ) from error
