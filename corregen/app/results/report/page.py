"""Put the sections together. To add one, work out its numbers here and include its template in page.html."""

import base64
import hashlib
from collections import Counter
from collections.abc import Mapping
from functools import cache, partial

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from corregen import __version__
from corregen.app.results.findings import Findings
from corregen.app.results.report import content
from corregen.app.results.report.atlas import make_atlas
from corregen.app.results.report.cards import make_cards
from corregen.app.results.report.charts import histogram
from corregen.app.results.report.scores import ScoreSection
from corregen.app.settings.home import REPORT_FILES

MAX_SUSPECTS = 300


def render(findings: Findings, scores: ScoreSection, figures: Mapping[str, bytes], accuracy: float | None) -> str:
    """The whole page. `figures` are PNG files by name. Without labels, the final run has no `accuracy`."""
    trust = findings.clustering.pair_trust
    flagged = np.zeros(len(findings.ids), bool)
    flagged[[suspect.row for suspect in findings.suspects]] = True
    text_of = cache(partial(content.text_of, findings))
    cards, atlas = make_cards(findings, flagged, text_of), make_atlas(findings)
    suspects = findings.suspects[:MAX_SUSPECTS]
    partners = [suspect.partner for suspect in suspects if suspect.partner is not None]
    small = {*atlas.dots, *partners, *(row for card in cards for row in card.typical)}
    script = (REPORT_FILES / "page.js").read_text(encoding="utf-8")
    environment = Environment(
        loader=FileSystemLoader(REPORT_FILES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"clip": _clip, "clip_id": _clip_id, "number": "{:,}".format, "percent": _percent}
    page = environment.get_template("page.html").render(
        findings=findings,
        cluster_of=findings.clustering.labels,
        n_clusters=len(np.unique(findings.clustering.labels)),
        trust=trust,
        flagged=flagged,
        text_of=text_of,
        pictures=content.thumbnails(findings, small, {suspect.row for suspect in suspects}),
        cards={card.cluster: card for card in cards},
        atlas=atlas,
        suspects=suspects,
        histogram=None if trust is None else histogram(trust, flagged),
        scores=scores,
        figures={name: base64.b64encode(picture).decode() for name, picture in figures.items()},
        accuracy=accuracy,
        skip_reasons=Counter(reason for _, reason in findings.skipped).most_common(),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=__version__,
        format_version=1,
    )
    # A name from the command line or a JSON file can hold half a surrogate pair, which UTF-8 cannot.
    return page.encode(errors="replace").decode()


def _clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1].rstrip() + "…"


def _clip_id(name: str) -> str:
    """Long paths and addresses tend to differ at their ends."""
    return name if len(name) <= 100 else f"{name[:29]}…{name[-70:]}"


def _percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}"
