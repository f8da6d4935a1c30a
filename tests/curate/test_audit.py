"""The audit's interval holds the truth, or is withdrawn, whatever the user does between her answers."""

from collections import defaultdict
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from corregen.curate import audit as audit_module
from corregen.curate.audit import Audit
from corregen.io import storage
from corregen.rows.decisions import Placed

HABITS = ["stops when she likes", "drops", "peeks", "drops a cluster", "reruns", "takes a new folder"]


class Crawl:
    """A folder whose truth is known. Half of its wrong pairs are in its first fifth, which stands for a cluster."""

    def __init__(self, folder, random, n_rows=300, share=None):
        share = random.choice([0.02, 0.1, 0.25]) if share is None else share
        self.random = random
        self.is_wrong = random.random(n_rows) < np.where(np.arange(n_rows) < n_rows / 5, 2.5, 0.625) * share
        names = [f"c{row:016x}" for row in range(n_rows)]
        self.table = pd.DataFrame({"id": names, "digest": names, "exported": np.arange(n_rows) < 0.9 * n_rows})
        self.open(folder)

    def open(self, folder):
        self.folder = folder
        self.audit = Audit(SimpleNamespace(folder=folder, table=self.table), self.random)

    def set_exported(self, rows, is_exported):
        flags = self.table["exported"].to_numpy().copy()
        flags[rows] = is_exported
        self.table["exported"] = flags

    def next_row(self):
        return self.audit.next_row(self.table, Placed())

    def answer(self, row):
        self.audit.answer(self.table, Placed(), row, self.is_wrong[row])
        if self.is_wrong[row]:
            self.set_exported(row, False)

    def result(self):
        return self.audit.result(self.table, Placed())

    def truth(self):
        return self.is_wrong[self.table["exported"]].mean()


def is_ever_misled(crawl, habit, n_answers):
    """She looks after every answer, so one miss is enough. Also returns how many intervals she saw."""
    n_shown = 0
    for step in range(n_answers):
        row = crawl.next_row()
        if row is None:
            break
        if habit == "peeks" and crawl.is_wrong[row]:
            crawl.set_exported(row, False)
        else:
            crawl.answer(row)
        if habit == "drops" and step % 3 == 0:
            crawl.set_exported(np.flatnonzero(crawl.is_wrong & crawl.table["exported"])[:2], False)
        if step == n_answers // 2:
            if habit == "drops a cluster":
                crawl.set_exported(slice(len(crawl.table) // 5), False)
            if habit == "reruns":
                crawl.set_exported(slice(int(0.9 * len(crawl.table)), None), True)
                crawl.open(crawl.folder)
            if habit == "takes a new folder":
                crawl.open(crawl.folder / "new")
        interval = crawl.result().interval
        if interval is not None:
            n_shown += 1
            if not interval[0] - 1e-9 <= crawl.truth() <= interval[1] + 1e-9:
                return True, n_shown
    return False, n_shown


@pytest.fixture(autouse=True)
def without_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(storage, "flush", lambda path: None)


@pytest.mark.parametrize("habit", HABITS)
def test_the_interval_covers_the_truth_whatever_she_does(tmp_path, habit):
    random = np.random.default_rng(HABITS.index(habit))
    outcomes = [is_ever_misled(Crawl(tmp_path / str(user), random), habit, 30) for user in range(20)]
    n_misled, n_shown = np.sum(outcomes, axis=0)
    assert n_misled <= 1
    assert n_shown > 0.8 * 20 * 30, "withdrawing every interval would be too easy"


@pytest.mark.parametrize(("n_all", "n_bad"), [(60, 0), (60, 20), (5000, 50), (5000, 1000), (10**6, 300_000)])
def test_the_exact_chance_that_any_interval_of_a_draw_misses(n_all, n_bad):
    """Follows every sequence of answers, by the number that were wrong, until its first miss."""
    chances, missed = {0: 1.0}, 0.0
    for n_drawn in range(1, min(n_all, 150) + 1):
        after = defaultdict(float)
        for n_wrong, chance in chances.items():
            is_next_wrong = (n_bad - n_wrong) / (n_all - n_drawn + 1)
            after[n_wrong + 1] += chance * is_next_wrong
            after[n_wrong] += chance * (1 - is_next_wrong)
        chances = {}
        for n_wrong in (count for count, chance in after.items() if chance > 0):
            fewest, most = audit_module._wrong_among_rest(n_all, n_drawn, n_wrong, 0.025)
            if fewest <= n_bad - n_wrong <= most:
                chances[n_wrong] = after[n_wrong]
            else:
                missed += after[n_wrong]
    assert missed <= 0.025
    assert missed > 0.002 or not n_bad, "the intervals are far wider than they need be"


def test_a_large_change_withdraws_the_interval_and_undoing_it_brings_it_back(tmp_path):
    crawl = Crawl(tmp_path, np.random.default_rng(0), share=0.2)
    for _ in range(40):
        crawl.answer(crawl.next_row())
    before, exported = crawl.result(), crawl.table["exported"].copy()
    assert f"{before.n_wrong} of 40: between" in before.sentence
    crawl.set_exported(slice(60), False)
    assert crawl.result().interval is None and "between" not in crawl.result().sentence
    crawl.table["exported"] = exported
    assert crawl.result() == before


def test_a_small_change_widens_the_interval(tmp_path):
    crawl = Crawl(tmp_path, np.random.default_rng(0), share=0)
    crawl.is_wrong[-5:] = True
    while (row := crawl.next_row()) is not None:
        crawl.answer(row)
    assert crawl.result() == (0, 270, (0, 0))
    crawl.set_exported(slice(-5, None), True)
    assert crawl.result().interval == (0, 5 / 275)
    assert crawl.next_row() == 295


def test_a_new_draw_asks_nothing_twice_and_an_answer_can_be_taken_back(tmp_path):
    crawl = Crawl(tmp_path, np.random.default_rng(0), n_rows=100, share=0)
    asked = []
    while (row := crawl.next_row()) is not None:
        crawl.answer(row)
        asked.append(row)
        if len(asked) == 20:
            crawl.set_exported(slice(30), False)
    assert len(asked) == len(set(asked)) and crawl.result() == (0, 60, (0, 0))
    crawl.audit.answer(crawl.table, Placed(), asked[-1], None)
    assert crawl.next_row() == asked[-1]
    with pytest.raises(ValueError, match="no answer on that pair"):
        crawl.audit.answer(crawl.table, Placed(), asked[-1], None)


def test_the_wrong_pairs_that_she_drops_unasked_leave_the_interval(tmp_path):
    crawl = Crawl(tmp_path, np.random.default_rng(0), n_rows=100)
    crawl.is_wrong = np.arange(100) % 2 == 0
    while (crawl.is_wrong & crawl.table["exported"]).sum() > 10:
        crawl.answer(crawl.next_row())
    assert crawl.result().interval[0] > 0
    crawl.set_exported(crawl.is_wrong, False)
    assert crawl.result().interval[0] == 0


def test_another_folder_does_not_draw_the_sample_that_she_has_cleaned(tmp_path):
    crawl = Crawl(tmp_path, np.random.default_rng(0), share=0.25)
    for _ in range(50):
        crawl.answer(crawl.next_row())
    crawl.open(tmp_path / "new")
    for _ in range(35):
        crawl.answer(crawl.next_row())
    assert crawl.result().n_wrong > 0
