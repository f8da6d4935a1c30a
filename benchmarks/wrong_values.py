"""`--check` beside cleanlab, on values made wrong on purpose: python benchmarks/wrong_values.py DATA

In 3,000 products with SigLIP's vectors, 200 values give way to another from the same subCategory. cleanlab is given the
chances of a cross-validated logistic regression, and is left out unless it is installed. Figures are means over seeds.
"""

import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, cross_val_predict

from corregen.checks import values
from corregen.numeric.scaling import unit
from corregen.rows.table import Rows, table_of
from extractors.sources.sample import Sample

N_WRONG, SEEDS = 200, 3


def planted(products: pd.DataFrame, column: str, seed: int) -> pd.Series:
    random, cells, n_left = np.random.default_rng(seed), products[column].copy(), N_WRONG
    for row in random.permutation(cells.dropna().index):
        others = products[column][
            (products["subCategory"] == products["subCategory"][row]) & (products[column] != cells[row])
        ]
        if n_left and others.count():
            cells[row], n_left = random.choice(others.dropna()), n_left - 1
    return cells


def figures(
    truth: pd.Series, given: pd.Series, trust: pd.Series, marked: pd.Series, best: pd.Series
) -> dict[str, float]:
    is_wrong = (given != truth) & given.notna()
    return {
        "AUROC": roc_auc_score(is_wrong, -trust.fillna(1)),
        "wrong marked": marked[is_wrong].mean(),
        "right marked": marked[~is_wrong].mean(),
        "true value suggested": (best == truth)[is_wrong].mean(),
    }


def by_cleanlab(views: list[np.ndarray], given: pd.Series) -> tuple[pd.Series, pd.Series, pd.Series]:
    from cleanlab.filter import find_label_issues
    from cleanlab.rank import get_label_quality_scores

    numbers, names = pd.factorize(given.fillna(""))
    model, folds = LogisticRegression(C=10, max_iter=200), KFold(5, shuffle=True, random_state=0)
    chances = cross_val_predict(model, np.hstack(list(map(unit, views))), numbers, cv=folds, method="predict_proba")
    found = (
        get_label_quality_scores(numbers, chances),
        find_label_issues(numbers, chances, n_jobs=1),
        names[chances.argmax(1)],
    )
    return tuple(map(pd.Series, found))


def main(data: Path) -> None:
    products, arrays = pd.read_csv(data / "fashion/products.csv"), np.load(data / "vectors/fashion-siglip.npz")
    views = [arrays[side].astype(np.float32) for side in ("image", "text")]
    rows = Rows(table_of([Sample(str(row)) for row in products.index], Path(), "utf-8"), views, "ab", [None, None])
    found = []
    for column, seed in ((column, seed) for column in ("articleType", "baseColour") for seed in range(SEEDS)):
        cells = planted(products, column, seed).to_frame()
        known = {column: values.known_values(column, cells[column])}
        trust, best = (own for _, own in values.judge(rows, cells, known, values.learn(rows, cells, known)).items())
        methods = {"--check": (trust, trust < values.LEAST_TRUST, best)}
        methods |= {"cleanlab": by_cleanlab(views, cells[column])} if find_spec("cleanlab") else {}
        found += [
            {"column": column, "method": name} | figures(products[column], cells[column], *own)
            for name, own in methods.items()
        ]
    print(pd.DataFrame(found).groupby(["column", "method"]).mean().round(3).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
