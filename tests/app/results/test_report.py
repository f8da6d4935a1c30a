"""report.html, opened in headless Chromium."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from PIL import Image
from playwright.sync_api import sync_playwright
from support import TOPICS, blobs, save_pairs, save_stripes

from corregen.app.cli import main
from corregen.app.results import tables
from corregen.app.results.findings import Findings
from corregen.app.results.report import atlas, cards, content
from corregen.app.results.report.page import MAX_SUSPECTS, render
from corregen.app.results.report.scores import score_section
from corregen.methods.kmeans import KMeans
from corregen.numeric.clustering import Clustering, as_paired
from corregen.trust.suspects import Suspect
from extractors.sources.sample import Sample

SWAPPED = range(0, 90, 7)
MARKUP = "</script></style>\"'><img src=x onerror=alert(1)>&amp;{{7*7}}"


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Opens a page offline. The test fails if that logs an error or asks for any other file."""
    context, faults = browser.new_context(offline=True), []
    context.set_default_timeout(20_000)
    context.on("console", lambda message: faults.append(message.text))
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("request", lambda request: request.url.endswith("/report.html") or faults.append(request.url))

    def open_page(folder, width=1280):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.goto((folder / "report.html").as_uri())
        return page

    yield open_page
    context.close()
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
    """The results for images with texts and labels, some swapped and one broken."""
    folder = tmp_path_factory.mktemp("crawl")
    rows = pd.DataFrame(save_pairs(folder, 90, SWAPPED), columns=["id", "image", "text", "kind"])
    rows.to_csv(folder / "pairs.csv", index=False)
    (folder / "my images/4.png").write_text("<html>")
    return cluster(folder / "pairs.csv", "--views phog-40,tfidf --method pair-mixture --labels kind --clusters 3")


def made_up(samples, root=Path(), n_clusters=3, n_flagged=2):
    """Findings without a run. Clusters take the rows in turn, and the first rows are flagged."""
    views, rows = blobs(len(samples))[0], np.arange(len(samples))
    trust = np.stack([np.ones(len(rows)), np.where(rows < n_flagged, 0.1, 0.9)])
    labels = rows % n_clusters
    return Findings(
        dataset="made-up",
        method="corregen",
        model=KMeans(1, random_state=0).fit([view[:50] for view in views]),
        views=views,
        view_names=["a", "b"],
        ids=[sample.id for sample in samples],
        labels=[sample.label for sample in samples],
        skipped=[],
        samples=samples,
        root=root,
        encoding="utf-8",
        clustering=Clustering(labels, trust[0], np.stack([labels, labels]), as_paired(views), {}, trust),
        how_chosen=None,
        threshold=0.5,
        suspects=[Suspect(row, 0.1, 1, "odd", (row + 1) % n_flagged) for row in range(n_flagged)],
    )


def written(folder, findings, metrics=(), notes=(), figures=None):
    scores = score_section(findings.dataset, pd.DataFrame(metrics, columns=tables.METRICS_COLUMNS), [], notes)
    (folder / "report.html").write_text(render(findings, scores, figures or {}, None), encoding="utf-8")
    return folder


def texts(within, selector):
    return within.locator(selector).all_text_contents()


def figures(page):
    return dict(zip(texts(page, ".figures dt"), texts(page, ".figures b"), strict=True))


def sections(page):
    return page.locator("section").evaluate_all("all => all.map(section => section.id)")


def shown_clusters(page):
    return set(page.locator("li[data-cluster]:visible").evaluate_all("all => all.map(item => item.dataset.cluster)"))


def picture_widths(page, selector):
    """Fails unless the browser can decode each one."""
    return page.locator(selector).evaluate_all(
        """all => Promise.all(all.map(async (element) => {
            const image = new Image();
            image.src = getComputedStyle(element).backgroundImage.slice(5, -2);
            await image.decode();
            return image.width;
        }))"""
    )


def overflow(page):
    return page.evaluate("document.documentElement.scrollWidth - document.documentElement.clientWidth")


def test_the_figures_agree_with_the_run(crawl, visit):
    page, run = visit(crawl), json.loads((crawl / "run.json").read_text())
    assert figures(page) == {
        "Pairs": "89",
        "Clusters": "3",
        "Flagged": str(run["n_flagged"]),
        "Mismatch rate": f"{run['mismatch_rate']:.1%}",
        "Accuracy": f"{run['acc']:.1f}%",
    }
    assert texts(page, "#skipped li") == [f"1 {pd.read_csv(crawl / 'skipped.csv')['reason'][0]}"]
    for kind, count in (("flagged", run["n_flagged"]), ("kept", run["n_kept"])):
        assert sum(int(title.split()[0]) for title in texts(page, f".histogram .{kind} title")) == count
    assert page.locator(".atlas circle").count() == 89
    assert page.locator(".atlas circle.flagged").count() == run["n_flagged"]


def test_a_card_shows_its_own_cluster(crawl, visit):
    page, rows = visit(crawl), pd.read_csv(crawl / "clusters.csv", dtype=str)
    assert picture_widths(page, ".card .picture") == [32] * 18
    for number, members in rows.groupby("cluster"):
        card = page.locator(f".card[data-cluster='{number}']")
        assert f"{len(members)} pairs" in card.inner_text()
        assert set(texts(card, ".words span")) == set(TOPICS[int(members["label"].mode()[0][-1])].split())
        shown = {picture.get_attribute("title") for picture in card.locator(".picture").all()}
        assert shown <= set(members["id"][members["pair_trust"].astype(float) >= 0.5])


def test_suspects_come_worst_first_with_their_partners(crawl, visit):
    page, suspects = visit(crawl), pd.read_csv(crawl / "suspect_pairs.csv", dtype=str)
    assert texts(page, ".pair .id") == [f"id {name}" for name in suspects["id"]]
    assert texts(page, ".pair .text") == suspects["text"].tolist()
    partners = suspects["suggested_partner"].dropna()
    assert texts(page, ".partner .text") == suspects.set_index("id")["text"][partners].tolist() != []
    photo, text = (page.locator(f".pair .{part}").first.bounding_box() for part in ("picture", "text"))
    assert photo["x"] + photo["width"] <= text["x"] and text["y"] < photo["y"] + photo["height"]


def test_search_filter_and_paging(crawl, visit):
    page = visit(crawl)
    assert page.locator("#browse li:visible").count() == 24
    page.click("#browse .pager button")
    assert page.locator("#browse li:visible").count() == 72
    page.select_option("#cluster", "1")
    assert shown_clusters(page) == {"1"}
    size = (pd.read_csv(crawl / "clusters.csv")["cluster"] == 1).sum()
    assert page.locator(".atlas circle:not(.dim)").count() == size
    page.click("#clear")
    page.click(".card[data-cluster='2'] .chip")
    assert shown_clusters(page) == {"2"}
    page.click("#clear")
    page.fill("#search", "TÓFU miso")
    assert {"tofu" in text and "miso" in text for text in texts(page, "#browse li:visible .text")} == {True}
    assert page.locator(".card:visible").count() == 1
    page.fill("#search", ".*")
    assert not shown_clusters(page)
    assert "Nothing on this page matches" in page.inner_text("#browse")


def test_pointing_at_the_map_shows_the_pair(crawl, visit):
    page = visit(crawl)
    page.add_style_tag(content=".place { display: none }")
    dots = page.locator(".atlas circle")
    places = np.array(dots.evaluate_all("all => all.map(dot => [dot.cx.baseVal.value, dot.cy.baseVal.value])"))
    loneliest = np.sort(np.linalg.norm(places - places[:, None], axis=2))[:, 1].argmax()
    dot = dots.nth(int(loneliest))
    dot.hover(force=True)  # a ring has no middle to hit
    assert page.inner_text("#preview .id") == page.text_content(f"#row{dot.get_attribute('data-row')} .id")


def test_it_fits_a_phone(crawl, visit):
    page = visit(crawl, width=320)
    assert overflow(page) == 0
    assert page.locator(".pair .text").first.bounding_box()["width"] > 120


def test_users_text_stays_text(tmp_path, visit):
    save_stripes(tmp_path / "a.png", 0)
    text = f"{MARKUP}, 寿司 {'w' * 80}"
    found = made_up([Sample(f"{MARKUP}{row}", "a.png", text, label=MARKUP) for row in range(9)], tmp_path)
    named = dict.fromkeys(["dataset", "method", "how_chosen"], MARKUP)
    suspects = [suspect._replace(reason=MARKUP) for suspect in found.suspects]
    found = replace(found, **named, view_names=[MARKUP, "\ud800"], skipped=[("x", MARKUP)], suspects=suspects)
    metrics = [[MARKUP, MARKUP, rate, 0, 0, "clean", 50, 50, 50, 50, 1] for rate in (0, 0.5)]
    page = visit(written(tmp_path, found, metrics, [MARKUP]), width=320)
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    assert set(texts(page, ".text")) == {text}
    assert page.inner_text("h1") == page.inner_text(".note:nth-last-child(2)") == page.inner_text("tbody td") == MARKUP
    assert page.get_attribute(".pair .picture", "title") == f"{MARKUP}0"
    assert overflow(page) == 0


def test_images_alone_without_trust_or_labels(tmp_path, visit):
    for number in range(12):
        save_stripes(tmp_path / f"photos/{number}.png", number % 2, number)
    page = visit(cluster(tmp_path / "photos", "--views phog-40,lbp-59 --method kmeans --clusters 2"))
    assert sections(page) == ["clusters", "map", "browse"]
    assert figures(page) == {"Pairs": "12", "Clusters": "2"}
    assert picture_widths(page, "#browse .picture") == [32] * 12


@pytest.mark.parametrize(("n_rows", "n_clusters"), [(2, 1), (60, 1), (60, 3)])
def test_a_matrix_file(tmp_path, visit, n_rows, n_clusters):
    views, _ = blobs(60)
    np.savez(tmp_path / "views.npz", X1=views[0], X2=views[1])
    page = visit(cluster(tmp_path / "views.npz", f"--method pair-mixture --sample {n_rows} --clusters {n_clusters}"))
    assert sections(page) == ["clusters", "map", "suspects", "browse"]
    assert page.locator(".card", has_text="Typical ids").count() == n_clusters
    assert page.locator(".atlas circle").count() == n_rows
    assert page.locator(".picture").count() == 0


def test_an_image_that_has_gone_leaves_a_gap(tmp_path, visit):
    save_stripes(tmp_path / "0.png", 0)
    page = visit(written(tmp_path, made_up([Sample(str(row), f"{row}.png") for row in range(3)], tmp_path)))
    assert page.locator("#browse .gone").count() == 2
    assert picture_widths(page, "#browse .picture:not(.gone)") == [32]


def test_scores_and_accuracy_against_noise(tmp_path, visit):
    metrics = [
        ["1+0", method, rate, 0, seed, scored_on, top - 20 * rate + 2 * seed, 40, 30, None, 1]
        for method, top in (("corregen", 50), ("kmeans", 35))
        for rate in (0, 0.2, 0.5)
        for seed in (0, 1)
        for scored_on in ("clean", "observed")
    ]
    found = replace(made_up([Sample(str(row)) for row in range(9)]), dataset="scene15-paper")
    figures = {"curves": save_stripes(tmp_path / "curves.png", 0).read_bytes()}
    page = visit(written(tmp_path, found, metrics, figures=figures), width=320)
    assert page.locator("#figures img").evaluate("picture => picture.naturalWidth") == 32
    assert page.locator("tbody th").count() == 3
    first = texts(page, "tbody:first-of-type tr:nth-child(2) td")
    assert first[:2] == ["corregen", "51.00 ± 1.41"]
    published = texts(page, "tbody:first-of-type tr:nth-child(3) td")
    assert (published[1], published[-1]) == ("50.25", "published: CorreGen, Table 1")
    dots = page.locator(".series:not(.published)").first.locator("circle")
    assert texts(dots, "title") == ["corregen: 51.0%", "corregen: 47.0%", "corregen: 41.0%"]
    (x0, y0), (x1, y1), (x2, y2) = ((box["x"], box["y"]) for box in (dot.bounding_box() for dot in dots.all()))
    assert x0 < x1 < x2 and y0 < y1 < y2
    assert overflow(page) == 0


def test_the_worst_case_is_under_20_mb(tmp_path, monkeypatch):
    """Every list is full, every character needs escaping, and every picture takes all of its allowance."""
    n_rows, quotes = 100_000, '",' * 400
    samples = [Sample(f"{row}{quotes[:200]}{row}", "a.png", quotes, label=quotes) for row in range(n_rows)]
    opened = []
    monkeypatch.setattr(content, "read_image", lambda path: opened.append(path) or Image.new("RGB", (1, 1)))
    monkeypatch.setattr(content, "_encoded", lambda image, allowance: "A" * allowance)
    monkeypatch.setattr(atlas, "_flattened", lambda points: points[:, :2])
    monkeypatch.setattr(cards, "distinctive_words", lambda groups: [["𠀀" * 24] * 6] * len(groups))
    found = made_up(samples, n_clusters=5000, n_flagged=n_rows // 2)
    metrics = [["a+b", "corregen", rate / 1000, 0, 0, "clean", 50, 50, 50, 50, 1] for rate in range(1000)]
    size = (written(tmp_path, found, metrics) / "report.html").stat().st_size
    assert content.PICTURE_BYTES < size < 20_000_000
    assert len(opened) <= atlas.MAX_DOTS + 6 * cards.MAX_CARDS + 2 * MAX_SUSPECTS


def test_pictures_shrink_to_their_allowance(tmp_path, monkeypatch, visit):
    Image.fromarray(np.random.default_rng(0).integers(256, size=(300, 400, 3), dtype=np.uint8)).save(tmp_path / "a.png")
    found = made_up([Sample(str(row), "a.png") for row in range(10)], tmp_path)
    monkeypatch.setattr(content, "PICTURE_BYTES", 10_000)
    assert sum(map(len, content.thumbnails(found, range(10), [0, 1]).values())) <= 10_000
    assert min(picture_widths(visit(written(tmp_path, found)), ".picture")) > 20
