"""A classification set has one embedding a row, and so clusters and labels but no pairs."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import blobs, save_pairs

import corregen

pytestmark = pytest.mark.usefixtures("here")


def test_one_embedding_gives_clusters_label_errors_and_predictions():
    (vectors,), classes = blobs(widths=[20])
    frame = pd.DataFrame({"image": [f"{row}.jpg" for row in range(180)], "label": np.array(list("abc"))[classes]})
    frame.loc[7, "label"] = "c"
    run = corregen.cluster(frame, vectors=[vectors], check="label")

    table = run.table
    assert pd.crosstab(table["cluster"], classes).max().tolist() == [60, 60, 60]
    assert table["pair_trust"].isna().all()
    assert table.index[table["issues"].str.contains("wrong_label", na=False)].tolist() == [7]
    assert table["exported"].all()
    predicted = run.predict(frame[5:9], vectors=[vectors[5:9]])
    assert predicted["cluster"].tolist() == table["cluster"][5:9].tolist()
    assert predicted["label_suggested"][2] == "a"


def test_one_view_is_refused_where_pairs_would_go_unjudged():
    frame = pd.DataFrame(save_pairs(Path(), 30), columns=["id", "image", "text", "kind"])
    with pytest.raises(ValueError, match="two or more views are needed"):
        corregen.cluster(frame, views="phog-40")
    images = frame[["id", "image"]]
    with pytest.raises(ValueError, match="pair-mixture needs two or more views"):
        corregen.cluster(images, views="phog-40", method="pair-mixture")
    assert corregen.cluster(images, 3, "phog-40").table["cluster"].value_counts().tolist() == [10, 10, 10]
