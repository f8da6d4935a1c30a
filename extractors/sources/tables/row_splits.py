"""The split of each of a table's rows."""

from collections.abc import Sequence

from extractors.sources.records import Records, as_text, column_key
from extractors.sources.splits import WORDS

_SPLIT_COLUMNS = ("split", "subset", "partition", "set", "usage")


def row_splits(records: Records, file_splits: Sequence[str | None]) -> list[str | None]:
    """From a column, or else from the split of each row's file."""
    for position, key in enumerate(map(column_key, records.columns)):
        if key not in _SPLIT_COLUMNS:
            continue
        names = [as_text(cells[position]) or None for _, cells in records.rows]
        distinct = {name for name in names if name}
        # Only a column called split is taken whatever its values are.
        if distinct and (key == "split" or all(name.lower() in WORDS for name in distinct)):
            return [name.lower() if name and name.lower() in WORDS else name for name in names]
    return [split for split, (_, n_rows) in zip(file_splits, records.files, strict=True) for _ in range(n_rows)]
