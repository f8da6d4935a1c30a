"""Put the sections together. To add one, work out its numbers here and include its template in page.html."""

import base64
import hashlib
from collections import Counter
from collections.abc import Mapping
from functools import cache

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from corregen import __version__
from corregen.checks.issues import ISSUES
from corregen.home import REPORT_FILES
from corregen.report import content
from corregen.report.atlas import make_atlas
from corregen.report.cards import make_cards
from corregen.report.charts import histogram
from corregen.report.findings import Findings
from corregen.report.selection import MAX_SKIPPED, page_data, select
from corregen.study.score_section import ScoreSection

FORMAT_VERSION = 2
# They share one scope, and each uses those before it.
_SCRIPTS = ("data", "csv", "decisions", "pairs", "lists", "map", "filters", "review")


def render(
    findings: Findings, scores: ScoreSection, figures: Mapping[str, bytes], final_scores: Mapping[str, float]
) -> str:
    """The whole page. `figures` are PNG files by name. Without labels, the final run has no `final_scores`."""
    trust, labels, issues = findings.clustering.pair_trust, findings.clustering.labels, findings.issues
    flagged, judged = np.zeros(len(findings.ids), bool), ~issues.junk
    flagged[[suspect.row for suspect in findings.suspects]] = True
    cards, atlas = make_cards(findings, flagged), make_atlas(findings)
    selection = select(findings, atlas.dots, [row for card in cards for row in card.typical])
    pictures = content.thumbnails(findings, selection.pictured, {*selection.suspects, *selection.marked})
    sources = ((REPORT_FILES / "scripts" / f"{name}.js").read_text(encoding="utf-8") for name in _SCRIPTS)
    script = "\n".join(['"use strict";', *sources])
    template = _environment().get_template("page.html")
    page = template.render(
        findings=findings,
        selection=selection,
        data=page_data(findings, selection, pictures),
        cluster_of=labels,
        n_clusters=len(np.unique(labels)),
        shown_clusters=np.unique(labels[list(selection.texts)]).tolist(),
        flagged=flagged,
        text_of=selection.texts.get,
        pictures=pictures,
        cards={card.cluster: card for card in cards},
        atlas=atlas,
        histogram=histogram(trust[judged], flagged[judged]) if trust is not None and selection.suspects else None,
        # Pairs can also be flagged by rank, or not at all.
        cutoff=findings.threshold
        if trust is not None and np.array_equal(flagged, trust < findings.threshold)
        else None,
        issue_counts={issue: count for issue in ISSUES if (count := int(issues.having(issue).sum()))},
        n_marked=int(issues.having(*ISSUES).sum()),
        scores=scores,
        final_scores=final_scores,
        has_scores=bool(scores.sheet.blocks or final_scores),
        figures={name: base64.b64encode(picture).decode() for name, picture in figures.items()},
        skip_reasons=Counter(reason for _, reason in findings.skipped).most_common(),
        max_skipped=MAX_SKIPPED,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=__version__,
        format_version=FORMAT_VERSION,
    )
    # A name from the command line or a JSON file can hold half a surrogate pair, which UTF-8 cannot.
    return page.encode(errors="replace").decode()


def render_scores(dataset: str, scores: ScoreSection, figures: Mapping[str, bytes]) -> str:
    """The page of a results folder that has no final run."""
    pictures = {name: base64.b64encode(picture).decode() for name, picture in figures.items()}
    template = _environment().get_template("scores_page.html")
    return template.render(
        dataset=dataset, scores=scores, figures=pictures, final_scores={}, format_version=FORMAT_VERSION
    )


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
