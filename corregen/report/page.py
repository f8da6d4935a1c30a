"""Put the sections together. To add one, work out its numbers here and include its template in page.html."""

import base64
import hashlib
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from corregen import __version__
from corregen.home import REPORT_FILES
from corregen.report import classes, content, values
from corregen.report.atlas import make_atlas
from corregen.report.cards import Card, make_cards
from corregen.report.charts import histogram, ticks
from corregen.report.entries import entries, marks_of, whole_entries, with_other_issues
from corregen.report.findings import Findings
from corregen.report.memo import Memo
from corregen.report.selection import MAX_SKIPPED, as_json, data_of_file, data_of_run, held_by_cluster, select
from corregen.report.tags import tag_rankings
from corregen.report.wording import left_out, sentences_by_issue

FORMAT_VERSION = 3
_NO_SCORES = {"sheet": {"blocks": [], "notes": []}, "charts": [], "n_left_out": 0}
# The scripts share one scope. Those of a file or of a server, which supply the rows, go between the first and the last.
_FIRST_SCRIPTS = ("data", "queue", "words")
_LAST_SCRIPTS = (
    "state",
    "steps",
    "editor",
    "pairs",
    "values",
    "lists",
    "map",
    "filters",
    "review",
    "tags",
    "keys",
    "start",
)
_FILE_SCRIPTS = ("downloads", "changes", "offline")
_SERVER_SCRIPTS = ("served", "audit")


class Serving(NamedTuple):
    """What the page is told by the server that it asks for its rows and images."""

    version: str
    """The version of the results."""
    can_search_by_meaning: bool


def render(
    findings: Findings, scores: Any = None, figures: Mapping[str, bytes] | None = None, serving: Serving | None = None
) -> str:
    """The whole page. The workflow adds its grid's `scores`, and its `figures`, which are PNG files by name."""
    table = findings.table
    summary = findings.summary
    marks = marks_of(table)
    cards = make_cards(findings, marks)
    memo = Memo(findings.rows.scratch)
    atlas = make_atlas(findings, memo)
    trust = table["pair_trust"].to_numpy()
    flagged = table["flagged"].to_numpy()
    judged = ~np.isnan(trust) & ~marks["junk"].to_numpy()
    checked_columns = classes.columns_of(findings)
    outliers = [row for column in checked_columns for health in column.classes for row in health.outliers]
    typical = [row for card in cards for row in card.typical] + outliers
    tags = tag_rankings(findings)
    tagged = [row for tag in tags for row in tag["rows"]]
    selection = select(findings, marks, atlas.dots, typical, tagged)
    if serving is None:
        thumbnails = content.thumbnails(findings.rows, selection.with_thumbnail, selection.large, memo)
        memo.save()
        states = {row: "shown" if thumbnail else "gone" for row, thumbnail in thumbnails.items()}
        data = data_of_file(findings, selection, entries(findings, marks, selection.texts, states))
    else:
        rows = [*atlas.dots, *typical, *tagged]
        thumbnails = dict.fromkeys(table["pair_image"][rows].dropna().index)
        data = {"version": serving.version, "pairs": whole_entries(findings, marks, rows)}
    data["columns"] = classes.data_of(findings, checked_columns)
    script = _script(is_served=serving is not None)
    browsable_clusters = table["cluster"] if serving else table["cluster"][list(selection.texts)]
    return _page(
        "page.html",
        scores,
        figures or {},
        is_served=serving is not None,
        can_search_by_meaning=serving and serving.can_search_by_meaning,
        findings=findings,
        summary=summary,
        table=table,
        left_out=left_out(table),
        selection=selection,
        checked_columns=checked_columns,
        value_sentences=values.sentences(summary["values"]),
        n_doubtful=len(classes.doubtful_rows(findings)),
        has_other_issues=with_other_issues(findings),
        data=as_json(data_of_run(findings, selection) | data | {"tags": tags}),
        tags=tags,
        held_by_cluster=held_by_cluster(findings, marks, selection),
        n_wrong=int(marks["flagged"].sum()),
        shown_clusters=sorted(set(browsable_clusters.dropna().unique())),
        thumbnails=thumbnails,
        cards={card.cluster: card for card in cards},
        atlas=atlas,
        topics=_topics(table, cards),
        histogram=histogram(trust[judged], flagged[judged]) if selection.suspects else None,
        # Pairs can also be flagged by rank, or not at all.
        cutoff=findings.threshold if np.array_equal(flagged, trust < findings.threshold) else None,
        issue_counts={issue: count for issue, count in summary["issues"].items() if count},
        issue_sentences=sentences_by_issue(findings.reasons),
        final_scores={name: summary[name] for name in ("acc", "nmi", "ari", "cmr") if name in summary},
        skip_reasons=list(table["reason"][table["reason_code"] == "unreadable"].value_counts().items()),
        max_skipped=MAX_SKIPPED,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=__version__,
    )


def _script(is_served: bool) -> str:
    names = (*_FIRST_SCRIPTS, *(_SERVER_SCRIPTS if is_served else _FILE_SCRIPTS), *_LAST_SCRIPTS)
    sources = [(REPORT_FILES / "scripts" / f"{name}.js").read_text(encoding="utf-8") for name in names]
    return "\n".join(['"use strict";', *sources])


def _topics(table: pd.DataFrame, cards: list[Card]) -> list[tuple[Any, int, list[int]]]:
    """Each topic, its size, and its clusters that have a card. Empty if the topics would only repeat the clusters."""
    of_cluster = table.groupby("cluster")["topic"].first()
    sizes = table["topic"].value_counts()
    if len(sizes) == len(of_cluster):
        return []
    return [
        (topic, size, [card.cluster for card in cards if of_cluster[card.cluster] == topic])
        for topic, size in sizes.items()
    ]


def render_scores(dataset: str, scores: Any, figures: Mapping[str, bytes]) -> str:
    """The page of a results folder that has no final run."""
    return _page("scores_page.html", scores, figures, dataset=dataset, final_scores={})


def render_fragment(template: str, **values: Any) -> str:
    # A name from the command line or a JSON file can hold half a surrogate pair, which UTF-8 cannot.
    return _environment().get_template(template).render(values).encode(errors="replace").decode()


def _page(template: str, scores: Any, figures: Mapping[str, bytes], **values: Any) -> str:
    encoded = {name: base64.b64encode(png).decode() for name, png in figures.items()}
    values |= {"scores": scores or _NO_SCORES, "figures": encoded, "ticks": ticks, "format_version": FORMAT_VERSION}
    return render_fragment(template, **values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(REPORT_FILES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"clip": _clip, "clip_id": _clip_id, "number": "{:,}".format, "percent": _percent}
    return environment


def _clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1].rstrip() + "…"


def _clip_id(name: str) -> str:
    """Long paths and addresses tend to differ at their ends."""
    return name if len(name) <= 100 else f"{name[:29]}…{name[-70:]}"


def _percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}"
