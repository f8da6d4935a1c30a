"""Make the table of rows, and find each row's embeddings by its id."""

from corregen.pipeline.core.features import FEATURES_FILE
from corregen.pipeline.core.join import Joining, join
from corregen.pipeline.planning.specs import JoinSpec
from corregen.pipeline.stages.context import Context


def run(context: Context[JoinSpec]) -> None:
    spec = context.spec
    joining = Joining(
        dataset=spec.dataset,
        entry=spec.entry,
        views=spec.views,
        kinds=spec.kinds,
        manifests=context.inputs("manifests"),
        feature_files=[
            [folder / FEATURES_FILE for folder in context.inputs(f"view{index}")] for index in range(len(spec.views))
        ],
        order=spec.order,
        vector_files=spec.vector_files,
        max_skipped=spec.max_skipped,
    )
    join(context.folder, context.source(), joining, context.host, context.about())
