"""One experiment on the real DAG, with a sweep, every figure, and the methods that the docs show."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import yaml
from PIL import Image
from support import REPOSITORY, SMALL_NETWORK, Checkout, blobs

from corregen.errors import InputError
from corregen.evaluation.noise import Noise
from corregen.io.storage import read_arrays
from corregen.methods import _steps as steps
from corregen.pipeline.planning.grid import runs_of
from corregen.pipeline.settings.config import Configuration, experiment_files
from corregen.pipeline.settings.schema import FIGURES

GUIDE = (REPOSITORY / "docs/new-methods.md").read_text()
NETWORK = {"widths": SMALL_NETWORK["widths"], "batch_size": 64, "learning_rate": 4e-3}
RESULTS = "results/one/study"


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    checkout = Checkout(tmp_path_factory.mktemp("experiments") / "checkout")
    for name, code in re.findall(r"`(\w+\.py)`:\n\n```python\n(.*?)```", GUIDE, re.DOTALL):
        (checkout.root / name).write_text(code)
    first, *_, second = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", GUIDE, re.DOTALL))
    views, labels = blobs()
    np.savez(checkout.root / "one.npz", a=views[0], b=views[1], y=labels)
    checkout.configure(
        datasets={"one": {"path": "one.npz"}, "absent": {"path": "absent.npz"}},
        method_catalogue=first["method_catalogue"] | second["method_catalogue"],
        settings={"infonce": NETWORK},
        epochs=30,
        final_method="principal",
        sweeps={"method": "candy", "settings": {"mining": False}},  # an experiment does not inherit it
    )
    study = {
        "methods": ["neighbourly"],
        "noise": [{"mismatch": 0.3}],
        "sweeps": [{"method": "principal", "settings": {"width": [1, 4]}}],
        "figures": list(FIGURES),
        "table_datasets": ["absent", "one"],
    }
    (checkout.root / "config/experiments/study.yaml").write_text(yaml.safe_dump(study))
    jobs = checkout.jobs("corregen run results/_all/study/")
    assert (jobs["train"], jobs["figure"], jobs["combine"]) == (4, len(FIGURES), 1)
    return checkout


def test_the_documented_methods_and_each_variant_get_a_row(done):
    table = done.table(f"{RESULTS}/table.csv").query("scored_on == 'clean'")
    assert table["method"].tolist() == ["neighbourly", "principal(width=1)", "principal(width=4)"]
    assert table["acc_mean"].iloc[0] > 85
    assert json.loads((done.root / RESULTS / "run.json").read_text())["cmr"] == pytest.approx(100 * 59 / 60)
    joined = (done.root / "results/_all/study/table.md").read_text()
    assert "principal(width=4)" in joined
    assert "were not found: absent" in joined


def test_every_figure_is_a_pdf_a_png_and_in_the_report(done):
    for name in FIGURES:
        assert (done.root / RESULTS / f"figure-{name}.pdf").read_bytes().startswith(b"%PDF")
        with Image.open(done.root / RESULTS / f"figure-{name}.png") as picture:
            assert np.ptp(np.asarray(picture.convert("RGB"), int), axis=2).max() > 100  # drawn in colour
    assert (done.root / RESULTS / "report.html").read_text().count("data:image/png") == len(FIGURES)


def test_the_curve_ends_at_the_runs_score(done):
    curve = done.table(f"{RESULTS}/figure-curves.csv").set_index("epoch")
    final = done.table(f"{RESULTS}/metrics.csv").iloc[0]
    assert curve.index[curve["warming_up"]].tolist() == [1, 2, 3]
    assert curve.loc[30, ["acc", "car"]].tolist() == pytest.approx([final["acc"], final["car"]], abs=2)


def test_the_targets_meet_the_right_labels(done):
    """A shuffled row's key is of the class of the sample that it holds, not of the row's own."""
    (path,) = done.root.glob("cache/one/train/neighbourly-*/history.safetensors")
    saved, labels, held = read_arrays(path)[0], blobs()[1], Noise.draw(180, 2, 0.3, 0, 0).partners[1]
    rows, target = saved["batch/30"], saved["target/30"].astype(float)
    inside = sum(target[i, j] for i in range(64) for j in range(64) if labels[rows[i]] == labels[held[rows[j]]])
    shares = done.table(f"{RESULTS}/figure-targets.csv")["share_in_class"]
    assert shares.iloc[-1] == pytest.approx(inside / 64, abs=1e-3)
    pairs = done.table(f"{RESULTS}/figure-confidence.csv")
    pd.testing.assert_series_equal(pairs["is_true"], pairs["row"] == held[pairs["row"]], check_names=False)


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        (
            "corregen/nn/losses.py",
            {"train": 1, "readout": 1, "evaluate": 1, "aggregate": 1, "figure": len(FIGURES), "report": 1},
        ),
        ("corregen/study/figures/sweeps.py", {"figure": len(FIGURES), "report": 1}),
    ],
)
def test_an_edit_redoes_what_uses_it(done, file, expected):
    before = (done.root / file).read_text()
    (done.root / file).write_text(before + "EDITED = 1")
    try:
        assert done.jobs(f"corregen run {RESULTS}/ --dry-run") == expected
    finally:
        (done.root / file).write_text(before)


def test_a_figure_is_a_target_that_needs_only_its_own_runs(done):
    jobs = done.jobs("corregen run results/one/figures/figure-confidence.pdf --dry-run")
    assert (jobs["train"], jobs["figure"], "report" in jobs) == (2, 1, False)


def test_the_shipped_experiments_suit_any_data_set():
    for name in experiment_files():
        config = Configuration(experiment=name)
        for figure in (None, *config.values.figures):
            assert runs_of(config.values.grid(figure), config, "digits")


@pytest.mark.parametrize(
    ("estimator", "settings", "message"),
    [
        ("json:JSONDecoder", {}, "no class JSONDecoder built on corregen.Method"),
        ("corregen:Contrastive", {}, "must define _target"),
        ("corregen:CANDY", {"minning": True}, "did you mean 'mining'"),
    ],
)
def test_a_faulty_class_is_named(estimator, settings, message):
    with pytest.raises(InputError, match=message):
        steps.build(estimator, 3, settings)
