"""`load_results` on the folders of earlier releases. tests/pipeline/stages/test_metrics.py opens today's."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from corregen.errors import InputError
from corregen.evaluation.columns import METRICS_COLUMNS
from corregen.evaluation.scores import accuracy
from corregen.results import load_results

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.parametrize(("project", "method"), [("v1/workflow", "corregen"), ("v2/project", "kmeans")])
def test_an_earlier_releases_run_gives_the_score_that_it_recorded(project, method):
    results = load_results(FIXTURES / project / "results/blobs")
    assert results.metrics.columns.tolist() == METRICS_COLUMNS
    run = results.run(method, mismatch=0, seed=0)
    assert accuracy(run.labels, run.clusters) == pytest.approx(results.metrics["acc"][0], abs=1e-3)
    assert run.model.labels_.tolist() == run.clusters.tolist()
    assert run.ids[:3].tolist() == ["0", "1", "2"]
    clean = results.run(method, mismatch=0, seed=0, scored_on="clean")
    views = [np.asarray(view) for view in run.original_views]
    assert clean.can_predict
    assert clean.model.predict(views).tolist() == run.model.predict(views).tolist()


def test_what_is_not_there_is_named(tmp_path):
    results = load_results(FIXTURES / "v2/project/results/blobs")
    assert not results.run("kmeans").is_mismatched.any()
    for arguments, message in [({"seed": 3}, "seed=3; choose from 0"), ({"scored_on": "heldout"}, "no held-out")]:
        with pytest.raises(InputError, match=message):
            results.run("kmeans", **arguments)
    with pytest.raises(InputError, match="not a results folder"):
        load_results(tmp_path)

    copied = shutil.copytree(FIXTURES / "v2/project/results/blobs", tmp_path / "blobs")
    assert len(load_results(copied).metrics) == 2
    with pytest.raises(InputError, match="the cache no longer has"):
        load_results(copied).run("kmeans")
    assert len(load_results(copied, FIXTURES / "v2/project/cache").run("kmeans").clusters) == 48
