"""`Run.cleaned`, against what pandas makes of the same input."""

import numpy as np
import pandas as pd
import pytest
from support import blobs

import corregen

N_ROWS = 30
STAYS = np.arange(N_ROWS) != 4


def clustered(data, dropped):
    run = corregen.cluster(data, 2, vectors=blobs(N_ROWS)[0], method="kmeans", out="out")
    (run.folder / "decisions.csv").write_text(f"id,action\n{dropped},drop\n")
    return run


@pytest.fixture
def frame(here):
    return pd.DataFrame({"id": range(N_ROWS), "text": [f"thing number {row}" for row in range(N_ROWS)]})


def test_a_csv_file_has_the_types_of_pandas_and_loses_no_value(frame):
    frame["id"] = frame["id"].map("{:03}".format)
    frame["count"] = range(N_ROWS)
    frame["self"] = range(N_ROWS)
    frame["price"] = (frame["count"] / 4).where(frame["count"] != 2)
    frame["sold"] = frame["count"] > 9
    frame["note"] = ["NA", "", "fine"] * 10
    frame["postcode"] = np.where(STAYS, "12345", "01234")
    frame["post"] = (frame["count"].astype("Int64") + 2**55).where(frame["count"] != 2)
    frame.to_csv("t.csv", index=False)
    types = {"id": "str", "postcode": "str", "post": "Int64"}
    expected = pd.read_csv("t.csv", dtype=types, keep_default_na=False, na_values=[""])
    pd.testing.assert_frame_equal(clustered("t.csv", "004").cleaned()[list(frame)], expected[STAYS])


@pytest.mark.parametrize(
    "index",
    [pd.RangeIndex(100, 160, 2), pd.Index(np.arange(N_ROWS) ** 2), pd.Index(list("ab" * 15), name="shelf")],
)
@pytest.mark.parametrize("is_file", [False, True])
def test_the_rows_keep_their_index(frame, index, is_file):
    frame = frame.set_axis(index)
    frame["self"] = "a name that pandas cannot take as a keyword"
    frame.to_parquet("t.parquet")
    run = clustered("t.parquet" if is_file else frame, 4)
    added = ["cluster", "cluster_name", "pair_trust", "similarity"]
    pd.testing.assert_frame_equal(run.cleaned().drop(columns=added), frame[STAYS])
