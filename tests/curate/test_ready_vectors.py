"""`--vectors` in `cluster` and `predict`, and what `export` makes of such a run."""

import numpy as np
import pandas as pd
from support import blobs, table

import corregen

WRONG = [0, 30, 59]


def crawl():
    (images, texts), _ = blobs(60)
    texts[WRONG] = texts[[30, 59, 0]]
    frame = pd.DataFrame({"id": [f"r{row:02}" for row in range(60)], "caption": [f"dish no. {n}" for n in range(60)]})
    return frame, images.astype(np.float16), texts.astype(np.float16)


def test_arrays_beside_a_dataframe_and_files_beside_new_rows(here, tmp_path):
    frame, images, texts = crawl()
    run = corregen.cluster(frame, 3, vectors=[images, texts], method="pair-mixture", out="o")
    assert sorted(run.suspects["id"]) == ["r00", "r30", "r59"]
    np.testing.assert_array_equal(run.vectors[1], texts)
    (tmp_path / "new").mkdir()
    frame[:5].to_csv("new/rows.csv", index=False)
    np.save("a.npy", images[:5])
    np.save("new/b.npy", texts[:5])
    assert "5 pairs: 1 flagged" in here("predict o new/rows.csv --vectors a.npy,b.npy --out p.csv")
    assert table(tmp_path / "p.csv")["cluster"].tolist() == run.rows["cluster"][:5].tolist()
    assert "set --vectors to 2 for the new rows" in here("predict o new/rows.csv", status=1)
    assert "57 of 60 rows" in here("export o --to clean.csv")
    assert "has no picture; set --format" in here("export o --to shards --format webdataset", status=1)


def test_columns_are_found_again_by_name_and_are_exported(here, tmp_path):
    frame, images, texts = crawl()
    frame.assign(a=list(images), b=list(texts)).to_parquet("t.parquet")
    frame.assign(b=list(texts), a=list(images)).to_parquet("turned.parquet")
    assert "Left out: 3 flagged" in here("cluster t.parquet --vectors a,b --clusters 3 --method pair-mixture --out o")
    assert list(table(tmp_path / "o/kept.csv")) == ["caption"]
    for flags in ("", "--vectors b,a"):
        assert "60 pairs: 3 flagged" in here(f"predict o turned.parquet {flags} --out p.csv")
    here("export o --to clean.parquet")
    exported = np.stack(pd.read_parquet("clean.parquet")["b"])
    np.testing.assert_array_equal(exported, np.delete(texts, WRONG, 0), strict=True)
