"""What a script and a notebook get from a run: JSON, an exit status, HTML and a DataFrame."""

import base64
import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from PIL import Image
from support import save_pairs

import corregen
from corregen.cli import main
from corregen.report.notebook import notebook_html

SWAPPED = range(0, 60, 10)
CLUSTER = "cluster pairs.csv --views phog-40,tfidf --clusters 3 --method pair-mixture --out out"
MARKUP = "<script>alert(1)</script>"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pipeline")
    pairs = pd.DataFrame(save_pairs(folder, 60, SWAPPED), columns=["id", "image", "text", "kind"])
    pairs.loc[[1, 2], "kind"] = ["kind2", "kind0"]
    pairs.to_csv(folder / "pairs.csv", index=False)
    wrong = pd.DataFrame(save_pairs(folder, 10, range(100, 110), first=100), columns=pairs.columns)
    wrong.to_csv(folder / "wrong.csv", index=False)
    return folder


@pytest.fixture
def command(folder, monkeypatch):
    monkeypatch.chdir(folder)

    def run(line):
        return CliRunner().invoke(main, line.split(), catch_exceptions=False)

    if not Path("out").exists():
        run(CLUSTER)
    return run


def test_json_is_alone_on_standard_output(command):
    result = command(f"{CLUSTER} --json")
    assert result.stdout == Path("out/run.json").read_text()
    assert "Read 60 pairs" in result.stderr
    for out in ("", "--out file.csv", "--out folder/"):
        assert json.loads(command(f"predict out wrong.csv --json {out}").stdout)["n_input"] == 10
    assert len(pd.read_csv("file.csv")) == 10


def test_the_status_says_whether_too_many_rows_are_left_out_or_have_a_wrong_value(command):
    n_left_out = (~corregen.load("out").table["exported"]).sum()
    just_allowed = f"--fail-above {(n_left_out + 0.5) / 60}"
    assert command(f"{CLUSTER} {just_allowed}").exit_code == 0
    assert command(f"{CLUSTER} --fail-above {(n_left_out - 0.5) / 60}").exit_code == 3
    assert command(f"{CLUSTER} {just_allowed} --check kind --out checked").exit_code == 3
    assert Path("checked/report.html").exists()

    failed = command("predict out wrong.csv --fail-above 0.5")
    assert failed.exit_code == 3
    assert len(pd.read_csv(io.StringIO(failed.stdout))) == 10


def labelled(labels, n_classes=3):
    random = np.random.default_rng(0)
    embeddings = random.normal(size=(n_classes, 16))[np.arange(len(labels)) % n_classes]
    np.save("a.npy", embeddings + random.normal(0, 0.3, embeddings.shape))
    np.save("unrelated.npy", random.normal(size=embeddings.shape))
    pd.DataFrame({"id": range(len(labels)), "label": labels}).to_csv("labels.csv", index=False)
    return "cluster labels.csv --clusters 3 --vectors a.npy"


def test_a_batch_that_is_too_wrong_to_be_judged_does_not_pass(here):
    line = labelled(np.random.default_rng(1).integers(3, size=120))
    assert "the values of label could not be judged" in here(f"{line} --fail-above 0.5", status=3)
    here(f"{line} --fail-above 1")
    here(f"{line} --fail-above nan", status=2)
    pairs = f"{line},unrelated.npy --method pair-mixture --out pairs --fail-above 0.5"
    assert "the pairs could not be judged" in here(pairs, status=3)


def test_a_wrong_value_is_shown_and_counts_until_it_is_decided(here):
    line = labelled([1, *np.arange(1, 120) % 3])
    here(f"{line} --fail-above 0", status=3)
    run = corregen.cluster("labels.csv", 3, vectors=np.load("a.npy"), out="array")
    assert re.findall(r">(\d+)</td>", run._repr_html_()) == ["0", "1"]  # its id and its value
    Path("labels-clusters/decisions.csv").write_text("id,action,label\n0,fix,0\n")
    here(f"{line} --fail-above 0")
    assert "<table" not in corregen.load("labels-clusters")._repr_html_()


def test_rows_outside_a_sample_do_not_count_as_left_out(command):
    assert command(f"{CLUSTER} --sample 30 --fail-above 0.4 --out sampled").exit_code == 0


def test_a_notebook_shows_the_worst_pairs_with_their_images_and_escapes_their_text(command):
    run = corregen.load("out")
    html = run._repr_html_()
    assert "Read 60 pairs" in html
    assert re.findall(r">(\d{3})</td>", html) == run.suspects["id"].tolist()
    images = re.findall(r"base64,([^\"]+)", html)
    assert [Image.open(io.BytesIO(base64.b64decode(image))).size for image in images] == [(32, 32)] * len(run.suspects)

    html = notebook_html([MARKUP], run.table.assign(id=MARKUP, pair_text=MARKUP, reason=MARKUP), None, {})
    assert MARKUP not in html
    assert html.count("&lt;script&gt;") == 1 + 3 * len(run.suspects)


def test_the_cleaned_frame_has_the_users_types_and_decisions_and_leaves_no_file(command, tmp_path):
    frame = pd.read_csv("pairs.csv").assign(price=1.5, kind=lambda pairs: pairs["kind"].astype("category"))
    run = corregen.cluster(frame, 3, "phog-40,tfidf", tmp_path / "out", method="pair-mixture")
    (tmp_path / "out/decisions.csv").write_text("id,action,text\n30,fix,miso soup\n11,drop,\n")
    before = sorted(Path().iterdir())

    flagged = set(run.suspects["id"].astype(int))
    assert 30 in flagged
    expected = frame[~frame["id"].isin([*flagged - {30}, 11])]
    expected.loc[expected["id"] == 30, "text"] = "miso soup"
    pd.testing.assert_frame_equal(run.cleaned()[frame.columns], expected)
    assert run.cleaned(where="id between 1 and 3")["id"].tolist() == [1, 2, 3]
    assert sorted(Path().iterdir()) == before
