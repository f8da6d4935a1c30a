"""The runs of a workflow's results folder, and their files in the cache."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from corregen.arrays import Arrays, with_prefix, without_prefix
from corregen.io.storage import read_about, read_json

_RUN_NAME = re.compile(
    r"(?P<method>.*)-mr(?P<mismatch>[\d.e-]+)-cr(?P<corruption>[\d.e-]+)(-missing(?P<missing>[\d.e-]+))?"
    r"-seed(?P<seed>\d+)-[0-9a-f]{16}"
)


def current_runs(runs: dict[str, Any], methods: Iterable[str], cache: Path) -> list[dict[str, Any]]:
    """The `runs` of provenance.json. Before version 4, only a run's name said which it was, and nothing its read-out.

    `methods` are those of metrics.csv, since a name holds a swept method's without its punctuation.
    """
    by_title = {re.sub(r"[^\w.=+-]+", "_", method.removesuffix(")"), flags=re.ASCII): method for method in methods}
    current = []
    for name, run in runs.items():
        parts = _RUN_NAME.fullmatch(name)
        if "run" in run:
            current.append(run)
        elif parts:
            columns = {
                "method": by_title.get(parts["method"], parts["method"]),
                **{level: float(parts[level] or 0) for level in ("mismatch", "corruption", "missing")},
                "noise_kind": "random",
                "seed": int(parts["seed"]),
            }
            current.append(run | {"run": columns, "readout": _readout_of(name, run, cache)})
    return current


def _readout_of(name: str, training: dict[str, Any], cache: Path) -> str:
    scores = cache / "evaluate" / name / "scores.json"
    if scores.exists():
        return str(read_json(scores)["spec"]["inputs"]["readout"][0])
    title = name.rpartition("-")[0]
    candidates = cache.glob(f"readout/{title}-*/clusters.safetensors")
    found = [path.parent.name for path in candidates if read_about(path)["training"]["spec"] == training["spec"]]
    return f"readout/{found[0] if len(found) == 1 else title}"


def current_noise(arrays: Arrays) -> Arrays:
    """Versions 1 and 2 hid no views."""
    return {"hidden": np.zeros_like(arrays["corrupted"])} | arrays


def current_readout(arrays: Arrays) -> Arrays:
    """Before version 4, the clean rows' read-out kept no model. That of the observed rows stands in for it."""
    if "clean/labels" not in arrays or without_prefix("clean/fitted", arrays):
        return arrays
    return arrays | with_prefix("clean/fitted", without_prefix("observed/fitted", arrays))


def table_of_old_join(join: Path) -> pd.DataFrame | None:
    """The ids and the labels of a join from before version 3, which has no table of rows."""
    if not (join / "samples.json").exists():
        return None
    samples = read_json(join / "samples.json")
    return pd.DataFrame({"id": samples["ids"], "label": samples["labels"]}, dtype="str")
