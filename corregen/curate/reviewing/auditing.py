"""The audit's answers as steps of the review, which are taken back by their numbers as any other is."""

from typing import NamedTuple

from corregen.curate.audit import Audit
from corregen.curate.reviewing.ledger import Ledger, Outcome, StaleStepError, Verdict


class _Answer(NamedTuple):
    row: int
    is_wrong: bool
    fixed_text: str | None
    """The text that was shown, if it was not the row's own."""
    is_taken_back: bool = False


class Auditing:
    def __init__(self, audit: Audit, ledger: Ledger) -> None:
        self._audit = audit
        self._ledger = ledger
        self._steps: dict[int, _Answer] = {}

    def next_row(self) -> int | None:
        return self._audit.next_row(self._ledger.table, self._ledger.placed)

    def sentence(self) -> str:
        return self._audit.result(self._ledger.table, self._ledger.placed).sentence

    def answer(self, row: int, is_wrong: bool) -> Outcome:
        """A pair that is called wrong also gets that decision."""
        if row != self.next_row():
            raise StaleStepError("The audit is not asking about that pair any more.")
        answer = _Answer(row, is_wrong, self._ledger.fixed_texts.get(row))
        self._audit.answer(self._ledger.table, self._ledger.placed, row, is_wrong)
        return self._noted(self._ledger.set({row: Verdict("wrong")} if is_wrong else {}, {}), answer)

    def has_step(self, number: int) -> bool:
        return number in self._steps

    def revert(self, number: int) -> Outcome:
        answer = self._steps.pop(number)
        if answer.is_taken_back:
            return self.answer(answer.row, answer.is_wrong)
        if not answer.is_wrong and self._ledger.fixed_texts.get(answer.row) != answer.fixed_text:
            raise StaleStepError("Its text has been changed since.")
        outcome = self._ledger.revert(number) if answer.is_wrong else self._ledger.set({}, {})
        self._audit.answer(self._ledger.table, self._ledger.placed, answer.row, None)
        return self._noted(outcome, answer._replace(is_taken_back=True))

    def _noted(self, outcome: Outcome, answer: _Answer) -> Outcome:
        self._steps[outcome.number] = answer
        return outcome._replace(n_changed=1)
