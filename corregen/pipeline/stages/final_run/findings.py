"""Pass the final run's fit and findings from one stage to the next."""

from dataclasses import replace

from corregen.checks.base import Reason
from corregen.checks.pairs import Rate
from corregen.io.model_file import MODEL_FILE
from corregen.io.storage import read_about, read_arrays, read_json, write_arrays, write_json
from corregen.io.table_files import read_table, write_table
from corregen.pipeline.core.embedded import Embedded, read_embedded
from corregen.pipeline.core.fit import Fit, read_fit
from corregen.pipeline.core.judge import Verdicts, findings
from corregen.pipeline.core.screening import read_screening
from corregen.pipeline.core.training import build_on
from corregen.pipeline.planning.specs import FindingsSpec, Spec
from corregen.pipeline.results.run_files import READOUT_FILE
from corregen.pipeline.stages.context import Context
from corregen.report.findings import Findings
from extractors.views import has_pairs


def load_fit(context: Context[Spec], method: str, embedded: Embedded) -> Fit:
    train = context.input("train")
    readout = read_about(context.input("readout") / READOUT_FILE)["spec"]
    n_clusters = read_about(train / MODEL_FILE)["n_clusters"]
    model = build_on(context.host, readout["estimator"], n_clusters, readout["settings"])
    screening = read_screening(context.input("screen"))
    is_paired = has_pairs(embedded.rows.view_names, embedded.rows.kinds)
    fit = read_fit(context.input("topics"), train, screening, method, model, is_paired)
    if read_about(context.input("screen") / "issues.safetensors")["spec"]["holdout"]:
        # The fit has not seen every row, so all of them are judged as `predict` judges new ones.
        return replace(fit, fitted_rows=None)
    return fit


def save_findings(context: Context[Spec], embedded: Embedded, found: Findings) -> None:
    write_arrays(context.folder / "judge.safetensors", found.learnt, context.about())
    write_table(context.folder / "pairs.table", found.rows.table.drop(columns=embedded.rows.table.columns))
    facts = {
        "rate": found.rate._asdict(),
        "threshold": found.threshold,
        "flag_worst": found.flag_worst,
        "reasons": list(found.reasons.items()),  # their order matters, and a mapping's keys would be sorted
        "not_compared": found.not_compared,
    }
    write_json(context.folder / "suspects.json", context.about(**facts))


def load_findings(context: Context[FindingsSpec]) -> Findings:
    folder = context.input("suspects")
    embedded = read_embedded(context.input("join"), context.source().root, with_measures=False)
    learnt, _ = read_arrays(folder / "judge.safetensors")
    columns, _ = read_table(folder / "pairs.table")
    facts = read_json(folder / "suspects.json")
    verdicts = Verdicts(
        rows=embedded.rows.with_columns(columns),
        rate=Rate(**facts["rate"]),
        threshold=facts["threshold"],
        flag_worst=facts["flag_worst"],
        reasons={code: Reason(*reason) for code, reason in facts["reasons"]},
        not_compared=facts["not_compared"],
    )
    fit = replace(load_fit(context, context.spec.method, embedded), learnt=learnt)
    return findings(embedded.dataset, fit, verdicts)
