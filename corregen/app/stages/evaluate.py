"""Score one run's clusters against the labels, on the rows that have one."""

import numpy as np

from corregen.app.context import Context, log
from corregen.scores import alignment_rate, clustering_scores
from corregen.storage import read_arrays, read_json, write_json


def run(context: Context) -> None:
    samples = read_json(context.input("join") / "samples.json")
    noise, drawn = read_arrays(context.input("noise") / "noise.safetensors")
    clusters, about = read_arrays(context.input("readout") / "clusters.safetensors")
    known = np.array([label is not None for label in samples["labels"]])
    labels = np.unique([label or "" for label in samples["labels"]], return_inverse=True)[1]
    run_columns = {"views": "+".join(samples["spec"]["views"]), "method": context.spec["method"]}
    run_columns |= {name: drawn["spec"][name] for name in ("mismatch", "corruption", "seed")}
    rows = []
    for scored_on in ("clean", "observed") if known.any() else ():
        # The read-out names rows of the noisy views; the noise says which samples those rows hold.
        partners = np.take_along_axis(noise["partners"], clusters[f"{scored_on}/partners"], axis=1)[1:]
        scores = clustering_scores(labels[known], clusters[f"{scored_on}/labels"][known])
        judged = known & known[partners].all(0)
        scores["car"] = alignment_rate(labels[judged], labels[partners[:, judged]]) if judged.any() else float("nan")
        rows.append({**run_columns, "scored_on": scored_on, **scores, "seconds": about["seconds"]})
    if rows:
        log.info(", ".join(f"{name.upper()} {rows[0][name]:.1f}" for name in scores))
    write_json(context.folder / "scores.json", context.about(rows=rows, training=about["training"]))
