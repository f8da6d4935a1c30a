"""Read what the jobs of one run left in the cache."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from corregen.arrays import Arrays, without_prefix
from corregen.errors import InputError
from corregen.evaluation.noise import Noise
from corregen.io.model_file import MODEL_FILE, SavedModel, method_id
from corregen.io.storage import read_about, read_arrays
from corregen.io.table_files import read_table
from corregen.migrations.runs import current_noise, current_readout, table_of_old_join
from corregen.rows.table import JOINED_FILE

NOISE_FILE = "noise.safetensors"
READOUT_FILE = "clusters.safetensors"
_INTEGER = r"0|-?[1-9]\d{0,17}"


class RunFiles(NamedTuple):
    """The folders of its jobs."""

    join: Path
    noise: Path
    train: Path
    readout: Path

    @classmethod
    def of_readout(cls, readout: Path) -> "RunFiles":
        inputs = read_about(readout / READOUT_FILE)["spec"]["inputs"]
        cache = readout.parent.parent
        return cls(cache / inputs["join"][0], cache / inputs["noise"][0], cache / inputs["train"][0], readout)


class Split(NamedTuple):
    """Rows of the table, in the order of their ids."""

    training: np.ndarray
    heldout: np.ndarray


def in_cache(folder: Path) -> Path:
    """A job's folder, which the user is free to delete."""
    if not folder.is_dir():
        raise InputError(f"the cache no longer has {folder}; run the workflow again to make it")
    return folder


def read_noise(folder: Path) -> Noise:
    arrays, about = read_arrays(in_cache(folder) / NOISE_FILE)
    arrays = current_noise(arrays)
    return Noise(arrays["partners"], arrays["corrupted"], about["spec"]["seed"], arrays["hidden"])


def read_split(noise_folder: Path) -> Split:
    arrays, _ = read_arrays(in_cache(noise_folder) / NOISE_FILE)
    return Split(arrays["training_rows"], arrays["heldout_rows"])


def read_column(join_folder: Path, name: str) -> pd.Series:
    table = table_of_old_join(in_cache(join_folder))
    if table is None:
        table, _ = read_table(join_folder / JOINED_FILE, [name])
    return table[name]


def as_labels(column: pd.Series) -> np.ndarray | None:
    """Integers if every row's label is one, and otherwise texts, with None for a row that has none."""
    if column.isna().all():
        return None
    if column.str.fullmatch(_INTEGER, na=False).all():
        return column.astype("int64").to_numpy()
    return column.to_numpy(object, na_value=None)


def saved_model(files: RunFiles, scored_on: str = "observed") -> SavedModel:
    arrays, about = read_arrays(files.readout / READOUT_FILE)
    state, training = read_arrays(in_cache(files.train) / MODEL_FILE)
    verdicts = read_out_of(arrays, scored_on)
    spec = about["spec"]
    fitted = without_prefix("fitted", verdicts)
    return SavedModel(method_id(spec["estimator"]), training["n_clusters"], spec["settings"], state, fitted, verdicts)


def read_out_of(arrays: Arrays, scored_on: str) -> Arrays:
    """Without corruption the clean rows are the observed ones, and have no read-out of their own."""
    arrays = current_readout(arrays)
    return without_prefix(scored_on, arrays) or without_prefix("observed", arrays)
