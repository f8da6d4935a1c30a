"""Methods of every kind in one plan, run in this process: the guide's autoencoder, baselines, and one with no loop."""

import re

import numpy as np
import pandas as pd
import pytest
import yaml
from support import REPOSITORY, blobs, context_of

from corregen.io.storage import read_arrays
from corregen.nn.progress import Progress
from corregen.pipeline.core.curves import CurveLog
from corregen.pipeline.execution.run_jobs import run_jobs
from corregen.pipeline.planning.jobs import with_all_before
from corregen.pipeline.planning.plan import Plan
from corregen.pipeline.settings.config import Configuration
from corregen.pipeline.settings.host import host_of
from extractors.working_folder import working_folder_importable

GUIDE = (REPOSITORY / "docs/new-methods.md").read_text()
CODE, ENTRY = re.search(r"`rebuilding\.py`:\n\n```python\n(.*?)```\n\n```yaml\n(.*?)```", GUIDE, re.DOTALL).groups()
SMALL = {"widths": [8, 4], "epochs": 2}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, (views, labels) = tmp_path_factory.mktemp("course"), blobs(90)
    (folder / "rebuilding.py").write_text(CODE)
    np.savez(folder / "one.npz", a=views[0], b=views[1], y=labels)
    grid = {
        "datasets": {"one": {"path": str(folder / "one.npz")}},
        "methods": ["rebuilding", "dcp", "gcfagg", "bmvc", "kmeans"],
        "noise": [{"mismatch": 0.3}],
        "settings": {"dcp": SMALL, "gcfagg": SMALL},
        "figures": ["curves", "targets"],
        "epochs": 40,
        "device": "cpu",
        "precision": "float32",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        config = Configuration([yaml.safe_load(ENTRY), grid])
        plan = Plan(config, host_of(config), "one", None)
        with working_folder_importable():
            jobs = with_all_before(list(plan.figures.values()))
            run_jobs([context_of(plan, job) for job in jobs], lambda job: None)
    return folder


def test_the_guides_autoencoder_is_short_and_repairs_wrong_pairs(folder):
    assert len(CODE.splitlines()) < 40
    last = pd.read_csv(folder / "results/one/figure-curves.csv").query("method == 'rebuilding'").iloc[-1]
    assert (last["epoch"], last["acc"] > 95, last["car"] > 95) == (40, True, True)
    (path,) = folder.glob("cache/one/readout/rebuilding-*/clusters.safetensors")
    assert read_arrays(path)[1]["alignment"] == "nearest"


def test_each_figure_draws_what_it_can(folder):
    counts = pd.read_csv(folder / "results/one/figure-curves.csv").groupby("method")[["loss", "acc"]].count()
    assert counts.T.to_dict("list") == {"bmvc": [7, 0], "dcp": [2, 2], "gcfagg": [2, 0], "rebuilding": [40, 11]}
    assert "needs a method with a target" in (folder / "results/one/figure-targets.csv").read_text()


def test_the_csv_has_the_loss_and_the_methods_own_scalars(folder):
    (path,) = folder.glob("cache/one/train/dcp-*/losses.csv")
    table = pd.read_csv(path, index_col="epoch").fillna(0)
    assert (table["prediction"] > 0).tolist() == [False, True]
    parts = table["information"] + 0.1 * (table["reconstruction"] + table["prediction"])
    np.testing.assert_allclose(table["loss"], parts, rtol=1e-6)


def test_the_csv_and_the_progress_line_follow_a_resumed_run(tmp_path):
    (path := tmp_path / "losses.csv").write_text("epoch,loss\n1,9.0\n2,lost with the killed run\n")
    course, seen = CurveLog(tmp_path), []
    progress = Progress(course.track, report=course.report)
    progress.curves = [{"loss": 9.0}]
    for epoch in progress.track(range(1, 4)):
        progress.log(loss=epoch, **({"extra": 0.5} if epoch == 3 else {}))
        seen.append(path.read_text())
    assert seen[1] == "epoch,loss\n1,9.0\n2,1.0\n3,2.0\n"
    assert seen[2] == "epoch,loss,extra\n1,9.0,\n2,1.0,\n3,2.0,\n4,3.0,0.5\n"
    assert str(course.bar).endswith("left, loss 3, extra 0.5")
