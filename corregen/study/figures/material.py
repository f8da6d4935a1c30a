"""What a figure is drawn from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from corregen.evaluation.columns import METRICS_COLUMNS
from corregen.io.storage import read_arrays, read_json
from corregen.nn.history import History
from corregen.study.columns import NOISE, display_name, noise_title
from corregen.study.figures.canvas import NothingToDraw, line_style


@dataclass(frozen=True)
class FinishedRun:
    method: str
    mismatch: float
    corruption: float
    missing: float
    seed: int
    noise_kind: str
    folders: dict[str, Path]
    """By stage."""

    @property
    def columns(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("method", *NOISE, "seed")}

    @property
    def noise_title(self) -> str:
        return noise_title(self.mismatch, self.corruption, self.missing, self.noise_kind)

    @property
    def history(self) -> History:
        return History(read_arrays(self.folders["train"] / "history.safetensors")[0])

    @property
    def partners(self) -> np.ndarray:
        """[views, N]: the sample that each row holds."""
        return read_arrays(self.folders["noise"] / "noise.safetensors")[0]["partners"]


@dataclass(frozen=True)
class Material:
    runs: list[FinishedRun]
    labels: Sequence[str | None]
    """Those of the training rows."""
    sweeps: list[list[dict[str, Any]]]
    """For each sweep, the `method` name and the settings of each variant."""
    display_names: Mapping[str, str]
    embed: Callable[[FinishedRun, np.ndarray], tuple[np.ndarray, np.ndarray]]
    """A run's embeddings of some rows as it saw them, and their clusters."""

    @cached_property
    def classes(self) -> np.ndarray:
        """A number for each row's label, and -1 for none."""
        return pd.factorize(pd.Series(self.labels, dtype=object), sort=True)[0]

    @property
    def has_labels(self) -> bool:
        return bool(self.classes.max() >= 0)

    def name_of(self, method: str) -> str:
        return display_name(method, self.display_names)

    def style_of(self, method: str) -> dict[str, Any]:
        """A method looks the same in every figure of one grid."""
        methods = list(dict.fromkeys(run.method for run in self.runs))
        # Matplotlib hides a label that starts with an underscore.
        return line_style(methods.index(method)) | {"label": f" {self.name_of(method)}"}

    def require_labels(self) -> None:
        if not self.has_labels:
            raise NothingToDraw("This figure needs labels, and the data set has none.")

    def metrics(self) -> pd.DataFrame:
        """The runs' lines of metrics.csv, without the user's own columns."""
        rows = [row for run in self.runs for row in read_json(run.folders["evaluate"] / "scores.json")["rows"]]
        return pd.DataFrame(rows, columns=METRICS_COLUMNS)

    def with_history(self) -> list[FinishedRun]:
        runs = [run for run in self.runs if "losses" in run.history.arrays]
        if not runs:
            raise NothingToDraw("This figure needs a method that reports its loss, such as corregen or candy.")
        return runs

    def with_targets(self) -> list[FinishedRun]:
        runs = [run for run in self.runs if run.history.targets()]
        if not runs:
            raise NothingToDraw("This figure needs a method with a target for each batch, such as corregen or candy.")
        return runs


def of_first_seed(runs: Sequence[FinishedRun]) -> list[FinishedRun]:
    return [run for run in runs if run.seed == runs[0].seed]
