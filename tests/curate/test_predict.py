"""`predict` judges each row alone, from the cache where it can, and overwrites nothing of the user's."""

import shutil
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from support import save_pairs

import corregen
from extractors.descriptors.phog import Phog

FLAGS = "--views phog-40,tfidf --method pair-mixture --clusters 3"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Both weeks have wrong pairs and junk. The new one's is common enough to sway a check that saw its batch."""
    folder = tmp_path_factory.mktemp("predict")
    rows = pd.DataFrame(save_pairs(folder, 120, range(0, 120, 7)), columns=["id", "image", "text", "kind"])
    rows.loc[[*range(10), 100], "text"] = "Subscribe to our newsletter"
    rows.loc[101:112, "text"] = [f"IMG_{row}.jpg" for row in range(12)]
    rows.loc[113, "image"] = "missing.png"
    Image.open(folder / rows["image"][114]).resize((6, 6)).save(folder / rows["image"][114])
    rows[:90].to_csv(folder / "old.csv", index=False)
    rows[90:].to_csv(folder / "new.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        corregen.cluster("old.csv", 3, "phog-40,tfidf", "run", method="pair-mixture")
    return folder


@pytest.fixture
def run(project, here, tmp_path):
    shutil.copytree(project, tmp_path, dirs_exist_ok=True)
    return corregen.load("run")


@pytest.mark.parametrize("seed", range(3))
def test_sorting_or_splitting_the_input_changes_no_verdict(run, monkeypatch, seed):
    new, random = pd.read_csv("new.csv", dtype=str), np.random.default_rng(seed)
    whole = run.predict(new).set_index("id")
    assert whole["issues"].str.contains("boilerplate").sum() == 13 and "tiny" in whole["issues"]["114"]
    monkeypatch.setattr("corregen.arrays.BLOCK", int(random.integers(1, 6)))
    parts = np.split(random.permutation(30), [1, *np.sort(random.choice(range(2, 30), 2, replace=False))])
    for rows in [*parts, np.arange(11, 23)]:
        part = run.predict(new.iloc[rows]).set_index("id")
        pd.testing.assert_frame_equal(part, whole.iloc[rows], rtol=1e-3, atol=1e-4)


def test_the_size_of_a_block_changes_nothing_in_a_fit(run, monkeypatch):
    monkeypatch.setattr("corregen.arrays.BLOCK", 7)
    shutil.rmtree("cache")
    pd.read_csv("old.csv", dtype=str)[::-1].to_csv("old.csv", index=False)
    again = corregen.cluster("old.csv", 3, "phog-40,tfidf", "again", method="pair-mixture")
    pd.testing.assert_frame_equal(again.table[::-1].reset_index(drop=True), run.table, rtol=1e-3, atol=1e-4)


def test_it_extracts_nothing_that_the_cache_has_and_leaves_no_jobs(run, here, monkeypatch):
    here("predict run new.csv --out first.csv")
    before = set(Path("cache").iterdir())
    monkeypatch.setattr(Phog, "prepare", lambda *_: pytest.fail("a picture was extracted again"))
    for name in ("old", "new"):
        here(f"predict run {name}.csv --out {name}-checked.csv")
    assert Path("new-checked.csv").read_text() == Path("first.csv").read_text()
    assert set(Path("cache").iterdir()) == before


def test_only_an_unchanged_prediction_is_replaced(run, here):
    for name in ("old", "new"):
        here(f"predict run {name}.csv --out checked.csv")
    edited = Path("checked.csv").read_text().replace("boilerplate", "looked at", 1)
    Path("checked.csv").write_text(edited)
    assert "not an unchanged prediction" in here("predict run new.csv --out checked.csv", status=1)
    assert Path("checked.csv").read_text() == edited


@pytest.mark.parametrize("layout", ["tar", "folder", "csv", "jsonl", "parquet"])
def test_a_row_without_a_picture_is_left_out_in_every_format(run, here, layout):
    rows = pd.read_csv("old.csv", dtype=str)[10:40].drop(columns="kind")
    rows.loc[17, "image"] = None
    Path("folder").mkdir()
    for name, image, text in rows.to_numpy(na_value=None):
        Path(f"folder/{name}.txt").write_text(text)
        if image:
            shutil.copy(image, f"folder/{name}.png")
    with tarfile.open("tar.tar", "w") as archive:
        archive.add("folder")
    rows.to_csv("csv.csv", index=False)
    rows.to_json("jsonl.jsonl", orient="records", lines=True)
    rows.assign(image=rows["image"].map(lambda name: Path(name).read_bytes(), na_action="ignore")).to_parquet(
        "parquet.parquet"
    )
    given = "folder" if layout == "folder" else f"{layout}.{layout}"
    for line in (f"cluster {given} {FLAGS} --out out", f"predict run {given} --out out/"):
        assert "1 no_image" in here(line)
        assert "1 no_image" in here("export out --to shards --format webdataset")
