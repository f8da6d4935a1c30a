"""The verdicts on a column's values, on made-up embeddings whose true classes are known."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score, roc_auc_score

from corregen.checks import values
from corregen.checks.values import classifiers, label_noise, spelling
from corregen.rows.table import Rows

WIDTH = 48


def embedded(classes, spread=1.0, seed=0):
    centres = np.random.default_rng(99).normal(size=(200, WIDTH))
    noise = np.random.default_rng(seed).normal(0, spread, (len(classes), WIDTH))
    return (centres[classes] + noise).astype(np.float32)


def with_errors(classes, share, choices):
    random = np.random.default_rng(1)
    return np.where(random.random(len(classes)) < share, random.choice(choices, len(classes)), classes)


def rows_of(views, captions=None, is_flagged=False):
    table = pd.DataFrame({"id": range(len(views[0])), "cluster": 0, "pair_trust": 0.99, "pair_text": captions})
    table = table.assign(pair_image="x.jpg", picture_digest=None, pair_code=np.where(is_flagged, "unrelated", None))
    kinds = ["image", "text"][: len(views)]
    return Rows(table.astype({"pair_text": "str", "picture_digest": "str"}), views, kinds, kinds)


def judged(rows, given, encoder=None, new=None):
    cells = pd.DataFrame({"c": given}, dtype="str")
    known = {"c": values.known_values("c", cells["c"])}
    learnt = values.learn(rows, cells, known, encoder)
    return values.judge(rows, cells if new is None else pd.DataFrame({"c": new}, dtype="str"), known, learnt)


def test_the_classifiers_agree_with_scikit_learn():
    classes = np.arange(3000) % 4
    points = embedded(classes, spread=6)
    points -= points.mean(0)
    moments = classifiers.Moments.of(points, classes, np.ones(len(points), np.float32), 4)
    ridge = Ridge(0.3, fit_intercept=False).fit(points, np.eye(4)[classes] - 0.25)
    assert np.allclose(classifiers.ridge_weights(moments)[:, :-1], ridge.coef_, atol=1e-5)
    gaussian = classifiers.scores(points, np.zeros(len(points)), classifiers.gaussian_weights(moments)[None])
    reference = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.5).fit(points, classes)
    assert (gaussian.argmax(1) == reference.predict(points)).mean() > 0.98


def test_errors_are_found_and_the_suggestions_are_about_as_probable_as_they_say():
    classes = np.arange(1500) % 10
    given = with_errors(classes, 0.2, range(10))
    found = judged(rows_of([embedded(classes, spread=2.2)]), given)
    assert f1_score(given != classes, found["c_trust"] < 0.5) > 0.85
    sure = found[found["c_confidence"] > 0.5]
    assert (sure["c_suggested"].astype(int) == classes[sure.index]).mean() == pytest.approx(
        sure["c_confidence"].mean(), abs=0.06
    )
    assert (found["c_trust"] + found["c_confidence"].fillna(0) <= 1 + 1e-6).all()


def test_rare_values_are_marked_if_they_are_stray_and_not_if_they_are_a_long_tail():
    classes = np.arange(800) % 10
    stray = with_errors(classes, 0.3, range(10, 90))
    found = judged(rows_of([embedded(classes)]), stray)
    assert f1_score(stray != classes, found["c_trust"] < 0.5) > 0.9

    classes = np.r_[classes, np.repeat(np.arange(10, 70), np.arange(60) % 3 + 1)]
    given = np.r_[with_errors(classes[:800], 0.1, range(10)), classes[800:]]
    is_marked = judged(rows_of([embedded(classes)]), given)["c_trust"] < 0.5
    assert not is_marked[800:].any()
    assert f1_score(given != classes, is_marked) > 0.95


def test_names_help_if_they_mean_something_and_do_no_harm_otherwise():
    classes = np.arange(240) % 24
    names = np.array([f"kind {chr(97 + number) * 2}" for number in range(24)])
    given = with_errors(classes, 0.3, range(24))
    rows = rows_of([embedded(classes, spread=2)])
    meanings = dict(zip(names, embedded(np.arange(24), spread=0), strict=True))

    def meaningful(prompts):
        return np.stack([meanings[prompt[-8:-1]] for prompt in prompts])

    def meaningless(prompts):
        return np.random.default_rng(0).normal(size=(len(prompts), WIDTH))

    encoders = [None, values.NameEncoder(0, meaningless), values.NameEncoder(0, meaningful)]
    without, useless, useful = (
        roc_auc_score(given == classes, judged(rows, names[given], encoder)["c_trust"]) for encoder in encoders
    )
    assert useful > without + 0.02
    assert useless > without - 0.01
    codes = [f"n0{1440764 + number}" for number in given]
    judged(rows, codes, values.NameEncoder(0, lambda _: pytest.fail("codes are not worth embedding")))


def test_a_column_that_the_embeddings_do_not_show_is_not_judged():
    found = judged(rows_of([embedded(np.arange(400) % 4)]), np.random.default_rng(0).choice(list("ABCD"), 400))
    assert found[["c_trust", "c_suggested"]].isna().all(axis=None)


def test_neither_a_wrong_caption_nor_a_wrong_image_condemns_a_right_value():
    names = np.array(["Blue", "Navy Blue", "Red", "Green"])
    classes = np.arange(600) % 4
    row = np.arange(600)
    said = np.where(row < 30, (classes + 2) % 4, classes)
    shown = np.where((row >= 30) & (row < 45), (classes + 2) % 4, classes)
    given = np.where(row >= 570, (classes + 2) % 4, classes)
    # Navy Blue is no error beside a caption that says Blue.
    given[100] = 1
    captions = [f"Shirt {number} in {name}" for number, name in enumerate(names[said])]
    views = [embedded(shown, spread=1.5), embedded(said, spread=0.3, seed=1)]
    # The first wrong captions have gone unnoticed.
    found = judged(rows_of(views, captions, is_flagged=(row >= 15) & (row < 45)), names[given])
    assert np.flatnonzero(found["c_trust"] < 0.5).tolist() == list(range(570, 600))


def test_empty_cells_and_typing_slips_get_a_suggestion_and_new_values_no_verdict():
    classes = np.arange(300) % 3
    given = np.array(["Black", "White", "7"], object)[classes]
    given[:3] = "Balck", None, "7.0"
    new = given.copy()
    new[3:7] = "Blck", "Purple", "007", "Whte"
    found = judged(rows_of([embedded(classes)]), given, new=new)[:7]
    assert found["c_suggested"].fillna("").tolist() == ["Black", "White", "", "Black", "", "", ""]
    assert found["c_trust"].round().fillna(-1).tolist() == [0, -1, 1, 0, -1, 1, -1]


def test_a_caption_names_the_longest_value_that_it_holds():
    captions = pd.Series(["Navy-blue shirt for women", "Blue and navy blue, for MEN", None])
    named = spelling.mentions(captions, ["Blue", "Navy Blue", "Men", "Women", "?"]).toarray()
    assert named.tolist() == [[0, 1, 0, 1, 0], [1, 1, 1, 0, 0], [0, 0, 0, 0, 0]]


def test_a_distinction_that_the_embeddings_hardly_show_lowers_the_confidence_and_a_habit_does_not():
    random = np.random.default_rng(0)
    best = np.arange(2000) % 4
    logits = 6 * np.eye(4)[best] + random.normal(size=(2000, 4))
    given = with_errors(best, 0.05, range(4))
    by_habit = np.where((best == 0) & (random.random(2000) < 0.3), 1, given)
    by_distinction = np.where((best == 0) & (logits[:, 1] > 0.5), 1, given)
    assert label_noise.blind_spots(softmax(logits, axis=1), by_habit).max() < 0.05
    found = label_noise.blind_spots(softmax(logits, axis=1), by_distinction)
    assert found[0] > 0.4 and not found[1:].any()


def test_unusual_rows_that_look_like_another_value_are_not_relabelled_and_errors_are():
    classes = np.arange(1500) % 10
    is_unusual = (classes == 1) & (np.arange(1500) < 300)
    images = embedded(np.where(is_unusual, 0, classes), spread=1.5)
    images[is_unusual] += 0.5 * embedded([50], spread=0)
    given = with_errors(classes, 0.1, range(10))
    found = judged(rows_of([images]), given)
    assert (found["c_suggested"][is_unusual] == "0").mean() > 0.8

    is_relabelled = found["c_confidence"] >= 0.9
    assert (found["c_suggested"] == classes.astype(str))[is_relabelled].mean() > 0.95
    assert is_relabelled[given != classes].mean() > 0.8


def test_a_model_without_a_second_opinion_gives_the_same_trust_and_suggestions():
    classes = np.arange(300) % 5
    rows = rows_of([embedded(classes, spread=2)])
    cells = pd.DataFrame({"c": with_errors(classes, 0.2, range(5))}, dtype="str")
    known = {"c": values.known_values("c", cells["c"])}
    learnt = values.learn(rows, cells, known)
    older = {name: array for name, array in learnt.items() if "second_opinion" not in name}
    found = values.judge(rows, cells, known, learnt)
    by_older = values.judge(rows, cells, known, older)
    pd.testing.assert_frame_equal(found.drop(columns="c_confidence"), by_older.drop(columns="c_confidence"))
    assert (found["c_confidence"] < by_older["c_confidence"])[found["c_suggested"].notna()].all()


@pytest.mark.parametrize(
    ("rows_by_caption", "expected"),
    [
        ({f"a photo of a kind{n}": 5 + 4 * (n < 3) for n in range(60)}, True),
        ({f"make{n} model{n} body{n} year{n}": 30 for n in range(20)}, True),
        ({f"brand{n} colour{n} style{n} item{n}": 5 + 4 * (n < 3) for n in range(60)}, False),
        ({"image": 200, "thumbnail": 200} | {f"a caption {n}": 1 for n in range(100)}, False),
        ({f"product{n}": 8 for n in range(4000)}, False),
    ],
)
def test_titles_of_a_few_photos_and_stock_words_among_captions_are_no_class_names(rows_by_caption, expected):
    captions = pd.Series(list(rows_by_caption)).repeat(list(rows_by_caption.values()))
    assert values.are_class_names(captions) == expected


def test_learning_again_keeps_the_embedded_names_and_survives_a_value_that_is_corrected_away():
    names = np.array(["cup", "hat", "mug", "cap"])
    classes = np.arange(300) % 3
    given = np.where(np.arange(300) % 30 == 1, 3, classes)
    rows = rows_of([embedded(classes), embedded(classes, seed=1)], captions=[f"thing {row}" for row in range(300)])
    cells = pd.DataFrame({"c": names[given]}, dtype="str")
    known = {"c": values.known_values("c", cells["c"])}
    learnt = values.learn(rows, cells, known, values.NameEncoder(0, lambda _: embedded(np.array([0, 2, 1, 1]), 0)))
    same = values.learn_again(rows, cells, known, cells[:0], known, learnt)
    np.testing.assert_array_equal(same["values/0/weights"], learnt["values/0/weights"])

    decided = pd.DataFrame({"c": names[classes]}, dtype="str")[given == 3]
    decided.loc[0] = "bowl"
    with_new = {"c": [*known["c"], "bowl"]}
    found = values.judge(rows, cells, with_new, values.learn_again(rows, cells, with_new, decided, known, learnt))
    assert (found["c_trust"] < 0.5).tolist() == (given == 3).tolist()
    assert set(found["c_suggested"][given == 3]) == {"hat"}
