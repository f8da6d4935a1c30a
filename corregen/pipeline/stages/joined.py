"""Load the labels, for the stages that may see more than embeddings."""

from corregen.io.table_files import read_table
from corregen.pipeline.planning.specs import Spec
from corregen.pipeline.stages.context import Context
from corregen.rows.table import JOINED_FILE
from corregen.rows.vectors import read_views


def load_labels(context: Context[Spec]) -> tuple[list[str | None], list[str]]:
    """Those of the rows that a scored run sees, and the views' names."""
    folder = context.input("join")
    table, about = read_table(folder / JOINED_FILE, ["label"])
    _, used, _ = read_views(folder)
    return table["label"].to_numpy(object, na_value=None)[used].tolist(), about["spec"]["views"]
