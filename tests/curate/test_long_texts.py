"""A long text's sentences reach the verdict, the model and the review."""

import re

import numpy as np
import pandas as pd
from pages import saved

import corregen
from extractors import catalogue
from extractors.sentences import sentences_of
from extractors.texts import TextExtractor

N_ROWS = 120


def embedding(sentence):
    subject, noise = (np.random.default_rng(int(number)).normal(size=64) for number in re.findall(r"\d+", sentence))
    return subject + 0.4 * noise


class BySentence(TextExtractor):
    def encode(self, prepared):
        return np.stack([np.mean(list(map(embedding, text.split("This")[1:])), axis=0) for text in prepared])

    def stream(self, texts, *arguments):
        for batch in super().stream(texts, *arguments):
            windows = [np.stack(list(map(embedding, sentences_of(texts[row])))) for row in batch.rows]
            yield batch._replace(windows=dict(enumerate(windows)))


def description(row, subjects):
    return [f"This is about thing {subject} and its part {1000 + 9 * row + n}." for n, subject in enumerate(subjects)]


def test_a_false_sentence_is_named_and_offered_for_removal_and_its_row_stays(here, monkeypatch, browser):
    monkeypatch.setattr(catalogue, "build", lambda *_: BySentence())
    sentences = [description(row, [row] * 4) for row in range(N_ROWS)]
    sentences[3] = description(3, [3, 50, 3, 3])
    sentences[7] = description(7, [500] * 4)
    sentences[9] = [line.replace(".", "\n") for line in description(9, [9, 51, 9, 9])]  # a list has no false sentence
    images = [np.random.default_rng(row).normal(size=64) for row in range(N_ROWS)]
    table = pd.DataFrame({"id": range(N_ROWS), "text": map(" ".join, sentences), "image_emb": images})

    run = corregen.cluster(table, 3, "image_emb,tfidf", vectors="image_emb", method="pair-mixture")
    assert run.table["suspect_sentence"].dropna().to_dict() == {3: sentences[3][1]}
    assert run.table["issues"][3] == "suspect_sentence"
    assert np.flatnonzero(~run.table["exported"]).tolist() == [7]
    assert run.predict(table[2:5])["suspect_sentence"].dropna().tolist() == [sentences[3][1]]

    page = browser.new_page()
    page.goto((run.folder / "report.html").resolve().as_uri())
    page.click("#junk [data-do=fix]")
    assert saved(page) == [["3", "fix", " ".join(np.delete(sentences[3], 1))]]
