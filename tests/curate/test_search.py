import io

import numpy as np
import pandas as pd
import pytest
from pictures import WORDS, photo

import corregen
import extractors
from corregen.rows import coarse_index


@pytest.fixture
def run(here):
    for number in range(20):
        photo(number).save(f"{number}.png")
    texts = [f"={WORDS[number % 7]} and {WORDS[number % 5]} {number}" for number in range(20)]
    frame = pd.DataFrame(
        {"id": range(100, 121), "image": [f"{n}.png" for n in range(21)], "text": [*texts, "it has gone"]}
    )
    return corregen.cluster(frame[::-1], 2, "phog-40,tfidf", "out", method="kmeans")


def test_a_search_by_picture_ranks_by_the_cosine(run, here):
    photo(7).reduce(2).save("sought.jpg")
    vectors = extractors.create("phog-40")(["sought.jpg", *(f"{number}.png" for number in range(20))])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    found = run.search(image="sought.jpg", top=99)
    assert found["id"].tolist() == (100 + np.argsort(-vectors[1:] @ vectors[0])).tolist()
    printed = pd.read_csv(io.StringIO(here("search out --image 7.png --top 1")))
    assert printed.to_numpy().tolist() == [[107, 1.0, "7.png", "'=hills and boats 7"]]


def test_a_search_by_a_row_is_one_by_its_picture(run, here):
    pd.testing.assert_frame_equal(run.search(like=107), run.search(image="7.png"))
    assert "has no row with the id '7'" in here("search out --like 7", status=1)
    assert "no image" in here("search out --like 120", status=1)
    assert "give --like alone" in here("search out hills --like 107", status=1)


def test_what_cannot_be_searched_is_said(run, here):
    assert "share a space" in here("search out hills", status=1)
    assert "give a text or an --image" in here("search out", status=1)
    assert "not an image" in here("search out --image out/run.json", status=1)


def test_the_coarse_index_finds_what_the_vectors_do(here, monkeypatch):
    random = np.random.default_rng(0)
    np.savez("views.npz", *(views := random.normal(size=(2, 300, 40)).astype(np.float32)))
    stored = corregen.cluster("views.npz", 2, method="kmeans")._stored.views()[0]
    monkeypatch.setattr(coarse_index, "_FEWEST_ROWS", 100)
    rows, sought = np.arange(1, 300), views[0][7] / np.linalg.norm(views[0][7])
    cosines = views[0] @ sought / np.linalg.norm(views[0], axis=1)
    for _ in range(2):  # a file that was cut short is made again
        found = coarse_index.CoarseIndex(stored, rows).nearest(sought)
        assert sorted(found) == rows.tolist() and np.diff(cosines[found]).max() < 0.01
        (path,) = stored.files[0].parent.glob("search-*")
        path.write_bytes(path.read_bytes()[:500])
