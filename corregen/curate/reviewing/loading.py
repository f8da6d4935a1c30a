"""Add a file that the page has sent, of decisions or of names. It is read as `export` would read it."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from corregen.curate.reviewing.ledger import Ledger, Outcome, Verdict
from corregen.errors import InputError
from corregen.rows.decisions import CLEAR, DECISIONS_FILE, NAMES_FILE, placed, read_cluster_names, read_decisions
from extractors.sources.file_kinds import UPLOADS


class Loaded(NamedTuple):
    outcome: Outcome
    is_of_names: bool
    notes: list[str]


def load(ledger: Ledger, content: str) -> Loaded:
    """Where the file disagrees with a decision, that stays, unless its author saw that and meant to overrule it."""
    with TemporaryDirectory(prefix=UPLOADS) as scratch:
        path = Path(scratch, DECISIONS_FILE)
        for name in (DECISIONS_FILE, NAMES_FILE):
            Path(scratch, name).write_text(content, encoding="utf-8", newline="")
        try:
            names = read_cluster_names(Path(scratch))
        except InputError:
            names = {}
        if names:
            new = {cluster: name for cluster, name in names.items() if ledger.names.get(cluster, name) == name}
            return Loaded(ledger.set({}, new, n_spared=len(names) - len(new)), is_of_names=True, notes=[])
        found = placed(read_decisions(path), ledger.table)
    if found.faults:
        raise InputError(found.faults[0])

    decisions = {}
    n_spared = 0
    values = {}
    for (row, column), of_value in found.value_lines.items():
        value = found.values.get(row, {}).get(column, "")
        if ledger.value(row, column) in ("", value) or "fix" in of_value.replaces.split():
            values[row, column] = value
        else:
            n_spared += 1
    lines_of_values = set(found.value_lines.values())
    for row, lines in found.lines.items():
        withdrawals = (line for line in lines if line.action == CLEAR and line not in lines_of_values)
        line = found.by_row.get(row) or next(withdrawals, None)
        if line is None:
            continue
        current = ledger.verdict(row)
        loaded = Verdict.of(line)
        if current._replace(via=loaded.via) == loaded:
            continue
        if current.action in ("", *line.replaces.split()):
            decisions[row] = loaded
        else:
            n_spared += 1
    return Loaded(ledger.set(decisions, {}, n_spared, values), is_of_names=False, notes=found.notes)
