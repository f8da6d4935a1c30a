"""`corregen.cluster` and `corregen.load`, as they are used from a notebook."""

import doctest
import inspect
import json
import logging
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import REPOSITORY, save_pairs

import corregen
from corregen import cluster
from extractors import create

SWAPPED = range(0, 45, 10)
CHEAP = {"views": ["phog-40", "tfidf"], "clusters": 3, "method": "pair-mixture"}


def frame_of(folder, count=45, swapped=SWAPPED, first=0):
    """Its ids are an index and look like formulas, and its images are Path objects."""
    frame = pd.DataFrame(save_pairs(folder, count, swapped, first), columns=["id", "pic", "blurb", 7])
    return frame.assign(id="=" + frame["id"], pic=frame["pic"].map(Path)).set_index("id")


def surroundings():
    log = logging.getLogger("corregen")
    return dict(os.environ), list(sys.path), log.level, log.propagate, list(log.handlers), logging.raiseExceptions


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebook")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(logging.getLogger("corregen"), "level", logging.ERROR)
        patch.setattr(logging.getLogger("corregen"), "propagate", True)
        frame, before = frame_of(folder), surroundings()
        with ThreadPoolExecutor(1) as pool:  # as a web server would call it
            run = pool.submit(cluster, frame[::-1], **CHEAP).result()
        return folder, run, before, surroundings()


def test_a_dataframe_gives_the_rows_the_suspects_and_the_summary(done):
    folder, run, *_ = done
    assert run.rows["id"].tolist() == [f"={number:03}" for number in range(45)]
    assert run.rows["cluster"].tolist() == run.rows["cluster"][:3].tolist() * 15
    assert sorted(run.suspects["id"]) == [f"={number:03}" for number in SWAPPED]
    assert run.summary == json.loads((folder / "dataframe-clusters/run.json").read_text())
    assert "45 pairs: 40 to export.\nLeft out: 5 flagged" in repr(run)


def test_a_call_leaves_the_process_as_it_was(done):
    assert done[2] == done[3]


def test_a_moved_project_loads_with_its_vectors_in_the_order_of_the_rows(done, here, tmp_path):
    moved = shutil.copytree(done[0], tmp_path / "moved")
    run = corregen.load(moved / "dataframe-clusters")
    pd.testing.assert_frame_equal(run.rows, done[1].rows)
    np.testing.assert_allclose(
        run.vectors[0][[3, 20]], create("phog-40")([moved / f"my images/{n}.png" for n in (3, 20)])
    )
    assert corregen.load_model(run.folder).predict(run.vectors).tolist() == run.rows["cluster"].tolist()


def test_a_run_checks_new_rows(done, here, tmp_path):
    new = frame_of(tmp_path / "new", 4, swapped=[47], first=45)
    new.loc["gone"] = ["gone.png", "miso soup", ""]
    checked = done[1].predict(new, image_dir="new").set_index("id")
    assert checked["cluster"][:3].tolist() == done[1].rows["cluster"][:3].tolist()
    assert checked["reason"].dropna().index.tolist() == ["=047", "gone"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["new"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"clusters": 0}, "`clusters`: should be greater than or equal to 1"),
        ({"threshold": 2}, "`threshold` must be a number from 0 to 1"),
        ({"views": "phog"}, "`views`: two or more"),
        ({"text_column": "nope"}, "the DataFrame has no column 'nope'"),
        ({"image_dir": "my images"}, "0.png; set `image_dir` to"),
        ({"out": "."}, "choose another `out`"),
        ({"data": [np.ones((3, 2))] * 2}, "arrays go to an estimator"),
        ({"data": "absent.csv"}, "there is no absent.csv"),
    ],
)
def test_a_mistake_is_a_value_error_that_names_the_argument(here, tmp_path, arguments, message):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(ValueError, match=re.escape(message)) as caught:
        corregen.cluster(**{"data": frame_of(tmp_path, 6), **CHEAP, **arguments})
    assert "--" not in str(caught.value)


def test_an_edited_config_is_read_again(here, tmp_path):
    (tmp_path / "config").mkdir()
    for name in ("first", "second"):
        (tmp_path / "config/config.yaml").write_text(f"final_method: {name}")
        with pytest.raises(ValueError, match=f"unknown method '{name}'"):
            corregen.cluster(frame_of(tmp_path, 3))


@pytest.mark.parametrize("name", corregen.__all__)
def test_every_public_name_has_an_example_that_runs(here, name):
    public = getattr(corregen, name)
    assert re.search(r"^(Parameters|Attributes)\n-+$", inspect.getdoc(public), re.MULTILINE)
    example = doctest.DocTestParser().get_doctest(public.__doc__, {}, name, None, None)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert (failed, attempted > 0) == (0, True)


def test_editors_see_every_public_name_and_importing_loads_no_torch():
    source = (REPOSITORY / "corregen/__init__.py").read_text()
    typed = re.findall(r"from corregen\.(\S+) import \w+ as (\w+)", source)
    assert {name: home for home, name in typed} == corregen._HOMES
    code = "import corregen, sys; corregen.cluster, corregen.load_model; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
