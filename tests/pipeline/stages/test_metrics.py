"""Metrics, the holdout and the kinds of mismatch, through a plan's jobs in this process."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.stats import mannwhitneyu
from sklearn.metrics.pairwise import cosine_similarity
from support import TOPICS, context_of

from corregen.errors import InputError
from corregen.evaluation.scores import retrieval_ranks
from corregen.io.storage import read_arrays
from corregen.pipeline.execution.run_jobs import run_jobs
from corregen.pipeline.planning.jobs import with_all_before
from corregen.pipeline.planning.plan import Plan
from corregen.pipeline.settings.config import Configuration
from corregen.pipeline.settings.host import host_of
from corregen.results import load_results
from extractors.working_folder import working_folder_importable

USERS_CODE = {
    "usersmetrics.py": """
def largest(run):
    return max((run.clusters == cluster).mean() for cluster in set(run.clusters))
def acc(run):
    return 1
def clusters(run):
    return run.clusters
""",
    "usersnoise.py": """
import numpy as np
def reverse_some(anchors, others, labels, mismatch, random):
    count = int(mismatch * len(anchors))
    return np.r_[np.arange(count)[::-1], count : len(anchors)]
def too_few(anchors, others, labels, mismatch, random):
    return [0, 1]
""",
    "usersmethod.py": """
import time
import numpy as np
from corregen import Method
class Hungry(Method):
    def _learn(self, views, seed, progress):
        held = np.ones(200 * 2**20, np.uint8)
        time.sleep(0.5)
        return {"first": held[:7]}
from corregen.numeric.clustering import Clustering, as_paired
class Signs(Method):
    def _read_out(self, state, views, seed):
        signs = np.array([view[:, 0] > 0 for view in views], int)
        return Clustering(signs[0], np.ones(len(signs[0])), signs, as_paired(views), {})
""",
}
GRID = {
    "methods": ["infonce", "kmeans"],
    "settings": {"infonce": {"widths": [32, 16], "batch_size": 40, "learning_rate": 0.05, "momentum": 0.5}},
    "noise": [{"mismatch": 0.3}, {"mismatch": 0.3, "kind": "within_class"}],
    "holdout": 0.2,
    "epochs": 10,
}


def finish(entry=None, **keys):
    """Run what is not done, and return the plan and the stages that ran."""
    base = {"datasets": {"v": entry or {"path": "v.npz"}}, "final_method": "none", "precision": "float32"}
    config = Configuration([base | {"device": "cpu"}, keys])
    with working_folder_importable():
        plan = Plan(config, host_of(config), "v", None)
        jobs = [job for job in with_all_before([plan.aggregate]) if not job.is_done or job.is_stale]
        run_jobs([context_of(plan, job) for job in jobs], lambda job: None)
    return plan, {job.spec.stage for job in jobs}


def metrics():
    return pd.read_csv("results/v/metrics.csv")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, code in USERS_CODE.items():
        Path(name).write_text(code)
    random = np.random.default_rng(0)
    labels = np.arange(200) % 4
    latent = 2 * np.eye(6)[labels] + random.normal(size=(200, 6))
    np.savez("v.npz", a=latent @ random.normal(size=(6, 12)), b=latent @ random.normal(size=(6, 9)), y=labels)
    return tmp_path


def test_ranks_count_ties_against_the_query_and_take_its_best_answer():
    pairs = np.array([[0, 0, 1], [0, 1, 2]])
    assert retrieval_ranks(np.ones((2, 3)), np.ones((3, 3)), pairs).tolist() == [1, 2]
    assert retrieval_ranks(np.array([[0, 2, 1], [3, 0, 1.0]]), np.eye(3), pairs).tolist() == [0, 1]


def test_detection_and_recall_agree_with_a_direct_computation(folder):
    finish(**GRID)
    results = load_results("results/v")
    table = results.metrics.query("noise_kind == 'within_class'").set_index(["method", "scored_on"])
    run = results.run("infonce", noise_kind="within_class")
    assert (len(run.clusters), run.is_mismatched.sum()) == (160, 48)
    assert (run.labels[run.sources[1]] == run.labels).all()
    cosines = cosine_similarity(*run.embeddings).diagonal()
    wins = mannwhitneyu(cosines[~run.is_mismatched], cosines[run.is_mismatched]).statistic
    assert table.at[("infonce", "clean"), "auroc"] == pytest.approx(100 * wins / (112 * 48), abs=1e-3)

    given = np.load("v.npz")
    held_out = results.run("infonce", noise_kind="within_class", scored_on="heldout")
    assert sorted(map(int, [*run.ids, *held_out.ids])) == list(range(200))
    for scored in (run, held_out):
        rows = scored.ids.astype(int)
        assert scored.labels.tolist() == given["y"][rows].tolist()
        similarity = cosine_similarity(*run.model.embed([given["a"][rows], given["b"][rows]]))
        ranks = np.array([(matrix > matrix.diagonal()[:, None]).sum(1) for matrix in (similarity, similarity.T)])
        recalls = [100 * (ranks < k).mean() for k in (1, 5, 10)]
        written = table.loc[("infonce", scored.scored_on), ["r1", "r5", "r10", "rsum"]].tolist()
        assert written == pytest.approx([*recalls, 2 * sum(recalls)], abs=1e-3)
    assert held_out.clusters.tolist() == run.model.predict(held_out.views).tolist()

    assert table.loc["kmeans", ["auroc", "estimated_mismatch", "r1", "rsum", "parameters"]].isna().all(axis=None)
    assert table.loc[("infonce", "heldout"), ["car", "auroc"]].isna().all()
    assert results.run("kmeans", noise_kind="random").embeddings is None
    with pytest.raises(InputError, match="noise_kind"):
        results.run("kmeans")


def test_a_new_metric_trains_nothing(folder):
    finish(methods=["kmeans"])
    _, stages = finish(methods=["kmeans"], metrics=["acc", "usersmetrics:largest"])
    assert stages == {"evaluate", "aggregate"}
    assert metrics().columns[-1] == "largest"
    assert metrics()["largest"].between(0.25, 0.6).all() and metrics()["nmi"].isna().all()
    for name, message in [("acc", "has already"), ("clusters", "must return a number"), ("no", "no function no")]:
        with pytest.raises(InputError, match=message):
            finish(methods=["kmeans"], metrics=[f"usersmetrics:{name}"])


def test_a_users_noise_is_used_and_checked(folder):
    plan, _ = finish(methods=["kmeans"], noise=[{"mismatch": 0.02, "kind": "usersnoise:reverse_some"}])
    assert read_arrays(plan.stage("noise")[0].outputs[0])[0]["partners"][1, :5].tolist() == [3, 2, 1, 0, 4]
    assert set(metrics()["noise_kind"]) == {"usersnoise:reverse_some"}
    with pytest.raises(InputError, match="an integer from 0 to 199"):
        finish(methods=["kmeans"], noise=[{"mismatch": 0.5, "kind": "usersnoise:too_few"}])


def test_an_image_with_several_captions_is_one_item(folder):
    given = dict(np.load("v.npz"))
    np.savez("v.npz", a=given["a"][:50].repeat(4, axis=0), b=given["b"])
    noise = [{"mismatch": 0.03, "kind": "usersnoise:reverse_some"}]
    finish({"path": "v.npz", "clusters": 4}, **GRID | {"methods": ["infonce"], "noise": noise, "holdout": 0})
    run = load_results("results/v").run("infonce")
    assert run.labels is None and metrics()["acc"].isna().all()
    assert np.flatnonzero(run.is_mismatched).tolist() == [0, 1, 4, 5]  # rows 2 and 3 swapped within an image

    images, captions = run.model.embed([given["a"][:50].repeat(4, axis=0), given["b"]])
    similarity = cosine_similarity(images[::4], captions)
    image_of = np.arange(200) // 4
    finds_caption = (image_of[np.argsort(-similarity)[:, :5]] == np.arange(50)[:, None]).any(1)
    finds_image = (np.argsort(-similarity.T)[:, :5] == image_of[:, None]).any(1)
    assert metrics()["r5"][0] == pytest.approx(50 * (finds_caption.mean() + finds_image.mean()), abs=1e-3)


def test_duplicate_anchors_are_held_out_together_unless_they_would_swamp_the_holdout(folder):
    given = dict(np.load("v.npz"))
    for n_repeats, n_anchors_held_out in [(4, 5), (100, 2)]:
        np.savez("v.npz", a=given["a"][: 200 // n_repeats].repeat(n_repeats, axis=0), b=given["b"])
        finish({"path": "v.npz", "clusters": 2}, methods=["kmeans"], holdout=0.1)
        rows = load_results("results/v").run("kmeans", scored_on="heldout").ids.astype(int)
        assert (len(rows), len(set(rows // n_repeats))) == (20, n_anchors_held_out)
    assert "20 of the 20 held-out rows have the same anchor" in Path("results/v/table.md").read_text()


def test_a_repeated_text_is_held_out_whole_and_by_the_fitted_extractor_too(folder):
    english = [f"{TOPICS[number // 2 % 3]} rare{number // 2}" for number in range(60)]
    german = [f"wort{number % 3} selten{number // 2} ende{number % 2}" for number in range(60)]
    pd.DataFrame({"id": range(60), "en": english, "de": german}).to_csv("v.csv", index=False)
    finish({"path": "v.csv", "views": ["en:tfidf", "de:tfidf"], "clusters": 3}, methods=["kmeans"], holdout=0.2)
    held_out = load_results("results/v").run("kmeans", scored_on="heldout")
    assert (len(held_out.ids), len(set(held_out.ids.astype(int) // 2))) == (12, 6)
    # Their rare words are unknown, so only the three topics tell them apart.
    assert len(np.unique(held_out.views[0].round(5), axis=0)) <= 3


def test_the_cost_is_each_trainings_own_in_a_shared_process(folder):
    finish(methods=["hungry", "kmeans"], method_catalogue={"hungry": {"estimator": "usersmethod:Hungry"}})
    hungry, kmeans = metrics().query("scored_on == 'clean'").to_dict("records")
    assert 195 < hungry["peak_mb"] < 230 and kmeans["peak_mb"] < 30
    assert hungry["cpu_seconds"] < hungry["seconds"] - 0.4
    assert hungry["parameters"] == 7


def test_a_method_that_cannot_take_new_rows_gets_only_the_scores_that_it_can_give(folder):
    catalogue = {"signs": {"estimator": "usersmethod:Signs"}}
    finish(methods=["signs"], method_catalogue=catalogue, holdout=0.2, noise=[{"mismatch": 0.5}])
    assert metrics()["acc"].notna().tolist() == [True, True, False]
    assert metrics()[["auroc", "r1"]].isna().all(axis=None)


def test_changing_the_held_out_rows_changes_no_model(folder):
    random = np.random.default_rng(0)
    labels = np.arange(120) % 3
    vectors = np.eye(20)[labels] * 4 + random.normal(size=(120, 20))
    texts = [" ".join(random.choice(TOPICS[label].split(), 6)) for label in labels]
    table = pd.DataFrame({"id": range(120), "text": texts, "label": labels})

    def models():
        table.to_csv("v.csv", index=False)
        np.save("v.npy", vectors)
        entry = {"path": "v.csv", "vectors": ["v.npy"], "views": ["v.npy", "tfidf"]}
        noise = [{"mismatch": 0.3, "corruption": 0.1, "kind": kind} for kind in ("nearest", "between_classes")]
        keys = {"methods": ["infonce", "pair-mixture"], "final_method": "pair-mixture", "metrics": ["acc"]}
        plan, _ = finish(entry, **GRID | keys | {"noise": noise})
        jobs = plan.stage("train") + plan.stage("readout")
        heldout = read_arrays(plan.stage("noise")[0].outputs[0])[0]["heldout_rows"]
        return {job.key: read_arrays(job.outputs[-1])[0] for job in jobs}, heldout

    before, heldout = models()
    scores_before = metrics().query("scored_on == 'heldout'")["acc"]
    assert len(heldout) == 24
    assert pd.read_csv("results/v/clusters.csv")["pair_trust"].count() == 120
    table.loc[heldout, ["text", "label"]] = ["entirely unseen words apple", 9]
    table.loc[heldout[0], "text"] = ""
    vectors[heldout] = 100 * random.normal(size=(24, 20))
    after, _ = models()
    assert not before.keys() & after.keys()
    np.testing.assert_equal(list(after.values()), list(before.values()))
    assert not scores_before.equals(metrics().query("scored_on == 'heldout'")["acc"])


def test_curves_reach_tensorboard(folder):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    plan, _ = finish(**GRID | {"methods": ["infonce", "bmvc", "kmeans"], "noise": [{}], "metrics": []})
    *trained, kmeans = (job.folder for job in plan.stage("train"))
    for training in trained:
        events = EventAccumulator(str(training / "tensorboard")).Reload().Scalars("loss")
        losses = pd.read_csv(training / "losses.csv")
        assert [event.step for event in events] == losses["epoch"].tolist()
        assert [event.value for event in events] == pytest.approx(losses["loss"].tolist())
    assert not (kmeans / "tensorboard").exists()


@pytest.mark.parametrize("names", [["é", "b", None], [7, 8, 9], [None] * 3])
def test_the_features_file_is_read_back_as_the_same_data_set(folder, names):
    ids = [f"row {number}" for number in range(60)]
    labels = [names[number % 3] for number in range(60)]
    texts = [f"{TOPICS[number % 3]} word{number % 7}" for number in range(60)]
    pd.DataFrame({"id": ids, "text": texts, "label": labels}).to_csv("v.csv", index=False)
    vectors = np.random.default_rng(0).normal(size=(60, 5)).astype(np.float32)
    np.save("v.npy", vectors)
    grid = {"methods": ["kmeans"], "noise": [{"mismatch": 0.3}], "holdout": 0.2}
    plan, _ = finish({"path": "v.csv", "vectors": ["v.npy"], "views": ["v.npy", "tfidf"], "clusters": 3}, **grid)
    run_jobs([context_of(plan, plan.export_features)], lambda job: None)
    original = load_results("results/v").run("kmeans")
    scores = metrics()[["acc", "nmi", "car"]]

    with h5py.File(Path("results/v/features.h5").rename("given.h5")) as file:
        rows = [ids.index(name) for name in file["ids"].asstr()]
        assert np.array_equal(file["views/0"], vectors[rows])
        assert file["views/1"].attrs["name"] == "tfidf"
    finish({"path": "given.h5", "clusters": 3}, **grid)
    again = load_results("results/v").run("kmeans")
    for name in ("ids", "labels", "views", "clusters"):
        np.testing.assert_equal(getattr(again, name), getattr(original, name))
    assert scores.equals(metrics()[["acc", "nmi", "car"]])


def test_the_provenance_has_the_command_the_data_and_the_users_source(folder, monkeypatch):
    def provenance():
        _, stages = finish(methods=["kmeans"], metrics=["wrapping:largest"])
        return load_results("results/v").provenance, stages

    Path("wrapping.py").write_text("import numpy\nfrom usersmetrics import largest\n")
    monkeypatch.setattr("sys.argv", ["/bin/snakemake", "results/v/", "--config", "seeds=[0]"])
    first, _ = provenance()
    assert first["command"] == "snakemake results/v/ --config 'seeds=[0]'"
    assert first["user_modules"] == {name: Path(f"{name}.py").read_text() for name in ("usersmetrics", "wrapping")}
    monkeypatch.setattr("sys.argv", ["snakemake", "--cores", "2"])
    assert provenance() == (first, set())
    np.savez("v.npz", **dict(np.load("v.npz")) | {"y": np.arange(200) % 2})
    assert provenance()[0]["data_digest"] != first["data_digest"]


def test_the_saved_config_pins_the_model_and_plans_nothing_new(folder, tiny_checkpoints, monkeypatch):
    first, second = "a" * 40, "b" * 40
    model = folder / "hub/models--lab--tiny"
    for commit in (first, second):
        shutil.copytree(tiny_checkpoints["bert"], model / "snapshots" / commit)
        # As a run with a network leaves it, when the hub has no such file.
        (model / ".no_exist" / commit).mkdir(parents=True)
        (model / ".no_exist" / commit / "modules.json").touch()
    (model / "refs").mkdir()
    (model / "refs/main").write_text(first)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(folder / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    pd.DataFrame({"text": TOPICS * 4, "label": [0, 1, 2] * 4}).to_csv("v.csv", index=False)
    extractors = {"tiny": {"family": "transformers-text", "model": "lab/tiny"}}
    finish({"path": "v.csv", "views": ["tiny", "tfidf"]}, methods=["kmeans"], extractors=extractors)

    saved = yaml.safe_load(Path("results/v/config.yaml").read_text())
    assert saved["extractors"]["tiny"]["revision"] == first
    (model / "refs/main").write_text(second)
    assert finish(**saved)[1] == set()
    saved["extractors"]["tiny"]["revision"] = second
    assert "features" in finish(**saved)[1]
    assert load_results("results/v").provenance["extraction"]["tiny"]["model_revision"] == second
