import json
import random
import tracemalloc

import pandas as pd
import pytest

from extractors.errors import ExtractionError
from extractors.sources import packed
from extractors.sources.formulas import RECORD
from extractors.sources.tables.layouts.table import Table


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
    assert [cells[:3] for _, cells in source.input_rows("all").rows] == frame.to_numpy().tolist()
    assert [sample.text for sample in source.listing.samples] == frame["text"].tolist()


def table(path):
    return Table(path, False, "utf-8", {}, "", [])


@pytest.mark.parametrize("ending", ["csv", "tsv", "jsonl"])
def test_a_table_of_text_is_never_in_memory_whole(ending, tmp_path, monkeypatch):
    monkeypatch.setattr(packed, "_BYTES_IN_MEMORY", 100)
    frame = pd.DataFrame(
        {"id": range(20_000), "text": [f'a "text", {n}\n' + "so long " * 99 + "." for n in range(20_000)]}
    )
    path = tmp_path / f"a.{ending}"
    if ending == "jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        frame.to_csv(path, sep="," if ending == "csv" else "\t", index=False)
    tracemalloc.start()
    try:
        samples, peak = table(path).listing.samples, tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < path.stat().st_size / 2
    assert [sample.text for sample in samples] == frame["text"].tolist()


def test_a_long_table_of_ours_loses_all_its_apostrophes(tmp_path):
    (tmp_path / "kept.csv").write_text("id,text\n" + "".join(f"{n},'=a text\n" for n in range(600)))
    (tmp_path / RECORD).write_text(json.dumps({"files": ["kept.csv"]}))
    assert {sample.text for sample in table(tmp_path / "kept.csv").listing.samples} == {"=a text"}


@pytest.mark.parametrize(
    ("last", "message"),
    [(b"7,again", "lines 9 and 5002: the id '7' is repeated"), (b"x,caf\xe9", "line 5002: not in the encoding")],
)
def test_a_fault_at_the_end_of_a_long_table_is_named_by_its_line(last, message, tmp_path):
    (tmp_path / "a.csv").write_bytes(b"id,text\n" + b"".join(b"%d,a text\n" % n for n in range(5000)) + last)
    with pytest.raises(ExtractionError, match=message):
        _ = table(tmp_path / "a.csv").listing


@pytest.mark.parametrize("hashed", [hash, len])
def test_names_of_equal_hashes_are_no_repeat(hashed, monkeypatch):
    monkeypatch.setattr(packed, "hash", hashed, raising=False)
    assert packed.first_repeat([]) is packed.first_repeat(["ab", "cd", "e"]) is None
    assert packed.first_repeat(["ab", "cd", "ef", "cd", "ab"]) == (1, 3)
