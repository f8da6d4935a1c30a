"""Findings without a run, their page, and what the tests read from a page."""

from pathlib import Path

import numpy as np
import pandas as pd
from support import blobs, metrics_table

from corregen.checks.pairs import Rate
from corregen.methods.kmeans import KMeans
from corregen.report.findings import Findings
from corregen.report.page import render
from corregen.rows.table import Rows, content_digests, hashes, table_of, with_twins_numbered
from corregen.study.score_section import score_section
from extractors.sources.sample import Sample

MARKUP = "</script></style>\"'><!--<img src=x onerror=alert(1)>&amp;{{7*7}}"


def made_up(samples, root=Path(), n_clusters=3, n_flagged=2, skipped=(), view_names=("a", "b"), **columns):
    """Clusters take the rows in turn. The first rows are flagged, each with the next one's text as its partner."""
    table = table_of([*samples, *(Sample(name) for name, _ in skipped)], root, "utf-8")
    table["digest"] = with_twins_numbered(
        content_digests(table, hashes(table["id"]) * table["pair_text"].isna()), table
    )
    table["fault"] = pd.Series([None] * len(samples) + [reason for _, reason in skipped], dtype="str")
    views, rows = blobs(len(table))[0], np.arange(len(samples))
    clusters = {"cluster": rows % n_clusters, f"cluster_{view_names[0]}": 0, f"cluster_{view_names[1]}": 1}
    judged = pd.DataFrame(clusters | {"weak_view": 1}, dtype="Int64").assign(
        confidence=1.0,
        pair_trust=np.where(rows < n_flagged, 0.1 + rows / 1e6, 0.6 + 0.3 * rows / len(rows)),
        pair_code=pd.Series(["other_cluster"] * n_flagged),
        suggested_partner=pd.Series([samples[(row + 1) % n_flagged].id for row in range(n_flagged)]),
        duplicate_of=pd.Series(dtype="str"),
        duplicate_group=pd.Series(dtype="str"),
        **columns,
    )
    return Findings(
        dataset="made-up",
        method="corregen",
        model=KMeans(1, random_state=0).fit([view[:50] for view in views]),
        rows=Rows(table, views, view_names, ["image", "text"], root).with_columns(judged),
        rate=Rate(True, 0.2),
        learnt={},
        threshold=0.5,
        cluster_names=[f"topic {chr(97 + cluster % 26)}" for cluster in range(n_clusters)],
        cluster_phrases=[[]] * n_clusters,
    )


def written(folder, findings, metrics=(), notes=(), figures=None, final_scores=None):
    scores = score_section(
        findings.dataset,
        metrics_table(metrics),
        ["corregen-table1"],
        notes,
    )
    findings.summary.update(final_scores or {})
    (folder / "report.html").write_text(render(findings, scores, figures), encoding="utf-8")
    return folder


def texts(within, selector):
    return within.locator(selector).all_text_contents()


def figures(page):
    return dict(zip(texts(page, ".figures dt"), texts(page, ".figures b"), strict=True))


def sections(page):
    return page.locator("section").evaluate_all("all => all.map(section => section.id)")


def shown_clusters(page):
    return set(page.locator("main li[data-cluster]").evaluate_all("all => all.map(item => item.dataset.cluster)"))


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


def dot_places(page):
    """By row, where its dot is on the screen."""
    page.locator(".atlas").scroll_into_view_if_needed()
    places = page.locator(".atlas circle").evaluate_all(
        """all => all.map((dot) => {
            const box = dot.getBoundingClientRect();
            return [Number(dot.dataset.row), [box.x + box.width / 2, box.y + box.height / 2]];
        })"""
    )
    return dict(places)


def download(page, button="#save"):
    with page.expect_download() as started:
        page.click(button)
    return started.value


def saved(page, button="#save"):
    """The lines that a click on `button` downloads, as they are written, up to any digests."""
    return pd.read_csv(download(page, button).path(), dtype=str, keep_default_na=False).to_numpy()[:, :3].tolist()


def save_into(folder, page, button="#save"):
    """Download, and move the file into the results folder under its own name."""
    file = download(page, button)
    file.save_as(folder / file.suggested_filename)
    return folder / file.suggested_filename


def is_clear_of_the_bars(page):
    """Whether all of what has the focus can be seen."""
    return page.evaluate(
        """() => {
            const box = (part) => document.querySelector(part).getBoundingClientRect();
            const [own, top, bottom] = [":focus", "nav", "#review"].map(box);
            return own.top >= top.bottom - 1 && own.bottom <= bottom.top + 1;
        }"""
    )
