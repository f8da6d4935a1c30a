"""Rows that say different things are no duplicates."""

import io
import json
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pictures import WORDS, photo
from PIL import Image

import corregen
from corregen.pipeline.planning.plan import Plan
from corregen.pipeline.settings.config import Configuration
from corregen.pipeline.settings.host import host_of

CHEAP = {"method": "kmeans", "clusters": 2, "out": "out"}
PAIRS = {"views": "phog-40,tfidf", **CHEAP}
N_IMAGES = 12

pytestmark = pytest.mark.usefixtures("here")


def catalogue(*twins, **columns):
    """Some products, and then the `twins` of them again."""
    for number in range(N_IMAGES):
        photo(number).save(f"{number}.png")
    numbers = [*range(N_IMAGES), *twins]
    rows = {
        "id": [f"r{row:02}" for row in range(len(numbers))],
        "image": [f"{number}.png" for number in numbers],
        "text": [f"a view of {WORDS[number % 7]} and {WORDS[number % 5]}" for number in numbers],
    }
    return pd.DataFrame(rows).assign(**columns)


def found(run, column):
    return run.table.set_index("id")[column].dropna().to_dict()


def marked(run, issue):
    return sorted(run.table["id"][run.table["issues"].str.contains(issue, na=False)])


def test_a_size_parts_equal_pairs_and_an_edited_size_is_seen_without_a_new_fit(here):
    rows = catalogue(0, 0, 0, 1, size=["M"] * N_IMAGES + ["L", " l", "", "M"])
    rows = rows.assign(url="https://shop.example/" + rows["id"], width=200 + rows.index, added=rows.index + 10**9)
    photo(0).reduce(2).save("small.png")
    rows.loc[12, "image"] = "small.png"
    rows.to_csv("shop.csv", index=False)
    run = corregen.cluster("shop.csv", **PAIRS)
    assert found(run, "cause") == {"r12": "near_duplicate", "r15": "duplicate"}
    assert found(run, "duplicate_of") == {"r12": "r13", "r15": "r01"}
    assert marked(run, "same_picture") == ["r00", "r13", "r14"]
    assert not marked(run, "label_conflict")

    rows.loc[[14, 15], "size"] = "M", "XL"
    rows.to_csv("shop.csv", index=False)
    assert "Fitting" not in here("cluster shop.csv --out out")
    assert found(corregen.load("out"), "duplicate_of") == {"r12": "r13", "r14": "r00"}


def test_a_decision_reaches_another_split_and_not_another_question():
    rows = catalogue(0, 0, question=["What?"] * (N_IMAGES + 1) + ["Where?"])
    run = corregen.cluster(rows.assign(split=["val"] + ["test"] * (N_IMAGES + 1)), **PAIRS)
    assert not found(run, "cause")
    Path("out/decisions.csv").write_text("id,action\nr00,wrong\n")
    assert found(corregen.load("out"), "cause") == {"r00": "wrong", "r12": "wrong"}


def test_chats_differ_by_their_questions_and_predict_knows_it():
    rows = catalogue(0, 0)

    def save(name, questions):
        turns = [
            [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
            for question, answer in zip(questions, rows["text"], strict=True)
        ]
        rows.assign(text=turns).to_json(name, orient="records", lines=True)

    save("chats.jsonl", ["<image>\nWhat?"] * N_IMAGES + ["Where?", "What?\n<image>"])
    run = corregen.cluster("chats.jsonl", **PAIRS)
    assert found(run, "duplicate_of") == {"r13": "r00"}
    save("new.jsonl", ["Why?"] * N_IMAGES + ["Where?", "When?"])
    new = run.predict("new.jsonl")
    assert new["id"][new["issues"].str.contains("duplicate", na=False)].tolist() == ["r12"]


@pytest.mark.parametrize(("name", "flags"), [("category", {}), ("Tier", {"labels": "Tier"})])
def test_one_image_under_two_labels_is_a_conflict_whatever_its_text(name, flags):
    labels = ["cat", "dog"] * (N_IMAGES // 2) + ["dog", "cat", "", "cat", "dog"]
    rows = catalogue(0, 1, 2, 3, 5, **{name: labels}, question="What?")
    rows.loc[13, "text"] = "another view of boats"
    rows.loc[15, "question"] = "What else?"
    run = corregen.cluster(rows, **PAIRS, **flags)
    assert marked(run, "label_conflict") == ["r00", "r01", "r12", "r13"]
    assert found(run, "cause") == {"r16": "duplicate"}
    assert "4 label_conflict" in str(run)


@pytest.mark.parametrize("is_tar", [False, True])
def test_class_folders_and_side_files_count(is_tar):
    files = {}
    for row, number in enumerate([*range(N_IMAGES), 0, 1, 2]):
        label = int(row == 12)
        photo(number).save(content := io.BytesIO(), "PNG")
        record = {"key": row, "exif": {"Make": f"maker {row}"}, "item": {"colour": "red" if row == 13 else "blue"}}
        stem = f"{row:02}" if is_tar else f"class{label}/{row:02}"
        files |= {f"{stem}.png": content.getvalue(), f"{stem}.json": json.dumps(record).encode()}
        if is_tar:
            files[f"{stem}.cls"] = str(label).encode()
    for name, content in files.items():
        Path("set", name).parent.mkdir(parents=True, exist_ok=True)
        Path("set", name).write_bytes(content)
    if is_tar:
        with tarfile.open("set.tar", "w") as archive:
            archive.add("set", "")
    run = corregen.cluster("set.tar" if is_tar else "set", views="phog-40,lbp-59", **CHEAP)
    assert [Path(name).stem for name in marked(run, "label_conflict")] == ["00", "12"]
    assert [Path(name).stem for name in found(run, "cause")] == ["14"]


def test_equal_rows_of_a_matrix_file_stay_if_their_labels_differ():
    first, second = np.random.default_rng(0).normal(size=(2, 20, 8))[:, [*range(20), 0, 1]]
    np.savez("views.npz", first=first, second=second, labels=np.array([0, 1] * 10 + [1, 1]))
    run = corregen.cluster("views.npz", **CHEAP)
    assert run.summary["issues"]["label_conflict"] == 2
    assert run.table.index[~run.table["exported"]].tolist() == [21]


def test_a_placeholder_under_many_labels_is_no_conflict():
    rows = catalogue(label=["cat", "dog"] * (N_IMAGES // 2))
    Image.new("RGB", (99, 99), "white").save("white.png")
    rows.loc[:1, "image"] = "white.png"
    run = corregen.cluster(rows, **PAIRS)
    assert marked(run, "blank") == ["r00", "r01"]
    assert not marked(run, "label_conflict")


def test_an_edited_column_redoes_the_workflows_tables_and_not_its_fit():
    def digests(size):
        catalogue(0, size=size).to_csv("shop.csv", index=False)
        entry = {"path": str(Path("shop.csv").absolute()), "views": ["phog-40", "tfidf"], "clusters": 2}
        config = Configuration([{"datasets": {"shop": entry}}])
        plan = Plan(config, host_of(config), "shop", None)
        return [job.spec.digest for job in (plan.topics, plan.aggregate, plan.report)]

    assert [before == after for before, after in zip(digests("M"), digests("L"), strict=True)] == [True, False, False]
