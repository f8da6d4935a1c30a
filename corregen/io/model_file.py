"""A fitted model as arrays and JSON in one safetensors file. Reading one runs no code."""

import re
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from corregen import __version__
from corregen.arrays import Arrays, with_prefix, without_prefix
from corregen.errors import InputError
from corregen.io.storage import read_arrays, write_arrays
from corregen.migrations.files import current_model

MODEL_FILE = "model.safetensors"


@dataclass(frozen=True)
class ModelInput:
    """How `cluster` turned its input into views, so that `predict` can do the same. The fields' names are stored."""

    views: list[str]
    """The names of extractors and of precomputed embeddings, or positions in a matrix file."""
    extractors: dict[str, dict[str, Any]]
    """For each view that is not precomputed, the `extractor`'s settings, its `precision` and its fitted `state`.

    For the user's own extractor, also what it `reads`, and the digest of its `source`.
    """
    columns: dict[str, str]
    variables: list[str] | None
    threshold: float
    vector_columns: list[str]
    """Empty unless all the precomputed embeddings were columns of the table."""
    method: str
    """Its name in the catalogue."""
    names: list[str]
    phrases: list[list[str]]
    """`names` and `phrases` are indexed by the cluster's number."""
    is_screened: bool
    """Whether its run looked for junk and duplicates, so that `predict` does too."""
    checked: dict[str, list[str]] = field(default_factory=dict)
    """For each of the user's columns that was checked, the values that were learnt."""

    @property
    def is_of_matrix_file(self) -> bool:
        return not self.extractors and not self.columns and all(map(str.isdecimal, self.views))


_INPUT_KEYS = [key.name for key in fields(ModelInput)]


@dataclass(frozen=True)
class SavedModel:
    method: str
    """See `method_id`. The file may come from anyone, so never import what this names."""
    n_clusters: int
    settings: dict[str, Any]
    state: Arrays
    fitted: Arrays
    verdicts: Arrays = field(default_factory=dict)
    """The clusters and trust of the fitted rows, where they were kept."""
    input: ModelInput | None = None
    """None for a model that was fitted on arrays."""
    curation: Arrays = field(default_factory=dict)
    """What it takes to know the run's junk, and what is off its topics, among new rows."""

    @property
    def has_learnt(self) -> bool:
        return "scorer1/taught/scores" in self.fitted

    def has_clusters_of(self, other: "SavedModel") -> bool:
        return all(
            np.array_equal(self.fitted.get(key, ()), other.fitted.get(key, ()))
            for key in ("centres", "cluster_numbers")
        )


def method_id(estimator: str) -> str:
    """The id of `module:Class`. One of ours goes by its public name, wherever it lies, and a user's stays as it is."""
    return re.sub(r"^corregen(\.[\w.]+)?:", "", estimator)


def write_model(path: Path, model: SavedModel) -> None:
    about: dict[str, Any] = {
        "model": {"method": model.method, "n_clusters": model.n_clusters, "settings": model.settings},
        "versions": {"corregen": __version__},
    }
    if model.input is not None:
        about["input"] = asdict(model.input)
    arrays = with_prefix("state", model.state) | with_prefix("fitted", model.fitted)
    arrays |= with_prefix("verdicts", model.verdicts) | with_prefix("curation", model.curation)
    write_arrays(path, arrays, about)


def read_model(path: Path) -> SavedModel:
    if not path.is_file():
        raise InputError(f"there is no {path}; give the folder that `corregen cluster` wrote, or a saved model")
    try:
        arrays, about = read_arrays(path)
        about = current_model(about)
        model = about["model"]
        return SavedModel(
            method=str(model["method"]),
            n_clusters=int(model["n_clusters"]),
            settings=dict(model["settings"]),
            state=without_prefix("state", arrays),
            fitted=without_prefix("fitted", arrays),
            verdicts=without_prefix("verdicts", arrays),
            input=_model_input(about["input"]) if "input" in about else None,
            curation=without_prefix("curation", arrays),
        )
    except (KeyError, TypeError) as error:
        raise InputError(f"{path} is not a model that corregen saved") from error


def _model_input(stored: dict[str, Any]) -> ModelInput:
    return ModelInput(**{key: value for key, value in stored.items() if key in _INPUT_KEYS})
