"""`corregen.load_results`: the scores and the runs of one of the workflow's results folders."""

from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from corregen.curate.calls import library_call
from corregen.curate.models import as_estimator
from corregen.errors import InputError, unknown_name
from corregen.io.model_file import SavedModel
from corregen.methods.base import Method
from corregen.migrations.runs import current_runs
from corregen.pipeline.results.folder import dataset_cache, read_provenance
from corregen.pipeline.results.run import HeldOutRun, Run
from corregen.pipeline.results.run_files import RunFiles, in_cache
from corregen.study.tables import read_metrics

_SCORINGS = ("observed", "clean", "heldout")
_MOST_LISTED = 20


class Results:
    """A results folder. It holds the scores, and the runs' models and arrays lie in the cache.

    Attributes
    ----------
    metrics : DataFrame
        The content of metrics.csv.
    provenance : dict
        The content of provenance.json.
    """

    def __init__(self, folder: Path, cache_dir: Path | None = None) -> None:
        if not (folder / "provenance.json").is_file():
            raise InputError(
                f"{folder} is not a results folder of the workflow, such as results/digits/; "
                "for one that `corregen cluster` wrote, use corregen.load"
            )
        self.provenance = read_provenance(folder)
        self.metrics = read_metrics(folder)
        self._folder = folder.resolve()
        self._cache_dir = cache_dir

    @property
    def runs(self) -> pd.DataFrame:
        """A line for each run, with the arguments by which `run` finds it."""
        return pd.DataFrame([record["run"] for record in self._records])

    def run(
        self,
        method: str,
        *,
        mismatch: float | None = None,
        corruption: float | None = None,
        missing: float | None = None,
        noise_kind: str | None = None,
        seed: int | None = None,
        scored_on: str = "observed",
        estimator: type[Method] | None = None,
    ) -> Run:
        """One run, with its `model`, `embeddings`, `clusters`, `labels` and `is_mismatched`.

        Parameters
        ----------
        method, mismatch, corruption, missing, noise_kind, seed
            As in metrics.csv. Leave out those that have only one value.
        scored_on : {"observed", "clean", "heldout"}, default="observed"
            The training rows as the method saw them, the same without their corruption, or the held-out rows.
        estimator : subclass of Method, optional
            The method's class, if it is your own and the config's `method_catalogue` does not list it.
        """
        if scored_on not in _SCORINGS:
            raise unknown_name("scored_on", scored_on, _SCORINGS)
        levels = {"mismatch": mismatch, "corruption": corruption, "missing": missing}
        record = self._only_run({"method": method, **levels, "noise_kind": noise_kind, "seed": seed})
        files = RunFiles.of_readout(in_cache(self._cache / record["readout"]))
        restore = partial(_restored, estimator)
        if scored_on != "heldout":
            return Run(files, scored_on, restore)
        if "heldout" not in set(self.metrics["scored_on"]):
            raise InputError(f"{self._folder} has no held-out rows; set `holdout` in the config, and run it again")
        return HeldOutRun(Run(files, "observed", restore))

    def _only_run(self, wanted: dict[str, Any]) -> dict[str, Any]:
        runs = self.runs
        if runs.empty:
            raise InputError(f"{self._folder} has no scored runs")
        for name, value in wanted.items():
            if value is None:
                continue
            if not (runs[name] == value).any():
                raise InputError(f"no such run has {name}={value!r}; choose from {_choices(runs[name])}")
            runs = runs[runs[name] == value]
        if len(runs) > 1:
            open_choices = [f"{name} ({_choices(runs[name])})" for name in wanted if runs[name].nunique() > 1]
            raise InputError(f"{len(runs)} runs fit; give {' and '.join(open_choices)}")
        return self._records[runs.index[0]]

    @cached_property
    def _records(self) -> list[dict[str, Any]]:
        return current_runs(self.provenance["runs"], self.metrics["method"].unique(), self._cache)

    @cached_property
    def _cache(self) -> Path:
        if self._cache_dir:
            return Path(self._cache_dir, self.provenance["spec"]["dataset"]).absolute()
        return dataset_cache(self._folder, self.provenance)


def load_results(path: str | PathLike[str], cache_dir: str | PathLike[str] | None = None) -> Results:
    """Open a results folder of the workflow, to get its scores and any run's model, embeddings and true noise.

    Parameters
    ----------
    path : str or path
        A folder such as results/food101/, or an experiment's folder inside it.
    cache_dir : str or path, optional
        The workflow's cache, if it has moved. `metrics` needs no cache.

    Returns
    -------
    Results
        Its `metrics` are metrics.csv, and `run("corregen", mismatch=0.5, seed=0)` gives one run.

    Examples
    --------
    >>> import corregen
    >>> results = corregen.load_results("results/digits/")  # doctest: +SKIP
    >>> results.run("corregen", mismatch=0.5, seed=0).is_mismatched.mean()  # doctest: +SKIP
    """
    return Results(Path(path).expanduser(), Path(cache_dir).expanduser() if cache_dir else None)


def _restored(estimator: type[Method] | None, saved: SavedModel) -> Method:
    with library_call():
        return as_estimator(saved, estimator)


def _choices(values: pd.Series) -> str:
    return ", ".join(map(repr, values.unique().tolist()[:_MOST_LISTED]))
