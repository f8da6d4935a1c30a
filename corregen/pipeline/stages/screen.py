"""Find junk and copies among the rows. The final run is then fitted without the junk."""

from corregen.arrays import with_prefix
from corregen.checks.issues import DUPLICATES, JUNK, having
from corregen.checks.screen import Checks
from corregen.errors import InputError
from corregen.io.storage import write_arrays
from corregen.io.table_files import write_table
from corregen.pipeline.logs import log
from corregen.pipeline.planning.specs import ScreenSpec
from corregen.pipeline.stages.context import Context
from corregen.pipeline.stages.joined import load_rows


def run(context: Context[ScreenSpec]) -> None:
    rows, used = load_rows(context, with_measures=True)
    found, learnt = Checks(context.spec.checks).screen(rows, used)
    rows = rows.only(used := found.index.to_numpy())
    is_junk = having(found, *JUNK)
    if is_junk.any() and (~is_junk).sum() < 2:
        issue = next(issue for issue in JUNK if having(found, issue)[is_junk.argmax()])
        raise InputError(
            f"{is_junk.sum()} of the {len(used)} pairs are junk, which leaves nothing to cluster; "
            f"'{rows.table['id'][is_junk].iloc[0]}' is marked {issue}. Check that the right pictures and texts are read"
        )
    log.info(f"{is_junk.sum()} pairs are junk, and {having(found, *DUPLICATES).sum()} are copies")
    write_table(context.folder / "screened.table", found)
    arrays = {"fitted": used[~is_junk], "junk": used[is_junk]} | with_prefix("learnt", learnt)
    write_arrays(context.folder / "issues.safetensors", arrays, context.about())
