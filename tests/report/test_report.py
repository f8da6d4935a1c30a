"""report.html, opened in headless Chromium."""

import json
import os
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from pages import (
    MARKUP,
    dot_places,
    figures,
    is_clear_of_the_bars,
    made_up,
    overflow,
    picture_widths,
    save_into,
    saved,
    sections,
    shown_clusters,
    texts,
    written,
)
from PIL import Image
from support import TOPICS, blobs, save_pairs, save_stripes

import corregen
from corregen.checks.issues import JUNK, shipped_reasons
from corregen.cli import main
from corregen.curate.reviewing import word_search
from corregen.pipeline.settings.schema import FIGURES
from corregen.report import atlas, cards, content, selection
from corregen.rows.decisions import Decision, read_cluster_names
from extractors.sources.sample import Sample

SWAPPED = range(0, 90, 7)


@pytest.fixture(scope="module")
def tab(browser):
    """One page for all the tests, since each new one starts a process. Its faults are gathered in a list."""
    context, faults = browser.new_context(offline=True, has_touch=True, reduced_motion="reduce"), []
    context.set_default_timeout(20_000)
    context.on("console", lambda message: faults.append(message.text))
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("request", lambda request: request.url.endswith("/report.html") or faults.append(request.url))
    return context.new_page(), faults


@pytest.fixture
def visit(tab):
    """Opens a page offline. The test fails if that logs an error or asks for any other file."""
    page, faults = tab
    faults.clear()

    def open_page(folder, width=1280):
        page.set_viewport_size({"width": width, "height": 800})
        page.goto((folder / "report.html").as_uri())
        return page

    yield open_page
    page.evaluate("localStorage.clear(), sessionStorage.clear()")
    page.goto("about:blank")
    assert not faults


def cluster(given, flags):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(given.parent)
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        result = CliRunner().invoke(main, ["cluster", given.name, "--out", "out", *flags.split()])
    assert result.exit_code == 0, result.output
    return given.parent / "out"


@pytest.fixture(scope="module")
def crawl(tmp_path_factory):
    """The results for images with texts and labels: some swapped, one broken, one copied and two under junk."""
    folder = tmp_path_factory.mktemp("crawl")
    rows = pd.DataFrame(save_pairs(folder, 90, SWAPPED), columns=["id", "image", "text", "kind"])
    rows.loc[[1, 2], "text"] = "IMG_0001.JPG", "Click to enlarge"
    rows.loc[90] = ["999", *rows.loc[5][1:]]
    rows.to_csv(folder / "pairs.csv", index=False)
    (folder / "my images/4.png").write_text("<html>")
    return cluster(folder / "pairs.csv", "--views phog-40,tfidf --method pair-mixture --labels kind --clusters 3")


@pytest.fixture
def small(tmp_path):
    """Twelve pairs of which three are flagged."""
    samples = [Sample(f"id{row}", f"shots/file{row}.png", f"text number{row}") for row in range(12)]
    samples[1] = Sample("=1+1", "a.png", '@home, "quoted"\n  é and a second line')
    return written(tmp_path, made_up(samples, n_flagged=3))


def test_the_figures_agree_with_the_run(crawl, visit):
    page, run = visit(crawl), json.loads((crawl / "run.json").read_text())
    assert figures(page) == {
        "Pairs": "90",
        "To export": str(run["n_kept"] - 1),
        "Flagged": str(run["n_flagged"]),
        "Wrong pairs": f"{run['mismatch_rate']:.1%}",
        "Clusters": "3",
        "Accuracy": f"{run['acc']:.1f}%",
    }
    assert texts(page, ".final td")[:2] == ["pair-mixture", f"{run['acc']:.2f}"]
    assert "no labels" not in page.inner_text("#scores")
    assert "The flagged share differs from the estimate" in page.inner_text("header")
    assert texts(page, ".reasons li") == [f"1 {pd.read_csv(crawl / 'skipped.csv')['reason'][0]}"]
    for kind, count in (("flagged", run["n_flagged"] - 2), ("kept", run["n_kept"])):
        assert sum(int(title.split()[0]) for title in texts(page, f".histogram .{kind} title")) == count
    assert page.locator(".atlas circle").count() == 90
    assert page.locator(".atlas circle.flagged").count() == run["n_flagged"]


def test_a_card_shows_its_own_cluster_and_leads_to_its_pairs(crawl, visit):
    page, rows = visit(crawl), pd.read_csv(crawl / "clusters.csv", dtype=str)
    assert picture_widths(page, ".card .thumbnail") == [32] * 18
    for number, members in rows.groupby("cluster"):
        card, topic = page.locator(f".card[data-cluster='{number}']"), TOPICS[int(members["label"].mode()[0][-1])]
        assert f"{len(members)} pairs" in card.inner_text()
        assert texts(card, ".chip") == [f"{number} · {members['cluster_name'].iloc[0]}"]
        assert set(" ".join(texts(card, ".words span")).split()) <= set(topic.split())
        shown = card.locator(".thumbnail").evaluate_all("all => all.map(picture => picture.title)")
        assert set(shown) <= set(members["id"][members["pair_trust"].astype(float) >= 0.5])
    card.locator(".thumbnail").first.click()
    assert page.inner_text("dialog .pair .id") == f"id {shown[0]}"
    page.click("#close")
    link = card.locator("a", has_text="flagged")
    count = int(link.inner_text().split()[0])
    link.click()
    assert page.locator("#suspects .is-flagged").count() == count
    assert shown_clusters(page) == {number}
    assert 0 < page.locator("#suspects h2").bounding_box()["y"] < 400


def test_suspects_come_worst_first_with_their_partners(crawl, visit):
    page, suspects = visit(crawl), pd.read_csv(crawl / "suspect_pairs.csv", dtype=str)[2:]
    page.click("#suspects .pager button")
    assert texts(page, "#suspects .is-flagged .pair .id") == [f"id {name}" for name in suspects["id"]]
    assert texts(page, "#suspects .is-flagged .pair .text") == suspects["text"].tolist()
    assert texts(page, "#suspects .is-flagged .partner .text") == suspects["suggested_text"].dropna().tolist() != []
    assert page.locator("#suspects .suspect:not(.is-flagged)").count() == 24 - len(suspects)
    photo, text = (page.locator(f".pair .{part}").first.bounding_box() for part in ("thumbnail", "text"))
    assert photo["x"] + photo["width"] <= text["x"] and text["y"] < photo["y"] + photo["height"]


def test_junk_and_copies_have_a_section(crawl, visit):
    page = visit(crawl)
    page.click("[data-issue=boilerplate]")
    assert texts(page, "#junk .pair .text") == ["IMG_0001.JPG", "Click to enlarge"]
    assert texts(page, "#junk .reason")[0] == "The text is a file name or an address."
    page.click("[data-issue=duplicate]")
    assert texts(page, "#junk .id") == ["id 999", "id 005"]


def test_filters_page_and_survive_a_reload(crawl, visit):
    page = visit(crawl)
    assert page.locator("#browse li").count() == 24
    page.press("#browse .pager button", "Enter")
    assert page.locator("#browse li").count() == 72
    assert page.locator("#browse li").nth(24).evaluate("tile => tile === document.activeElement")
    page.click(".card[data-cluster='2'] .chip")
    assert shown_clusters(page) == {"2"}
    page.select_option("#cluster", "1")
    page.reload()
    assert shown_clusters(page) == {"1"}
    size = (pd.read_csv(crawl / "clusters.csv")["cluster"] == 1).sum()
    assert page.locator(".atlas circle:not(.dim)").count() == size
    page.click("#clear")
    page.fill("#search", "TÓFU miso")
    page.reload()
    assert {"tofu" in text and "miso" in text for text in texts(page, "#browse .text")} == {True}
    page.fill("#search", ".*")
    assert not shown_clusters(page)
    assert page.inner_text("#found") == "Nothing matches."


def test_search_reads_a_pairs_own_words_in_full(tmp_path, visit):
    long = "filler " * 300 + "needle"
    samples = [Sample(f"id{row}", f"shots/file{row}x.png", f"text number{row}x") for row in range(9)]
    samples[5] = samples[5]._replace(text=long)
    page = visit(written(tmp_path, made_up(samples, skipped=[("lost7", "unreadable")])))
    found = {}
    for words in ("needle", "fits", "number1x", "file8x", "lost7"):
        page.fill("#search", words)
        found[words] = texts(page, "#found a")
    assert found == {
        "needle": ["1 suspect", "1 pair"],
        "fits": [],
        "number1x": ["1 suspect", "1 pair"],  # and not the suspect to which that text is suggested
        "file8x": ["1 suspect", "1 pair"],
        "lost7": ["1 skipped row"],
    }
    page.fill("#search", "id5")
    page.click("#found a[href='#browse']")
    assert page.locator("#browse li").bounding_box()["y"] < 800
    page.click("#browse li .text")
    assert (page.inner_text("dialog .pair .text"), page.inner_text("dialog .trust")) == (long, "trust 0.767")


def test_typing_does_not_move_the_page(crawl, visit):
    page = visit(crawl)
    page.click("nav a[href='#map']")
    before = page.locator("#map").bounding_box()["y"]
    page.focus("#search")
    for key in "tofu":
        page.keyboard.press(key)
        assert page.locator("#map").bounding_box()["y"] == pytest.approx(before, abs=1.5)


def test_pointing_at_the_map_shows_the_pair(crawl, visit):
    page, ids = visit(crawl), pd.read_parquet(crawl / "rows.parquet")["id"]
    places = dot_places(page)
    points = np.array(list(places.values()))
    row = list(places)[np.sort(np.linalg.norm(points - points[:, None], axis=2))[:, 1].argmax()]
    page.mouse.move(*places[row])
    assert page.inner_text("#preview .id").removeprefix("id ") == ids[row]


def test_it_works_on_a_phone(crawl, visit):
    page = visit(crawl, width=320)
    assert overflow(page) == 0
    assert page.locator(".pair .text").first.bounding_box()["width"] > 120
    points = np.array(list(dot_places(page).values()))
    hit = page.evaluate("all => all.map(([x, y]) => !!document.elementFromPoint(x, y).closest('svg'))", points.tolist())
    assert page.locator(".place.shown").count() and all(hit)
    page.touchscreen.tap(*points[0])
    page.wait_for_selector("dialog .suspect")
    page.tap("#close")
    assert not page.is_visible("dialog") and not page.is_visible("#preview")


def test_badges_are_whole_and_every_issue_is_explained_on_a_phone(tmp_path, visit):
    marking = [code for code, reason in shipped_reasons().items() if reason.issue not in JUNK]
    codes = {f"{code}_code": pd.Series({0: code, 5: code}) for code in marking}
    page = visit(written(tmp_path, made_up([Sample(str(row), text="a text") for row in range(9)], **codes)), width=390)
    page.fill("#search", "text")
    badges = page.locator(".issues span, .trust").evaluate_all(
        "all => all.map((badge) => [badge.offsetHeight, badge.scrollWidth - badge.clientWidth])"
    )
    assert len(badges) > 30 and all(height < 25 and not cut for height, cut in badges)
    assert page.locator("#search").bounding_box()["width"] > 200 and overflow(page) == 0
    assert "A value that does not fit" not in page.inner_text(".kinds")


def test_review_by_keys(small, visit):
    page = visit(small)
    page.evaluate("document.querySelector('#start').click()")
    for key in ("f", "d", "k", "u", "ArrowRight", "e"):
        page.keyboard.press(key)
    page.keyboard.insert_text("-a kind, of fix")
    page.keyboard.press("k")
    page.keyboard.press("Enter")
    page.reload()
    assert page.inner_text("#tally") == "1 dropped, 2 fixed · decisions not saved yet"
    assert saved(page) == [
        ["id0", "fix", '\'@home, "quoted"\n  é and a second line'],
        ["'=1+1", "drop", ""],
        ["id3", "fix", "'-a kind, of fixk"],
    ]
    # The first file may be in the folder by now, so the second must take that line back.
    page.click("#undo")
    assert saved(page)[2] == ["id3", "clear", ""]


def test_a_cluster_is_dropped_restored_and_renamed_by_mouse(small, visit):
    page = visit(small)
    page.click("#suspects [data-row='0'] [data-do=keep]")
    page.click("#suspects [data-row='3'] [data-do=drop]")
    page.dblclick(".card[data-cluster='0'] [data-drop]")
    assert page.inner_text("#tally").startswith("1 kept, 3 dropped")
    page.reload()
    page.click(".card[data-cluster='0'] [data-drop]")
    assert saved(page) == [["id0", "keep", ""], ["id3", "drop", ""]]
    assert (
        page.inner_text(".reason")
        == "The partner belongs to another cluster: the image fits “topic a”, and the text fits “topic b”."
    )
    page.click(".card[data-cluster='1'] [data-rename]")
    page.keyboard.insert_text(MARKUP)
    page.keyboard.press("Enter")
    page.reload()
    assert (
        page.inner_text(".reason")
        == f"The partner belongs to another cluster: the image fits “topic a”, and the text fits “{MARKUP}”."
    )
    (small / "cluster_names.csv").write_text("cluster,name\n2,shoes\n")
    save_into(small, page, "#save-names")
    assert read_cluster_names(small) == {1: MARKUP, 2: "shoes"}


def test_a_decision_on_all_results_spares_her_own(tmp_path, visit):
    samples = [Sample(str(row), text=f"text {row}") for row in range(6)]
    found = made_up(samples, copies_code=pd.Series({5: "duplicate"}))
    found.rows.table["duplicate_of"] = pd.Series({5: "1"})
    found.rows.table["duplicate_group"] = pd.Series({1: "1", 5: "1"})
    page = visit(written(tmp_path, found))
    for key in ("n", "e", *"mine", "Enter", "w"):
        page.keyboard.press(key)
    page.fill("#search", "e")
    assert not page.is_visible("#results")
    page.fill("#search", "id")
    page.click("[data-all=keep]")
    assert "Kept 3 pairs" in page.inner_text("#message") and "on 3 pairs stay" in page.inner_text("#message")
    page.click("[data-all='']")
    assert saved(page) == [["0", "fix", "mine"]]


def test_a_fixed_caption_is_shown_and_found(small, visit):
    page = visit(small)
    page.dblclick("#suspects [data-do=edit] >> nth=0")
    assert page.input_value("textarea:focus") == "text number0"
    page.keyboard.type("a zebra\n")
    page.fill("#search", "zebra")
    assert (texts(page, "#browse .text"), texts(page, "#browse mark")) == (["a zebra"], ["zebra"])
    page.click("#suspects [data-do=clear]")
    page.keyboard.type("eno longer ")
    page.reload()
    page.keyboard.type("listed\n")
    assert saved(page) == [["id0", "fix", "no longer listed"]]


def test_filters_are_named_and_a_links_filters_end_with_a_search(small, visit):
    page = visit(small)
    page.click(".card[data-cluster='0'] [data-kind=flagged]")
    assert texts(page, "#active button") == ["cluster 0", "flagged as a wrong pair"]
    page.fill("#search", "id7")
    assert (texts(page, "#browse .id"), texts(page, "#active button")) == (["id7"], ["words: id7"])
    page.select_option("#cluster", "0")
    assert texts(page, "#active button") == ["words: id7", "cluster 0"] and not texts(page, "#browse .id")
    page.click("#widen")
    assert texts(page, "#browse .id") == ["id7"]
    page.click("#active button")
    assert len(texts(page, "#browse .id")) == 12


def test_unsaved_decisions_follow_their_content_through_a_rerun(tmp_path, visit):
    samples = [Sample(str(row), text=f"text {row}") for row in range(9)]
    page = visit(written(tmp_path, made_up(samples)))
    for key in "nddk":
        page.keyboard.press(key)
    moved = [samples[2]._replace(id="3"), samples[3]._replace(id="2")]
    written(tmp_path, made_up([samples[1]._replace(text="another"), samples[0], *moved, *samples[4:8]], n_clusters=2))
    page.reload()
    decided = page.locator("#browse li:not([data-action=''])")
    assert sorted(texts(decided, ".id")) == ["id 0", "id 3"]
    # The line whose content has gone is saved too, and the export names it.
    assert saved(page) == [["0", "drop", ""], ["1", "drop", ""], ["3", "keep", ""]]


def test_what_was_removed_from_the_folder_does_not_come_back(tmp_path, visit):
    found = made_up([Sample(str(row), text=f"text {row}") for row in range(9)])
    page = visit(written(tmp_path, replace(found, decisions={8: Decision(2, "8", "drop", "", "")})))
    for key in "nk":
        page.keyboard.press(key)
    assert saved(page) == [["0", "keep", ""]]
    page.click("#suspects [data-row='1'] [data-do=wrong]")
    written(tmp_path, found)
    page.reload()
    assert page.inner_text("#tally") == "1 wrong · decisions not saved yet"
    assert "The folder lacked 1 decision" in page.inner_text("#warnings")
    assert saved(page) == [["1", "wrong", ""]]
    page.reload()
    assert page.inner_text("#tally") == "1 wrong"
    os.utime(tmp_path / "report.html", (0, 1e9))  # as if it had been written again with the same content
    page.reload()
    assert page.inner_text("#tally") == "No decisions yet"


def test_unsaved_decisions_of_earlier_formats_are_kept(small, visit):
    page = visit(small)
    of_version_2 = [[f"id{row}", {"action": "drop", "on": f"shots/file{row}.png|text number2"}] for row in (2, 3)]
    of_version_3 = [["id4", {"action": "fix", "text": "new", "on": page.evaluate("pairs.get(4).digest")}]]
    for stored, lines in (
        ({"decisions": of_version_2}, [["id2", "drop", ""]]),
        ({"decisions": of_version_3, "isSaved": False}, [["id4", "fix", "new"]]),
    ):
        page.evaluate("old => (localStorage.clear(), remember('localStorage', 'review', old))", stored)
        page.reload()
        assert saved(page) == lines


def test_each_tab_undoes_its_own_steps(small, visit):
    first = visit(small)
    second = first.context.new_page()
    second.goto(first.url)
    for page, row, action, tally in (
        (first, 0, "drop", "1 dropped"),
        (first, 1, "drop", "2 dropped"),
        (second, 1, "keep", "1 kept, 1 dropped"),
    ):
        page.click(f"#suspects [data-row='{row}'] [data-do={action}]")
        for tab in (first, second):
            tab.wait_for_selector(f"#tally:has-text('{tally}')")
    second.close()
    first.click("#undo")
    assert first.inner_text("#message") == "Could not undo dropping =1+1. It has been changed again since."
    first.click("#undo")
    assert saved(first) == [["'=1+1", "keep", ""]]


def test_a_colleagues_files_add_to_the_folders_decisions(crawl, visit, here, tmp_path):
    shutil.copytree(crawl.parent, tmp_path, dirs_exist_ok=True)
    out, rerun = tmp_path / "out", "cluster pairs.csv --out out --views phog-40,tfidf --method pair-mixture"
    rerun += " --labels kind --clusters 3"
    first, second, third = pd.read_csv(out / "suspect_pairs.csv", dtype=str)["id"][2:5]
    (out / "decisions.csv").write_text(f"id,action\n{first},drop\n{second},keep\n010,drop\n")
    here(rerun)
    page = visit(out)
    page.click("#suspects [data-do=keep] >> nth=0")
    page.click("#suspects [data-do=clear] >> nth=1")
    page.click("#suspects [data-do=keep] >> nth=2")
    assert "before your 3 changes here: " in page.inner_text("#left-out")
    save_into(out, page)
    page.click("#suspects [data-do=wrong] >> nth=2")
    save_into(out, page)
    causes = corregen.load("out").table.set_index("id")["cause"].fillna("")
    assert causes[[first, second, third, "010"]].tolist() == ["", "wrong_pair", "wrong", "dropped"]

    said = here(rerun)
    here("export out --to clean.csv")
    page.reload()
    count = len(pd.read_csv("clean.csv"))
    assert f"{count} to export" in said and page.inner_text("#count") == f"{count} of 91 will be exported"
    assert page.inner_text("#tally") == "1 kept, 1 dropped, 1 wrong" and "lacked" not in page.inner_text("#review")


def test_users_text_stays_text(tmp_path, visit):
    save_stripes(tmp_path / "a.png", 0)
    text = f"{MARKUP}, 寿司 {'w' * 80}"
    found = made_up(
        [Sample(f"{MARKUP}{row}", "a.png", text, label=MARKUP) for row in range(9)],
        tmp_path,
        skipped=[(MARKUP, MARKUP)],
        view_names=[MARKUP, "b"],
    )
    named = dict.fromkeys(["dataset", "method", "how_chosen"], MARKUP)
    named |= {"cluster_names": [MARKUP] * 3, "cluster_phrases": [[MARKUP]] * 3}
    found = replace(found, **named | {"how_chosen": f"{MARKUP}\ud800"})
    metrics = [[MARKUP, MARKUP, rate, 0, 0, "clean", 50, 50, 50, 50, 1] for rate in (0, 0.5)]
    page = visit(written(tmp_path, found, metrics, [MARKUP]), width=320)
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
    assert set(texts(page, ".text")) == {text}
    assert page.inner_text("h1") == page.inner_text(".note:nth-last-child(2)") == page.inner_text("tbody td") == MARKUP
    assert page.get_attribute(".pair .thumbnail", "title") == f"{MARKUP}0"
    assert overflow(page) == 0


def test_images_alone_without_trust_or_labels(tmp_path, visit):
    for number in range(12):
        save_stripes(tmp_path / f"photos/{number}.png", number % 2, number)
    page = visit(cluster(tmp_path / "photos", "--views phog-40,lbp-59 --method kmeans --clusters 2"))
    assert sections(page) == ["clusters", "map", "junk", "browse"]
    assert figures(page) == {"Pairs": "12", "To export": "12", "Clusters": "2"}
    assert picture_widths(page, "#browse .thumbnail") == [32] * 12


@pytest.mark.parametrize(("n_rows", "n_clusters"), [(2, 1), (60, 1), (60, 3)])
def test_a_matrix_file(tmp_path, visit, n_rows, n_clusters):
    views, _ = blobs(60)
    np.savez(tmp_path / "views.npz", X1=views[0], X2=views[1])
    page = visit(cluster(tmp_path / "views.npz", f"--method pair-mixture --sample {n_rows} --clusters {n_clusters}"))
    assert [name for name in sections(page) if name != "junk"] == ["clusters", "map", "suspects", "browse"]
    assert page.locator(".card", has_text="Typical ids").count() == n_clusters
    assert page.locator(".atlas circle").count() == n_rows
    assert page.locator(".thumbnail").count() == page.locator("[data-do=edit]:visible").count() == 0


def test_weak_views_get_a_warning_and_the_lowest_pairs(tmp_path, visit):
    np.savez(tmp_path / "views.npz", *np.random.default_rng(0).normal(size=(2, 150, 5)))
    out = cluster(tmp_path / "views.npz", "--method pair-mixture --clusters 3")
    page, rows = visit(out), pd.read_csv(out / "clusters.csv")
    assert "little about each other" in page.inner_text(".lede")
    assert texts(page, "#suspects .pair .id") == [f"id {row}" for row in rows.nsmallest(8, "pair_trust")["id"]]


def test_an_image_that_has_gone_leaves_a_gap(tmp_path, visit):
    save_stripes(tmp_path / "0.png", 0)
    page = visit(written(tmp_path, made_up([Sample(str(row), f"{row}.png") for row in range(3)], tmp_path)))
    assert page.locator("#browse .gone").count() == 2
    assert picture_widths(page, "#browse .thumbnail:not(.gone)") == [32]


def test_scores_over_seeds_beside_published_ones_and_figures(tmp_path, visit):
    metrics = [
        ["1+0", method, rate, 0, seed, scored_on, top - 20 * rate + 2 * seed, 40, 30, None, 1]
        for method, top in (("corregen", 50), ("kmeans", 35))
        for rate in (0, 0.2, 0.5)
        for seed in (0, 1)
        for scored_on in ("clean", "observed")
    ]
    found = replace(made_up([Sample(str(row)) for row in range(9)]), dataset="scene15-paper")
    drawn = dict.fromkeys(FIGURES, save_stripes(tmp_path / "curves.png", 0).read_bytes())
    final_scores = {"acc": 48.5, "nmi": 40, "ari": 30, "cmr": 99.44}
    page = visit(written(tmp_path, found, metrics, figures=drawn, final_scores=final_scores), width=320)
    assert page.locator("#figures img").evaluate_all("all => all.map(img => img.naturalWidth)") == [32] * len(FIGURES)
    assert (figures(page)["Accuracy"], texts(page, ".final td")[1]) == ("48.5%", "48.50")
    assert "category-level mismatch rate is not about wrong pairs" in page.inner_text(".notes")
    assert "of the data as given" in page.inner_text("header")
    assert page.locator("tbody th").count() == 4
    assert texts(page, ".final + tbody tr:nth-child(2) td")[:2] == ["corregen", "51.00 ± 1.41"]
    published = texts(page, ".final + tbody tr:nth-child(3) td")
    assert (published[1], published[-1]) == ("50.25", "published: CorreGen, Table 1")
    dots = page.locator(".series:not(.published)").first.locator("circle")
    assert texts(dots, "title") == ["corregen: 51.0%", "corregen: 47.0%", "corregen: 41.0%"]
    (x0, y0), (x1, y1), (x2, y2) = ((box["x"], box["y"]) for box in (dot.bounding_box() for dot in dots.all()))
    assert x0 < x1 < x2 and y0 < y1 < y2
    assert overflow(page) == 0


def test_past_its_limits_the_page_says_what_it_lacks(tmp_path, monkeypatch, visit):
    limits = {"MAX_SUSPECTS": 4, "MAX_PAIRS": 40, "_TEXT_BYTES": 2000}
    for name, limit in limits.items():
        monkeypatch.setattr(selection, name, limit)
    monkeypatch.setattr(atlas, "MAX_DOTS", 10)
    monkeypatch.setattr(cards, "MAX_CARDS", 2)
    samples = [Sample(str(row), text="long " * 1000 if row == 1 else "short") for row in range(300)]
    page = visit(written(tmp_path, made_up(samples, n_flagged=9)))
    said = " ".join(page.inner_text("main").split())
    for sentence in ("2 largest of 3", "sample of 10 of the 300", "worst 4 of the 9", "holds 40 of the 300"):
        assert sentence in said
    assert "1 long text had to be cut short" in said
    # Taking that text as a fix would lose its end.
    assert [page.is_visible(f"#suspects [data-row='{row}'] [data-do=fix]") for row in (0, 1)] == [False, True]
    page.click(".card[data-cluster='1'] [data-drop]")
    assert sorted(int(line[0]) for line in saved(page)) == list(range(1, 300, 3))
    monkeypatch.setattr(selection, "_ID_BYTES", 100)
    page = visit(written(tmp_path, made_up(samples)))
    assert not page.is_visible("[data-drop] >> nth=0") and "cannot drop a whole cluster" in page.inner_text("#clusters")


def test_the_worst_case_is_under_20_mb(tmp_path, monkeypatch):
    """Every list is full, every character needs escaping, and every picture takes all of its allowance."""
    n_rows, hard = 20_000, '"<' * 400
    samples = [Sample(f"{row}{hard[:20]}", f"{'a' * 200}.png", hard, label=hard[:10]) for row in range(n_rows)]
    opened, random = [], np.random.default_rng(0)
    monkeypatch.setattr(content, "read_image", lambda path: opened.append(path) or Image.new("RGB", (1, 1)))
    monkeypatch.setattr(content, "_encoded", lambda image, allowance: "A" * allowance)
    monkeypatch.setattr(atlas, "_flattened", lambda points: points[:, :2])
    codes = {f"{code}_code": np.where(random.random(n_rows) < 0.01, code, None) for code in shipped_reasons()}
    skipped = [(f"lost{row}{hard[:20]}", hard) for row in range(2000)]
    found = made_up(samples, n_clusters=2000, n_flagged=n_rows // 2, skipped=skipped, **codes)
    found = replace(found, cluster_phrases=[["𠀀" * 74] * 6] * 2000)
    metrics = [["a+b", "corregen", rate / 1000, 0, 0, "clean", 50, 50, 50, 50, 1] for rate in range(1000)]
    size = (written(tmp_path, found, metrics) / "report.html").stat().st_size
    assert content.THUMBNAIL_BYTES < size < 20_000_000
    assert len(opened) <= atlas.MAX_DOTS + 6 * cards.MAX_CARDS + 2 * (selection.MAX_SUSPECTS + 7 * 60)


def test_pictures_shrink_to_their_allowance(tmp_path, monkeypatch, visit):
    Image.fromarray(np.random.default_rng(0).integers(256, size=(300, 400, 3), dtype=np.uint8)).save(tmp_path / "a.png")
    found = made_up([Sample(str(row), "a.png") for row in range(10)], tmp_path)
    monkeypatch.setattr(content, "THUMBNAIL_BYTES", 10_000)
    assert sum(map(len, content.thumbnails(found.rows, range(10), [0, 1]).values())) <= 10_000
    assert min(picture_widths(visit(written(tmp_path, found)), ".thumbnail")) > 20


SEARCHED = [
    "a hot dog",
    "a photo of dogs",
    "dog, hot",
    "कम",
    "कमी",
    "かき",
    "がき",
    "Crème brûlée",
    "ข้าวผัด",
    "ขาว",
    "IMG_0376",
]
SEARCHES = {
    "hot": [0, 2],
    "photos": [],
    '"hot dog"': [0],
    "“dog” a": [0],
    "id 0003": [3],
    "id 000": [],
    "कम": [3],
    "かき": [5],
    "CREME": [7],
    "ผัด": [8],
    "ขาว": [9],
    "0376": [10],
    "(.*": [],
}


def test_the_page_and_the_server_search_alike_and_matches_are_marked(tmp_path, visit):
    found = made_up([Sample(f"{row:04}", f"photos/{row}.png", text) for row, text in enumerate(SEARCHED)])
    page, haystacks = visit(written(tmp_path, found)), word_search.haystacks(found.table)
    for query, rows in SEARCHES.items():
        page.fill("#search", query)
        assert sorted(texts(page, "#browse .id")) == [f"id {row:04}" for row in rows], query
        assert np.flatnonzero(word_search.matching(haystacks, query)).tolist() == rows, query
    page.fill("#search", "brul creme")
    assert texts(page, "#browse mark") == ["Crème", "brûl"]
    page.click("#browse .chip")
    assert page.input_value("#search") == ""


@pytest.mark.parametrize("width", [390, 700, 1280])
def test_no_key_acts_out_of_sight_and_no_typing_is_lost(small, visit, width):
    page = visit(small, width)
    page.keyboard.press("n")
    for _ in range(5):
        page.keyboard.press("ArrowRight")
        assert is_clear_of_the_bars(page)
    assert page.inner_text(".suspect:focus .rank") == "6 of 12"
    page.keyboard.press("f")
    assert "No text is suggested" in page.inner_text("#message")
    page.evaluate("scrollTo(0, 0)")
    page.keyboard.press("d")
    assert page.inner_text("#tally") == "No decisions yet" and is_clear_of_the_bars(page)
    page.evaluate(
        "document.activeElement.dispatchEvent(new KeyboardEvent('keydown', {key: 'ц', code: 'KeyW', bubbles: true}))"
    )
    for _ in range(9):
        page.keyboard.press("k")
    assert page.inner_text("#tally").startswith("6 kept, 1 wrong")
    for _ in range(3):  # held down
        page.keyboard.down("u")
    page.keyboard.up("u")
    assert (page.inner_text("#message"), page.inner_text(".suspect:focus .rank")) == ("Undid keeping id11.", "12 of 12")
    for key, tally in (("r", "6 kept"), ("c", "5 kept")):
        page.keyboard.press(key)
        assert page.inner_text("#tally").startswith(tally)
    page.reload()
    page.keyboard.press("e")
    assert is_clear_of_the_bars(page)
    page.keyboard.type("half a dra")
    page.fill("#search", "id11")
    page.reload()
    assert page.input_value("#suspects textarea") == "half a dra"
    page.click("#browse .text")
    box = page.locator("dialog li textarea").bounding_box()
    page.mouse.move(box["x"] + 20, box["y"] + 10)
    page.mouse.down()
    page.mouse.move(2, 2)
    page.mouse.up()
    assert page.input_value("dialog li textarea") == "half a dra" and page.is_visible("dialog #undo")


def test_the_workflows_page_opens_on_the_scores_and_says_which_rows_a_chart_is_of(tmp_path, visit):
    metrics = [
        ["0+1", "kmeans", 0, rate, 0, scored_on, 50 - harm * rate, 40, 30, None, 1]
        for rate in (0, 0.5)
        for scored_on, harm in (("clean", 0), ("observed", 40))
    ]
    page = visit(written(tmp_path, made_up([Sample(str(row)) for row in range(9)]), metrics))
    assert page.locator("#scores").bounding_box()["y"] < 250
    observed, clean = page.locator("#scores .chart").all()
    assert texts(observed, "figcaption") == ["Accuracy against corruption, on the observed rows"]
    assert texts(observed, "circle title") == ["kmeans: 50.0%", "kmeans: 30.0%"]
    assert texts(clean, "figcaption") == ["Accuracy against corruption, on the clean rows"]
