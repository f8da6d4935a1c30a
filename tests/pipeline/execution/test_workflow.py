"""The real DAG on each kind of source."""

import json

import numpy as np
import pytest
from support import SMALL_NETWORK, blobs, save_stripes

from corregen import CorreGen
from corregen.io.feature_file import read_feature_file

DISHES = ["apple_pie", "beef_tartare", "miso_soup"]
KMEANS_ONLY = {"methods": ["kmeans"], "final_method": "kmeans"}
NETWORK = {key: SMALL_NETWORK[key] for key in ("widths", "batch_size")}


def lay_out_food101(root, layout):
    rows = []
    for kind, dish in enumerate(DISHES):
        for number in range(6):
            name, text = f"{dish}_{number}.jpg", f"{dish.replace('_', ' ')} {'easy ' * number}recipe"
            save_stripes(root / "images/test" / dish / name, kind, number)
            rows.append((name, text, dish))
    save_stripes(root / "images/train/apple_pie/apple_pie_99.jpg", 0)
    if layout == "original":
        for name, text, dish in rows[1:]:  # some images have no text
            (root / "texts_txt" / dish).mkdir(parents=True, exist_ok=True)
            (root / "texts_txt" / dish / name).with_suffix(".txt").write_text(text)
    else:
        (root / "texts").mkdir()
        (root / "texts/test_titles.csv").write_text("".join(",".join(row) + "\n" for row in rows))


@pytest.mark.parametrize(("layout", "gpus"), [("original", ""), pytest.param("kaggle", "7,8", marks=pytest.mark.slow)])
def test_the_main_command_as_typed(checkout, tiny_checkpoints, tmp_path, layout, gpus):
    lay_out_food101(tmp_path / "the data/upmc-food101", layout)
    checkout.env |= {
        "CORREGEN_DATA": str(tmp_path / "the data"),
        "CUDA_VISIBLE_DEVICES": gpus,
        "TMPDIR": str(tmp_path),
    }
    checkout.configure(
        epochs=2,
        final_method="corregen",
        extractors={name: {"model": folder} for name, folder in tiny_checkpoints.items()},
    )
    output = checkout.run("snakemake --cores 8 --resources gpu=2 results/food101/")

    results = checkout.root / "results/food101"
    assert (results / "report.html").exists()
    assert len(checkout.table(results / "clusters.csv")) == 18 - (layout == "original")
    skipped = checkout.table(results / "skipped.csv").to_numpy().tolist()
    assert skipped == [["apple_pie_0.jpg", "bert: text file is missing"]] * (layout == "original")
    assert checkout.table(results / "metrics.csv")["method"].tolist() == ["corregen"] * 2 + ["kmeans"] * 2
    for text in (
        output.split("Job stats")[0],
        (results / "summary.tex").read_text(),
        (results / "summary.csv").read_text(),
    ):
        assert ("page titles" in text) == (layout != "original")
    # The two extractions start together.
    logs = "".join(path.read_text() for path in checkout.root.glob("cache/food101/features/*/features.log"))
    assert [gpu for gpu in "78" if f"PyTorch cannot use GPU {gpu}" in logs] == [gpu for gpu in gpus.split(",") if gpu]
    provenance = json.loads((results / "provenance.json").read_text())
    assert provenance["extraction"]["vit"]["spec"]["extractor"]["pooling"] == "cls"
    assert provenance["final_run"]["spec"]["settings"]["batch_size"] == 1024
    assert {"corregen", "torch", "transformers"} <= set(provenance["versions"])


def test_class_names_can_be_masked(checkout):
    lay_out_food101(checkout.root / "data/upmc-food101", "kaggle")
    checkout.configure(datasets={"food101": {"shards": 3, "views": ["lbp-59", "tfidf"], "mask_class_names": True}})
    assert checkout.jobs("snakemake --cores 2 features/food101/") == {"source": 1, "manifest": 3, "features": 4}
    (path,) = checkout.root.glob("cache/food101/features/tfidf-*/features.h5")
    assert (len(read_feature_file(path).ids), read_feature_file(path).width) == (18, 2)  # easy, recipe


@pytest.mark.slow
def test_digits_need_no_files(checkout):
    line = (
        "snakemake --cores 2 --configfile config/demo.yaml --config methods=kmeans final_method=kmeans results/digits/"
    )
    assert checkout.jobs(line)["source"] == 1
    metrics = checkout.table("results/digits/metrics.csv").query("scored_on == 'clean'")
    assert metrics["acc"].iloc[0] > 50
    assert metrics["car"].tolist() == pytest.approx([100, 55], abs=2)
    assert len(checkout.table("results/digits/clusters.csv")) == 1797
    assert checkout.jobs(line) == {}


def test_an_unlabelled_table_gets_clusters_and_no_scores(checkout):
    lines = ["Id;Photo;Caption"]
    for number in range(30):
        save_stripes(checkout.root / f"crawl/my images/{number}.png", number % 3, number)
        lines.append(f"{number:03};my images/{number}.png;{DISHES[number % 3].replace('_', ' ') * (number != 7)}")
    (checkout.root / "crawl/pairs.csv").write_text("\n".join(lines))
    (checkout.root / "crawl/my images/4.png").write_text("<html>")
    entry = {"path": "crawl/pairs.csv", "views": ["phog-40", "tfidf"], "clusters": 3, "shards": 1}
    checkout.configure(datasets={"mine": entry}, **KMEANS_ONLY)
    checkout.run("corregen run results/mine/")

    clusters = checkout.table("results/mine/clusters.csv", dtype={"id": str})
    assert list(clusters)[:6] == ["id", "cluster", "confidence", "pair_trust", "cluster_phog-40", "cluster_tfidf"]
    assert list(clusters)[6:] == ["similarity", "issues", "duplicate_of", "cluster_name"]
    assert checkout.table("results/mine/skipped.csv", dtype=str)["id"].tolist() == ["004"]
    assert clusters.set_index("id").loc["007", "issues"] == "no_text"
    clusters = clusters[clusters["id"] != "007"]
    for column in ("cluster", "cluster_phog-40", "cluster_tfidf"):
        assert len(set(zip(clusters["id"].astype(int) % 3, clusters[column], strict=True))) == 3
    assert clusters["cluster"].nunique() == 3
    assert checkout.table("results/mine/metrics.csv")["acc"].isna().tolist() == [True, True]


@pytest.mark.slow
def test_a_matrix_file_gives_what_the_estimator_gives(checkout):
    views, labels = blobs(widths=(12, 7, 9))
    views = [view.astype(np.float32) for view in views]
    views[1][5, 0] = np.nan
    np.savez(checkout.root / "views.npz", a=views[0], b=views[1], c=views[2], y=labels)
    checkout.configure(
        datasets={"mine": {"path": "views.npz", "views": [2, 0, 1]}},
        methods=["corregen"],
        final_method="corregen",
        noise=[{"mismatch": 0}, {"mismatch": 0.2, "corruption": 0.5}],
        seeds=[4],
        settings={"corregen": NETWORK},
        precision="float32",
        epochs=500,
    )
    checkout.run("snakemake --cores 2 results/mine/ --config epochs=5")

    kept = [np.delete(views[position], 5, axis=0) for position in (2, 0, 1)]
    model = CorreGen(3, epochs=5, random_state=4, device="cpu", **SMALL_NETWORK).fit(kept)
    clusters = checkout.table("results/mine/clusters.csv")
    assert clusters["id"].tolist() == [row for row in range(180) if row != 5]
    assert clusters["cluster"].tolist() == model.labels_.tolist()
    metrics = checkout.table("results/mine/metrics.csv")
    columns = "views,method,mismatch,corruption,seed,scored_on,acc,nmi,ari,car,seconds,alignment,missing"
    assert ",".join(metrics).startswith(f"{columns},")  # programs may read these by position
    assert metrics["scored_on"].tolist() == ["clean", "observed"] * 2
    assert metrics["nmi"][0] == metrics["nmi"][1]
    assert metrics["nmi"][2] > metrics["nmi"][3]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("results/digit/", "unknown data set 'digit'; did you mean 'digits'?"),
        ("results/digits/tabel1/", "did you mean 'table1'?"),
        ("results/digits/ --config 'datasets={digits: {views: [phog, gits]}}'", "did you mean 'gist'?"),
        ("results/digits/ --config 'noise=[{mismatch: 2}]'", "config noise.0.mismatch"),
        ("results/recipes5k/", "www.ub.edu/cvub/recipes5k"),
        ("results/x/ --config 'datasets={x: {path: pictures, views: [phog, bert]}}'", "x has no text for 'bert'"),
        (
            "results/x/ --config 'datasets={x: {path: t.csv, views: [phog, bert]}}'",
            "1 of x's 1 image files are missing",
        ),
        ("results/scene15/ --dry-run --config data_dir=typo", "the data folder typo does not exist"),
        ("results/x/ --config 'datasets={x: {path: Snakefile, views: [phog, lbp]}}'", "is no folder, table"),
        (
            "results/digits/ --config 'datasets={digits: {views: [vit, lbp]}}' 'extractors={vit: {model: ./m}}'",
            "no folder ./m",
        ),
        ("train/scene16/", "did you mean 'scene15'?"),
    ],
)
def test_mistakes_get_one_line_before_any_work(checkout, arguments, message):
    save_stripes(checkout.root / "pictures/1.png", 0)
    (checkout.root / "t.csv").write_text("image,text\n1.png,x\n")
    *before, last = checkout.run(f"snakemake --cores 2 {arguments}", status=1).splitlines()
    assert last.startswith("error: ")
    assert message in last
    assert not any("Traceback" in line or "Job stats" in line for line in before)


def test_a_matrix_file_brings_all_its_views_by_default(checkout):
    np.savez(checkout.root / "views.npz", *blobs(widths=(3, 4, 5))[0])
    checkout.configure(datasets={"mine": {"path": "views.npz"}})
    assert checkout.jobs("snakemake --dry-run features/mine/")["features"] == 3


def test_results_never_replace_the_input(checkout):
    (checkout.root / "results/x").mkdir(parents=True)
    (checkout.root / "results/x/clusters.csv").write_text("image,text\n1.png,x\n")
    checkout.configure(datasets={"x": {"path": "results/x/clusters.csv", "views": ["phog", "tfidf"]}})
    assert "its results would overwrite it" in checkout.run("corregen run results/x/", status=1)


def test_a_gpu_that_is_not_there_stops_the_run_at_once(checkout):
    assert checkout.run("snakemake --cores 2 --config device=cuda", status=1).count("shows no GPU") == 1
    assert not list(checkout.root.glob("cache/*/source/*/source.json"))
