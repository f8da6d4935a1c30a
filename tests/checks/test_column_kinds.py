"""Which of the user's columns make two equal pairs different rows."""

import hashlib

import pandas as pd
import pytest

from corregen.checks.duplicates.column_kinds import holds_content, is_label

ROWS = range(40)


def cycled(*values):
    return [values[row % len(values)] for row in ROWS]


def numbered(pattern, step=1):
    return [pattern.format(100 + step * row) for row in ROWS]


TELLING = {
    "label": cycled("cat", "dog"),
    "class_id": numbered("{}"),
    "categoryId": cycled("3", "7"),
    "question": numbered("What is in box {}?"),
    "answer": numbered("AB{}CD"),
    "size": cycled("38", "40", "42"),
    "Size": cycled("S", "M", ""),
    "size_id": cycled("1", "2"),
    "width": cycled("narrow", "wide"),
    "width_cm": cycled("80", "120"),
    "format": cycled("Hardcover", "Paperback"),
    "price": numbered("{}00", 7),
    "x": numbered("{}", 9),
    "time_of_day": cycled("day", "night"),
    "cook_time": cycled("10", "25"),
    "valid": cycled("0", "1"),
    "mask": numbered("masks/{}.png"),
    "source": numbered("ein Hund auf Wiese {}"),
    "Farbe": cycled("rot", "blau"),
}
SILENT = {
    "": numbered("{}"),
    "Unnamed: 0": numbered("{}"),
    "question_id": numbered("{}", 13),
    "userId": cycled("4", "9"),
    "sku": numbered("SH-{}"),
    "Artikelnummer": numbered("A{}", 17),
    "nr": numbered("{}"),
    "fingerprint": [hashlib.sha256(bytes([row // 2])).hexdigest() for row in ROWS],
    "page": numbered("https://example.com/{}"),
    "site": cycled("a.com", "b.org"),
    "original": numbered("My Photos/IMG {}.JPG"),
    "label": cycled("batch_1", "batch_2"),
    "seen": cycled("2021-03-04", "2021-03-05T10:00:00Z", "2021-03-06 10:00:00+00:00"),
    "posted": cycled("4-Mar-21", "March 5, 2021", "Sat, 06 Mar 2021 10:00:00 GMT", "3/7/21 14:05"),
    "crawled_at": numbered("1700000{}"),
    "WIDTH": cycled("640", "320.0", "1\u00a0200"),
    "meta.original_height": cycled("480", "240"),
    "resolution": cycled("640x480", "320 x 240"),
    "file_size": cycled("48 KB", "1.2 MB"),
    "size": numbered("{}13", 3),
    "format": cycled("JPEG", "image/png"),
    "similarity": cycled("0.31", "0.29"),
    "subset": cycled("train", "test"),
    "notes": cycled(""),
}


@pytest.mark.parametrize(("columns", "expected"), [(TELLING, True), (SILENT, False)])
def test_a_column_is_told_by_its_name_and_its_cells(columns, expected):
    found = {name: holds_content(name, pd.Series(cells), len(ROWS)) for name, cells in columns.items()}
    assert found == dict.fromkeys(columns, expected)


def test_only_some_columns_are_labels():
    assert [name for name in TELLING if is_label(name)] == ["label", "class_id", "categoryId"]
