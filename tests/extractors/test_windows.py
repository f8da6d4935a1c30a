"""Long texts are read whole, in windows of whole sentences."""

import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import extractors
from extractors import catalogue
from extractors.networks import base as networks
from extractors.queries import embed_texts
from extractors.sentences import MAX_TOKENS_READ, sentences_of, windows_of

FIRST, SECOND, THIRD = "apple pie with salt.", "easy miso soup recipe.", "best beef tartare with apple."
LONG = f"{FIRST} {SECOND} {THIRD}"


def count_words(text):
    return len(text.split())


@pytest.mark.parametrize(
    "sentences",
    [
        ["A dog runs on a beach . ", "a cat sleeps on a sofa ."],
        ["Dr. Who met J. Smith at 3.30 today! ", "Add 2 tbsp. of salt, e.g. sea salt."],
        ['She said "look at that." ', "Then she left the room. Ok."],
        ["一只狗在沙滩上跑。", "一只猫在睡觉。"],
        ["एक कुत्ता दौड़ता है। ", "एक बिल्ली सोती है।"],
        ["Two cups of flour\n", "A line that was wrapped\nin the middle\r\n", "1. Stir it all well"],
    ],
)
def test_where_sentences_end(sentences):
    assert sentences_of("".join(sentences)) == sentences


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text("ab .,\n。A", min_size=1, max_size=400), st.integers(1, 9), st.booleans())
def test_windows_fit_and_lose_nothing(text, room, by_sentence):
    sentences = sentences_of(text)
    assert "".join(sentences) == text
    windows = [window for window, _ in windows_of(sentences, count_words, room, by_sentence)]
    assert max(map(count_words, windows)) <= room
    assert "".join("".join(windows).split()) == "".join(text.split())


def test_many_sentences_share_windows_and_reading_stops_at_the_limit():
    assert len(windows_of(["five words are in here"] * 192, count_words, 60, by_sentence=True)) == 48
    windows = windows_of(["word " * 100_000], count_words, 60, by_sentence=True)
    assert MAX_TOKENS_READ < sum(n_tokens for _, n_tokens in windows) <= MAX_TOKENS_READ + 60


def test_a_long_text_gets_the_mean_of_its_windows_and_a_short_one_stays(tiny_checkpoints):
    plain = extractors.create("bert", model=tiny_checkpoints["bert"])
    whole = extractors.create("bert", model=tiny_checkpoints["bert"], windows=True)
    windows = plain([f"{FIRST} {SECOND}", THIRD])
    expected = [plain([FIRST])[0], np.average(windows, 0, [10, 6])]
    np.testing.assert_allclose(whole([FIRST, LONG]), expected, atol=1e-5)
    assert whole.facts()["truncated_texts"] == 0


def test_each_sentence_keeps_its_embedding(tiny_checkpoints):
    extractor = extractors.create("bert", model=tiny_checkpoints["bert"], windows=True, by_sentence=True)
    batches = list(extractor.stream([LONG, "", FIRST], threads=1))
    windows = {batch.rows[place]: matrix for batch in batches for place, matrix in batch.windows.items()}
    assert list(windows) == [0]
    np.testing.assert_allclose(windows[0], extractor([FIRST, SECOND, THIRD]), atol=1e-5)
    assert [row for batch in batches for row in batch.failures] == [1]


@pytest.mark.skipif(not os.environ.get("CORREGEN_TEST_MODELS"), reason="CORREGEN_TEST_MODELS is not set")
@pytest.mark.parametrize("name", ["siglip-text", pytest.param("siglip2-text", marks=pytest.mark.slow)])
def test_a_query_gets_the_networks_own_embedding_without_building_it(name, monkeypatch):
    texts = ["A brown dog, running!", "Crème brûlée &amp; 一只狗"]
    monkeypatch.setattr(networks, "_FEWEST_WEIGHTS_TO_CONVERT", float("inf"))
    expected = extractors.create(name, device="cpu")(texts)
    monkeypatch.delattr(catalogue, "build")
    np.testing.assert_allclose(embed_texts(catalogue.entry(name), texts), expected, atol=2e-3)
