import random

import pandas as pd
import pytest

from extractors.sources import packed
from extractors.sources.tables.table import Table


@pytest.mark.parametrize("count", [0, 1, 256, 257, 1000])
def test_it_reads_as_a_list_does_even_from_the_disk(count, monkeypatch):
    monkeypatch.setattr(packed, "_BYTES_IN_MEMORY", 100)
    items = [(number, [f"text {number}", None]) for number in range(count)]
    found = packed.Packed(items[:300])
    for item in items[300:]:
        assert found[0] == items[0]
        found.append(item)
    assert (len(found), list(found), found[5::7]) == (count, items, items[5::7])
    for at in random.Random(0).sample(range(-count, count), count):
        assert found[at] == items[at]
    with pytest.raises(IndexError):
        found[count]


def test_a_table_of_many_blocks_keeps_its_rows(tmp_path):
    frame = pd.DataFrame({"id": range(3000), "image": "a.png", "text": [f"a text {n}" for n in range(3000)]})
    frame.assign(**{"text.more": 1}).to_parquet(tmp_path / "a.parquet", row_group_size=700)
    source = Table(tmp_path / "a.parquet", False, "utf-8", {}, "", [])
    assert [cells[:3] for _, cells in source.own_rows("all").rows] == frame.to_numpy().tolist()
    assert [sample.text for sample in source.listing.samples] == frame["text"].tolist()
