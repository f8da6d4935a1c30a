"""Tags, from the option to the page. The prompts' embeddings are made up: each is that of one of the images."""

import json
import re
import shlex
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from support import save_pairs

import corregen
from corregen.curate.inputs import prompts
from corregen.pipeline.settings.config import Configuration

CLUSTER = "cluster crawl.csv --out out --views phog-40,tfidf --method kmeans --clusters 3"


@pytest.fixture
def images(here, tmp_path, monkeypatch):
    """The images' embeddings. The prompt "like row 4" has that of row 4."""
    rows = pd.DataFrame(save_pairs(tmp_path, 30), columns=["id", "image", "text", "kind"])
    rows.loc[29, "image"] = "missing.png"
    rows.to_csv("crawl.csv", index=False)
    embeddings = corregen.cluster("crawl.csv", 3, "phog-40,tfidf", "out", method="kmeans").vectors[0]
    monkeypatch.setattr(prompts, "joint_text_extractor", lambda data: (0, {"family": "tfidf"}))
    monkeypatch.setattr(prompts, "embed_texts", lambda _, texts: embeddings[[int(text.split()[2]) for text in texts]])
    return embeddings[:29] / np.linalg.norm(embeddings[:29], axis=1, keepdims=True)


def scores(folder):
    return pd.read_parquet(f"{folder}/rows.parquet").filter(regex="^(one|two)_score$")


def test_tags_are_cosines_that_the_folder_and_the_model_remember(here, images, monkeypatch):
    said = here(CLUSTER, "--tag", "one=like row 1 , a=b", "--tag", "two=like row 2")
    assert "Fitting" not in said
    found = scores("out")
    np.testing.assert_allclose(found[:29], images @ images[[1, 2]].T, atol=1e-4)
    assert found.loc[29].isna().all()
    assert json.loads(Path("out/run.json").read_text())["tags"] == {"one": "like row 1 , a=b", "two": "like row 2"}

    with monkeypatch.context() as patch:
        patch.setattr(prompts, "embed_texts", None)
        assert "remembers" in here("cluster crawl.csv --out out")
        assert scores("out").equals(found)
        pd.read_csv("crawl.csv")[5:6].to_csv("new.csv", index=False)
        assert corregen.load("out").predict("new.csv")["two_score"].tolist() == [found["two_score"][5]]

    assert "'two=like row 2', which no longer applies" in here(CLUSTER, "--tag", "one=like row 3")
    assert scores("out").idxmax().to_dict() == {"one_score": 3}
    here(f"{CLUSTER} --forget tag")
    assert scores("out").columns.empty


def test_the_pages_condition_leaves_out_the_images_that_it_counts(here, images, browser):
    here(CLUSTER, "--tag", "one=like row 1 </script><b>")
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.goto(Path("out/report.html").absolute().as_uri())
        page.fill(".tag input", "9")
        page.reload()
        assert page.inner_text(".tag h3 small") == "like row 1 </script><b>"
        n_above = int(re.search(r"(\d+) of 29 images", page.inner_text(".tag [role=status]"))[1])
        shown = [float(text) for text in page.locator(".tag li small").all_text_contents()]
        condition = shlex.split(page.inner_text(".tag code"))
    assert n_above == 10
    assert shown == scores("out")["one_score"].nlargest(16)[4:].tolist()
    here("export out --to clean.csv", *condition)
    assert len(pd.read_csv("clean.csv")) == 29 - n_above


@pytest.mark.parametrize(
    ("tags", "message"),
    [
        (["watermark"], "is no NAME=PROMPT"),
        (["watermark= "], "is no NAME=PROMPT"),
        (["my tag=a logo"], "cannot name a column"),
        (["Blurry=a blurred photo"], "is taken by a check"),
        (["logo=a logo", "Logo=a brand"], "is given twice"),
        (["logo=a logo"], "is known to share a space"),
    ],
)
def test_a_bad_tag_is_refused_before_any_embedding(here, tmp_path, tags, message):
    pd.DataFrame(save_pairs(tmp_path, 4), columns=["id", "image", "text", "kind"]).to_csv("crawl.csv", index=False)
    assert message in here(CLUSTER, *(word for tag in tags for word in ("--tag", tag)), status=1)
    assert not list(tmp_path.glob("cache/*/features"))


@pytest.mark.parametrize(
    ("views", "expected"), [(["dinov2", "siglip"], (1, "siglip-text")), (["siglip2-fast", "vit"], (0, "siglip2-text"))]
)
def test_the_text_model_is_that_of_an_image_view(views, expected):
    config = Configuration()
    recipes = {view: SimpleNamespace(extractor=config.extractor(view)) for view in views}
    data = SimpleNamespace(recipes=recipes, config=config, survey=SimpleNamespace(views=views), kinds=["image"] * 2)
    assert prompts.joint_text_extractor(data) == (expected[0], config.extractor(expected[1]))
