"""The model that `corregen cluster` leaves: arrays and JSON in one safetensors file, enough to judge new rows."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from corregen import __version__
from corregen.arrays import Arrays, with_prefix, without_prefix
from corregen.errors import InputError
from corregen.io.storage import read_arrays, write_arrays

MODEL_FILE = "model.safetensors"


@dataclass(frozen=True)
class SavedModel:
    estimator: str
    """module:class. The file may come from anyone, so check it against the catalogue before importing it."""
    n_clusters: int
    settings: dict[str, Any]
    threshold: float
    views: list[str]
    """Extractors' names, or positions in a matrix file."""
    extractors: dict[str, dict[str, Any]]
    """For each view, the `extractor`'s settings, its `precision` and its fitted `state`. Empty for a matrix file."""
    columns: dict[str, str]
    variables: list[str] | None
    state: Arrays
    fitted: Arrays


def write_model(path: Path, model: SavedModel) -> None:
    described = {key: value for key, value in vars(model).items() if key not in ("state", "fitted")}
    arrays = with_prefix("state", model.state) | with_prefix("fitted", model.fitted)
    write_arrays(path, arrays, {"model": described, "versions": {"corregen": __version__}})


def read_model(path: Path) -> SavedModel:
    if not path.is_file():
        raise InputError(f"there is no {path}; give the folder that `corregen cluster` wrote")
    try:
        arrays, about = read_arrays(path)
        described = about["model"]
        # The JSON's keys are sorted, and the extractors must come in the order of the views.
        if by_name := described["extractors"]:
            described["extractors"] = {view: by_name[view] for view in described["views"]}
        return SavedModel(**described, state=without_prefix("state", arrays), fitted=without_prefix("fitted", arrays))
    except (KeyError, TypeError) as error:
        raise InputError(f"{path} is not a model that `corregen cluster` wrote") from error
