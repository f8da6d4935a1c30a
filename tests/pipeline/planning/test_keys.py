"""What a job's key and its folder's name follow."""

import ast
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from support import blobs

from corregen.errors import InputError
from corregen.io.digests import digest
from corregen.pipeline.planning import jobs
from corregen.pipeline.planning.keys import code_digest, source_file
from corregen.pipeline.planning.plan import Plan
from corregen.pipeline.settings.config import Configuration
from corregen.pipeline.settings.host import host_of


def forget():
    """As in a new process."""
    for value in [*vars(code_digest).values(), jobs._folder_names]:
        if hasattr(value, "cache_clear"):
            value.cache_clear()


def key_of(folder, files, monkeypatch):
    for name, code in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(code)
    monkeypatch.chdir(folder)
    forget()
    return code_digest.code_digest("mine")


@pytest.mark.parametrize(
    ("line", "helper", "others"),
    [
        ("import my_losses", "my_losses.py", {}),
        ("def f():\n    from my_losses import loss", "my_losses.py", {}),
        ("import middle", "my_losses.py", {"middle.py": "from my_losses import *"}),
        ("from lib import losses", "lib/losses.py", {}),
        ("import lib.losses", "lib/__init__.py", {"lib/losses.py": ""}),
        ("import lib.losses", "lib/deep.py", {"lib/losses.py": "from . import deep"}),
        ("import importlib\nimportlib.import_module('my_losses')", "my_losses.py", {}),
    ],
)
def test_a_key_follows_the_users_helpers_but_not_their_comments_or_folder(tmp_path, monkeypatch, line, helper, others):
    def key(folder, code):
        return key_of(tmp_path / folder, {"mine.py": line, helper: code, **others}, monkeypatch)

    assert key("a", "WEIGHT = 1") == key("b", '"""Doc."""\nWEIGHT = (1)  # why') != key("a", "WEIGHT = 2")


@pytest.mark.parametrize("package", ["mine", "corregen.mine"])
@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ('y = einsum("ij, jk->ik", a, b)', 'y = einsum("ij, kj->ik", a, b)', False),
        ('y = rows.query(f"trust > {least} and flagged")', 'y = rows.query(f"trust < {least} and flagged")', False),
        ("y = logits.info(1)", "y = logits.info(2)", False),
        ('raise KeyError("no such row")', 'raise StopIteration("no such row")', False),
        ('raise KeyError("no such row")', 'raise KeyError(f"row {row} is missing")', True),
        ('log.info("halfway there")', 'log.info("half done")', True),
    ],
)
def test_only_messages_are_left_out_of_a_key(tmp_path, package, one, other, is_same):
    digests = []
    for number, code in enumerate([one, other]):
        (path := tmp_path / f"{number}.py").write_text(code)
        digests.append(source_file.read_source(path, package).logic)
    assert (digests[0] == digests[1]) == is_same


def test_a_helper_elsewhere_on_the_path_counts_and_a_library_does_not(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path / "lab"), str(tmp_path / "work/.venv/site-packages")])

    def key(helper, library):
        files = {"../lab/shared_losses.py": helper, ".venv/site-packages/installed.py": library}
        (tmp_path / "work").mkdir(exist_ok=True)
        return key_of(tmp_path / "work", {"mine.py": "import installed, shared_losses", **files}, monkeypatch)

    assert key("A = 1", "B = 1") == key("A = 1", "B = 2") != key("A = 2", "B = 2")


def test_an_import_that_is_only_for_types_does_not_count(tmp_path, monkeypatch):
    line = "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    import shapes"
    keys = [key_of(tmp_path, {"mine.py": line, "shapes.py": code}, monkeypatch) for code in ("A = 1", "A = 2")]
    assert keys[0] == keys[1]


def test_a_syntax_error_in_a_helper_is_named(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"my_losses\.py, line 2"):
        key_of(tmp_path, {"mine.py": "import my_losses", "my_losses.py": "\ndef f(:"}, monkeypatch)


def test_the_outline_of_code_is_the_same_in_every_python():
    """`ast.dump` gives this another text in each of Python 3.11, 3.12 and 3.13."""
    code = "class A:\n    def f(self, x=None):\n        return f'{x:{self.n}} é' 'b'"
    assert digest(source_file.outline(ast.parse(code))) == "26fb8e1a70e4cfc8"


def planned(**keys):
    forget()
    config = Configuration([{"datasets": {"v": {"path": "v.npz"}}, "final_method": keys["methods"][0], **keys}])
    return Plan(config, host_of(config), "v", None)


def titles(plan, stage):
    return [job.folder.name.partition("-mr0")[0] for job in plan.stage(stage)]


def test_folders_carry_the_catalogues_name_and_the_swept_values(here):
    np.savez("v.npz", *blobs(30)[0])
    sweep = {"method": "corregen", "settings": {"rho": [0.1], "guide_m": [2]}}
    plan = planned(methods=["candy", "candy-no-mining"], sweeps=[sweep])
    assert titles(plan, "train") == ["candy", "candy-no-mining", "corregen_guide_m=2_rho=0.1"]


def test_one_training_serves_every_name_that_asks_for_it(here):
    np.savez("v.npz", *blobs(30)[0])
    both = planned(methods=["divide", "divide-own-readout"])
    assert (titles(both, "train"), titles(both, "readout")) == (["divide"], ["divide", "divide-own-readout"])
    both.stage("train")[0].folder.mkdir(parents=True)
    alone = planned(methods=["divide-own-readout"])
    assert alone.stage("train")[0].folder == both.stage("train")[0].folder
    assert alone.stage("readout")[0].folder == both.stage("readout")[1].folder


OWN_CLASS = {"own": {"estimator": "own:Own", "like": "infonce", "settings": {"sharpness": 2}}}


@pytest.mark.parametrize(
    "keys",
    [
        {"methods": ["own"], "method_catalogue": OWN_CLASS, "epochs": 1},
        {"methods": ["plain"], "method_catalogue": {"plain": {"estimator": "own:Own"}}, "epochs": 3},
        {
            "methods": ["plain"],
            "method_catalogue": {"plain": {"estimator": "own:Own"}},
            "datasets": {"v": {"epochs": 7}},
            "epochs": None,
        },
        {"methods": ["corregen", "corregen-no-guide"], "settings": {"corregen": {"rho": 0.3}}, "epochs": None},
        {"methods": ["roll-clean"], "settings": {"roll": {"epochs": 9}}, "precision": "bfloat16"},
        {"methods": ["sharp"], "method_catalogue": {"sharp": {"like": "candy", "settings": {"bandwidth": 1}}}},
        {"methods": ["kmeans"], "sweeps": [{"method": "corregen", "settings": {"rho": [0.1]}}], "compare_to": None},
        {"figures": ["curves"], "flag_worst": None, "datasets": {"v": {"like": "scene15-paper", "epochs": 7}}},
    ],
)
def test_a_results_folders_config_plans_nothing_new(here, keys):
    """Also in a working folder whose own config says something else."""
    np.savez("v.npz", *blobs(30)[0])
    Path("own.py").write_text("class Own: ...")
    Path("config").mkdir()
    Path("config/config.yaml").write_text(
        "{datasets: {v: {path: v.npz}}, epochs: 5, flag_worst: 0.1, settings: {corregen: {rho: 0.1}}}"
    )

    def report_of(layer):
        config = Configuration([layer])
        return Plan(config, host_of(config), "v", None).report.spec

    first = report_of(keys)
    assert report_of(yaml.safe_load(yaml.safe_dump(first.config))) == first


def test_downloads_of_format_version_1_are_found(here):
    config = Configuration([{"data_dir": "none"}])
    assert Plan(config, host_of(config), "food101", None).source.folder == Path("cache/food101/source/f15cfbb6376c1b48")
