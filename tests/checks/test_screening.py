"""Junk and copies, planted among made-up vectors whose topics are known."""

from typing import NamedTuple

import numpy as np
import pytest
from support import issues_in, rows_of, screen

from corregen.checks import off_topic
from corregen.checks.evidence.sameness import linked
from corregen.checks.junk.text_forms import form_of
from corregen.numeric import inverted_file

WIDTH, N_TOPICS = 96, 10


class Pairs(NamedTuple):
    views: list
    texts: list | None = None
    kinds: tuple = ("image", "text")

    @property
    def rows(self):
        return rows_of(self.views, self.texts, kinds=self.kinds)


def pairs(n_rows=300, seed=0, shared=False):
    """Row i is of topic i % 10. In a shared space, a text's vector is near its picture's."""
    random, topics = np.random.default_rng(seed), np.arange(n_rows) % N_TOPICS
    pictures, words = (
        random.normal(size=(N_TOPICS, WIDTH))[topics] + random.normal(size=(n_rows, WIDTH)) for _ in "ab"
    )
    words = pictures + 2 * random.normal(size=pictures.shape) if shared else words
    return Pairs([pictures, words], [f"words {row}" for row in range(n_rows)])


def give_text(rows, targets, source):
    rows.views[1][targets] = rows.views[1][source]
    for target in np.atleast_1d(targets):
        rows.texts[target] = rows.texts[source]


def found(pairs, *, but=("same_picture",)):
    return {issue: rows for issue, rows in issues_in(screen(pairs.rows)[0]).items() if issue not in but}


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
    assert found(Pairs([rows.views[0], rows.views[1][templates]], [f"words {n}" for n in templates])) == {}


def test_in_a_shared_space_a_broad_text_that_suits_its_pictures_is_true():
    rows = pairs(shared=True)
    for view in rows.views:
        view[:, 0] += 25
    rows.views[1][0] = np.eye(WIDTH)[0]
    give_text(rows, np.arange(12), 0)
    give_text(rows, np.arange(20, 32), 20)
    assert found(rows) == {"boilerplate": list(range(20, 32))}


@pytest.mark.parametrize("with_texts", [True, False])
def test_without_pictures_only_equal_vectors_are_copies(with_texts):
    rows, noise = pairs(), np.random.default_rng(1).normal(size=WIDTH)
    rows.views[0][[100, 101, 102]] = rows.views[0][0], rows.views[0][1] + 0.6 * noise, rows.views[0][2]
    for copy, original in ((100, 0), (101, 1), (103, 3)):  # 102 has another caption, and 103 another photo
        give_text(rows, copy, original)
    rows = rows if with_texts else Pairs(rows.views, kinds=(None, None))
    assert found(rows, but=()) == {"duplicate": [100], "same_picture": [1, 2, 101, 102]}
    columns = screen(rows.rows)[0]
    assert columns["duplicate_of"].dropna().to_dict() == {100: "0"}
    assert columns["picture_group"].dropna().to_dict() == {0: "0", 100: "0", 2: "2", 102: "2"}


def test_ready_vectors_with_the_texts_first_are_no_copies():
    rows = pairs()
    give_text(rows, np.arange(5, 300, 10), 5)
    assert found(rows._replace(views=rows.views[::-1], kinds=(None, None))) == {}


def test_file_names_are_junk_unless_they_are_all_the_texts():
    rows = pairs()
    rows.texts[:3] = "a.jpg", "b.jpg", "Untitled"
    assert found(rows) == {"boilerplate": [0, 1, 2]}
    assert found(rows._replace(texts=[f"dish-{row}.jpg" for row in range(300)])) == {}


def test_the_index_finds_what_a_full_search_finds(monkeypatch):
    rows = pairs(3000)
    rows.views[0][2000:2100] = rows.views[0][:100] + np.random.default_rng(1).normal(0, 0.1, (100, WIDTH))
    rows = Pairs(rows.views[:1] * 2, kinds=("image", "image"))
    assert found(rows, but=()) == {"same_picture": [*range(100), *range(2000, 2100)]}
    monkeypatch.setattr(inverted_file, "_SEARCHED_IN_FULL", 0)
    assert found(rows, but=()) == {"same_picture": [*range(100), *range(2000, 2100)]}


def test_a_chain_of_small_changes_is_not_one_picture():
    rows = np.arange(6)
    assert linked(7, rows[:-1], rows[1:], lambda a, b: abs(a - b) <= 1).tolist() == [0, 0, 2, 2, 4, 4, 6]


def test_known_junk_is_recognised_in_a_single_new_row():
    rows = pairs()
    give_text(rows, np.arange(12), 0)
    learnt, new = screen(rows.rows)[1], Pairs([view[11:13] for view in rows.views], rows.texts[11:13])
    assert found(new) == {}
    assert issues_in(screen(new.rows, learnt)[0]) == {"boilerplate": [0]}


def test_all_of_many_kinds_of_boilerplate_are_found(monkeypatch):
    monkeypatch.setattr("corregen.checks.junk.recurring._MOST_KEPT", 1)
    rows = pairs()
    for first in (0, 20, 40):
        give_text(rows, np.arange(first, first + 12), first)
    assert len(found(rows)["boilerplate"]) == 36


def test_off_topic_rows_are_far_from_every_cluster():
    rows, first = pairs(600).rows, np.arange(300)
    learnt = off_topic.learn(rows.only(first), first % N_TOPICS)
    assert (off_topic.distances(rows.only(300 + first), learnt)[off_topic.DISTANCE] > 1).sum() < 6
    assert (off_topic.distances(pairs(50, seed=1).rows, learnt)[off_topic.DISTANCE] > 1).all()


def test_in_a_shared_space_junk_is_true_on_the_row_that_it_suits():
    rows = pairs(shared=True)
    rows.views[1][20] = rows.views[0][20]
    give_text(rows, np.arange(21, 50), 20)
    assert found(rows)["doubtful"][0] == 20
    assert len(found(rows)["boilerplate"]) > 24


FORMS = {
    "file_name": [
        *("IMG_2041.JPG", "DSC04410", "https://a.example/b?c", "Screenshot 2020-01-02 at 1.2", "www.example.com"),
        *("3f2a9bc81de04faa.jpg", "WhatsApp Image 2021-03-04 at 10.22.jpeg", "photos/2019/image-1-300x200.png"),
    ],
    "worded_file_name": [
        "Golden retriever on the beach.jpg",
        "BMW X5.png",
        "Picture frame.jpg",
        "https://a.example/red-shirt",
        "寿司.jpg",
    ],
    "stock_phrase": [
        *("Photo 3", "Click to enlarge", "Sorry, no image available!", "Image can't be loaded", "Tap to enlarge"),
        *(
            "Image 1 of 3",
            "product image",
            "a stock photo",
            "N/A",
            "null",
            "-",
            "nan",
            "Kein Bild vorhanden",
            "Imagen no disponible",
        ),
    ],
    None: [
        *("A photo of a dog", "a picture of a 7", "7", "product", "寿司", "stock", "", "Nan", "😀", "3.14"),
        *("Waffles, from www.example.com", "MG 1100 saloon", "Photo of Zoë", "a photo of a can", "a can in a picture"),
        *("a photo of a post", "an image of a recipe", "Eine Wand, an der kein Bild hängt"),
    ],
}


@pytest.mark.parametrize(("text", "form"), [(text, form) for form, texts in FORMS.items() for text in texts])
def test_a_text_is_junk_only_if_its_words_say_nothing(text, form):
    assert form_of(text) == form
