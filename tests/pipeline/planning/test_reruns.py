"""What reruns after each kind of change, on the real DAG. The tests share one finished run."""

import re
import shutil
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZipFile

import pytest
import yaml
from support import SMALL_NETWORK, Checkout, save_stripes

from corregen import read_features
from corregen.io.storage import read_arrays

RUN = "snakemake --cores 2 results/mine/"
DRY = f"{RUN} --dry-run"
ENTRY = {"path": "pictures", "views": ["phog-40", "lbp-59"], "shards": 2}
NETWORK = {"widths": SMALL_NETWORK["widths"], "epochs": 2}
RESULTS = {"aggregate": 1, "report": 1}


def runs(count):
    return {"train": count, "readout": count, "evaluate": count, **RESULTS}


# The final run is a third, since it alone leaves out the junk.
FROM_TRAIN = runs(2) | {"train": 3, "readout": 3, "suspects": 1, "topics": 1}
FROM_JOIN = {"join": 1, "screen": 1, "noise": 1, **FROM_TRAIN}


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    checkout = Checkout(tmp_path_factory.mktemp("reruns") / "checkout")
    for kind in range(3):
        for number in range(8):
            save_stripes(checkout.root / f"pictures/class{kind}/{number}.png", kind, number)
    checkout.configure(datasets={"mine": ENTRY}, settings={"corregen": NETWORK}, final_method="kmeans")
    assert checkout.jobs(RUN) == {"source": 1, "manifest": 2, "features": 4, **FROM_JOIN}
    return checkout


@contextmanager
def changed(path, content=None):
    before = path.read_bytes() if path.exists() else None
    if content is not None:
        path.write_bytes(content(before))
    try:
        yield path
    finally:
        path.unlink() if before is None else path.write_bytes(before)


@contextmanager
def configured(checkout, **keys):
    with changed(checkout.root / "config/config.yaml"):
        checkout.configure(**keys)
        yield


def test_nothing_changed(done):
    assert done.jobs(RUN) == {}
    assert done.jobs("snakemake --cores 2 results/mine") == {}
    with configured(
        done, datasets={"mine": dict(reversed(ENTRY.items()))}, settings={"corregen": dict(reversed(NETWORK.items()))}
    ):
        assert done.jobs(DRY) == {}
    assert done.jobs(f"{DRY} --config device=cpu threads=2") == {}
    (done.root / "pictures/class0/0.png").touch()
    assert done.jobs(DRY) == {}


def test_the_resolved_config_describes_the_same_run(done):
    resolved = yaml.safe_load((done.root / "results/mine/config.yaml").read_text())
    with configured(done, **resolved):
        assert done.jobs(DRY) == {}


def test_every_job_has_a_benchmark(done):
    logs = [*done.root.glob("cache/mine/*/*/*.log"), *done.root.glob("results/mine/*.log")]
    assert all(path.with_suffix(".benchmark.tsv").exists() for path in logs)


def test_a_printed_command_can_be_run_by_hand(done):
    shutil.rmtree(done.root / ".snakemake/corregen")
    printed = re.search(r"-m corregen (stage noise --spec \S+) --out (\S+)", done.run(f"{DRY} -p --forcerun noise"))
    done.run(f"corregen {printed[1]} --out 'by hand'")
    again, cached = (read_arrays(done.root / folder / "noise.safetensors")[0] for folder in ("by hand", printed[2]))
    assert (again["partners"] == cached["partners"]).all()
    assert "not of train" in done.run(f"corregen {printed[1].replace('stage noise', 'stage train')}", status=1)
    assert "is not a job's spec" in done.run("corregen stage noise --spec Snakefile", status=1)


def test_snakemakes_report_holds_the_tables(done):
    done.run("snakemake results/mine/ --report snakemake.zip")
    names = {Path(name).name for name in ZipFile(done.root / "snakemake.zip").namelist()}
    assert {"metrics.csv", "table.md", "paper.tex"} <= names


def test_the_features_file_is_a_target_that_follows_the_views(done):
    target = "snakemake --cores 1 results/mine/features.h5"
    assert done.jobs(target) == {"export_features": 1}
    assert [view.shape for view in read_features(done.root / "results/mine/features.h5").views] == [(24, 40), (24, 59)]
    with configured(done, datasets={"mine": ENTRY | {"views": ["lbp-59", "phog-40"]}}):
        assert done.jobs(f"{target} --dry-run") == {"join": 1, "export_features": 1}


def test_settings_that_cannot_change_a_result_only_refresh_the_tables(done):
    with configured(done, datasets={"mine": ENTRY | {"max_skipped": 0.5, "get": "it from a friend"}}):
        assert done.jobs(DRY) == RESULTS


def test_results_do_not_go_stale_without_snakemakes_own_records(done):
    (done.root / ".snakemake").rename(done.root / "aside")
    try:
        assert done.jobs(DRY) == {}
        assert done.jobs(f"{DRY} --config seeds=[0,1]") == {"noise": 1, **runs(2)}
    finally:
        shutil.rmtree(done.root / ".snakemake")
        (done.root / "aside").rename(done.root / ".snakemake")


def test_swapping_an_extractor_and_back(done):
    before = (done.root / "results/mine/metrics.csv").read_text()
    (done.root / "results/mine/notes.txt").write_text("mine")
    with configured(done, datasets={"mine": ENTRY | {"views": ["phog-40", "lbp"]}}):
        assert done.jobs(RUN) == {"features": 2, **FROM_JOIN}
        assert set(done.table("results/mine/metrics.csv")["views"]) == {"phog-40+lbp"}
    assert done.jobs(RUN) == RESULTS
    assert (done.root / "results/mine/metrics.csv").read_text() == before
    assert (done.root / "results/mine/notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"seeds": [0, 1]}, {"noise": 1, **runs(2)}),
        ({"noise": [{"mismatch": 0}, {"mismatch": 0.5}]}, {"noise": 1, **runs(2)}),
        ({"methods": ["corregen", "kmeans", "infonce"]}, runs(1)),
        ({"noise": [{}, {"kind": "nearest"}]}, {"evaluate": 2, **RESULTS}),
        ({"flag_worst": 0.3}, {"suspects": 1, **RESULTS}),
        ({"settings": {"corregen": NETWORK | {"chunk_size": 8}}}, {"readout": 1, "evaluate": 1, **RESULTS}),
    ],
)
def test_only_the_new_jobs_run(done, keys, expected):
    with configured(done, **keys):
        assert done.jobs(DRY) == expected


@pytest.mark.slow
def test_changing_a_setting_and_back(done):
    with configured(done, settings={"corregen": NETWORK | {"rho": 0.1}}):
        assert done.jobs(RUN) == runs(1)
        assert "train kmeans" not in done.output
    assert done.jobs(RUN) == RESULTS


def test_an_experiment_shares_runs_and_has_its_own_folder(done):
    with changed(done.root / "config/experiments/quick.yaml", lambda _: b"methods: [kmeans]"):
        assert done.jobs("snakemake --cores 2 results/mine/quick/") == RESULTS
    assert set(done.table("results/mine/quick/metrics.csv")["method"]) == {"kmeans"}
    assert done.jobs(DRY) == {}


@pytest.mark.parametrize(
    ("file", "addition", "expected"),
    [
        ("corregen/methods/corregen.py", "EDITED = 1", runs(1)),
        ("corregen/nn/transport.py", "EDITED = 1", runs(1)),
        ("corregen/methods/candy.py", "EDITED = 1", {}),
        ("corregen/nn/training.py", "# a comment", {}),
        (
            "corregen/numeric/readout.py",
            "EDITED = 1",
            {"readout": 3, "suspects": 1, "topics": 1, "evaluate": 2, **RESULTS},
        ),
        ("corregen/checks/names.py", "EDITED = 1", {"topics": 1, "suspects": 1, **RESULTS}),
        ("corregen/trust/suspects.py", "EDITED = 1", {"suspects": 1, **RESULTS}),
        ("corregen/evaluation/metrics.py", "EDITED = 1", {"evaluate": 2, **RESULTS}),
        ("corregen/study/tables.py", "EDITED = 1", RESULTS),
        ("corregen/pipeline/stages/outputs/report.py", "EDITED = 1", {"report": 1}),
        ("workflow/report/page.html", "<br>", {"report": 1}),
        ("extractors/descriptors/lbp.py", "EDITED = 1", {}),
        ("extractors/catalogue.py", "LbpSettings.version += 1", {"features": 2, **FROM_JOIN}),
    ],
)
def test_editing_code(done, file, addition, expected):
    with changed(done.root / file, lambda code: code + addition.encode()):
        assert done.jobs(DRY) == expected


@pytest.mark.parametrize(
    ("file", "old", "expected"),
    [
        ("corregen/pipeline/core/screening.py", "nothing to cluster", RESULTS),
        ("corregen/pipeline/core/curves.py", "resumed at", {}),
        ("corregen/methods/_steps.py", "has no class", RESULTS),
        ("corregen/trust/reasons.py", "fits no cluster", RESULTS),
        ("corregen/report/wording.py", "The rate counts", RESULTS),
        ("corregen/checks/names.py", "bill fire", {"topics": 1, "suspects": 1, **RESULTS}),  # words that are no message
    ],
)
def test_rewording_a_message_trains_nothing(done, file, old, expected):
    with changed(done.root / file, lambda code: code.replace(old.encode(), b"other words")) as path:
        assert b"other words" in path.read_bytes()
        assert done.jobs(DRY) == expected


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("new.png", lambda path: save_stripes(path, 0, 99)),
        ("0.png", lambda path: save_stripes(path, 0, 99)),
        ("0.png", lambda path: path.unlink()),
    ],
    ids=["add", "replace", "remove"],
)
def test_a_raw_file_redoes_its_shard_and_what_follows(done, name, change):
    with changed(done.root / "pictures/class0" / name) as path:
        change(path)
        assert done.jobs(DRY) == {"manifest": 1, "features": 2, **FROM_JOIN}


@pytest.mark.slow
def test_forcing_a_stage(done):
    assert done.jobs(f"{DRY} --forcerun features") == {"features": 4, **FROM_JOIN}
    models = sorted(done.root.glob("cache/mine/train/*/model.safetensors"))
    before = [read_arrays(path)[0] for path in models]
    assert done.jobs(f"{DRY} --forcerun train") == FROM_TRAIN
    assert done.jobs("snakemake --cores 1 train/mine/ --forcerun train") == {"train": 3}
    for path, state in zip(models, before, strict=True):
        assert all((array == state[name]).all() for name, array in read_arrays(path)[0].items())
