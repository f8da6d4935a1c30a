"""Sets of duplicates in the policy, the files that hold decisions, and the files of kept rows."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import blobs, save_pairs, write_rows

import corregen
from corregen.checks.policy import Fixes, fixed_texts, with_policy
from corregen.checks.policy.notes import contradictions
from corregen.curate.folder import user_files
from corregen.curate.folder.kept_file import KeptFile
from corregen.curate.folder.stored_run import StoredRun
from corregen.migrations.results import current_table
from corregen.rows.decisions import Decision, read_cluster_names

CHEAP = {"vectors": "image_emb,text_emb", "clusters": 3, "method": "kmeans", "out": "out"}


def fates(decided, keep=(), leaks=""):
    """a is the best copy of b and c, t is the same pair in the test split, and z is alone."""
    table = pd.DataFrame(
        {
            "id": list("abctz"),
            "duplicate_of": [None, "a", "a", None, None],
            "duplicate_group": ["a", "a", "a", "a", None],
            "split": ["train", "train", "train", "test", "train"],
            "issues": ["", "duplicate", "near_duplicate", "", ""],
            "reason_code": None,
        },
        dtype="str",
    ).assign(flagged=False)
    table["issues"] += np.where(table["id"].isin(list(leaks)), ";leak", "")
    decisions = {"abctz".index(name): Decision(2, name, action, "new", "") for name, action in decided.items()}
    texts = fixed_texts(table, decisions)
    causes = with_policy(table, decisions, keep)["cause"]
    found = [cause if isinstance(cause, str) else texts.get(row, "old") for row, cause in causes.items()]
    return " ".join(found), contradictions(table, decisions)


@pytest.mark.parametrize(
    ("decided", "options", "expected"),
    [
        ({}, {}, "old duplicate near_duplicate old old"),
        ({"a": "drop"}, {}, "dropped old near_duplicate old old"),
        ({"a": "wrong"}, {}, "wrong wrong wrong wrong old"),
        ({"c": "wrong"}, {"keep": ["duplicate"]}, "wrong wrong wrong wrong old"),
        ({"a": "fix"}, {}, "new duplicate near_duplicate new old"),
        ({"c": "fix"}, {}, "duplicate duplicate new new old"),
        ({"c": "fix"}, {"keep": ["duplicate"]}, "new new new new old"),
        ({"a": "wrong", "b": "fix"}, {}, "wrong new near_duplicate new old"),
        ({"z": "fix"}, {"leaks": "z"}, "old duplicate near_duplicate old leak"),
        ({"z": "keep"}, {"leaks": "z"}, "old duplicate near_duplicate old old"),
        ({"z": "fix"}, {"leaks": "z", "keep": ["leak"]}, "old duplicate near_duplicate old new"),
        ({"b": "keep"}, {"leaks": "ab"}, "leak old leak old old"),
    ],
)
def test_what_a_decision_covers(decided, options, expected):
    assert fates(decided, **options) == (expected, [])


def test_a_keep_on_the_duplicate_of_a_wrong_pair_holds_and_is_named():
    found, (note,) = fates({"a": "wrong", "b": "keep"})
    assert found == "wrong old wrong wrong old" and "('b')" in note


def pairs(count=45):
    images, texts = (list(view.astype(np.float32)) for view in blobs(count, (20, 20))[0])
    frame = pd.DataFrame({"id": [f"r{row}" for row in range(count)], "image_emb": images, "text_emb": texts})
    return frame.assign(text=[f"thing number {row}" for row in range(count)])


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """The row called twin is a duplicate of r0."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("project"))
        pd.concat([pairs(), pairs()[:1].assign(id="twin")]).to_parquet("pairs.parquet", index=False)
        corregen.cluster("pairs.parquet", **CHEAP)
    return folder


@pytest.fixture
def run(project, here, tmp_path):
    shutil.copytree(project, tmp_path, dirs_exist_ok=True)
    return corregen.load("out")


def write(name, lines):
    Path("out", name).write_text("id,action,text,digest,replaces\n" + lines.replace(" / ", "\n") + "\n")


def left_out(run):
    return set(run.table.query("not exported")["id"]) - {"twin"}


def test_kept_csv_follows_the_decisions(run, here):
    def kept():
        return dict(pd.read_csv("out/kept.csv").to_numpy())

    assert len(kept()) == 45 and "twin" not in kept()
    write("decisions.csv", "twin,wrong / r1,fix,new words")
    here("export out --to clean.csv --rows 5")
    assert len(kept()) == 44 and "r0" not in kept() and kept()["r1"] == "new words"
    stored = StoredRun(Path("out"))
    user_files.write_decisions(Path("out"), *stored.decided(), {2: ("drop", "")})
    KeptFile(stored).follow(stored.decided()[0], Fixes({}, {}))
    assert len(kept()) == 43
    corregen.cluster("pairs.parquet", **CHEAP)
    assert len(kept()) == 43 and kept()["r1"] == "new words"

    Path("out/kept.csv").write_text("mine")
    write("decisions.csv", "r1,drop")
    assert "kept.csv has been edited" in here("export out --to clean.csv")
    assert Path("out/kept.csv").read_text() == "mine"


def test_a_kept_csv_that_cannot_be_written_again_is_set_aside(run):
    pairs(9).to_parquet("pairs.parquet")
    write("decisions.csv", "r1,wrong")
    stored = StoredRun(Path("out"))
    assert "have changed" in KeptFile(stored).update(*stored.decided())[0]
    assert [path.name for path in Path("out").glob("kept*")] == ["kept.outdated.csv"]


def test_every_file_of_decisions_is_applied_and_none_overrules_another_unasked(run, here):
    write("decisions.csv", "r1,drop / r2,wrong / r3,drop")
    write("decisions (1).csv", "r1,drop / r4,drop")
    write("decisions-20300101-120000-ab12.csv", "r2,keep,,,wrong / r3,clear,,,drop")
    write("ana's decisions.csv", "r5,drop")
    said = here("export out --to clean.csv")
    assert left_out(run) == {"r1", "r4"}
    assert "Applied out/decisions (1).csv: 1 drop" in said and "2 decision(s) were changed by a later file" in said
    assert "ana's decisions.csv is not applied" in said

    write("decisions (2).csv", "r4,keep")
    assert "(1).csv, line 3 (drop) and out/decisions (2).csv, line 2" in here("export out --to clean.csv", status=1)
    user_files.write_decisions(Path("out"), *StoredRun(Path("out")).decided(), {4: ("", ""), 2: ("drop", "")})
    assert "removed-decisions" not in here("export out --to clean.csv")
    assert left_out(run) == {"r1", "r2"}
    assert "run's own files" in here("export out --to out/decisions-clean.csv", status=1)


def test_decisions_that_a_colleagues_file_overwrites_are_saved(run):
    write("decisions.csv", "r1,drop / r2,fix,my words")
    assert "removed-decisions" not in repr(run)
    write("decisions.csv", "r1,wrong / r2,fix,my better words")
    assert "removed-decisions" not in repr(run)
    write("decisions.csv", "r3,drop")
    assert "saved in out/removed-decisions.csv" in repr(run) and left_out(run) == {"r3"}
    Path("out/removed-decisions.csv").rename("out/decisions-restored.csv")
    clean = pd.read_csv(run.export("clean.csv"))
    assert left_out(run) == {"r1", "r3"} and "my better words" in set(clean["text"])


@pytest.mark.parametrize("digest", ["c123", "1.2E+16", " and sauce", "c0123456789abcdef-x", "unknown"])
def test_a_digest_must_be_well_formed(run, here, digest):
    write("decisions.csv", f"r1,fix,pasta,{digest}")
    assert "line 2: " in (said := here("export out --to clean.csv", status=1)) and "is not a digest" in said


def test_a_line_whose_id_and_digest_name_different_rows_is_reported(run, here):
    digest = run.table["digest"][1]
    write("decisions.csv", f"r2,drop,,{digest}")
    assert "line 2 ('r2') went to 'r1'" in here("export out --to clean.csv")
    write("decisions.csv", f"r1,drop,,{digest} / r2,drop,,{digest}")
    assert "line 3: the id 'r2' and the digest name different rows" in here("export out --to clean.csv", status=1)


def test_writing_keeps_her_title_her_separator_and_her_columns(run):
    Path("out/decisions.csv").write_text("Checked in May\n\nID;Action;note\nr1;drop;blurred\nr2;drop;\n")
    changes = {1: ("wrong", ""), 2: ("", ""), 3: ("drop", "", "cluster")}
    user_files.write_decisions(Path("out"), *StoredRun(Path("out")).decided(), changes)
    lines = Path("out/decisions.csv").read_text("utf-8-sig").splitlines()
    assert lines[:3] == ["Checked in May", "", "ID;Action;note;text;digest;via"]
    assert lines[3].startswith("r1;wrong;blurred;;c") and lines[4].endswith(";cluster") and len(lines) == 5


def test_a_later_file_of_names_changes_only_its_own_clusters(tmp_path):
    (tmp_path / "cluster_names.csv").write_text("cluster,name\n0,pies\n1,soup\n2,beef\n")
    (tmp_path / "cluster_names (1).csv").write_text("cluster,name\n1,stew\n2,\n")
    assert read_cluster_names(tmp_path) == {0: "pies", 1: "stew"}
    user_files.write_names(tmp_path, {1: "broth", 2: "steak"})
    assert read_cluster_names(tmp_path) == {0: "pies", 1: "broth", 2: "steak"}


@pytest.mark.parametrize("layout", ["parquet", "npz", "npy"])
def test_shuffled_embeddings_are_never_exported_by_position(here, layout):
    def save(frame):
        views = {name: np.stack(frame[name]) for name in ("image_emb", "text_emb")}
        if layout == "npz":
            np.savez("pairs.npz", **views)
            return "pairs.npz", None
        if layout == "parquet":
            frame[list(views)].to_parquet("pairs.parquet", index=False)
            return "pairs.parquet", "image_emb,text_emb"
        for name, view in views.items():
            np.save(name, view)
        pd.DataFrame({"width": frame.index}).to_parquet("pairs.parquet")
        return "pairs.parquet", "image_emb.npy,text_emb.npy"

    frame = pairs()
    path, vectors = save(frame)
    run = corregen.cluster(path, **CHEAP | {"vectors": vectors})
    write("decisions.csv", f"{run.table['id'][7]},drop")
    run.export("clean.csv")
    shutil.rmtree("cache")
    shuffled = frame.sample(frac=1, random_state=0)
    save(shuffled)
    with pytest.raises(ValueError, match="have changed or moved since the run; cluster it again"):
        run.export("clean.csv")
    run = corregen.cluster(path, **CHEAP | {"vectors": vectors})
    assert shuffled.index[~run.table["exported"]].tolist() == [7]
    assert len(pd.read_csv(run.export("clean.csv"))) == 44


def test_a_table_with_ids_may_be_sorted_but_its_embeddings_must_move_with_it(run):
    frame = pd.read_parquet("pairs.parquet")
    frame[::-1].to_parquet("pairs.parquet")
    assert len(pd.read_parquet(run.export("clean.parquet"))) == 45
    frame.assign(text_emb=frame["text_emb"][::-1].array).to_parquet("pairs.parquet")
    with pytest.raises(ValueError, match="the embeddings of 44 rows"):
        run.export("clean.parquet")


def test_a_condition_sees_no_score_of_an_old_text_or_value(here):
    frame = pairs(90).assign(kind=np.array(["pie", "soup", "beef"])[blobs(90, (20, 20))[1]])
    spoilt = frame.assign(
        kind=frame["kind"].mask(frame.index == 5, frame["kind"][frame["kind"] != frame["kind"][5]].iloc[0])
    )
    spoilt.to_parquet("pairs.parquet")
    run = corregen.cluster("pairs.parquet", check="kind", **CHEAP | {"method": "pair-mixture"})

    def matching(condition):
        return pd.read_csv(run.export("clean.csv", where=f"id = 'r9' or {condition}"))["id"].tolist()

    assert matching("issues = 'wrong_kind'") == ["r5", "r9"]
    frame[::-1].to_parquet("pairs.parquet")
    write("decisions.csv", "r1,fix,new words")
    assert matching("issues = 'wrong_kind'") == ["r9"]
    assert matching("kind_trust is null") == ["r9", "r5", "r1"]
    assert matching("pair_trust is null and pair_text = 'new words' and not flagged") == ["r9", "r1"]
    assert "1 rows that do not match have no pair_trust" in here("export out --to clean.csv --where pair_trust>=0")


def test_a_wrong_pair_stays_out_when_the_row_that_was_called_wrong_has_gone(run):
    write("decisions.csv", "twin,wrong")
    pairs().to_parquet("pairs.parquet")
    assert left_out(corregen.cluster("pairs.parquet", **CHEAP)) == {"r0"}


def test_an_older_table_joins_equal_pairs_across_splits():
    table = pd.DataFrame(
        {"id": list("abtz"), "duplicate_of": [None, "a", None, None], "split": ["train", "train", "test", "train"]},
        dtype="str",
    ).assign(pair_text="words", digest=["c" + 16 * "0", "c" + 16 * "1", "c" + 16 * "0" + "-2", "c" + 16 * "2"])
    assert fixed_texts(current_table(table), {1: Decision(2, "b", "fix", "new", "")}).keys() == {0, 1, 2}


@pytest.mark.parametrize("with_ids", [False, True])
def test_a_decision_does_not_swap_between_twins_of_two_labels(here, with_ids):
    def clustered(frame):
        frame = frame.assign(id=range(len(frame))) if with_ids else frame
        frame.to_parquet("pairs.parquet", index=False)
        return corregen.cluster("pairs.parquet", labels="label", **CHEAP).table

    frame = pairs(30).drop(columns="id").assign(image=[f"{row}.jpg" for row in range(30)], label="cat")
    frame = pd.concat([frame, frame[:1].assign(label="dog")])
    write("decisions.csv", f"{clustered(frame)['id'][30]},drop")
    assert clustered(frame[::-1]).query("cause == 'dropped'")["label"].tolist() == ["dog"]


def test_kept_csv_is_brought_up_to_date_before_it_is_read_as_an_input(here):
    rows = save_pairs(Path(), 18)
    write_rows(Path("pairs.csv"), [["id", "image", "text"], *(row[:3] for row in rows)])
    here("cluster pairs.csv --views phog-40,tfidf --clusters 3 --method kmeans --out out")
    write("decisions.csv", f"{rows[0][0]},wrong")
    assert "kept.csv: 17 samples" in here("predict out out/kept.csv")


def test_the_other_lists_of_a_json_document_are_named(here):
    rows = pairs(30).map(lambda cell: cell.tolist() if isinstance(cell, np.ndarray) else cell).to_dict("records")
    Path("pairs.json").write_text(json.dumps({"data": rows, "test_rows": [3, 4], "version": 2}))
    corregen.cluster("pairs.json", **CHEAP)
    write("decisions.csv", "r1,drop")
    assert "still those of the input: test_rows." in here("export out --to clean.json")


def test_a_renamed_file_without_digests_still_means_the_same_rows(run):
    write("decisions.csv", "r1,drop")
    frame = pairs()
    frame.assign(id=frame["id"][::-1].array).to_parquet("pairs.parquet")
    run = corregen.cluster("pairs.parquet", **CHEAP)
    assert left_out(run) == {"r43"}
    Path("out/decisions.csv").rename("out/decisions-mine.csv")
    assert left_out(run) == {"r43"}
