"""Any method may judge pairs, and then gets all that follows from a trust."""

import importlib
import sys

import numpy as np
import pytest
import yaml
from support import blobs, table

import corregen
from corregen.errors import InputError

OWN = """
from dataclasses import replace

from corregen import Method


def cosine(method, state, views):
    first, second = method._embed(state, views)[:2]
    return ((first * second).sum(1) - 0.2).clip(0, 1)


class ByHook(Method):
    def _trust(self, state, scaled):
        return cosine(self, state, scaled)


class ByReadOut(Method):
    def _read_out(self, state, views, seed):
        return replace(super()._read_out(state, views, seed), trust=cosine(self, state, views))
"""
WRONG = [0, 7, 90, 179]


@pytest.fixture
def own(here, tmp_path, monkeypatch):
    (tmp_path / "judging.py").write_text(OWN)
    (tmp_path / "config").mkdir()
    catalogue = {name: {"estimator": f"judging:{name}"} for name in ("ByHook", "ByReadOut")}
    (tmp_path / "config/config.yaml").write_text(yaml.safe_dump({"method_catalogue": catalogue, "threads": 1}))
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("judging")
    del sys.modules["judging"]


@pytest.fixture
def views():
    """Each wrong row has the side of a row of another class."""
    anchor = blobs(widths=(30,))[0][0]
    side = anchor + np.random.default_rng(1).normal(0, 0.1, anchor.shape)
    side[WRONG] = side[[90, 179, 0, 7]]
    return [anchor, side]


@pytest.mark.parametrize("name", ["ByHook", "ByReadOut"])
def test_a_users_trust_reaches_the_estimator_the_commands_and_the_report(own, here, views, name, tmp_path):
    model = getattr(own, name)(3, random_state=0).fit(views)
    assert np.flatnonzero(model.pair_trust_ < 0.5).tolist() == WRONG
    np.testing.assert_allclose(model.score_pairs(views), model.pair_trust_)
    assert sorted(model.suspects(views)["row"]) == WRONG

    np.savez("v.npz", *views)
    assert "Left out: 4 flagged" in here(f"cluster v.npz --clusters 3 --method {name} --out o")
    assert sorted(map(int, table(tmp_path / "o/suspect_pairs.csv").index)) == WRONG
    assert "belongs to another cluster" in (tmp_path / "o/report.html").read_text()
    assert "180 pairs: 4 flagged" in here("predict o v.npz --out p.csv")


def test_one_new_pair_needs_the_hook(own, views):
    one = [view[:1] for view in views]
    assert own.ByHook(3).fit(views).score_pairs(one)[0] < 0.5
    with pytest.raises(InputError, match="define `_trust`"):
        own.ByReadOut(3).fit(views).score_pairs(one)


@pytest.mark.parametrize("trust", [np.full(180, 1.5), np.full(180, np.nan), np.ones(179), np.ones((180, 2))])
def test_a_faulty_trust_is_refused(views, trust):
    class Faulty(corregen.Method):
        def _trust(self, state, scaled):
            return trust

    with pytest.raises(InputError, match="trust of Faulty must be a number from 0 to 1 for each of the 180 rows"):
        Faulty(3).fit(views)


def test_suspects_come_worst_first_with_reasons_and_partners(views):
    model = corregen.PairMixture(3, random_state=0).fit(views)
    suspects = model.suspects(views)
    assert list(suspects) == ["row", "trust", "reason", "partner"]
    assert dict(zip(suspects["row"], suspects["partner"], strict=True)) == {0: 90, 90: 0, 7: 179, 179: 7}
    assert suspects["trust"].is_monotonic_increasing
    np.testing.assert_allclose(suspects["trust"], model.score_pairs(views)[suspects["row"]])
    assert model.suspects(views, threshold=0).empty
    with pytest.raises(InputError, match="threshold must be a number from 0 to 1"):
        model.suspects(views, threshold=50)


def test_a_users_class_loads_only_from_the_catalogue_or_when_passed(own, views, tmp_path):
    model = own.ByHook(3, random_state=np.random.RandomState(0)).fit(views)
    model.save("m")
    assert type(corregen.load_model("m")) is own.ByHook
    (tmp_path / "config/config.yaml").write_text("threads: 1")
    with pytest.raises(InputError, match="judging:ByHook, which is not in the catalogue"):
        corregen.load_model("m")
    np.testing.assert_array_equal(corregen.load_model("m", own.ByHook).score_pairs(views), model.pair_trust_)
    with pytest.raises(InputError, match="saved by ByHook, not by KMeans"):
        corregen.load_model("m", corregen.KMeans)


def test_no_suspects_from_unrelated_views_is_not_silent():
    views = list(np.random.default_rng(0).normal(size=(2, 100, 8)))
    with pytest.warns(UserWarning, match="say too little"):
        assert corregen.PairMixture(3, random_state=0).fit(views).suspects(views).empty
