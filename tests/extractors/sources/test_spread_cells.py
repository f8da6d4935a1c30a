"""The cells by which a column's role is guessed."""

from pathlib import Path

import numpy as np
import pytest

from extractors.sources.records import ROWS_LOOKED_AT, from_objects


@pytest.mark.parametrize("n_rows", [3, 999, 1000, 7777])
def test_they_are_evenly_spaced_among_the_filled_ones(n_rows):
    random = np.random.default_rng(0)
    shares = {"full": 1, "half": 0.5, "rare": 0.01, "empty": 0}
    empties = [None, "", []]
    rows = [
        {name: row if random.random() < share else empties[row % 3] for name, share in shares.items()}
        for row in range(n_rows)
    ]
    records = from_objects(Path("t.json"), list(enumerate(rows)))
    for position, name in enumerate(shares):
        filled = [row[name] for row in rows if isinstance(row[name], int)]
        assert records.spread_cells(position) == filled[:: len(filled) // ROWS_LOOKED_AT + 1]
