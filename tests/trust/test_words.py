"""Which word does not fit, on a made-up catalogue."""

import numpy as np
import pytest
from shop import COLOURS, Shop
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from corregen.numeric.scaling import directions
from corregen.trust.texts import words
from corregen.trust.texts.words import Words


@pytest.fixture(scope="module")
def learnt():
    table, views = Shop(0).products(500, 40)
    images, vectors = map(directions, views)
    return table, images, Words.of(images, vectors, table["title"].tolist())


def test_each_words_curve_is_a_logistic_regression():
    random = np.random.default_rng(0)
    places = random.normal(size=(400, 3))
    has = (random.random((400, 3)) < 1 / (1 + np.exp(1.5 - places * [0, 1, 3]))).astype(np.float32)
    for column, curve in enumerate(words._logistic_curves(places, has).T):
        model = LogisticRegression(C=1 / words._SLOPE_RIDGE, tol=1e-8).fit(places[:, [column]], has[:, column])
        np.testing.assert_allclose(curve, [*model.intercept_, *model.coef_[0]], atol=1e-3)


def test_a_wrong_colour_ranks_low_and_is_named_with_the_true_one(learnt):
    table, images, model = learnt
    assert roc_auc_score(table["is_wrong"], -model.scores(images, table["title"].tolist())) > 0.97
    blamed = model.blamed(images, table["title"].tolist())
    truth = zip(table["said"], table["colour"], strict=True)
    assert np.mean([named == true for named, true in zip(blamed[:40], truth, strict=False)]) > 0.6
    assert np.mean([word is not None for word, _ in blamed[40:]]) < 0.02


def test_an_unrelated_text_has_no_one_word_to_blame(learnt):
    table, images, model = learnt
    others = table[40:].sample(frac=1, random_state=0).set_axis(table.index[40:])
    unlike = (others[["colour", "kind"]] != table[40:][["colour", "kind"]]).all(axis=1).to_numpy()
    blamed = model.blamed(images[40:][unlike], others["title"][unlike].tolist())
    assert np.mean([word is not None for word, _ in blamed]) < 0.15


def test_texts_without_a_known_word_say_nothing(learnt):
    _, images, model = learnt
    texts = ["", "寿司", "?!"]
    assert model.scores(images[:3], texts).tolist() == [0, 0, 0]
    assert model.blamed(images[:3], texts) == [(None, None)] * 3
    assert Words.of(images, images, [f"item{row}" for row in range(500)]) is None
    assert set(COLOURS) <= set(model.vocabulary)
