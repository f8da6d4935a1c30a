"""Give each row its cluster and its trust, and each flagged pair a reason's code and a better partner."""

from corregen.checks import pairs, words
from corregen.io.storage import read_arrays, write_arrays, write_json
from corregen.io.table_files import write_table
from corregen.methods import _steps as steps
from corregen.pipeline.planning.specs import SuspectsSpec
from corregen.pipeline.stages.context import Context
from corregen.pipeline.stages.inputs import load_fitted
from corregen.pipeline.stages.joined import PAIR_COLUMNS, load_rows


def run(context: Context[SuspectsSpec]) -> None:
    spec, (model, clustering, _), (rows, used) = (
        context.spec,
        load_fitted(context),
        load_rows(context, columns=PAIR_COLUMNS),
    )
    screened = {"fitted": used, "junk": used[:0]}
    if "screen" in spec.inputs:
        screened = read_arrays(context.input("screen") / "issues.safetensors")[0]
    good, junk = rows.only(screened["fitted"]), rows.only(screened["junk"])
    del rows, used, screened
    words.learn(model, good)
    clustering, judge = words.with_words(model, good, clustering), steps.judge_of(model)
    columns, rate = pairs.judge(model, good, junk, spec.threshold, spec.flag_worst, clustering)
    write_arrays(context.folder / "judge.safetensors", judge.arrays() if judge and judge.words else {}, context.about())
    write_table(context.folder / "pairs.table", columns)
    write_json(context.folder / "suspects.json", context.about(rate=rate._asdict()))
