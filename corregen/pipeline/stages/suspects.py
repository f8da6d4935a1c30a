"""Give each row its cluster and its trust, and each flagged pair a reason's code and a better partner."""

from corregen.checks import pairs
from corregen.io.storage import read_arrays, write_json
from corregen.io.table_files import write_table
from corregen.pipeline.planning.specs import SuspectsSpec
from corregen.pipeline.stages.context import Context
from corregen.pipeline.stages.inputs import load_fitted
from corregen.pipeline.stages.joined import load_rows


def run(context: Context[SuspectsSpec]) -> None:
    spec, (model, clustering, _), (rows, used) = context.spec, load_fitted(context), load_rows(context)
    screened = {"fitted": used, "junk": used[:0]}
    if "screen" in spec.inputs:
        screened = read_arrays(context.input("screen") / "issues.safetensors")[0]
    good, junk = rows.only(screened["fitted"]), rows.only(screened["junk"])
    columns, rate = pairs.judge(model, good, junk, spec.threshold, spec.flag_worst, clustering)
    write_table(context.folder / "pairs.table", columns)
    write_json(context.folder / "suspects.json", context.about(rate=rate._asdict()))
