"""How many wrong pairs an export has left, from the user's answers on some that were drawn at random.

A draw puts the pairs that are exported at that moment in a random order, and she answers them in turn. The answers
give a confidence sequence for the number of wrong pairs in the draw: intervals that all hold at once, so she may stop
when she likes. A pair that has since joined or left the export without an answer counts as right for one end of the
interval and as wrong for the other. When there are many of those, the interval is withdrawn and a new draw is made.
"""

from bisect import bisect_left
from functools import cached_property
from math import lgamma, log
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaln

from corregen.checks.policy import fixed_texts
from corregen.curate.folder.stored_run import StoredRun
from corregen.errors import InputError
from corregen.io.digests import digest
from corregen.io.storage import read_arrays, read_json, write_arrays, write_json
from corregen.rows.decisions import Placed

AUDIT_FILE = "audit.json"
_DRAW_FILE = ".corregen-audit.safetensors"

_ERROR_RATE = 0.05
# Any Beta prior gives valid intervals. This one makes them narrowest where few pairs are wrong.
_PRIOR = (0.5, 3)
# A draw is given up when more pairs than both of these have joined or left the export without an answer.
_MOST_CHANGED = 10
_MOST_CHANGED_SHARE = 0.02


class AuditResult(NamedTuple):
    n_wrong: int
    n_answered: int
    interval: tuple[float, float] | None
    """Of the share of the exported pairs that are wrong."""

    @property
    def sentence(self) -> str:
        if not self.n_answered:
            return ""
        found = f"The audit found {self.n_wrong:,} of {self.n_answered:,}"
        if self.interval is None:
            return (
                f"{found} wrong, but those are no random sample of the rows that are exported now, so it gives no "
                "interval. Audit again for one."
            )
        low = np.floor(round(1000 * self.interval[0], 6)) / 10
        high = np.ceil(round(1000 * self.interval[1], 6)) / 10
        return f"{found}: between {low:.1f} and {high:.1f} % of the exported pairs are wrong, with 95 % confidence."


class _Draw(NamedTuple):
    number: int
    """From 1, among the folder's draws."""
    order: np.ndarray
    """The key of each pair that was exported then."""


class _Progress(NamedTuple):
    """A draw, set against the present export and the answers."""

    result: AuditResult
    next_row: int | None


class Audit:
    """The audit of a results folder. Each method takes what `StoredRun.decided` returns."""

    def __init__(self, run: StoredRun, random: np.random.Generator | None = None) -> None:
        self._run = run
        self._random = random or np.random.default_rng()

    def next_row(self, table: pd.DataFrame, decided: Placed) -> int | None:
        """The row to ask about, or None if every exported row has an answer. It makes a draw if none holds."""
        exported = self._exported(table, decided)
        draw = self._draw()
        progress = _progress(draw, exported, self._answers()) if draw else None
        if progress is None:
            draw = _Draw(draw.number + 1 if draw else 1, self._random.permutation(exported.to_numpy()))
            write_arrays(self._run.folder / _DRAW_FILE, {"order": draw.order}, {"number": draw.number})
            progress = _progress(draw, exported, self._answers())
        assert progress is not None
        return progress.next_row

    def answer(self, table: pd.DataFrame, decided: Placed, row: int, is_wrong: bool | None) -> None:
        """None takes the answer back. An answer is about the pair's content, so a later draw does not ask again."""
        name = _pair_name(self._names[row], fixed_texts(table, decided.by_row).get(row))
        answers = self._answers()
        if is_wrong is not None:
            answers[name] = bool(is_wrong)
        elif answers.pop(name, None) is None:
            raise InputError("The audit has no answer on that pair to take back.")
        write_json(self._run.folder / AUDIT_FILE, {"is_wrong": answers})

    def result(self, table: pd.DataFrame, decided: Placed) -> AuditResult:
        answers = self._answers()
        draw = self._draw() if answers else None
        progress = _progress(draw, self._exported(table, decided), answers) if draw else None
        return progress.result if progress else AuditResult(sum(answers.values()), len(answers), None)

    def _answers(self) -> dict[str, bool]:
        path = self._run.folder / AUDIT_FILE
        return dict(read_json(path)["is_wrong"]) if path.exists() else {}

    def _draw(self) -> _Draw | None:
        path = self._run.folder / _DRAW_FILE
        if not path.exists():
            return None
        arrays, about = read_arrays(path)
        return _Draw(about["number"], arrays["order"])

    def _exported(self, table: pd.DataFrame, decided: Placed) -> pd.Series:
        """The key of each exported row's pair."""
        keys = self._keys.copy()
        texts = fixed_texts(table, decided.by_row)
        names = map(_pair_name, self._names[list(texts)], texts.values())
        keys[list(texts)] = _keys_of(list(names))
        return pd.Series(keys, table.index)[table["exported"]]

    @cached_property
    def _names(self) -> pd.Series:
        # A row without a digest goes by its id.
        return self._run.table["digest"].fillna("id " + self._run.table["id"])

    @cached_property
    def _keys(self) -> np.ndarray:
        return _keys_of(self._names)


def _pair_name(content: str, fixed_text: str | None) -> str:
    return content if fixed_text is None else f"{content} {digest(fixed_text)}"


def _keys_of(names: pd.Series | list[str]) -> np.ndarray:
    return np.asarray(pd.util.hash_array(np.asarray(names, object), categorize=False))


def _progress(draw: _Draw, exported: pd.Series, answers: dict[str, bool]) -> _Progress | None:
    """None if the export has changed too much for that draw."""
    order = pd.Series(draw.order)
    answered = _keys_of(list(answers))
    wrong = answered[np.array(list(answers.values()), bool)]
    has_answer = order.isin(answered).to_numpy()
    is_exported = order.isin(exported).to_numpy()
    joined = exported[~exported.isin(order)]
    joined_unanswered = joined[~joined.isin(answered)]
    n_changed = (~is_exported & ~has_answer).sum() + len(joined_unanswered)
    if n_changed > max(_MOST_CHANGED, _MOST_CHANGED_SHARE * len(order)):
        return None

    # The sample is the start of the order. A pair in it that has left the export without an answer is passed over.
    is_waiting = is_exported & ~has_answer
    n_drawn = int(is_waiting.argmax()) if is_waiting.any() else len(order)
    is_wrong = order[:n_drawn].isin(wrong).to_numpy()
    n_wrong = int(is_wrong.sum())
    n_answered = int(has_answer[:n_drawn].sum())
    # These add up to the whole rate, so that drawing again until the figure pleases gains her nothing.
    error_rate = _ERROR_RATE / (draw.number * (draw.number + 1))
    fewest = _wrong_among_rest(len(order), n_drawn, n_wrong, error_rate)[0]
    most = _wrong_among_rest(len(order), n_drawn, n_wrong + n_drawn - n_answered, error_rate)[1]

    n_surely_wrong = (is_wrong & is_exported[:n_drawn]).sum() + joined.isin(wrong).sum()
    low = n_surely_wrong + max(0, fewest - (~is_exported[n_drawn:]).sum())
    high = n_surely_wrong + min(most, is_exported[n_drawn:].sum()) + len(joined_unanswered)
    interval = (float(low / len(exported)), float(high / len(exported))) if len(exported) else None

    waiting = exported[exported == draw.order[n_drawn]] if is_waiting.any() else joined_unanswered
    return _Progress(AuditResult(n_wrong, n_answered, interval), int(waiting.index[0]) if len(waiting) else None)


def _wrong_among_rest(n_all: int, n_drawn: int, n_wrong: int, error_rate: float) -> tuple[int, int]:
    """The fewest and the most of the undrawn pairs that may be wrong.

    A count is ruled out when the answers are 1 / `error_rate` times likelier under the prior than under it. For the
    true count that ratio is a martingale, so by Ville's inequality it ever gets that high with at most that chance.
    """
    n_rest = n_all - n_drawn
    if not n_drawn or not n_rest:
        return 0, n_rest
    n_right = n_drawn - n_wrong
    under_prior = betaln(_PRIOR[0] + n_wrong, _PRIOR[1] + n_right) - betaln(*_PRIOR)

    def is_possible(count: int) -> bool:
        ways = _log_arrangements(n_wrong + count, n_wrong) + _log_arrangements(n_right + n_rest - count, n_right)
        return bool(ways - _log_arrangements(n_all, n_drawn) >= under_prior + log(error_rate))

    likeliest = min(n_wrong * (n_all + 1) // n_drawn - n_wrong, n_rest)
    fewest = bisect_left(range(likeliest), True, key=is_possible)
    most = n_rest - bisect_left(range(n_rest, likeliest, -1), True, key=is_possible)
    return fewest, most


def _log_arrangements(n_items: int, n_drawn: int) -> float:
    """The logarithm of the number of ways to draw that many in order."""
    return lgamma(n_items + 1) - lgamma(n_items - n_drawn + 1)
