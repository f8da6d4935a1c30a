"""Add a file that the page has sent, of decisions or of names. It is read as `export` would read it."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from corregen.curate.reviewing.ledger import Ledger, Outcome, Verdict
from corregen.errors import InputError
from corregen.rows.decisions import DECISIONS_FILE, NAMES_FILE, placed, read_decisions, read_own_names


class Loaded(NamedTuple):
    outcome: Outcome
    is_of_names: bool
    notes: list[str]


def load(ledger: Ledger, content: str) -> Loaded:
    """Where the file disagrees with a decision, that stays, unless its author saw that and meant to overrule it."""
    with TemporaryDirectory() as scratch:
        path = Path(scratch, DECISIONS_FILE)
        for name in (DECISIONS_FILE, NAMES_FILE):
            Path(scratch, name).write_text(content, encoding="utf-8", newline="")
        try:
            names = read_own_names(Path(scratch))
        except InputError:
            names = {}
        if names:
            new = {cluster: name for cluster, name in names.items() if ledger.names.get(cluster, name) == name}
            return Loaded(ledger.set({}, new, n_spared=len(names) - len(new)), is_of_names=True, notes=[])
        try:
            found = placed(read_decisions(path), ledger.table)
            if found.faults:
                raise InputError(found.faults[0])
        except InputError as error:
            raise InputError(str(error).replace(str(path), "The file")) from None

    decisions = {}
    n_spared = 0
    for row, (line, *_) in found.lines.items():
        current = ledger.verdict(row)
        loaded = Verdict.of(line)
        if current._replace(via=loaded.via) == loaded:
            continue
        if current.action in ("", *line.replaces.split()):
            decisions[row] = loaded
        else:
            n_spared += 1
    notes = [note.replace(str(path), "the file") for note in found.notes]
    return Loaded(ledger.set(decisions, {}, n_spared), is_of_names=False, notes=notes)
