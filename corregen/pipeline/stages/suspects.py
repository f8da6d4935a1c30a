"""Name the pairs that the final run trusts least, with a reason and a better partner for each.

Rows are numbered among those that were fitted, which leaves out the junk.
"""

from corregen.io.storage import write_json
from corregen.methods import _steps as steps
from corregen.pipeline.planning.specs import SuspectsSpec
from corregen.pipeline.stages.context import Context
from corregen.pipeline.stages.inputs import load_fitted, load_views, without_junk


def run(context: Context[SuspectsSpec]) -> None:
    (method, clustering, _), (views, _) = load_fitted(context), load_views(context)
    views = without_junk(context, views)
    suspects = steps.suspects(
        method, views, clustering, context.spec.sides, context.spec.threshold, context.spec.flag_worst
    )
    write_json(context.folder / "suspects.json", context.about(suspects=[suspect._asdict() for suspect in suspects]))
