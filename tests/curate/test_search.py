import io

import numpy as np
import pandas as pd
import pytest
from pictures import WORDS, photo

import corregen
import extractors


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


def test_what_cannot_be_searched_is_said(run, here):
    assert "share a space" in here("search out hills", status=1)
    assert "give a text or an --image" in here("search out", status=1)
    assert "not an image" in here("search out --image out/run.json", status=1)
