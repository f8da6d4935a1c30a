"""paper.tex and its companions: the measured scores alone, each as a bare tabular to paste into a paper."""

from collections.abc import Mapping, Sequence
from itertools import groupby

import pandas as pd

from corregen.evaluation.catalogue import RANDOM
from corregen.study.columns import (
    BUILT_IN,
    CLUSTERING,
    COST,
    DETECTION,
    NOISE,
    RETRIEVAL,
    Column,
    display_name,
    users_columns,
)
from corregen.study.comparison import AVERAGE, all_columns, compare
from corregen.study.latex import latex_escaped, latex_row
from corregen.study.published import PUBLISHED_SCORES
from corregen.study.sheet import Block, Cell, Sheet, arrange

_HELD_OUT = [BUILT_IN[name]._replace(name=f"heldout_{name}", topic="Held-out rows") for name in ("acc", "rsum")]


def paper_tables(
    metrics: Mapping[str, pd.DataFrame], display_names: Mapping[str, str], notes: Sequence[str]
) -> dict[str, str]:
    """The LaTeX of each file, by its name."""
    table = compare(metrics, sources=[])
    if len(metrics) == 1:
        overview = _overview(metrics, notes)
    else:
        overview = arrange(table, [BUILT_IN[name] for name in PUBLISHED_SCORES], notes)
    return {
        "paper.tex": paper_table(overview, display_names),
        "paper-clustering.tex": paper_table(arrange(table, CLUSTERING, notes), display_names),
        "paper-detection.tex": paper_table(arrange(table, DETECTION, notes), display_names),
        "paper-retrieval.tex": paper_table(arrange(table, RETRIEVAL, notes), display_names),
        "paper-cost.tex": paper_table(_cost(metrics, notes), display_names, has_headings=False),
    }


def _overview(metrics: Mapping[str, pd.DataFrame], notes: Sequence[str]) -> Sheet:
    """The main scores of every topic, for one data set. Held-out scores stand beside those of the training rows."""
    ((dataset, runs),) = metrics.items()
    is_held_out = runs["scored_on"] == "heldout"
    held_out = runs.loc[is_held_out, ["method", *NOISE, "seed", "acc", "rsum"]]
    held_out = held_out.rename(columns={"acc": "heldout_acc", "rsum": "heldout_rsum"})
    side_by_side = runs[~is_held_out].merge(held_out, how="left")
    table = compare({dataset: side_by_side}, [], [*all_columns(metrics), *_HELD_OUT])
    retrieval = _HELD_OUT if is_held_out.any() else [BUILT_IN["rsum"]]
    columns = [*CLUSTERING, BUILT_IN["auroc"], *retrieval, *users_columns(runs), BUILT_IN["cpu_seconds"]]
    return arrange(table, columns, notes)


def _cost(metrics: Mapping[str, pd.DataFrame], notes: Sequence[str]) -> Sheet:
    """One row for each method, with its mean over all of its runs."""
    names = [column.name for column in COST]
    one_level = {"mismatch": 0, "corruption": 0, "missing": 0, "noise_kind": RANDOM, "scored_on": "clean"}
    means = {}
    for dataset, runs in metrics.items():
        runs = runs[runs["scored_on"] == "clean"].astype(dict.fromkeys(names, float))
        by_seed = runs.groupby(["views", "method", "seed"], sort=False, as_index=False)[names].mean()
        means[dataset] = by_seed.assign(**one_level, alignment=None)
    table = compare(means, [], COST)
    return arrange(table[table["dataset"] != AVERAGE], COST, ["Means over all seeds and noise levels.", *notes])


def paper_table(sheet: Sheet, display_names: Mapping[str, str], has_headings: bool = True) -> str:
    if not sheet.blocks:
        return "% No run has these scores.\n"
    n_columns = 1 + len(sheet.columns) * len(sheet.datasets)
    lines = [
        r"% Needs \usepackage{booktabs}. In a ranked column, the best mean is bold and the second is underlined.",
        *(f"% {' '.join(note.split())}" for note in sheet.notes),
        r"\begingroup\footnotesize\setlength{\tabcolsep}{2.5pt}%",
        rf"\begin{{tabular}}{{@{{}}l{'c' * (n_columns - 1)}@{{}}}}",
        r"\toprule",
        *_group_titles(sheet, display_names),
        latex_row(["Method", *[latex_escaped(column.title) for column in sheet.columns] * len(sheet.datasets)]),
    ]
    for block in sheet.blocks:
        lines.append(r"\midrule")
        if has_headings:
            heading = latex_escaped(_heading(block, sheet))
            lines.append(latex_row([rf"\multicolumn{{{n_columns}}}{{@{{}}l}}{{\emph{{{heading}}}}}"]))
        for row in block.rows:
            # The braces keep a name that starts with [ or * from being read as part of the line break before it.
            name = f"{{{latex_escaped(display_name(row.method, display_names))}}}"
            lines.append(latex_row([name, *map(_marked, row.cells)]))
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}%", r"\endgroup", ""])


def _group_titles(sheet: Sheet, display_names: Mapping[str, str]) -> list[str]:
    """The lines above the columns' titles: the data sets, and then the topics if there are several."""
    names = {AVERAGE: "Average", **display_names}
    lines = _spanning([(names.get(name, name), len(sheet.columns)) for name in sheet.datasets])
    topics = _topics(sheet.columns)
    if len(topics) > 1:
        lines += _spanning(topics * len(sheet.datasets))
    return lines


def _topics(columns: Sequence[Column]) -> list[tuple[str, int]]:
    return [(topic, len(list(group))) for topic, group in groupby(column.topic for column in columns)]


def _spanning(groups: Sequence[tuple[str, int]]) -> list[str]:
    """A line of titles that each span some columns, and the rules under them."""
    titles = []
    rules = []
    first = 2
    for title, width in groups:
        titles.append(rf"\multicolumn{{{width}}}{{c}}{{{latex_escaped(title)}}}")
        rules.append(rf"\cmidrule(lr){{{first}-{first + width - 1}}}")
        first += width
    return [latex_row(["", *titles]), "".join(rules)]


def _heading(block: Block, sheet: Sheet) -> str:
    parts = [f"MR = {100 * block.mismatch:g}%"]
    if sheet.has_kinds and block.mismatch:
        parts.append(block.kind_title)
    if block.missing:
        parts.append(f"missing = {100 * block.missing:g}%")
    if block.corruption:
        parts.append(f"CR = {100 * block.corruption:g}%")
    if block.corruption or sheet.has_holdout:
        parts.append(f"scored on the {block.rows_title}")
    return ", ".join(parts)


def _marked(cell: Cell) -> str:
    if not cell.mean:
        return "--"
    text = cell.mean.replace("-", "$-$")
    if cell.rank in (0, 1):
        text = rf"\textbf{{{text}}}" if cell.is_best else rf"\underline{{{text}}}"
    if cell.spread:
        text += rf"{{\tiny$\pm${cell.spread}}}"
    return rf"{text}\rlap{{$^\dagger$}}" if cell.is_tied else text
