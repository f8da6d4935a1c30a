"""What commit b3cc9fb stored still opens with the same answers, and what was public there still works.

tests/fixtures/v1/make.py says how the files were made.
"""

import json
import re
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from support import SMALL_NETWORK, blobs, table

import corregen
from corregen.cli import main
from corregen.evaluation.scores import clustering_scores
from corregen.pipeline.settings.config import Configuration, experiment_files

V1 = Path(__file__).parent / "fixtures/v1"
PUBLIC = json.loads((V1 / "interface.json").read_text())
NEW_ROWS = {
    "kmeans": "blobs.npz",
    "corregen": "blobs.npz",
    "divide": "blobs.npz",
    "shared-space": "shared.npz",
    "landmarks": "overlapping.npz",
    "table": "pairs.csv",
}
EVERY_KEY = """
methods: [mine]
seeds: [1]
noise: [{mismatch: 0.1, corruption: 0.2}]
sweeps: [{method: corregen, settings: {rho: [0.1, 0.2]}}]
figures: {curves: {methods: [candy], sweeps: [], seeds: [2], noise: [{mismatch: 0}]}}
published: [corregen-table1, corregen-table2, corregen-table3, candy-poster]
table_datasets: [rows]
final_method: kmeans
threshold: 0.3
epochs: 5
settings: {corregen: {rho: 0.1}}
data_dir: data
cache_dir: cache
device: cpu
precision: float32
threads: 2
trainings_per_job: 2
datasets:
  rows: {source: table, path: t.csv, views: [vit, bert], clusters: 3, labels: kind, sample: 9, shards: 2, like: scene15,
    max_skipped: 0.5, encoding: cp1252, mask_class_names: true, image_dir: photos, epochs: 3, get: Ask for it.,
    columns: {id: a, image: b, text: c, label: d}, settings: {candy: {mining: false}},
    download: {urls: ["https://example.org/t.csv"], checksum: "md5:00", kaggle: a/b}}
  photos: {source: folders, path: photos, exclude: [other]}
  matrices: {source: matrix, path: m.mat, variables: [a, b]}
  food: {source: food101, path: food, split: train, layout: mmbt}
extractors:
  words: {family: transformers-text, model: a/b, revision: abc, trust_remote_code: false, pooling: mean,
    padding: longest, batch_size: 2, max_tokens: 8}
  net: {family: timm, model: resnet18, pretrained: false}
  counts: {family: tfidf, max_words: 9}
  edges: {family: phog, bins: 4, levels: 1}
  waves: {family: gist, orientations: [4], grid: 2, size: 32}
method_catalogue:
  mine: {estimator: "mine:Mine", gpu: true, like: infonce, settings: {share: 0.5}}
"""


@pytest.mark.parametrize("name", NEW_ROWS)
def test_predict_gives_the_recorded_answers(here, tmp_path, name):
    here("predict --out now.csv", V1 / "cluster" / name, V1 / "new" / NEW_ROWS[name])
    then, now = table(V1 / f"answers/{name}.csv"), table(tmp_path / "now.csv")
    assert list(now)[: then.shape[1]] == list(then)
    numbers = ["cluster", "confidence", "pair_trust"]
    pd.testing.assert_frame_equal(now[numbers], then[numbers], rtol=2e-3, atol=2e-4)
    assert now["reason"].isna().equals(then["reason"].isna())


@pytest.mark.parametrize("name", NEW_ROWS)
def test_a_cluster_folder_loads_whole_and_its_model_can_be_saved_again(here, name):
    run, model = corregen.load(V1 / "cluster" / name), corregen.load_model(V1 / "cluster" / name)
    assert (len(run.rows), len(run.suspects)) == (run.summary["n_samples"], run.summary["n_flagged"])
    assert f"{run.summary['n_kept']} to export" in repr(run)
    with pytest.raises(ValueError, match="cluster its input again"):
        _ = run.vectors
    if name != "table":
        model.save("again")
        views = corregen.read_features(V1 / "new" / NEW_ROWS[name]).views[:: -1 if name == "divide" else 1]
        assert corregen.load_model("again").predict(views).tolist() == list(
            table(V1 / f"answers/{name}.csv")["cluster"]
        )


def test_the_workflows_folders_give_their_recorded_clusters_and_scores(here):
    results = V1 / "workflow/results/blobs"
    run, final = corregen.load(results), corregen.load_model(results)
    assert final.labels_.tolist() == run.rows["cluster"].tolist() == final.predict(run.vectors).tolist()
    np.testing.assert_allclose(final.pair_trust_, run.rows["pair_trust"], rtol=1e-5)
    recorded = pd.read_csv(results / "metrics.csv")["acc"][0]
    for stage in ("train", "readout"):
        network = corregen.load_model(next(V1.glob(f"workflow/cache/blobs/{stage}/corregen-*")))
        assert clustering_scores(run.rows["label"], network.labels_)["acc"] == pytest.approx(recorded, abs=1e-3)
        # `cluster` fitted the same model to the same rows.
        new = corregen.read_features(V1 / "new/blobs.npz").views
        assert network.predict(new).tolist() == table(V1 / "answers/corregen.csv")["cluster"].tolist()


def test_the_imports_work():
    for package, names in PUBLIC["imports"].items():
        assert set(names) <= set(import_module(package).__all__)
        assert all(getattr(import_module(package), name) for name in names)
    for module, name in PUBLIC["modules"].items():
        assert getattr(import_module(module), name) is getattr(corregen, name)


def test_the_commands_have_their_flags():
    for command, flags in PUBLIC["flags"].items():
        assert set(flags) <= {flag for parameter in main.commands[command].params for flag in parameter.opts}


def test_the_config_keys_and_the_catalogues_names_are_accepted(here):
    assert all(re.search(rf"\b{key}:", EVERY_KEY) for keys in PUBLIC["config_keys"].values() for key in keys)
    config = Configuration([yaml.safe_load(text) for text in ((V1 / "config.yaml").read_text(), EVERY_KEY)])
    for name in [*PUBLIC["datasets"], "rows", "photos", "matrices", "food"]:
        assert config.dataset(name)
    for name in PUBLIC["extractors"]:
        assert config.extractor(name)
    assert set(PUBLIC["experiments"]) <= set(experiment_files())
    for name, settings in PUBLIC["settings"].items():
        assert settings.items() <= Configuration(as_shipped=True).method(name, "").settings.items()


def test_the_targets_ask_for_the_rules_by_their_names(checkout):
    checkout.configure(**yaml.safe_load((V1 / "config.yaml").read_text()))
    checkout.configure(datasets={"blobs": {"path": str(V1 / "new/blobs.npz")}}, figures=["curves"])
    (checkout.root / "config/experiments/own.yaml").write_text("{table_datasets: [blobs]}")
    rules = set(PUBLIC["rules"]) - {"all", "misspelt_target"}
    targets = [f"{stage}/blobs/" for stage in sorted(rules - {"combine"})]
    targets += ["results/blobs/", "results/blobs/own/", "results/_all/own/"]
    assert rules <= set(checkout.jobs(f"snakemake --cores 1 --dry-run {' '.join(targets)} --forcerun train"))


@pytest.mark.parametrize("name", ["neighbourly", "principal"])
def test_the_guides_examples_run(here, tmp_path, monkeypatch, name):
    guide = (V1 / "new-methods.txt").read_text()
    code, config = re.findall(rf"`{name}\.py`:\n\n```python\n(.*?)```.*?```yaml\n(.*?)```", guide, re.DOTALL)[0]
    (tmp_path / f"{name}.py").write_text(code)
    (tmp_path / "config").mkdir()
    quick = {"widths": SMALL_NETWORK["widths"], "batch_size": 64, "learning_rate": 4e-3, "epochs": 30}
    config += yaml.safe_dump({"settings": {"infonce": quick}, "precision": "float32", "threads": 1})
    (tmp_path / "config/config.yaml").write_text(config)
    (a, b), labels = blobs()
    np.savez("v.npz", a=a, b=b, y=labels)
    monkeypatch.delitem(sys.modules, name, raising=False)
    here(f"cluster v.npz --clusters 3 --labels y --method {name} --out o")
    assert json.loads((tmp_path / "o/run.json").read_text())["acc"] > 85
    assert "180 pairs: 0 flagged" in here("predict o v.npz --out p.csv")
