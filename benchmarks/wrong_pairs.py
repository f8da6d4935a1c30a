"""Trust beside the cosine and negCLIPLoss, on pairs made wrong on purpose: python benchmarks/wrong_pairs.py DATA

Each case goes through `corregen.cluster`. Figures are means over the seeds.
"""

import argparse
from contextlib import chdir, redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.special import logsumexp
from sklearn.metrics import roc_auc_score
from spoilt_pairs import CASES, Pairs

import corregen
from corregen.checks import pairs as check
from corregen.curate.folder.restoring import findings_of
from corregen.curate.folder.stored_run import StoredRun
from corregen.curate.models import model_in
from corregen.curate.run import Run
from corregen.methods import _steps as steps
from corregen.numeric.scaling import unit
from corregen.trust.scorer import FEATURE_NAMES

BANDS = [0, 0.2, 0.5, 0.8, 0.95, 1.01]
TOPIC_PARTS = ("clusters", "neighbours", "correlation")
AT_RANDOM, ROUNDS, EACH_ROUND = 50, 3, 50


def simple_filters(images: np.ndarray, texts: np.ndarray) -> dict[str, np.ndarray]:
    """negCLIPLoss has all the rows as its batch."""
    logits = unit(images) @ unit(texts).T / 0.01
    rivals = (logsumexp(logits, axis=0) + logsumexp(logits, axis=1)) / 2
    return {"cosine": logits.diagonal(), "negCLIPLoss": logits.diagonal() - rivals}


def clustered(pairs: Pairs) -> Run:
    """The number of clusters has no say in trust, so a small one saves time."""
    if pairs.texts is None:
        np.savez("views.npz", *pairs.views)
        return corregen.cluster("views.npz", 10, method="pair-mixture")
    table = pd.DataFrame({"id": range(len(pairs.wrong)), "text": pairs.texts})
    return corregen.cluster(table, 10, method="pair-mixture", vectors=pairs.views)


def verdicts(pairs: Pairs, run: Run) -> dict[str, float]:
    table, wrong, summary = run.table, pairs.wrong, run.summary
    flagged, trust = table["flagged"].to_numpy(), table["pair_trust"].to_numpy()
    found = {"right flagged": flagged[~wrong].mean(), "true rate": wrong.mean(), "rate": summary["mismatch_rate"]}
    found |= {"low": summary["mismatch_rate_low"], "high": summary["mismatch_rate_high"]}
    if wrong.any():
        scores = {"trust": trust} | (simple_filters(*pairs.views) if pairs.texts is not None else {})
        found |= {f"AUROC, {name}": roc_auc_score(wrong, -score) for name, score in scores.items()}
        found["wrong flagged"] = flagged[wrong].mean()
    if swaps := [(table.loc[row], *colours) for row, colours in (pairs.colours or {}).items() if flagged[row]]:
        named = [line["suspect_word"] == said for line, said, _ in swaps if pd.notna(line["suspect_word"])]
        offered = [line["suggested_word"] == true for line, _, true in swaps if pd.notna(line["suggested_word"])]
        found |= {"word named": len(named) / len(swaps), "word right": np.mean(named)}
        found |= {"word suggested": len(offered) / len(swaps), "suggestion right": np.mean(offered)}
    for band, rows in table.groupby(pd.cut(trust, BANDS, right=False)).indices.items():
        found |= {
            f"{band} rows": len(rows),
            f"{band} said": 1 - trust[rows].mean(),
            f"{band} wrong": wrong[rows].mean(),
        }
    return found


def ablation(pairs: Pairs, run: Run) -> dict[str, float]:
    """The AUROC that is lost without each sign, and without each part of the topic."""
    found = findings_of(StoredRun(run.folder), model_in(run.folder))
    scorer, signs = steps.judge_of(found.model).scorers[1], check.assessed(found.model, found.rows).signs[0].T
    evidence = scorer.reference.evidence(pairs.views if pairs.texts is None else list(map(unit, pairs.views)))
    parts = {name: (at, signs[:, at]) for at, name in enumerate(FEATURE_NAMES)}
    parts |= {name: (0, evidence[:, at] * scorer.topic[at]) for at, name in enumerate(TOPIC_PARTS)}
    whole, lost = roc_auc_score(pairs.wrong, -scorer.rule.weights(signs)), {}
    for name, (at, part) in parts.items():
        without = signs.astype(float)
        without[:, at] -= part - part.mean()
        lost[f"without {name}"] = whole - roc_auc_score(pairs.wrong, -scorer.rule.weights(without).round(4))
    return lost


def after_learning(pairs: Pairs, run: Run, seed: int) -> dict[str, float]:
    """The truth is told of some pairs at random, and then in rounds of those that rank lowest."""
    asked = np.random.default_rng(seed).permutation(len(pairs.wrong))[:AT_RANDOM]
    for _ in range(ROUNDS):
        ranking = run.table["pair_trust"].to_numpy().argsort()
        asked = np.r_[asked, ranking[~np.isin(ranking, asked)][:EACH_ROUND]]
        actions = np.where(pairs.wrong[asked], "wrong", "keep")
        pd.DataFrame({"id": asked, "action": actions}).to_csv(run.folder / "decisions.csv", index=False)
        run.learn()
    return {
        f"learnt, {name}": own
        for name, own in verdicts(pairs, run).items()
        if "trust" in name or "flagged" in name or name == "rate"
    }


def figures(pairs: Pairs, seed: int, learns: bool) -> dict[str, float]:
    with TemporaryDirectory() as folder, chdir(folder), redirect_stdout(StringIO()), redirect_stderr(StringIO()):
        found = verdicts(pairs, run := clustered(pairs))
        if pairs.wrong.any():
            found |= ablation(pairs, run) | (after_learning(pairs, run, seed) if learns else {})
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[3, 4, 5], help="0 to 2 were tuned on")
    parser.add_argument("--only", default="", help="run the cases whose names hold this")
    parser.add_argument("--learn", action="store_true", help="also after 200 decisions")
    given = parser.parse_args()
    for name, case in CASES.items():
        if given.only in name:
            runs = pd.DataFrame(figures(case(given.data, seed), seed, given.learn) for seed in given.seeds).astype(
                float
            )
            print(f"{name}: " + "; ".join(f"{figure} {mean:.4f}" for figure, mean in runs.mean().items()), flush=True)


if __name__ == "__main__":
    main()
