"""What a figure is drawn from, and what it is drawn on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from corregen.io.storage import read_arrays, read_json
from corregen.nn.history import History


class NothingToDraw(Exception):
    """Its message is shown in place of the figure, so that an experiment runs on any data set."""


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
        return {name: getattr(self, name) for name in ("method", "mismatch", "corruption", "missing", "seed")}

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
    sweeps: list[list[dict[str, Any]]]
    """For each sweep, the `method` name and the settings of each variant."""
    embed: Callable[[FinishedRun, np.ndarray], tuple[np.ndarray, np.ndarray]]
    """A run's embeddings of some rows as it saw them, and their clusters."""

    @cached_property
    def classes(self) -> np.ndarray:
        """A number for each row's label, and -1 for none."""
        return pd.factorize(pd.Series(self.labels, dtype=object), sort=True)[0]

    def require_labels(self) -> None:
        if self.classes.max() < 0:
            raise NothingToDraw("This figure needs labels, and the data set has none.")

    def metrics(self) -> pd.DataFrame:
        self.require_labels()
        return pd.DataFrame(
            [row for run in self.runs for row in read_json(run.folders["evaluate"] / "scores.json")["rows"]]
        )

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


def panels(page: Figure, rows: int, columns: int, size: tuple[float, float] = (3.6, 2.8), **options: Any) -> Any:
    """A 2-D array of axes, each of about `size` inches."""
    page.set_size_inches(max(size[0] * columns, 6), size[1] * rows + 0.5)
    return page.subplots(rows, columns, squeeze=False, **options)


def legend(page: Figure) -> None:
    """Add one legend for the whole page, to the right of the panels."""
    entries = {name: line for axes in page.axes for line, name in zip(*axes.get_legend_handles_labels(), strict=True)}
    page.set_figwidth(page.get_figwidth() + 0.6 + 0.065 * max(map(len, entries)))
    page.legend(entries.values(), entries.keys(), loc="outside right center", frameon=False)


def noise_title(mismatch: float, corruption: float, missing: float) -> str:
    title = f"MR {mismatch:g}"
    if corruption:
        title += f", CR {corruption:g}"
    if missing:
        title += f", missing {missing:g}"
    return title
