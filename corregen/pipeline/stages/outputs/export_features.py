"""Write a data set's ids, labels and views into one file, to hand to someone else."""

from corregen.io.dataset_file import write_dataset
from corregen.io.table_files import read_table
from corregen.pipeline.planning.specs import ExportFeaturesSpec
from corregen.pipeline.results.run_files import as_labels
from corregen.pipeline.stages.context import Context
from corregen.rows.table import JOINED_FILE
from corregen.rows.vectors import read_views, subset


def run(context: Context[ExportFeaturesSpec]) -> None:
    views, used, _ = read_views(context.input("join"))
    table, joined = read_table(context.input("join") / JOINED_FILE, ["id", "label"])
    write_dataset(
        context.folder / "features.h5",
        ids=table["id"][used].to_numpy(object),
        labels=as_labels(table["label"][used]),
        views=[subset(view, used) for view in views],
        view_names=joined["spec"]["views"],
        about=context.about(extraction=joined["extraction"]),
    )
