"""Damage that keeps a file's length is never read as data."""

import json
import os

import numpy as np
import pytest

from corregen.errors import InputError
from corregen.io.feature_file import _DeferredErrorFile
from corregen.io.storage import atomic, read_arrays, read_json, write_arrays, write_json

ARRAYS = {"a": np.arange(6.0).reshape(2, 3).T, "flag": np.array(True), "none": np.empty((0, 2)), "b": np.ones(2, "f4")}


def write_both(folder):
    write_arrays(folder / "arrays", ARRAYS, {"threshold": 0.5})
    write_json(folder / "json", {"threshold": 0.5, "ids": ["é", "7"]})


@pytest.mark.parametrize(("name", "read"), [("arrays", read_arrays), ("json", read_json)])
def test_any_changed_byte_is_refused_or_changes_nothing(tmp_path, name, read):
    write_both(tmp_path)
    whole, path = read(tmp_path / name), tmp_path / name
    content, refused = path.read_bytes(), 0
    for place, byte in enumerate(content):
        path.write_bytes(content[:place] + bytes([byte ^ 1]) + content[place + 1 :])
        try:
            found = read(path)
        except InputError:
            refused += 1
        else:
            # Damage to the word "checksum" itself leaves one more key in the JSON.
            np.testing.assert_equal({key: found[key] for key in whole} if name == "json" else found, whole)
    assert refused > 0.8 * len(content)


def test_json_stays_plain_json_and_may_be_reformatted(tmp_path):
    write_both(tmp_path)
    (tmp_path / "json").write_text(json.dumps(json.loads((tmp_path / "json").read_text()), indent=4))
    assert read_json(tmp_path / "json") == {"threshold": 0.5, "ids": ["é", "7"]}


def test_a_file_is_on_the_disk_before_it_gets_its_name(tmp_path, monkeypatch):
    flushed = []
    monkeypatch.setattr(os, "fsync", lambda file: flushed.append((os.fstat(file).st_size, (tmp_path / "f").exists())))
    with atomic(tmp_path / "f") as partial:
        partial.write_text("whole")
    assert flushed == [(5, False)]


def test_hdf5_reads_zeros_past_the_end_of_a_file(tmp_path):
    (tmp_path / "short").write_bytes(b"ab")
    buffer = bytearray(b"stale")
    with _DeferredErrorFile(tmp_path / "short") as file:
        file.readinto(buffer)
    assert buffer == b"ab\0\0\0"
