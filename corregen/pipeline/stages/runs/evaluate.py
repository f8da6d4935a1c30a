"""Compute the config's metrics for one run, which gives its lines of metrics.csv."""

import math
from collections.abc import Mapping
from functools import partial
from numbers import Real
from typing import Any

from corregen.errors import InputError
from corregen.evaluation.catalogue import METRICS, function_of
from corregen.evaluation.columns import METRICS_COLUMNS
from corregen.io.model_file import SavedModel
from corregen.io.storage import read_about, write_json
from corregen.methods import _steps as steps
from corregen.methods.base import Method
from corregen.pipeline.logs import log
from corregen.pipeline.planning.specs import EvaluateSpec
from corregen.pipeline.results.run import HeldOutRun, Run
from corregen.pipeline.results.run_files import NOISE_FILE, READOUT_FILE, RunFiles
from corregen.pipeline.stages.context import Context
from corregen.rows.vectors import VIEWS_FILE

Scores = dict[str, float | None]


def run(context: Context[EvaluateSpec]) -> None:
    spec = context.spec
    files = RunFiles(*map(context.input, RunFiles._fields))
    drawn = read_about(files.noise / NOISE_FILE)
    noise = drawn["spec"]
    readout = read_about(files.readout / READOUT_FILE)
    restore = partial(_restored, spec.estimator)

    observed = Run(files, "observed", restore)
    scores = dict.fromkeys(["clean", "observed"], _scores(observed, spec.metrics))
    if noise["corruption"]:
        scores["clean"] = _scores(Run(files, "clean", restore), spec.metrics)
    if noise["holdout"]:
        scores["heldout"] = _scores(HeldOutRun(observed), spec.metrics) if observed.can_predict else {}

    columns = {
        "views": "+".join(read_about(files.join / VIEWS_FILE)["spec"]["views"]),
        "method": spec.method,
        "noise_kind": spec.noise_kind,
        **{name: noise[name] for name in ("mismatch", "corruption", "missing", "seed")},
        **{name: readout[name] for name in ("alignment", "seconds", "cpu_seconds", "peak_mb")},
        "parameters": readout["training"]["parameters"],
    }
    rows = [columns | {"scored_on": scored_on} | values for scored_on, values in scores.items()]
    log.info(", ".join(f"{name.upper()} {value:.1f}" for name, value in scores["clean"].items() if value is not None))
    about = context.about(rows=rows, training=readout["training"], notes=_holdout_notes(drawn))
    write_json(context.folder / "scores.json", about)


def _holdout_notes(drawn: Mapping[str, Any]) -> list[str]:
    if not drawn["n_heldout_seen"]:
        return []
    return [
        f"{drawn['n_heldout_seen']:,} of the {drawn['n_heldout']:,} held-out rows have the same anchor as a training "
        "row, which flatters the held-out scores."
    ]


def _restored(estimator: str, saved: SavedModel) -> Method:
    method = steps.restored(steps.method_class(estimator), saved)
    if "device" in method.get_params():
        method.set_params(device="cpu")  # this job leases no GPU
    return method


def _scores(scored: Run, metrics: list[str]) -> Scores:
    scores: Scores = {}
    for metric in metrics:
        values = _checked(metric, function_of(metric, METRICS)(scored))
        taken = sorted(values.keys() & {*scores, *METRICS_COLUMNS})
        if taken and metric not in METRICS:
            raise InputError(f"the metric {metric} gives '{taken[0]}', which metrics.csv has already; rename it")
        scores |= values
    rate = scored.estimated_mismatch
    return scores | {"estimated_mismatch": None if rate is None else 100 * rate}


def _checked(metric: str, result: Any) -> Scores:
    """A metric's result by column. A single number takes the function's name."""
    if result is None:
        return {}
    values = result if isinstance(result, Mapping) else {metric.rpartition(":")[2]: result}
    wrong = [value for value in values.values() if not isinstance(value, Real | None)]
    if wrong:
        raise InputError(
            f"the metric {metric} must return a number, a dict of numbers or None, not {type(wrong[0]).__name__}"
        )
    return {str(name): None if value is None or math.isnan(value) else float(value) for name, value in values.items()}
