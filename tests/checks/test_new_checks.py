"""The manual's page on adding a check, run as it is written."""

import json
import re
import shlex
import sys
from pathlib import Path

import pandas as pd
import pytest
from support import REPOSITORY, save_pairs

from corregen.checks.screen import Checks
from corregen.errors import InputError
from corregen.pipeline.settings.config import Configuration

PAGE = (REPOSITORY / "docs/new-checks.md").read_text()
CODE = "\n\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL))
ADDING, CHANGING = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)
COMMANDS = re.findall(r"^corregen (.*)$", PAGE, re.MULTILINE)
FLAGS = ["--views", "phog-40,tfidf", "--method", "pair-mixture", "--clusters", "3"]


@pytest.fixture
def crawl(here, tmp_path, monkeypatch):
    rows = pd.DataFrame(save_pairs(tmp_path, 45), columns=["id", "image", "text", "kind"])
    rows.loc[3, "text"] = rows["text"][3].upper()
    rows.loc[4, "text"] = rows["text"][4].upper()[:-5] + rows["text"][4][-5:]
    rows.to_csv("crawl.csv", index=False)
    Path("mychecks.py").write_text(CODE)
    configure(ADDING)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield rows
    sys.modules.pop("mychecks", None)


def configure(text):
    Path("config").mkdir(exist_ok=True)
    Path("config/config.yaml").write_text(text)


def marked(issue, folder="crawl-clusters"):
    rows = pd.read_parquet(f"{folder}/rows.parquet")
    return rows.index[rows["issues"].str.contains(issue, na=False)].tolist()


def test_a_users_check_marks_rows_and_follows_its_thresholds_and_code(here, crawl):
    cluster, export = map(shlex.split, COMMANDS)
    assert "2 shouting" in here("", *cluster, *FLAGS)
    rows = pd.read_parquet("crawl-clusters/rows.parquet")
    assert marked("shouting") == [3, 4]
    assert rows["exported"][[3, 4]].all()
    assert "The caption is written in capitals" in Path("crawl-clusters/report.html").read_text()
    here("", *export)
    assert len(pd.read_csv("quiet.csv")) == rows["exported"].sum() - 2

    configure(CHANGING)
    here("", *cluster, *FLAGS)
    assert marked("shouting") == [3]

    Path("mychecks.py").write_text(CODE.replace("scores > self.max_share", "scores > 2 * self.max_share"))
    del sys.modules["mychecks"]
    here("", *cluster, *FLAGS)
    assert marked("shouting") == []
    assert json.loads(Path("crawl-clusters/run.json").read_text())["issues"]["shouting"] == 0


def test_predict_judges_one_row_by_what_was_learnt_and_names_a_check_that_it_lacks(here, crawl):
    configure('checks: {long_caption: {check: "mychecks:LongCaption"}}')
    here("cluster crawl.csv", *FLAGS)
    crawl[:1].assign(text=" ".join([crawl["text"][0]] * 9)).to_csv("new.csv", index=False)
    here("predict crawl-clusters new.csv --out new/")
    assert marked("long_caption", "new") == [0]
    configure("")
    assert "the check long_caption, which was not applied" in here("predict crawl-clusters new.csv --out other/")


def test_the_workflow_applies_it_and_plans_again_only_what_a_change_reaches(checkout):
    rows = pd.DataFrame(save_pairs(checkout.root, 24), columns=["id", "image", "text", "kind"])
    rows.loc[3, "text"] = rows["text"][3].upper()
    rows.to_csv(checkout.root / "pairs.csv", index=False)
    module = checkout.root / "mychecks.py"
    module.write_text(CODE)
    entry = {"path": "pairs.csv", "views": ["phog-40", "tfidf"], "clusters": 3}
    shouting = {"check": "mychecks:Shouting"}
    checkout.configure(datasets={"mine": entry}, methods="kmeans", final_method="kmeans", checks={"shouting": shouting})
    run = "snakemake --cores 1 results/mine/"
    checkout.jobs(run)
    assert marked("shouting", checkout.root / "results/mine") == [3]

    module.write_text(CODE.replace("0.7", "0.8"))
    planned = checkout.jobs(f"{run} --dry-run")
    assert "aggregate" in planned and "train" not in planned
    checkout.configure(checks={"blank": {"max_noise": 2}})
    assert "train" in checkout.jobs(f"{run} --dry-run")


@pytest.mark.parametrize(
    ("checks", "message"),
    [
        ({"tiny": {"min_sid": 3}}, "did you mean 'min_side'"),
        ({"tiny": {"min_side": "big"}}, "checks.tiny.min_side: should be a valid integer"),
        ({"tinny": {"min_side": 3}}, "there is no such check"),
        ({"mine": {"check": "nowhere:Mine"}}, "cannot find the module 'nowhere'"),
        ({"mine": {"check": "json:JSONDecoder"}}, "no class JSONDecoder built on corregen.Check"),
        ({"mine": {"check": "corregen:Check"}}, "must define judge"),
        ({"small": {"check": "corregen.checks.quality.tiny:Tiny"}}, "the reason code 'tiny' is taken"),
        ({"pair": {"check": "corregen.checks.quality.tiny:Tiny"}}, "the name is taken"),
        ({"blank": {"enabled": False}}, "always runs before the fit"),
    ],
)
def test_a_bad_entry_is_named(checks, message):
    with pytest.raises(InputError, match=message):
        Checks(Configuration([{"checks": checks}]).values.checks)
