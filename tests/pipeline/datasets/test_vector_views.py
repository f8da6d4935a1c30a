"""Ready vectors, and pictures inside tables, reach the join under the right ids."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from support import save_pairs, write_rows
from test_vector_reuse import joined, planned

from corregen.errors import InputError
from corregen.io.digests import FileDigests
from corregen.io.table_files import read_table
from corregen.pipeline.core.embedded import read_embedded
from corregen.pipeline.datasets.layouts import open_source
from corregen.pipeline.planning.survey import survey
from corregen.report.wording import view_descriptions
from extractors.errors import ExtractionError
from extractors.sources.tables import vectors

N = 23
A, B = (np.random.default_rng(width).normal(size=(N, width)).astype(np.float16) for width in (3, 2))
IDS = [f"r{7 * row % N}" for row in range(N)]
EXPECTED = dict(zip(IDS, np.hstack([A, B]).tolist(), strict=True))


@pytest.fixture(autouse=True)
def table(here, monkeypatch):
    monkeypatch.setattr(vectors, "VECTORS_AT_ONCE", 5)
    np.save("a.npy", A)
    np.save("b.npy", np.asfortranarray(B[:, None].astype(">f8")))
    frame = pd.DataFrame(
        {"id": IDS, "url": "https://example.org/a.jpg", "text": [f"word{row} pie" for row in range(N)]}
    )
    frame.to_csv("t.csv", index=False)
    return frame


def skipped(plan):
    return dict(read_table(plan.join.folder / "rows.table", ["id", "fault"])[0].dropna().to_numpy())


def test_files_and_a_sample_of_their_rows():
    assert joined(planned("t.csv", views=None, vectors=["a.npy", "b.npy"])) == EXPECTED
    some = joined(planned("t.csv", views=None, vectors=["a.npy", "b.npy"], sample=9))
    assert len(some) == 9
    assert some.items() < EXPECTED.items()


@pytest.mark.parametrize("ending", ["parquet", "jsonl", "csv"])
def test_columns_and_their_empty_cells(table, ending):
    empty = range(6)  # a whole block, before the width is known
    table["a"], table["b"] = [None if row in empty else A[row].tolist() for row in range(N)], B.tolist()
    table.to_parquet("t.parquet", row_group_size=7)
    Path("t.jsonl").write_text("\n".join(map(json.dumps, table.to_dict("records"))))
    table.to_csv("t.csv", index=False)
    plan = planned(f"t.{ending}", views=None, vectors=["a", "b"], max_skipped=0.5)
    assert joined(plan) == {key: EXPECTED[key] for key in IDS[6:]}
    assert skipped(plan) == dict.fromkeys(IDS[:6], "a: has no vector")
    source = open_source(plan.entry, plan.raw_path)
    assert source.input_rows("brief").columns == ["id", "url", "text"]
    *_, (_, last) = source.input_rows("all").rows
    assert list(json.loads(last[4]) if ending == "csv" else last[4]) == B[-1].tolist()


@pytest.mark.parametrize(("views", "columns"), [(["tfidf"], slice(3)), (["tfidf", "./a.npy"], slice(-3, None))])
def test_vectors_mix_with_an_extractor(views, columns):
    found = joined(plan := planned("t.csv", views=views, vectors=["a.npy"]))
    assert sorted(view_descriptions(plan.survey.views, plan.kinds)) == ["the a.npy view", "the tfidf view"]
    assert [found[key][columns] for key in IDS] == A.tolist()
    assert len(found["r0"]) == 3 + N + 1


def test_a_fixed_width_column_of_half_floats(table):
    column = pa.FixedSizeListArray.from_arrays(A.ravel(), 3)
    parquet.write_table(pa.Table.from_pandas(table).append_column("a", column), "t.parquet", row_group_size=7)
    assert joined(planned("t.parquet", views=None, vectors=["a", "b.npy"])) == EXPECTED


def test_what_a_mask_hides_is_read_as_nan():
    np.savez("m.npz", a=A, b=B, ind=np.column_stack([np.arange(N) > 6, np.ones(N)]))
    found = joined(planned("m.npz", views=None))
    assert [np.isnan(found[str(row)]).sum() for row in range(N)] == [A.shape[1]] * 7 + [0] * (N - 7)


def save_clip_retrieval(table):
    for number, rows in enumerate(np.array_split(np.arange(N), 11)):
        for name, matrix in (("img_emb", A), ("text_emb", B), ("metadata", None)):
            Path("clip", name).mkdir(parents=True, exist_ok=True)
            if matrix is None:
                table.iloc[rows].to_parquet(f"clip/metadata/metadata_{number}.parquet")
            else:
                np.save(f"clip/{name}/{name}_{number:0{1 + (name == 'img_emb')}}.npy", matrix[rows])


def test_clip_retrievals_files_go_by_their_numbers(table):
    save_clip_retrieval(table)
    assert joined(planned("clip", views=None)) == EXPECTED
    np.save("clip/text_emb/text_emb_3.npy", B[:1])
    with pytest.raises(ExtractionError, match=r"text_emb_3\.npy has the shape \[1, 2\], not \[2, 2\]"):
        joined(planned("clip", views=None))
    Path("clip/text_emb/text_emb_3.npy").unlink()
    with pytest.raises(ExtractionError, match="text_emb lacks file number 3"):
        joined(planned("clip", views=None))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda: np.save("a.npy", A[1:]), "has 22 vectors, but .* has 23 rows"),
        (lambda: np.save("a.npy", A[:, 0]), r"shape \[23\]"),
        (lambda: np.save("a.npy", A.astype(object)), "not a plain array of numbers"),
        (lambda: Path("a.npy").write_bytes(Path("a.npy").read_bytes()[:-9]), "is damaged"),
        (lambda: Path("a.npy").write_bytes(b""), "is damaged"),
        (lambda: Path("a.npy").unlink(), r"there is no .*a\.npy"),
    ],
)
def test_faulty_files_are_refused_while_planning(spoil, message):
    spoil()
    with pytest.raises(ExtractionError, match=message):
        planned("t.csv", views=None, vectors=["a.npy", "b.npy"]).survey  # noqa: B018


def test_columns_that_are_no_vectors_are_refused(table):
    table.assign(a=[[0.5] * (2 + row // 20) for row in range(N)]).to_parquet("t.parquet")
    for column, message in (("a", "vectors of 2 and of 3 numbers"), ("url", "no list of numbers")):
        with pytest.raises(ExtractionError, match=message):
            joined(planned("t.parquet", views=None, vectors=[column, "b.npy"]))


def test_new_vectors_are_noticed_between_runs_and_during_one():
    keys = {"views": None, "vectors": ["a.npy", "b.npy"]}
    plan = planned("t.csv", **keys)
    plan.survey  # noqa: B018
    np.save("a.npy", -A)
    with pytest.raises(InputError, match=r"a\.npy has changed since the run began"):
        joined(plan)
    assert joined(planned("t.csv", **keys))[IDS[0]][:3] == (-A[0]).tolist()
    np.save("a.npy", A)
    assert joined(planned("t.csv", **keys)) == EXPECTED


def test_a_table_that_is_sorted_after_its_reading_cannot_shift_its_vectors(table):
    table.assign(a=A.tolist()).to_parquet("t.parquet")
    plan = planned("t.parquet", views=None, vectors=["a", "b.npy"])
    source = open_source(plan.entry, plan.raw_path)
    source.listing  # noqa: B018
    table.assign(a=A.tolist()).sort_values("id").to_parquet("t.parquet")
    for use in (
        lambda: survey("t", plan.entry, source, plan.config, FileDigests(None), Path()),
        lambda: list(source.input_rows("all").rows),
    ):
        with pytest.raises(ExtractionError, match=r"t\.parquet has changed since the run began"):
            use()


def test_pictures_in_parquet_give_the_vectors_and_measures_of_their_files():
    rows, views = save_pairs(Path(), 12), ["phog-40", "lbp-59"]
    write_rows(Path("loose.csv"), [["id", "image", "text", "kind"], *rows])
    contents = [None, b"not a picture", *(Path(row[1]).read_bytes() for row in rows[2:])]
    pd.DataFrame({"key": [row[0] for row in rows], "jpg": contents}).to_parquet("t.parquet", row_group_size=5)
    inside = joined(plan := planned("t.parquet", views=views))
    assert ["has no image" in skipped(plan)["000"], "not an image" in skipped(plan)["001"]] == [True, True]
    measures = read_embedded(plan.join.folder, Path()).rows.measures
    assert sorted(measures["width"]) == [0] * 2 + [32] * 10
    Path("cache").rename("aside")
    assert len(inside) == 10
    assert inside.items() < joined(planned("loose.csv", views=views)).items()
