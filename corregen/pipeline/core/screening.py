"""Find the junk and the duplicates among the rows that are to be fitted. The fit then leaves the junk out."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from corregen.arrays import Arrays, with_prefix, without_prefix
from corregen.checks.issues import DUPLICATES, JUNK, having
from corregen.checks.screen import Checks
from corregen.errors import InputError
from corregen.io.storage import read_arrays, write_arrays
from corregen.io.table_files import read_table, write_table
from corregen.pipeline.core.embedded import Embedded
from corregen.pipeline.logs import log

SCREENING_FILES = ("screened.table", "issues.safetensors")
_COLUMNS_FILE, _ARRAYS_FILE = SCREENING_FILES


class Screening(NamedTuple):
    columns: pd.DataFrame
    fitted: np.ndarray
    """The rows that are no junk, in the order of their ids."""
    learnt: Arrays


def write_screening(folder: Path, embedded: Embedded, checks: Checks, about: dict[str, Any]) -> None:
    columns, learnt = checks.screen(embedded.rows, embedded.used)
    rows = columns.index.to_numpy()
    is_junk = having(columns, *JUNK)
    if is_junk.any() and (~is_junk).sum() < 2:
        first = is_junk.argmax()
        issue = next(issue for issue in JUNK if having(columns, issue)[first])
        raise InputError(
            f"{is_junk.sum()} of the {len(rows)} pairs are junk, which leaves nothing to cluster; "
            f"'{embedded.rows.table['id'][rows[first]]}' is marked {issue}. "
            "Check that the right images and texts are read"
        )
    log.info(f"{is_junk.sum()} pairs are junk, and {having(columns, *DUPLICATES).sum()} are duplicates")
    write_table(folder / _COLUMNS_FILE, columns)
    write_arrays(folder / _ARRAYS_FILE, {"fitted": rows[~is_junk]} | with_prefix("learnt", learnt), about)


def read_screening(folder: Path) -> Screening:
    columns, _ = read_table(folder / _COLUMNS_FILE)
    arrays, _ = read_arrays(folder / _ARRAYS_FILE)
    return Screening(columns, arrays["fitted"], without_prefix("learnt", arrays))
