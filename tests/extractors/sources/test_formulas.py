from itertools import product

from extractors.sources.formulas import escaped, restored


def test_every_short_text_comes_back_and_none_runs():
    for letters in product(["", "'", "=", "-", "+", "@", "\t", "1", ".", "a"], repeat=4):
        text = "".join(letters)
        cell = escaped(text)
        assert restored(cell) == text
        if cell.startswith(("=", "-", "+", "@", "\t")):
            assert float(cell) <= 0


def test_other_texts_are_left_alone():
    assert [escaped(text) for text in ("'tis", "-1.5", "a=b", "=1", "'=1")] == ["'tis", "-1.5", "a=b", "'=1", "''=1"]
