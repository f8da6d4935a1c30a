"""Correcting values in a browser, from the report's file and from the review's server."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pages import MARKUP, overflow, picture_widths, save_into, texts
from pictures import photo
from serving import Server

import corregen
from corregen.curate.reviewing.server import Review

KINDS = np.array(["Cup", "Hat", MARKUP])
WRONG = [0, 1, 3, 4, 6, 7]
EMPTY = 9


@pytest.fixture(scope="module")
def clustered(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    random = np.random.default_rng(0)
    kinds = np.arange(90) % 3
    things = random.normal(size=(3, 24))[kinds] + random.normal(0, 0.5, (90, 24))
    frame = pd.DataFrame({"id": [f"p{row}" for row in range(90)], "image": [f"{row}.jpg" for row in range(90)]})
    frame = frame.assign(title=[f"thing {row}" for row in range(90)], kind=KINDS[kinds])
    frame.loc[WRONG, "kind"] = KINDS[1 - kinds[WRONG]]
    frame.loc[EMPTY, "kind"] = None
    frame.to_csv(folder / "shop.csv", index=False)
    for row in range(90):
        photo(row).resize((96, 72)).save(folder / f"{row}.jpg")
    for name in "ab":
        np.save(folder / name, things + random.normal(0, 0.1, things.shape))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        corregen.cluster("shop.csv", 3, out="out", vectors="a.npy,b.npy", method="pair-mixture", check="kind")
    return folder


@pytest.fixture(params=["file", "served"])
def page(request, clustered, here, tmp_path, browser):
    """The test fails if the page logs an error."""
    shutil.copytree(clustered, tmp_path, dirs_exist_ok=True)
    context = browser.new_context(viewport={"width": 1280, "height": 900})
    context.set_default_timeout(60_000)
    faults = []
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("console", lambda message: faults.append(message.text))
    page = context.new_page()
    if request.param == "file":
        page.goto((tmp_path / "out/report.html").as_uri())
        yield settled(page)
    else:
        review = Review(tmp_path / "out")
        with Server(review.app) as server:
            page.goto(f"http://localhost:{server.port}/{review.token}/")
            yield settled(page)
    context.close()
    assert not faults


def settled(page):
    page.wait_for_selector("body[aria-busy=false]", state="attached")
    return page


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        settled(page)


def exported_changes(page):
    """By id, the new value or text."""
    if page.url.startswith("file:") and page.is_enabled("#save"):
        save_into(Path("out"), page)
    corregen.load("out").export("clean.csv")
    path = Path("clean.csv.changes.csv")
    return pd.read_csv(path).set_index(["id", "column"])["after"].to_dict() if path.exists() else {}


def test_a_value_is_accepted_typed_or_confirmed_by_keys_and_the_title_stays(page):
    assert "6 of 89 values of kind look wrong" in page.inner_text(".lede")
    assert "look wrong (probably" not in page.inner_text(".lede")
    ids = texts(page, "#values .suspect .pair .id")
    assert sorted(ids[:6]) == [f"p{row}" for row in WRONG] and ids[6:] == [f"p{EMPTY}"]
    truth = [KINDS[int(name[1:]) % 3] for name in ids]
    assert texts(page, "#values .suggestion b") == truth
    assert texts(page, "#values .given")[6] == "empty"
    assert all(text.startswith("probability 9") for text in texts(page, "#values .suggestion small"))

    page.click("[data-start]")
    press(page, "f", "k", "e")
    page.keyboard.type("=dark, wide")
    press(page, "Enter", "f", "u", "ArrowRight", "d")
    assert "3 values set" in page.inner_text("#tally")
    assert exported_changes(page) == {(ids[0], "kind"): truth[0], (ids[2], "kind"): "'=dark, wide"}
    assert ids[4] not in pd.read_csv("clean.csv")["id"].tolist()

    # What was saved can be changed and withdrawn, also in a report that was written since.
    corregen.cluster("shop.csv", out="out")
    settled(page.reload() and page)
    first, _, third, *_ = page.locator("#values .suspect").all()
    assert third.locator(".outcome").inner_text() == "→ =dark, wide"
    first.locator("[data-value=clear]").click()
    third.locator("input").fill(MARKUP.lower())
    third.locator("[data-value=use]").click()
    assert exported_changes(settled(page)) == {(ids[2], "kind"): MARKUP}


def test_all_above_a_level_are_accepted_in_one_step_that_spares_decisions(page):
    page.locator("#values .suspect[data-row='0'] [data-value=confirm]").click()
    page.select_option(".checked select", "0.8")
    page.click("[data-accept-all]")
    assert "Accepted 6 suggestions" in settled(page).inner_text("#message")
    assert exported_changes(page) == {(f"p{row}", "kind"): KINDS[row % 3] for row in [*WRONG[1:], EMPTY]}
    page.click("#undo")
    assert exported_changes(settled(page)) == {}


def test_each_class_shows_its_health_and_its_rows(page):
    health = [texts(line, "td")[:5] for line in page.locator(".health tbody tr").all()]
    assert [line[:3] for line in health] == [["Hat", "30", "3"], ["Cup", "29", "3"], [health[2][0], "30", "0"]]
    assert [line[4] for line in health] == ["Cup", "Hat", ""]
    assert "Hat and Cup: 3 rows of the first" in " ".join(page.inner_text(".overlaps").split())
    assert len(picture_widths(page, ".health .thumbnail")) == 9
    page.click("[data-class=Cup]")
    assert sorted(texts(settled(page), "#values .suspect .pair .id")) == ["p1", "p4", "p7"]
    page.set_viewport_size({"width": 360, "height": 700})
    assert overflow(page) == 0
