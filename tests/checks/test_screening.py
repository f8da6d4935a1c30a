"""Junk and copies, planted among made-up vectors whose topics are known."""

import numpy as np
import pytest

from corregen.checks import space
from corregen.checks.issues import ISSUES
from corregen.checks.known_junk import recognise_junk, remember_junk
from corregen.checks.sameness import linked
from corregen.checks.screen import Rows, screen
from corregen.checks.stock_texts import is_file_name, is_stock_phrase
from corregen.checks.topics import Topics

WIDTH, N_TOPICS = 96, 10


def pairs(n_rows=300, seed=0, shared=False):
    """Row i is of topic i % 10. In a shared space, a text's vector is near its picture's."""
    random, topics = np.random.default_rng(seed), np.arange(n_rows) % N_TOPICS
    pictures, words = (
        random.normal(size=(N_TOPICS, WIDTH))[topics] + random.normal(size=(n_rows, WIDTH)) for _ in "ab"
    )
    words = pictures + 2 * random.normal(size=pictures.shape) if shared else words
    return Rows([pictures, words], 0, 1, [f"words {row}" for row in range(n_rows)])


def give_text(rows, targets, source):
    rows.views[1][targets] = rows.views[1][source]
    for target in np.atleast_1d(targets):
        rows.texts[target] = rows.texts[source]


def found(rows):
    issues = screen(rows)
    return {issue: marked for issue in ISSUES if (marked := np.flatnonzero(issues.having(issue)).tolist())}


@pytest.mark.parametrize("seed", range(3))
def test_a_side_is_junk_only_if_its_partners_are_unrelated(seed):
    rows = pairs(seed=seed)
    rows.views[0][:12] = rows.views[0][0]
    give_text(rows, np.arange(20, 32), 20)
    give_text(rows, np.arange(45, 300, 10), 45)  # a dish's name on all its photos
    rows.views[0][46:146:10] = rows.views[0][46]  # ten true captions
    assert found(rows) == {"placeholder": list(range(12)), "boilerplate": list(range(20, 32))}


@pytest.mark.parametrize("n_classes", [2, N_TOPICS])
def test_class_names_are_not_boilerplate(n_classes):
    rows = pairs()
    for first in range(n_classes):
        give_text(rows, np.arange(first, 300, n_classes), first)
    assert found(rows) == {}
    # Nor where the pictures' vectors do not show the classes.
    rows.views[0][:] = np.random.default_rng(1).normal(size=(300, WIDTH))
    assert found(rows) == {}


@pytest.mark.parametrize("seed", range(3))
def test_templated_captions_with_weak_pictures_and_wrong_pairs_are_not_boilerplate(seed):
    random, rows = np.random.default_rng(seed), pairs(1400, seed)
    rows.views[0][:] += random.normal(size=(1400, WIDTH)) * random.uniform(0, 2, N_TOPICS)[np.arange(1400) % 10, None]
    templates = np.where(random.random(1400) < 0.25, random.integers(200, size=1400), np.arange(1400) % 200)
    assert found(Rows([rows.views[0], rows.views[1][templates]], 0, 1, [f"words {n}" for n in templates])) == {}


def test_in_a_shared_space_a_broad_text_that_suits_its_pictures_is_true():
    rows = pairs(shared=True)
    for view in rows.views:
        view[:, 0] += 25
    rows.views[1][0] = np.eye(WIDTH)[0]
    give_text(rows, np.arange(12), 0)
    give_text(rows, np.arange(20, 32), 20)
    assert found(rows) == {"boilerplate": list(range(20, 32))}


@pytest.mark.parametrize("with_texts", [True, False])
def test_copies_from_vectors(with_texts):
    rows, noise = pairs(), np.random.default_rng(1).normal(size=WIDTH)
    rows.views[0][[100, 101, 102]] = rows.views[0][0], rows.views[0][1] + 0.6 * noise, rows.views[0][2]
    for copy, original in ((100, 0), (101, 1), (103, 3)):  # 102 has another caption, and 103 another photo
        give_text(rows, copy, original)
    rows = rows if with_texts else Rows(rows.views, are_ready=True)
    assert found(rows) == {"duplicate": [100], "near_duplicate": [101]}
    assert screen(rows).duplicate_of[99:103].tolist() == [-1, 0, 1, -1]


def test_ready_vectors_with_the_texts_first_are_no_copies():
    rows = pairs()
    give_text(rows, np.arange(5, 300, 10), 5)
    assert found(rows._replace(views=rows.views[::-1], are_ready=True)) == {}


def test_file_names_are_junk_unless_they_are_all_the_texts():
    rows = pairs()
    rows.texts[:3] = "a.jpg", "b.jpg", "Untitled"
    assert found(rows) == {"boilerplate": [0, 1, 2]}
    assert found(rows._replace(texts=[f"dish-{row}.jpg" for row in range(300)])) == {}


def test_the_index_finds_what_a_full_search_finds(monkeypatch):
    rows = pairs(3000)
    rows.views[0][2000:2100] = rows.views[0][:100] + np.random.default_rng(1).normal(0, 0.1, (100, WIDTH))
    rows = Rows(rows.views[:1] * 2, picture_view=0)
    assert found(rows) == {"near_duplicate": list(range(2000, 2100))}
    monkeypatch.setattr(space, "_SEARCHED_IN_FULL", 0)
    assert found(rows) == {"near_duplicate": list(range(2000, 2100))}


def test_a_chain_of_small_changes_is_not_one_picture():
    rows = np.arange(6)
    assert linked(7, rows[:-1], rows[1:], lambda a, b: abs(a - b) <= 1).tolist() == [0, 0, 2, 2, 4, 4, 6]


def test_known_junk_is_recognised_in_a_single_new_row():
    rows = pairs()
    give_text(rows, np.arange(12), 0)
    known, new = remember_junk(rows, screen(rows)), Rows([view[11:13] for view in rows.views], 0, 1, rows.texts[11:13])
    assert screen(new).column() == ["", ""]
    assert screen(new, recognise_junk(new, known)).column() == ["boilerplate", ""]


def test_off_topic_rows_are_far_from_every_cluster():
    views, rows = pairs(600).views, np.arange(300)
    topics = Topics.of(views, rows % N_TOPICS, rows)
    assert topics.is_far([view[300:] for view in views]).mean() < 0.02
    assert topics.is_far(pairs(50, seed=1).views).all()


@pytest.mark.parametrize(
    ("text", "is_junk"),
    [
        *((text, True) for text in ("IMG_2041.JPG", "DSC04410", "my holiday.png", "https://a.example/b?c", "Photo 3")),
        *((text, True) for text in ("Click to enlarge", "Sorry, no image available!", "Screenshot 2020-01-02 at 1.2")),
        *((text, False) for text in ("A photo of a dog", "a picture of a 7", "7", "product", "寿司", "stock", "")),
        *((text, False) for text in ("Waffles, from www.example.com", "MG 1100 saloon", "Photo of Zoë", "3.14")),
    ],
)
def test_texts_that_are_junk_by_their_form(text, is_junk):
    assert (is_file_name(text) or is_stock_phrase(text)) == is_junk
