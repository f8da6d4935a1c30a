"""Gather what the final run found, for the tables and the report."""

from dataclasses import replace
from functools import partial

from corregen.arrays import without_prefix
from corregen.checks.duplicates import other_columns
from corregen.checks.pairs import Rate
from corregen.checks.screen import Checks
from corregen.io.storage import read_arrays, read_json
from corregen.io.table_files import read_table
from corregen.methods import _steps as steps
from corregen.pipeline.datasets.other_columns import other_cells
from corregen.pipeline.planning.specs import FindingsSpec
from corregen.pipeline.stages.context import Context
from corregen.pipeline.stages.inputs import load_fitted
from corregen.pipeline.stages.joined import load_rows
from corregen.report.findings import Findings
from corregen.report.wording import how_chosen
from corregen.rows.table import Rows
from extractors.sources.base import Source

_COLUMNS = {"screen": "screened.table", "suspects": "pairs.table", "topics": "topics.table"}


def load_findings(context: Context[FindingsSpec]) -> Findings:
    spec, (model, _, training) = context.spec, load_fitted(context)
    columns = (read_table(context.input(stage) / name)[0] for stage, name in _COLUMNS.items())
    screened, _ = read_arrays(context.input("screen") / "issues.safetensors")
    topics, named = read_arrays(context.input("topics") / "topics.safetensors")
    state, fitted = steps.arrays_of(model)
    steps.restore(model, state, fitted | read_arrays(context.input("suspects") / "judge.safetensors")[0])
    everything, used = load_rows(context, with_measures=True)
    rows = with_statements(everything.with_columns(*columns), context.source())
    checks = Checks(spec.checks)
    marks, learnt_by_marks = checks.mark(rows, used)
    return Findings(
        dataset=spec.dataset,
        method=spec.method,
        model=model,
        rows=rows.with_columns(marks),
        reasons=checks.reasons,
        rate=Rate(**read_json(context.input("suspects") / "suspects.json")["rate"]),
        learnt=without_prefix("learnt", screened) | topics | learnt_by_marks,
        cluster_names=named["names"],
        cluster_phrases=named["phrases"],
        threshold=spec.threshold,
        flag_worst=spec.flag_worst,
        has_pairs=spec.has_pairs,
        how_chosen=how_chosen(training["n_clusters"], training["estimates"]),
    )


def with_statements(rows: Rows, source: Source) -> Rows:
    """All the source's rows, with the screen's columns. Those that say different things are then no duplicates."""
    return replace(rows, table=other_columns.judge(rows.table, partial(other_cells, source)))
