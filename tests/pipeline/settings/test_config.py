import os
import subprocess
import sys

import pandas as pd
import pytest
from support import metrics_table

from corregen.errors import InputError
from corregen.io.digests import FileDigests
from corregen.io.table_files import write_csv
from corregen.pipeline.datasets.layouts import checked
from corregen.pipeline.settings.config import Configuration
from corregen.study import tables


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def settings(*layers, method="corregen", dataset="caltech101"):
    return Configuration(layers).method(method, dataset).settings


def test_settings_apply_in_order(tmp_path):
    assert (settings(dataset="scene15")["temperature"], settings()["temperature"]) == (0.5, 1)
    (tmp_path / "config").mkdir()
    (tmp_path / "config/config.yaml").write_text("settings: {corregen: {temperature: 2e-1, epochs: 7}}")
    assert (settings()["temperature"], settings()["epochs"], settings()["batch_size"]) == (0.2, 7, 1024)
    assert settings({"epochs": 3})["epochs"] == 3
    assert settings({"epochs": 3}, {"settings": {"corregen": {"epochs": "4"}}})["epochs"] == 4


def test_the_last_word_on_epochs_wins():
    assert settings({"epochs": 10}, {"epochs": None})["epochs"] == 200
    own_length = {"settings": {"corregen-no-guide": {"epochs": 100}}}
    assert settings(own_length, method="corregen-no-guide", dataset="digits")["epochs"] == 100
    assert settings(own_length, {"epochs": 5}, method="corregen-no-guide")["epochs"] == 5


def test_like_is_followed_all_the_way():
    assert settings({"datasets": {"mine": {"path": "x", "like": "food101"}}}, dataset="mine")["warmup"] == 0.25


def test_a_key_of_another_kind_of_source_is_refused():
    with pytest.raises(InputError, match="split`: applies only to a food101 source"):
        checked("recipes5k", Configuration([{"datasets": {"recipes5k": {"split": "train"}}}]).dataset("recipes5k"))


def test_an_ablation_follows_its_base_but_keeps_its_own_change():
    ablated = settings({"settings": {"corregen": {"rho": 0.4, "beta": 0.1}}}, method="corregen-no-virtual")
    assert (ablated["rho"], ablated["beta"], ablated["batch_size"]) == (0, 0.1, 1024)


def test_an_entry_with_a_family_inherits_nothing():
    config = Configuration([{"extractors": {"vit": {"family": "timm", "model": "m"}, "bert": {"revision": "abc"}}}])
    assert config.extractor("vit") == {"family": "timm", "model": "m"}
    assert (config.extractor("bert")["pooling"], config.extractor("bert")["revision"]) == ("mean", "abc")


def test_a_users_own_path_is_never_downloaded_over():
    assert Configuration([{"datasets": {"scene15": {"path": "typo"}}}]).dataset("scene15").download is None


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        ({"epoch": 3}, "unknown key 'epoch'; did you mean 'epochs'"),
        ({"epochs": 0}, "config epochs: should be greater than or equal to 1, not 0"),
        ({"epochs": "many"}, "config epochs: should be a valid integer"),
        ({"methods": ["coregen"]}, "unknown method 'coregen'; did you mean 'corregen'"),
        ({"noise": [{"mismatch": 50}]}, r"noise\.0\.mismatch: should be less than or equal to 1, not 50"),
        ({"noise": [0.5]}, "should be a mapping"),
        ({"settings": {"corregen": {"roh": 0.1}}}, "unknown setting 'roh'; did you mean 'rho'"),
        ({"settings": {"corregen": {"rho": 1.5}}}, r"settings\.corregen\.rho must be a number from 0 to below 1"),
        ({"datasets": {"digits": {"view": []}}}, r"datasets\.digits: unknown key 'view'; did you mean 'views'"),
        ({"noise": [{"corruption": -0.1}]}, r"noise\.0\.corruption: should be greater than or equal to 0"),
        ({"noise": [{"mismatch": float("nan")}]}, r"noise\.0\.mismatch"),
        ({"datasets": {"digits": {"encoding": "hex"}}}, "unknown encoding 'hex'"),
        ({"datasets": {"x": {"download": {"urls": "host/a.zip"}}}}, r"download\.urls\.0: .*https"),
        ({"extractors": {"x": {"family": "tim"}}}, "did you mean 'timm'"),
        ({"extractors": {"x": {"family": "timm"}}}, r"extractors\.x\.model: must be given"),
        ({"extractors": {"phog": {"pooling": "cls"}}}, "unknown phog setting 'pooling'"),
        ({"method_catalogue": {"x": {"like": "x"}}}, "needs an `estimator`"),
    ],
)
def test_wrong_values_are_named(layer, message):
    with pytest.raises(InputError, match=message):
        Configuration([layer])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("epochs: 3\nseeds: [0]\nepochs: null", "lines 1 and 3: 'epochs' is set twice"),
        ("datasets:\n  x: {path: a}\n  x: {path: b}", "lines 2 and 3: 'x' is set twice"),
        ("seeds: [0", "is not valid YAML"),
        ("# café\nepochs: 3", "byte 5: not text in UTF-8"),
        ("- epochs", "must hold `key: value` lines"),
        ("2024-01-01: 3", "unknown key '2024-01-01'"),
    ],
)
def test_a_faulty_file_is_refused(tmp_path, text, message):
    (tmp_path / "config").mkdir()
    (tmp_path / "config/config.yaml").write_text(text, encoding="cp1252")
    with pytest.raises(InputError, match=message):
        Configuration()


def test_a_file_replaced_with_its_size_and_time_kept_gets_a_new_digest(tmp_path):
    path, digests = tmp_path / "f", []
    for content in ("a", "b", "a"):
        (tmp_path / "new").write_text(content)
        os.utime(tmp_path / "new", (1, 1))
        (tmp_path / "new").replace(path)
        file_digest = FileDigests(tmp_path / "memo.json")
        digests.append(file_digest(path))
        file_digest.save()
    assert digests[0] == digests[2] != digests[1]


def test_what_the_snakefile_imports_is_light():
    code = "import corregen.pipeline.execution.wiring, sys; print({'torch', 'sklearn', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_summary_stands_beside_the_published_figure():
    rows = [
        ["1+0", "corregen", 0.2, 0.2, seed, on, acc, 1, 2, 3, 9]
        for seed, acc in enumerate([40, 44])
        for on in ("clean", "observed")
    ]
    metrics = metrics_table(rows)
    summary = tables.summarise(metrics, "scene15-paper", [])
    clean, observed = summary.to_dict("records")
    assert (clean["acc_mean"], clean["acc_std"], clean["published_acc"]) == (42, 2.83, 41.23)
    assert pd.isna(observed["published_acc"])
    assert tables.summarise(metrics, "scene15", [])["published_acc"].isna().all()
    text = tables.latex(summary, "my_set", ["50% of it"])
    for part in (r"42.00 $\pm$ 2.83", "41.23 / 41.43 / 25.05 & CorreGen, Table 2", r"my\_set", r"50\% of it"):
        assert part in text


def test_text_is_not_left_as_a_formula(tmp_path):
    write_csv(tmp_path / "t.csv", pd.DataFrame({"id": ["=1+1", "@x", "-a", "-1", "007"]}))
    assert (tmp_path / "t.csv").read_text().split() == ["id", "'=1+1", "'@x", "'-a", "-1", "007"]
