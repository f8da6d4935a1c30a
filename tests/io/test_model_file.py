"""What a model file holds, and what a stranger's cannot do."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from safetensors.numpy import save_file

import corregen
from corregen.errors import InputError
from corregen.io.model_file import read_model, write_model
from corregen.io.storage import read_arrays


@pytest.fixture
def saved(here, data, tmp_path):
    corregen.KMeans(np.int64(3), random_state=np.int64(7)).fit(data[0]).save(tmp_path / "m")
    return tmp_path / "m"


def test_the_stored_names_are_those_of_the_manual(saved):
    arrays, about = read_arrays(saved)
    assert about["format_version"] == 4
    model = about["model"]
    assert (model["method"], model["n_clusters"], model["settings"]["random_state"]) == ("KMeans", 3, 7)
    assert {"fitted/centres", "fitted/scale1/inverse_deviation", "verdicts/labels"} <= arrays.keys()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"method": "stranger:Model"}, "not in the catalogue"),
        ({"method": "stranger:KMeans"}, "not in the catalogue"),
        ({"method": "cluster"}, "needs the method cluster"),
        ({"method": "FromTheFuture"}, "upgrade corregen"),
        ({"settings": {"novel": 1}}, "the setting 'novel', which KMeans lacks"),
        ({"settings": {"random_state": "x"}}, "random_state must be"),
        ({"fitted": {}}, "lacks 'centres'"),
    ],
)
def test_a_file_that_we_cannot_honour_is_refused_and_runs_nothing(saved, tmp_path, change, message):
    (tmp_path / "stranger.py").write_text("open('ran', 'w')")
    write_model(saved, replace(read_model(saved), **change))
    with pytest.raises(InputError, match=message):
        corregen.load_model(saved)
    assert not (tmp_path / "ran").exists()


def test_other_files_are_named_for_what_they_are(here, tmp_path):
    save_file({"a": np.ones(1)}, tmp_path / "newer", {"format_version": "5"})
    save_file({"weight": np.ones(2)}, tmp_path / "weights")
    for name, message in [("newer", "version 5"), ("weights", "not a file that corregen"), ("absent", "there is no")]:
        with pytest.raises(InputError, match=message):
            corregen.load_model(name)


def test_a_setting_that_is_not_data_cannot_be_saved(data, tmp_path):
    @dataclass(eq=False, repr=False, kw_only=True)
    class Own(corregen.Method):
        kernel: object = np.tanh

    with pytest.raises(InputError, match="the setting kernel cannot be saved"):
        Own(3).fit(data[0]).save(tmp_path / "m")
