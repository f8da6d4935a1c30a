"""Corrected values: in the decisions, through `--relabel`, and in every format."""

import shutil
from pathlib import Path

import layouts
import numpy as np
import pandas as pd
import pytest
from layouts import LAYOUTS, without_ours
from pyarrow import parquet

import corregen
from corregen.curate.folder.stored_run import StoredRun
from corregen.curate.reviewing.ledger import Ledger, Verdict
from corregen.errors import InputError
from extractors.errors import ExtractionError

KINDS = np.array(["Cup", "Hat", "Shoe"])
WRONG = [5, 40, 77]
EMPTY = 10


@pytest.fixture(scope="module")
def clustered(tmp_path_factory):
    """Products with three wrong kinds and an empty one. The row `twin` is a duplicate of p5."""
    folder = tmp_path_factory.mktemp("products")
    random = np.random.default_rng(0)
    kinds = np.arange(150) % 3
    things = random.normal(size=(3, 24))[kinds] + random.normal(0, 0.4, (150, 24))
    frame = pd.DataFrame({"id": [f"p{row}" for row in range(150)], "text": [f"thing {row}" for row in range(150)]})
    frame = frame.assign(kind=KINDS[kinds], action=kinds, price=1.5)
    frame.loc[WRONG, "kind"] = KINDS[(kinds[WRONG] + 1) % 3]
    frame.loc[EMPTY, "kind"] = None
    rows = [*range(150), 5]
    frame.loc[rows].assign(id=[*frame["id"], "twin"]).to_parquet(folder / "products.parquet", index=False)
    for name in "ab":
        np.save(folder / name, (things + random.normal(0, 0.1, things.shape))[rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        corregen.cluster("products.parquet", 3, out="out", vectors="a.npy,b.npy", method="kmeans", check="kind,action")
    return folder


@pytest.fixture
def run(clustered, here, tmp_path):
    shutil.copytree(clustered, tmp_path, dirs_exist_ok=True)
    return corregen.load("out")


def decide(lines, name="decisions.csv"):
    Path("out", name).write_text(lines)


def changes(export):
    return pd.read_csv(f"{export}.changes.csv", dtype=str, keep_default_na=False).to_numpy().tolist()


def test_relabelling_takes_the_probable_suggestions_and_lists_them(run, here):
    said = here("export out --to clean.parquet --relabel 0.8")
    assert "Corrected kind in 4 row(s)" in said
    assert pd.read_parquet("clean.parquet")["kind"].tolist() == KINDS[np.arange(150) % 3].tolist()
    assert changes("clean.parquet") == [
        ["p5", "kind", "Cup", "Shoe"],
        ["p10", "kind", "", "Hat"],
        ["p40", "kind", "Shoe", "Hat"],
        ["p77", "kind", "Cup", "Shoe"],
    ]
    # The list of an earlier export would be untrue of this one.
    assert "3 exported row(s) still have a value of kind that looks wrong" in here(
        "export out --to clean.parquet --relabel 1"
    )
    assert not Path("clean.parquet.changes.csv").exists()


def test_relabelling_spares_what_the_user_has_decided_or_edited(run):
    decide("id,action,kind\np5,fix,Cup\np40,keep,\n")
    products = pd.read_parquet("products.parquet")
    products.loc[77, "kind"] = "Boot"
    products[::-1].to_parquet("products.parquet", index=False)
    assert changes(run.export("clean.csv", relabel=0.5)) == [["p10", "kind", "", "Hat"]]


def test_a_condition_sees_the_corrected_values(run):
    path = run.export("hats.csv", relabel=0.8, where="kind = 'Hat' and coalesce(kind_trust, 1) >= 0.5")
    assert pd.read_csv(path)["id"].tolist() == [f"p{row}" for row in range(1, 150, 3)]


def test_a_value_is_decided_apart_from_its_row(run, here):
    decide("id,action,text,Kind,new_action\ntwin,fix,,shoe,\np1,drop,,,\np1,fix,,Cup,\np2,fix,=a title,Vase,0\n")
    said = here("export out --to clean.parquet")
    assert "2 row(s) with a value of yours are left out" in said
    assert changes("clean.parquet") == [
        ["p2", "action", "2", "0"],
        ["p2", "kind", "Shoe", "Vase"],
        ["p2", "text", "thing 2", "'=a title"],
        ["p5", "kind", "Cup", "Shoe"],
    ]
    for clean in (pd.read_parquet("clean.parquet"), pd.read_csv("out/kept.csv")):
        assert not clean["id"].isin(["p1", "twin"]).any()
        assert clean.set_index("id").loc["p2", ["kind", "action"]].tolist() == ["Vase", 0]

    corregen.cluster("products.parquet", out="out")
    assert pd.read_csv("out/kept.csv").set_index("id").at["p5", "kind"].lower() == "shoe"


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("id,action,price\np1,fix,2\n", "a new value, under the name of a checked column"),
        ("id,action,kind\np1,fix,Cup\np1,fix,Shoe\n", "two decisions on 'p1'"),
        ("id,action,new_action\np1,fix,run\n", "it holds whole numbers"),
    ],
)
def test_a_value_that_cannot_be_applied_is_refused(run, here, lines, message):
    decide(lines)
    assert message in here("export out --to clean.parquet", status=1)
    assert not list(Path().glob("clean*"))


def test_cells_that_are_no_corrections_are_reported(run, here):
    decide("id,action,text,kind,price\np1,keep,,Cup,\np2,fix,a title,,3\n")
    said = here("export out --to clean.csv")
    assert "Not applied: kind on keep lines" in said and "Not applied: price" in said


def test_a_list_of_changes_overwrites_no_file_of_the_users(run):
    Path("clean.csv.changes.csv").write_text("mine")
    with pytest.raises(InputError, match="not an unchanged export"):
        run.export("clean.csv", relabel=0.8)
    run.export("clean.csv")
    assert Path("clean.csv.changes.csv").read_text() == "mine"


def test_a_later_file_replaces_or_withdraws_a_value_that_its_author_saw(run):
    decide("id,action,kind\np1,fix,Cup\np1,keep,\np2,fix,Cup\n")
    decide("id,action,replaces,kind\np1,clear,fix,Cup\np2,fix,fix,Hat\n", "decisions-2.csv")
    placed = StoredRun(Path("out")).decided()[1]
    assert (placed.values, placed.faults) == ({2: {"kind": "Hat"}}, [])
    assert placed.by_row[1].action == "keep"


def test_values_that_are_overwritten_can_be_restored(run):
    decide("id,action,kind\np1,fix,Cup\np1,keep,\n")
    run.export("first.csv")
    decide("id,action\np1,keep\n")
    run.export("second.csv")
    Path("out/removed-decisions.csv").rename("out/decisions-restored.csv")
    assert changes(run.export("third.csv")) == [["p1", "kind", "Hat", "Cup"]]


def test_a_review_keeps_values_and_verdicts_apart_and_agrees_with_its_files(run):
    decide("id,action,text,kind,note\np1,fix,a title,Cup,mine\n")
    ledger = Ledger(StoredRun(Path("out")), [], first_step=0)
    values = {(1, "kind"): "Cup"}
    verdicts = {1: Verdict("fix", "a title")}
    random = np.random.default_rng(0)
    for _ in range(40):
        row = int(random.choice([1, 5, 150]))
        if random.random() < 0.5:
            verdicts[row] = [Verdict(), Verdict("keep"), Verdict("drop"), Verdict("fix", "new")][random.integers(4)]
            ledger.set({row: verdicts[row]}, {})
        else:
            cell = (row, str(random.choice(["kind", "action"])))
            values[cell] = str(random.choice(["", "1", "=2"]))
            ledger.set({}, {}, values={cell: values[cell]})
        fresh = Ledger(StoredRun(Path("out")), [], first_step=0)
        assert {cell: fresh.value(*cell) for cell in values} == values
        assert {row: fresh.verdict(row) for row in verdicts} == verdicts
        assert (ledger.placed, ledger.fixed_values) == (fresh.placed, fresh.fixed_values)
    assert not Path("out/removed-decisions.csv").exists()


def with_sizes(rows, sizes):
    return [row | {"fields": row["fields"] | {"size": size}} for row, size in zip(rows, sizes, strict=True)]


@pytest.mark.parametrize("name", sorted(LAYOUTS.keys() - {"flickr", "clip-retrieval", "matrix"}))
def test_each_format_is_written_as_if_the_input_had_the_new_values(here, monkeypatch, name):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    save, read = LAYOUTS[name]
    rows = layouts.awkward_rows(0)
    sizes = [number % 2 for number in range(len(rows))]
    path = save(Path("given").absolute(), with_sizes(rows, sizes))
    run = corregen.cluster(path, 2, "lbp-59,tfidf", "out", method="kmeans", check="size")
    ids = [run.table["id"][run.table["pair_text"] == rows[row]["texts"][0]].item() for row in (4, 7)]
    decide(f"id,action,size\n{ids[0]},fix,1.0\n{ids[1]},fix,12\n")

    sizes[4], sizes[7] = 1, 12
    expected = read(save(Path("expected").absolute(), with_sizes(rows, sizes)))
    assert without_ours(read(run.export("clean")), expected) == expected
    assert {tuple(line[1:]) for line in changes("clean")} == {("size", "0", "1"), ("size", "1", "12")}
    converted = pd.read_json(run.export("other.jsonl"), lines=True)
    assert set(converted["size"].astype(int)) == {0, 1, 12}


def test_categories_and_class_labels_keep_their_types(here):
    import datasets

    kinds = np.arange(30) % 2
    np.save("a", kinds[:, None] + np.random.default_rng(0).normal(0, 0.1, (30, 4)))
    grades = pd.Categorical(np.where(kinds, "low", "high"), ["unused", "low", "high"], ordered=True)
    frame = pd.DataFrame({"id": range(30), "grade": grades, "is_new": kinds == 1})
    frame.to_parquet("pandas.parquet")
    run = corregen.cluster("pandas.parquet", 2, out="out", vectors="a.npy", check="grade,is_new")
    decide("id,action,grade,is_new\n0,fix,mid,TRUE\n1,fix,High,\n")
    clean = pd.read_parquet(run.export("clean.parquet"))
    assert clean["grade"].dtype == pd.CategoricalDtype(["unused", "low", "high", "mid"], ordered=True)
    assert clean.loc[:1, ["grade", "is_new"]].to_numpy().tolist() == [["mid", True], ["high", True]]

    data = datasets.Dataset.from_dict({"id": range(30), "label": [-1, *kinds[1:]]})
    data.cast_column("label", datasets.ClassLabel(names=["cat", "dog", "Dog"])).to_parquet("hub.parquet")
    run = corregen.cluster("hub.parquet", 2, out="hub", vectors="a.npy")
    assert run.summary["values"]["label"]["n_empty"] == 1
    Path("hub/decisions.csv").write_text("id,action,label\n1,fix,Cat\n2,fix,Dog\n")
    assert parquet.read_table(run.export("hub-clean.parquet", relabel=0.6))["label"].to_pylist()[:3] == [0, 0, 2]
    Path("hub/decisions.csv").write_text("id,action,label\n1,fix,fox\n")
    with pytest.raises(InputError, match="names of its ClassLabel"):
        run.export("hub-clean.parquet")


def test_an_image_moves_to_its_new_class_folder_and_overwrites_nothing(here):
    rows = layouts.awkward_rows(0)
    for number, row in enumerate(rows):
        name = f"photos/train/{['animals/cat', 'things/car'][number % 2]}/{number // 2}"
        layouts.save(Path(f"{name}.png"), row["bytes"])
        layouts.save(Path(f"{name}.json"), f'{{"number": {number}}}')
    Path("photos/metadata.csv").write_text("file_name,licence\ntrain/animals/cat/1.png,free\n")
    given = layouts.read_folder(Path("photos"))
    run = corregen.cluster("photos", 2, "lbp-59", "out")

    decide("id,action,label\ntrain/animals/cat/1.png,fix,Car\ntrain/animals/cat/2.png,fix,dog\n")
    expected = given | {"metadata.csv": b"file_name,licence\ntrain/things/car/1-2.png,free\n"}
    for old, new in [("animals/cat/1", "things/car/1-2"), ("animals/cat/2", "animals/dog/2")]:
        for ending in ("png", "json"):
            expected[f"train/{new}.{ending}"] = expected.pop(f"train/{old}.{ending}")
    assert layouts.read_folder(run.export("clean")) == expected

    for label in ("../up", ".hidden", "test"):
        decide(f"id,action,label\ntrain/animals/cat/1.png,fix,{label}\n")
        with pytest.raises((InputError, ExtractionError), match="cannot name a class folder"):
            run.export("refused")
    assert layouts.read_folder(Path("photos")) == given
