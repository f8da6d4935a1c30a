"""Next week's rows: `--like`, the user's names, and what `predict` makes of them."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import table

import corregen
from corregen.curate.folder.output_folder import FILES
from corregen.curate.steps import write as writing

CENTRES = 4 * np.random.default_rng(0).normal(size=(2, 6, 12))


def save(path, classes, seed, wrong=()):
    sides = [np.array(classes), np.array(classes)]
    sides[1][list(wrong)] = sides[0][[row + 1 for row in wrong]]
    noise = np.random.default_rng(seed).normal(size=(2, len(classes), 12))
    np.savez(path, image=CENTRES[0][sides[0]] + noise[0], text=CENTRES[1][sides[1]] + noise[1])


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("weeks")
    save(folder / "first.npz", [0, 1, 2, 3] * 20, 0)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        corregen.cluster("first.npz", 4, out="first", method="pair-mixture")
    return folder


@pytest.fixture
def numbers(first, here, tmp_path):
    """Of the four classes in the first run, which is copied here."""
    shutil.copytree(first, tmp_path, dirs_exist_ok=True)
    return table(tmp_path / "first/clusters.csv")["cluster"][:4].tolist()


def test_like_keeps_numbers_and_names_and_gives_a_new_cluster_a_new_number(numbers, here, tmp_path):
    (tmp_path / "first/cluster_names.csv").write_text(f"cluster,name\n{numbers[3]},Waffles\n{numbers[0]},Gone\n")
    # The rows' ids are the same and mean other things. Class 0 has gone, and class 5 is new.
    save("second.npz", [3, 5, 1, 2] * 10 + [2, 1, 3, 5] * 10, 1, wrong=range(4, 35, 5))
    assert "3 of the 4 clusters keep" in here("cluster second.npz --method pair-mixture --like first --out second")
    run, expected = corregen.load("second"), [numbers[3], 4, numbers[1], numbers[2]]
    assert run.rows["cluster"][:4].tolist() == run.rows["cluster_1"][:4].tolist() == expected
    assert run.rows["cluster_name"][:2].fillna("").tolist() == ["Waffles", ""]
    reason = run.suspects.set_index("id")["reason"]["24"]
    assert "Waffles" in reason and reason.endswith(" 4")
    assert "Waffles" in (tmp_path / "second/report.html").read_text()
    assert run.predict("second.npz")["cluster"][:4].tolist() == expected
    model = corregen.load_model("second")
    assert model.predict(run.vectors)[:4].tolist() == expected
    assert np.isnan(model.cluster_centers_).any(1).nonzero()[0].tolist() == [numbers[0]]


@pytest.mark.parametrize("width", [12, 9])
def test_names_do_not_pass_to_unrelated_rows_with_the_same_ids_and_order(numbers, here, width):
    Path("first/cluster_names.csv").write_text("cluster,name\n" + "".join(f"{n},Name {n}\n" for n in numbers))
    random = np.random.default_rng(5)
    views = 4 * random.normal(size=(2, 4, width))[:, [0, 1, 2, 3] * 20] + random.normal(size=(2, 80, width))
    np.savez("first.npz", image=views[0], text=views[1])
    assert "0 of the 4 clusters keep" in here("cluster first.npz --out first")
    assert corregen.load("first").table["cluster_name"].isna().all()


def test_names_follow_the_rows_that_keep_one_of_their_embeddings(numbers, here):
    Path("first/cluster_names.csv").write_text(f"cluster,name\n{numbers[2]},Soup\n")
    with np.load("first.npz") as old:
        np.savez("again.npz", image=old["image"][::-1], text=old["text"][::-1, :7])
    for line in ("--like first", ""):  # the rerun keeps what it took over
        here(f"cluster again.npz --method kmeans --out again {line}")
        assert np.flatnonzero(corregen.load("again").table["cluster_name"] == "Soup").tolist() == [*range(1, 80, 4)]


def test_decisions_and_names_outlive_a_rerun_with_other_views(numbers, here, tmp_path):
    mine = {"decisions.csv": "id,action,text\n7,drop,\n", "cluster_names.csv": f"cluster,name\n{numbers[2]},Soup\n"}
    for name, content in mine.items():
        (tmp_path / "first" / name).write_text(content)
    here("cluster first.npz --views 1,0 --clusters 4 --method kmeans --out first")
    assert {name: (tmp_path / "first" / name).read_text() for name in mine} == mine
    assert "could not tell which pairs are wrong" in here("export first --to clean.csv")
    clean = table(tmp_path / "clean.csv")
    assert (clean["cluster"][:4].tolist(), clean["cluster_name"]["2"], "7" in clean.index) == (numbers, "Soup", False)
    assert "leave out --like" in here(f"cluster first.npz --out first --like {shutil.copytree('first', 'b')}", status=1)


def test_predict_writes_the_folder_that_cluster_writes(numbers, here, tmp_path):
    (tmp_path / "first/cluster_names.csv").write_text(f"cluster,name\n{numbers[1]},Steak\n")
    save("new.npz", [1, 2, 1], 2, wrong=[1])
    shutil.rmtree("cache")
    assert "3 pairs: 2 to export" in here("predict first new.npz --out checked/")
    here("predict first new.npz --out table")
    assert Path("table").read_text().startswith("id,cluster,")
    assert sorted(path.name for path in Path("checked").glob("[!.]*")) == sorted(FILES)
    new, old = corregen.load("checked"), corregen.load("first")
    assert (list(new.rows), list(new.suspects), set(new.summary)) == (
        list(old.rows),
        list(old.suspects),
        set(old.summary),
    )
    assert (new.rows["cluster"][0], new.rows["cluster_name"][0]) == (numbers[1], "Steak")
    assert list(table(tmp_path / "checked/kept.csv").index) == ["0", "2"]
    assert "Steak" in (tmp_path / "checked/report.html").read_text()
    assert not Path("cache").exists()
    assert "choose another --out" in here("predict first new.npz --out first", status=1)


def test_variables_are_matched_by_name(numbers):
    run = corregen.load("first")
    with np.load("first.npz") as old:
        np.savez("turned.npz", text=old["text"], image=old["image"])
        np.savez("unnamed.npz", old["image"], old["text"])
        np.savez("renamed.npz", txt=old["text"], img=old["image"])
    for name in ("turned.npz", "unnamed.npz"):
        pd.testing.assert_frame_equal(run.predict(name), run.predict("first.npz"))
    with pytest.raises(ValueError, match=r"it holds txt .* save only the views, as image, text"):
        run.predict("renamed.npz")


def test_flag_worst_flags_that_share(numbers, here, tmp_path):
    line = "cluster first.npz --clusters 4 --method pair-mixture --flag-worst 0.1 --out first"
    assert "Left out: 8 flagged" in here(line)
    run = corregen.load("first")
    assert run.suspects["pair_trust"].tolist() == sorted(run.rows["pair_trust"])[:8]
    assert "80 pairs: 20 flagged" in here("predict first first.npz --flag-worst 0.25 --out p.csv")
    assert "--threshold or --flag-worst, not both" in here(f"{line} --threshold 0.3", status=1)


def test_a_full_disk_under_out_keeps_the_old_results_and_does_not_blame_the_cache(numbers, here, tmp_path, monkeypatch):
    def full(path, _):
        raise OSError(28, "No space left on device", str(path))

    monkeypatch.setattr(writing, "write_model", full)
    before = {path: path.read_bytes() for path in Path("first").iterdir()}
    last = here("cluster first.npz --clusters 4 --method pair-mixture --threshold 1 --out first", status=1).splitlines()
    assert last[-1] == "error: first/model.safetensors: No space left on device; free some space and run again"
    assert {path: path.read_bytes() for path in Path("first").iterdir()} == before


@pytest.mark.parametrize("line", ["cluster first.npz --out", "predict first first.npz --out", "export first --to"])
def test_a_place_that_cannot_be_written_is_refused_before_any_work(numbers, here, line):
    Path("file").touch()  # root may write into any folder, but not into a file
    (said,) = here(f"{line} file/below/x.csv", status=1).splitlines()
    assert said.startswith("error: cannot write into") and said.endswith(f"choose another {line.split()[-1]}")
