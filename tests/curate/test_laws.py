"""Random sequences of a curator's steps. After each, the folder and the export must agree with `reference.py`.

For a longer search, set CORREGEN_LAW_SEEDS to a list of seeds, such as 1,2,3.
"""

import gc
import io
import os
import re
import shutil
from contextlib import redirect_stderr
from dataclasses import replace
from functools import partial
from itertools import count, cycle, islice
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)
from reference import IN_TEST_SET, KINDS, NONE, Decision, Reference, Row, all_rows, plain_rows, table_of, views_of

import corregen
from corregen.curate.audit import Audit
from corregen.curate.reviewing import session
from corregen.curate.reviewing.server import Review
from corregen.curate.steps import write as writing

SEEDS = [int(number) for number in os.environ.get("CORREGEN_LAW_SEEDS", "0").split(",")]
OUT = Path("out")
# Most steps are on the few rows that have duplicates, are leaks or are flagged, so that the steps meet.
KEYS = [0, 1, 3, 6, 9, 7, 2, 52, 4, 57, 8, 5, 12, 13, 61, 51, 55, 53, 50]
DECISIONS = {"action": ["wrong", "fix", "fix", "drop", "keep", "fix", ""], "way": ["review", "by hand", "download"]}
STEPS = []


def drawing(turn, **choices):
    """Hypothesis begins with the simplest sequence, which takes every first choice. So that differs with the `turn`."""
    turned = {name: list(islice(cycle(values), turn, turn + len(values))) for name, values in choices.items()}
    return st.fixed_dictionaries({name: st.sampled_from(values) for name, values in turned.items()})


def step(times, **choices):
    """Every sequence takes each step so many times, in a drawn order and with drawn arguments.

    With a rule for each, Hypothesis would switch most of them off in any one sequence, and few sequences fit into CI.
    """

    def register(method):
        STEPS.extend((turn, method.__name__, drawing(turn, **choices)) for turn in range(times))
        return method

    return register


class Shop:
    """The input as files. It is a table with `images`, a table with `embeddings` alone, or a `matrix` file."""

    def __init__(self, layout):
        self.is_table = layout != "matrix"
        self.has_images = layout == "images"
        self.rows = all_rows(self.has_images) if self.is_table else plain_rows()

    def save(self, rows, name="shop", world=0):
        """Returns the arguments that read it."""
        images, texts = views_of(rows, world)
        if not self.is_table:
            np.savez(f"{name}.npz", images=images, texts=texts)
            return {"data": f"{name}.npz"}
        table_of(rows, self.has_images).to_csv(f"{name}.csv", index=False)
        np.save(f"{name}-images.npy", images)
        np.save(f"{name}-texts.npy", texts)
        return {"data": f"{name}.csv", "vectors": f"{name}-images.npy,{name}-texts.npy"}

    def cluster_first(self):
        options = {"clusters": 3, "method": "pair-mixture", "out": OUT}
        if self.is_table:
            held_out = [Row(image, image, image, "cup", "S", revision=7) for image in (*IN_TEST_SET, *range(70, 82))]
            corregen.cluster(**self.save(held_out, "test"), clusters=2, method="kmeans", out="held-out")
            # The columns are not in the alphabet's order.
            options |= {"against": "held-out", "check": "size,colour"}
        corregen.cluster(**self.save(self.rows), **options)
        cups = corregen.load(OUT).table["cluster"][0]
        (OUT / "cluster_names.csv").write_text(f"cluster,name\n{cups},My cups\n")


class Curator(RuleBasedStateMachine):
    def __init__(self, shop, start):
        super().__init__()
        os.chdir(shutil.copytree(start, mkdtemp(dir=start.parent), dirs_exist_ok=True))
        self.shop = shop
        self.model = Reference(shop.rows, has_test_set=shop.is_table)
        self.order = list(self.model.rows)
        """The keys, as the input has them now."""
        self.reading = shop.save(shop.rows)
        self.steps = sorted(STEPS, key=lambda step: step[0])
        self.threshold = 0.5
        self.numbers = count()
        self.has_lines = set()
        self.audited = set()
        self.surprise = 0.0
        """The wrong pairs that the audit has drawn, less those to be expected."""
        self.is_unlucky = False
        self.review = None
        self.results_written(self.order)

    @rule(data=st.data())
    def take_a_step(self, data):
        _, name, arguments = self.steps.pop(data.draw(st.sampled_from(range(len(self.steps)))))
        getattr(self, name)(**data.draw(arguments, label=name))

    # What the steps share

    def results_written(self, keys=None):
        self.keys = list(keys or self.keys)
        """By the rows of the results."""
        self.run = corregen.load(OUT)
        self.table = self.run.table.set_axis(self.keys)
        self.flagged = set(self.table.index[self.table["flagged"]])
        self.undoable = []

    def cluster(self, **options):
        with redirect_stderr(io.StringIO()) as said:
            corregen.cluster(self.reading["data"], out=OUT, **options)
        assert "remembers" in said.getvalue()
        self.results_written(self.order)

    def save_input(self):
        self.shop.save([self.model.rows[key] for key in self.order])

    def ask(self, question, **asked):
        """Returns the review server's answer, or None if it refuses."""
        self.review = self.review or Review(OUT)
        address = f"/{self.review.token}/api/{question}"
        response = self.review.app.test_client().post(address, json=asked | {"version": session.version_of(OUT)})
        assert response.status_code in (200, 410), response.json
        return response.json if response.status_code == 200 else None

    def record(self, changes, answer=None):
        before = self.model.decisions
        step = {key: (before[key], new) for key, new in changes.items() if before[key] != new}
        self.model.decisions |= changes
        self.has_lines |= changes.keys()
        if answer:
            self.undoable.append((answer["number"], step))

    def export(self, **flags):
        """Returns the text of each exported row by its key, and what was said."""
        to = f"clean{next(self.numbers)}.{'csv' if self.shop.is_table else 'npz'}"
        with redirect_stderr(io.StringIO()) as said:
            self.run.export(to, **flags)
        if self.shop.is_table:
            return texts_in(to), said.getvalue()
        rows = [self.model.rows[key] for key in self.order]
        by_image = {image.tobytes(): row for image, row in zip(views_of(rows)[0], rows, strict=True)}
        with np.load(to) as arrays:
            found = [by_image[image.tobytes()] for image in arrays["images"]]
        return {row.key: row.text for row in found}, said.getvalue()

    def existing(self, key):
        return key if key in self.model.rows else key % 10

    # Her decisions

    @initialize(decisions=st.tuples(*(drawing(turn, key=KEYS, **DECISIONS) for turn in range(6))))
    def decide_on_some_rows(self, decisions):
        """So that every later step has work of hers that it could undo."""
        for decision in decisions:
            self.decide(**decision)

    @step(4, key=KEYS[::-1], **DECISIONS)
    def decide(self, key, action, way):
        key = self.existing(key)
        if action == "fix" and not self.shop.is_table:
            action = "wrong"
        decision = Decision(action, f"mended, take {next(self.numbers)}" if action == "fix" else "")
        line = {"id": self.table["id"][key], "action": action or "clear", "text": decision.text}
        if way == "review":
            self.record({key: decision}, self.ask("change", rows=[[self.keys.index(key), action, decision.text]]))
            return
        if way == "by hand" and action and self.shop.is_table and key not in self.has_lines:
            path = OUT / "decisions.csv"
            earlier = [pd.read_csv(path, dtype=str)] if path.exists() else []
            pd.concat([*earlier, pd.DataFrame([line], dtype=str)]).to_csv(path, index=False)
        else:
            line |= {"digest": self.table["digest"][key], "replaces": "keep drop wrong fix clear"}
            pd.DataFrame([line]).to_csv(OUT / f"decisions-{next(self.numbers):04}.csv", index=False)
        self.record({key: decision})

    @step(2, n_answers=[50, 20], then_lets_in_the_flagged=[True, False])
    def audit(self, n_answers, then_lets_in_the_flagged):
        asked = self.ask("audit")
        for _ in range(n_answers):
            if asked["next"] is None:
                break
            key = self.keys[asked["next"]]
            exported = self.model.exported(self.flagged)
            assert key in exported
            is_wrong = self.model.is_wrong(key)
            unasked = [other for other in exported if other == key or other not in self.audited]
            self.surprise += is_wrong - np.mean(list(map(self.model.is_wrong, unasked)))
            self.audited.add(key)
            self.is_unlucky |= abs(self.surprise) > 2.5
            asked = self.ask("audit", row=asked["next"], answer="wrong" if is_wrong else "right")
            if is_wrong:
                self.record({key: Decision("wrong")})
        if then_lets_in_the_flagged:
            self.cluster(threshold=0.0)
            self.export_obeys_the_laws()
            self.cluster(threshold=self.threshold)

    @step(1, kind=[0, 1, 2], restarts=[True, False], restores=[True, True, False])
    def drop_a_cluster(self, kind, restarts, restores):
        cluster = self.cluster_of(kind)
        members = self.table.index[self.table["cluster"] == cluster]
        changes = self.model.in_bulk(members, Decision("drop", with_cluster=True))
        self.record(changes, self.ask("change", cluster=cluster, action="drop"))
        if restarts:
            self.review = None
            self.undoable = []
        if restores:
            self.export_obeys_the_laws()
            changes = {key: NONE for key in members if self.model.decisions[key].with_cluster}
            self.record(changes, self.ask("change", cluster=cluster))

    @step(3, kind=[0, 1, None, 2], action=["drop", "keep", ""])
    def decide_on_all_results(self, kind, action):
        if kind is None and action == "drop":
            kind = 0
        filters = {} if kind is None else {"cluster": str(self.cluster_of(kind))}
        found = self.ask("find", list="browse", filters=filters, count=100)
        changes = self.model.in_bulk([self.keys[row] for row in found["rows"]], Decision(action))
        self.record(changes, self.ask("change", filters=filters, seen=found["seen"], action=action))

    def cluster_of(self, kind):
        return int(self.table["cluster"][[key for key in self.keys if key % 3 == kind and key < 50]].mode()[0])

    @step(2, is_of_another_tab=[False, True], is_changed_since=[True, False])
    def undo(self, is_of_another_tab, is_changed_since):
        if not self.undoable:
            self.decide(0, "wrong", "review")
        number, step = self.undoable.pop(0 if is_of_another_tab else -1)
        if is_changed_since and step:
            self.decide(max(step), "fix", "download")
        changes = {key: before for key, (before, after) in step.items() if self.model.decisions[key] == after}
        assert (self.ask("revert", number=number) is not None) == bool(changes)
        self.record(changes)

    # Her input

    @step(1, shuffle=[1, 2, 3], reruns=[True, False])
    def sort_the_input(self, shuffle, reruns):
        self.order = np.random.default_rng(shuffle).permutation(self.order).tolist()
        if self.shop.is_table:
            table_of([self.model.rows[key] for key in self.order], self.shop.has_images).to_csv("shop.csv", index=False)
            if self.order != self.keys:
                with pytest.raises(ValueError, match="in another order"):
                    self.cluster()
        self.save_input()
        if not self.shop.is_table:
            self.export_refuses_or_obeys_the_laws()
        if reruns or not self.shop.is_table:
            self.cluster()

    @step(2, key=[50, 0, 4, 9, 12, 13])
    def edit_a_caption(self, key):
        key = self.existing(key)
        twins = [other for other in self.model.duplicates(key) if other != key]
        # No law says which of two equal rows a keep or a drop was for, once one of them has changed.
        if twins and (self.model.decisions[key].action in ("keep", "drop") or self.has_lines.intersection(twins)):
            key, twins = 13, []
        self.has_lines.update(twins)
        self.model.edit(key, caption=self.model.rows[key].image, revision=10 + next(self.numbers))
        self.save_input()
        with pytest.raises(ValueError, match="since the run"):
            self.export()
        self.cluster()

    @step(1)
    def exchange_two_captions(self):
        if not self.shop.is_table:
            return
        self.model.edit(31, caption=35)
        self.model.edit(35, caption=31)
        self.save_input()
        self.cluster()

    @step(2, change=[(51, {"split": "test"}), (61, {"size": "XL"}), (55, {"size": "L"}), (57, {"split": "train"})])
    def edit_another_column(self, change):
        key, cells = change
        if key not in self.model.rows or ("split" in cells and not self.shop.has_images):
            return
        self.model.rows[key] = replace(self.model.rows[key], **cells)
        self.save_input()
        self.export_refuses_or_obeys_the_laws()
        self.cluster()

    @step(1, key=[0, 1, 3, 6, 9, 12])
    def add_a_duplicate(self, key):
        if self.shop.is_table:
            self.order.insert(0, self.model.add_duplicate_of(key))
            self.save_input()
            self.cluster()

    # Her commands

    @step(2, threshold=[None, 0.0, 0.5], test_set=["as it was", "changes", "as it was"])
    def cluster_again(self, threshold, test_set):
        options = {"threshold": threshold}
        if threshold is not None:
            self.threshold = threshold
        if test_set == "changes" and self.shop.is_table:
            options |= {"forget": "against"} if self.model.has_test_set else {"against": "held-out"}
            self.model.has_test_set = not self.model.has_test_set
        self.cluster(**options)

    @step(1, has_enough_decisions=[True, False])
    def learn(self, has_enough_decisions):
        for kind in (1, 2) if has_enough_decisions else ():
            self.decide_on_all_results(kind, "keep")
        self.run.learn()
        self.results_written()
        self.review = None

    @step(1)
    def cluster_unrelated_rows_like_these(self):
        rows = [
            Row(key, row.image + 300, row.caption + 300, row.label, row.size) for key, row in self.model.rows.items()
        ]
        reading = self.shop.save(sorted(rows, key=lambda row: self.keys.index(row.key)), "unrelated", world=1)
        run = corregen.cluster(**reading, like=OUT, method="kmeans", out=f"unrelated{next(self.numbers)}")
        assert "My cups" not in set(run.table["cluster_name"])

    @step(1)
    def predict(self):
        found = self.run.predict(**self.reading).set_axis(self.order)
        is_leak = found["issues"].str.contains("(?:^|;)leak", na=False)
        assert set(found.index[is_leak]) == set(filter(self.model.is_leak, self.order))
        if self.shop.is_table:
            assert found["id"].tolist() == self.order
            checked = ["size_trust", "colour_trust"]
            np.testing.assert_allclose(found.loc[self.keys, checked], self.table[checked], atol=1e-3)

    @step(1, keep=["duplicate", "leak", "duplicate,leak"])
    def export_with_some_issues(self, keep):
        if expected := self.model.exported(self.flagged, keep.split(",")):
            assert self.export(keep=keep)[0] == expected

    # The laws

    @invariant()
    def export_obeys_the_laws(self):
        expected = self.model.exported(self.flagged)
        assert set(np.array(self.keys)[self.run.table["exported"]]) == set(expected)
        if not expected:
            return
        exported, said = self.export()
        assert exported == expected
        assert list(exported) == [key for key in self.order if key in expected]
        if self.shop.is_table:
            assert texts_in(OUT / "kept.csv") == expected
        # An honest interval may miss the truth after an unlikely draw. Simulation checks how seldom that is.
        if (interval := re.search(r"between ([\d.]+) and ([\d.]+) %", said)) and not self.is_unlucky:
            truth = 100 * np.mean(list(map(self.model.is_wrong, expected)))
            assert float(interval[1]) - 1e-6 <= truth <= float(interval[2]) + 1e-6

    @invariant()
    def results_are_of_her_options_and_her_rows(self):
        assert (self.run.summary["threshold"], self.run.summary["method"]) == (self.threshold, "pair-mixture")
        table = self.table
        named = [self.model.rows[key].image % 3 for key in table.index[table["cluster_name"] == "My cups"]]
        assert np.mean(np.equal(named, KINDS.index("cup"))) > 0.7
        if self.shop.is_table:
            conflicts = table.index[table["issues"].str.contains("label_conflict", na=False)]
            assert set(conflicts) == {key for key, row in self.model.rows.items() if row.image == 6}

    def export_refuses_or_obeys_the_laws(self):
        try:
            exported = self.export()[0]
        except ValueError as error:
            assert "cluster it again" in str(error)
            return
        assert exported == self.model.exported(self.flagged)


def texts_in(path):
    table = pd.read_csv(path)
    assert table["id"].is_unique
    return dict(zip(table["id"], table["text"], strict=True))


@pytest.mark.parametrize("number", SEEDS)
@pytest.mark.parametrize(("layout", "n_sequences"), [("images", 3), ("embeddings", 3), ("matrix", 3)])
def test_every_sequence_of_steps_obeys_the_laws(here, tmp_path, monkeypatch, layout, n_sequences, number):
    for module in (writing, session):  # the pages have their own tests, and drawing them would take most of the time
        monkeypatch.setattr(module, "render", lambda *_, **__: "")
    monkeypatch.setattr(gc, "collect", lambda *_: 0)  # after each run, which is only worth it for large ones
    start = tmp_path / "start"
    start.mkdir()
    monkeypatch.chdir(start)
    shop = Shop(layout)
    shop.cluster_first()

    @seed(number)
    def curator():
        monkeypatch.setattr(session, "Audit", partial(Audit, random=np.random.default_rng(number)))
        return Curator(shop, start)

    limits = settings(
        max_examples=n_sequences,
        stateful_step_count=len(STEPS) + 1,
        # Shrinking would run hundreds of sequences. The failing one is printed step by step.
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
        report_multiple_bugs=False,
    )
    run_state_machine_as_test(curator, settings=limits)
