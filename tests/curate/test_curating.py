"""`corregen cluster` and `corregen predict`, as a user types them."""

import csv
import json
import shlex
import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cosine
from support import Checkout, blobs, save_pairs, save_stripes, table, write_rows
from threadpoolctl import threadpool_info, threadpool_limits

from corregen import PairMixture
from corregen.curate.folder import output_folder
from corregen.curate.steps import read
from corregen.io.model_file import read_model, write_model

CHEAP = "--views phog-40,tfidf --method pair-mixture"
CRAWL, OUT = "it's a {crawl}", 'my "out" {1}'
CLUSTER = f"corregen cluster \"{CRAWL}/pairs.csv\" {CHEAP} --labels kind --clusters 3 --out '{OUT}'"
SWAPPED, BROKEN = range(0, 90, 7), "004"
HEADER = ["id", "pic", "blurb", "kind", "note"]
NOTES = ["=1+1", " spaced ", "two\r\nlines", 'a "b", c', "1.50", "", "NA"]


def read_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def made(root, *stages):
    """When each of the stages' outputs was written."""
    paths = (path for stage in stages for path in root.glob(f"cache/*/{stage}/*/*"))
    return {path: path.stat().st_mtime_ns for path in paths}


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    checkout = Checkout(tmp_path_factory.mktemp("curating") / "work {here}")
    rows = [[*row, NOTES[n % len(NOTES)]] for n, row in enumerate(save_pairs(checkout.root / CRAWL, 90, SWAPPED))]
    write_rows(checkout.root / CRAWL / "pairs.csv", [HEADER, *rows[::-1]])
    (checkout.root / CRAWL / "my images/4.png").write_text("<html>")
    checkout.first_output = checkout.run(CLUSTER)
    return checkout


def test_the_configs_threads_limit_the_command(here, data, monkeypatch, tmp_path):
    seen, fit = [], PairMixture._read_out
    monkeypatch.setattr(PairMixture, "_read_out", lambda *given: seen.extend(threadpool_info()) or fit(*given))
    (tmp_path / "config").mkdir()
    (tmp_path / "config/config.yaml").write_text("threads: 1")
    np.savez("views.npz", *data[0])
    with threadpool_limits(2):
        here("cluster views.npz --clusters 3 --method pair-mixture")
    assert {pool["num_threads"] for pool in seen} == {1}


def test_a_run_ends_with_its_counts_and_a_command_that_works(here, data):
    np.savez("my views.npz", *data[0])
    printed = here("cluster --method pair-mixture", "my views.npz")
    assert "Read 180 pairs" in printed and "look wrong" in printed
    assert "The rate counts" not in printed
    program, *arguments = shlex.split(printed.splitlines()[-1].removeprefix("Then: "))
    assert program == "corregen"
    here("", *arguments)
    assert len(np.load("my views-clean.npz")["arr_0"]) > 170


def test_unrelated_views_come_with_a_warning(here, data, tmp_path):
    np.savez("related.npz", *data[0])
    assert "say little" not in here("cluster related.npz --clusters 3")
    np.savez("unrelated.npz", *np.random.default_rng(0).normal(size=(2, 400, 5)))
    printed = here("cluster unrelated.npz --clusters 3")
    assert "say little about each other" in printed and "no all-clear" in printed
    assert "say little about each other" in (tmp_path / "unrelated-clusters/report.html").read_text()
    run = json.loads((tmp_path / "unrelated-clusters/run.json").read_text())
    assert [run[f"mismatch_rate{end}"] for end in ("", "_low", "_high")] == [None] * 3
    assert (run["reliable"], run["n_flagged"]) == (False, 0)

    (tmp_path / "config").mkdir()
    (tmp_path / "config/config.yaml").write_text("flag_worst: 0.05")
    assert "lowest-ranked 5% of the pairs are flagged" in here("cluster unrelated.npz --clusters 3")
    trust = table(tmp_path / "unrelated-clusters/clusters.csv")["pair_trust"]
    assert set(table(tmp_path / "unrelated-clusters/suspect_pairs.csv").index) == set(trust.nsmallest(20).index)


def test_pictures_alone_have_no_pairs_to_be_wrong(here, tmp_path):
    for number in range(30):
        save_stripes(tmp_path / f"pictures/{number}.png", number % 3, number)
    assert "There are no pairs" in here("cluster pictures --views phog-40,lbp-59 --clusters 3 --threshold 1")
    run = json.loads((tmp_path / "pictures-clusters/run.json").read_text())
    assert (run["mismatch_rate"], run["reliable"], run["n_flagged"]) == (None, False, 0)


def test_a_shared_space_gives_the_similarity(here, tmp_path):
    random = np.random.default_rng(0)
    images = random.normal(size=(60, 30))
    texts = images + 0.5 * random.normal(size=images.shape)
    np.savez("views.npz", images, texts)
    here("cluster views.npz --clusters 2 --method pair-mixture")
    similarity = table(tmp_path / "views-clusters/clusters.csv")["similarity"]
    assert similarity["7"] == pytest.approx(1 - cosine(images[7], texts[7]), abs=1e-4)


def test_the_swapped_pairs_are_named(done):
    out = done.root / OUT
    suspects, run = table(out / "suspect_pairs.csv"), json.loads((out / "run.json").read_text())
    assert sorted(map(int, suspects.index)) == list(SWAPPED)
    assert list(suspects) == ["pair_trust", "reason", "suggested_partner", "image", "text", "suggested_text"]
    assert suspects["pair_trust"].is_monotonic_increasing
    assert suspects["pair_trust"].equals(table(out / "clusters.csv")["pair_trust"][suspects.index])
    # A swapped row holds the next kind's text, so that is the kind that it suits.
    partners = suspects["suggested_partner"].dropna()
    assert {(int(partner) + 1 - int(row)) % 3 for row, partner in partners.items()} == {0}
    assert (run["n_samples"], run["n_clusters"], run["acc"]) == (89, 3, 100)
    assert run["mismatch_rate"] == pytest.approx(13 / 89, abs=0.1)
    assert run["reliable"] and run["mismatch_rate_low"] <= 13 / 89 <= run["mismatch_rate_high"]
    assert list(table(out / "skipped.csv").index) == [BROKEN]
    for part in (
        "image: column 'pic'; text: column 'blurb'",
        "90 pairs: 76 to export",
        "13 flagged as a wrong pair, 1 could not be read",
        f"{OUT}/report.html",
    ):
        assert part in done.first_output
    assert len(done.first_output.splitlines()) < 25
    assert sorted(path.name for path in out.glob("[!.]*")) == sorted(output_folder.FILES)


def test_kept_rows_are_the_users_own(done):
    gone = {BROKEN, *(f"{number:03}" for number in SWAPPED)}
    given = read_rows(done.root / CRAWL / "pairs.csv")
    assert read_rows(done.root / OUT / "kept.csv") == [row for row in given if row[0] not in gone]


def test_a_threshold_refits_nothing_and_another_k_or_method_extracts_nothing(done):
    features, fits = made(done.root, "features"), made(done.root, "train", "readout")
    assert features and fits
    assert "89 to export" in done.run(f"{CLUSTER} --threshold 0 --out other")
    assert made(done.root, "train", "readout") == fits
    assert "kmeans does not judge pairs" in done.run(f"{CLUSTER} --clusters 2 --method kmeans --out other")
    assert table(done.root / "other/clusters.csv")["cluster"].nunique() == 2
    assert made(done.root, "features") == features


def test_predict_needs_only_the_model(done, here, tmp_path):
    (tmp_path / "moved").mkdir()
    shutil.copy(done.root / OUT / "model.safetensors", tmp_path / "moved")
    rows = save_pairs(tmp_path, 6, swapped=[92], first=90)[::-1]
    write_rows(tmp_path / "new.csv", [HEADER[:4], *rows, ["gone", "gone.png", "miso", ""]])
    assert "7 pairs: 1 flagged, 1 skipped" in here("predict moved new.csv --out p.csv")
    new, old = table(tmp_path / "p.csv"), table(done.root / OUT / "clusters.csv")
    assert list(new.index) == [*(row[0] for row in rows), "gone"]
    assert new["cluster"][["093", "094", "095"]].tolist() == old["cluster"][["003", "001", "002"]].tolist()
    assert list(new.index[new["pair_trust"] < 0.5]) == ["092"]
    assert list(new["reason"].dropna().index) == ["092", "gone"]
    assert "missing" in new["reason"]["gone"]

    write_rows(tmp_path / "one.csv", [["id", "image", "caption"], rows[3][:3]])
    here("predict moved one.csv --out p.csv")
    assert table(tmp_path / "p.csv")["pair_trust"]["092"] == pytest.approx(new["pair_trust"]["092"], rel=1e-2)
    assert "not an unchanged prediction" in here("predict moved one.csv --out new.csv", status=1)
    assert not (tmp_path / "cache").exists()


def test_a_model_file_cannot_choose_what_code_runs(done, here, tmp_path):
    saved = read_model(done.root / OUT / "model.safetensors")
    (tmp_path / "stranger.py").write_text("open('ran', 'w')")
    pairs = done.root / CRAWL / "pairs.csv"
    write_model(tmp_path / "model.safetensors", replace(saved, method="stranger:Model"))
    assert "not in the catalogue" in here("predict .", pairs, status=1)
    assert not (tmp_path / "ran").exists()
    remote = {"extractor": {"family": "transformers-image", "model": "./m", "trust_remote_code": True}}
    write_model(
        tmp_path / "model.safetensors",
        replace(saved, input=replace(saved.input, views=["x"], extractors={"x": remote})),
    )
    assert "runs code from" in here("predict .", pairs, status=1)


def test_nothing_of_the_users_is_overwritten(done, here, tmp_path):
    pairs, out = done.root / CRAWL / "pairs.csv", shutil.copytree(done.root / OUT, tmp_path / "out")
    (out / "notes.txt").write_text("mine")
    here(f"cluster {CHEAP} --clusters 3 --out out", pairs)
    assert (out / "notes.txt").read_text() == "mine"
    assert "is the input" in here(f"cluster out/kept.csv {CHEAP} --out out", status=1)
    (out / "suspect_pairs.csv").write_text("my remarks")
    assert "has been changed" in here(f"cluster {CHEAP} --out out", pairs, status=1)
    (tmp_path / "report.html").write_text("mine")
    assert "was not written by corregen" in here(f"cluster {CHEAP} --out .", pairs, status=1)
    assert ((out / "suspect_pairs.csv").read_text(), (tmp_path / "report.html").read_text()) == ("my remarks", "mine")


def test_a_killed_run_is_finished_by_the_same_command(done):
    line = f"{CLUSTER} --out again --views lbp-59,tfidf"
    process = done.start(line)
    next(line for line in process.stdout if "Looking for junk" in line)
    process.kill()
    process.communicate()
    assert "Extracting" not in done.run(line)
    assert len(table(done.root / "again/clusters.csv")) == 89


def test_a_sample_of_an_img2dataset_folder(here, tmp_path, monkeypatch):
    monkeypatch.setattr(read, "VIEWS_OF_PAIRS", ["phog-40", "tfidf"])
    for number, (_, image, text, _) in enumerate(save_pairs(tmp_path, 90)):
        stem = tmp_path / f"crawl/{number // 45:05}/{number // 45:05}{number:04}"
        stem.parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / image).rename(stem.with_suffix(".png"))
        stem.with_suffix(".txt").write_text(text)
        stem.with_suffix(".json").write_text("{}")
    assert "45 not in the sample" in here("cluster crawl --sample 45 --method pair-mixture")
    clusters = table(tmp_path / "crawl-clusters/clusters.csv")
    assert "label" not in clusters
    assert {name[:5] for name in clusters.index} == {"00000", "00001"}
    assert json.loads((tmp_path / "crawl-clusters/run.json").read_text())["how_chosen"]
    assert len(json.loads((tmp_path / "cache/crawl/file-digests.json").read_text())["files"]) == 2 * 45
    assert list(table(tmp_path / "crawl-clusters/kept.csv")) == ["image", "text"]


def test_images_alone_get_two_image_extractors(here, tmp_path, monkeypatch):
    monkeypatch.setattr(read, "VIEWS_OF_IMAGES", ["phog-40", "lbp-59"])
    for number in range(30):
        save_stripes(tmp_path / f"photos/kind{number % 3}/{number}.png", number % 3, number)
    assert "ACC 100.0" in here("cluster photos --clusters 3 --labels folder --method pair-mixture")


def test_a_matrix_file_with_the_default_method(here, tmp_path):
    (a, b), labels = blobs()
    a[5, 0] = np.nan
    np.savez("views.npz", a=a, b=b, y=labels)
    assert "ACC" not in here("cluster views.npz --clusters 3 --views 1,0 --out o")
    clusters = table(tmp_path / "o/clusters.csv")
    assert json.loads((tmp_path / "o/run.json").read_text())["method"] == "corregen-plus"
    np.savez("one.npz", a=a[-1:], b=b[-1:])
    assert f"\n0,{clusters['cluster']['179']}," in here("predict o one.npz")
    assert "ACC 100.0" in here("cluster views.npz --clusters 3 --views b,a --labels y --sample 60 --method kmeans")


def test_predict_uses_the_models_own_checkpoints(here, tmp_path, tiny_checkpoints):
    write_rows(tmp_path / "t.csv", [HEADER[:4], *save_pairs(tmp_path, 30)])
    (tmp_path / "config").mkdir()
    extractors = {name: {"model": folder} for name, folder in tiny_checkpoints.items()}
    (tmp_path / "config/config.yaml").write_text(json.dumps({"extractors": extractors, "precision": "float32"}))
    here("cluster t.csv --views vit,bert --clusters 3 --method kmeans --out o")
    shutil.rmtree(tmp_path / "config")
    here("predict o t.csv --out p.csv")
    assert table(tmp_path / "p.csv")["cluster"].equals(table(tmp_path / "o/clusters.csv")["cluster"])


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("image,title,caption\n1.png,x,y\n", "", "could each be the text; set --text-column"),
        ("id,image\n1,1.png\n1,1.png\n", "", "set --id-column to another column"),
        ("image,text\n1.png,café\n", "", "set --encoding to the one that it was saved in"),
        ("image,text\n2.png,x\n", "", "set --image-dir to"),
        ("id,text\n1,x\n", "", "set --image-column to one, or change --views"),
        ("image,text\n1.png,x\n", "--clusters 2", "--clusters: 2 is more than its 1 samples"),
        ("image,text\n1.png,x\n", "--labels kind", "has no column 'kind'"),
        ("image,text\n1.png,x\n", "--views phog", "--views: two or more"),
        ("image,text\n1.png,x\n", "--method none", "--method: name one that clusters"),
        ("image,text\n1.png,x\n", "--method kmean", "did you mean 'kmeans'?"),
        ("image,text\n1.png,apple\nt.csv,pie\n", CHEAP, "raise --max-skipped to 0.5"),
    ],
)
def test_mistakes_name_the_flag(here, tmp_path, content, flags, message):
    save_stripes(tmp_path / "1.png", 0)
    (tmp_path / "t.csv").write_text(content, encoding="cp1252")
    last = here(f"cluster t.csv {flags}", status=1).splitlines()[-1]
    assert last.startswith("error: ")
    assert message in last
