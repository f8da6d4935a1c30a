"""Score one run's clusters against the labels, on the rows that have one."""

import numpy as np

from corregen.evaluation.scores import run_scores
from corregen.io.storage import read_arrays, write_json
from corregen.pipeline.logs import log
from corregen.pipeline.planning.specs import EvaluateSpec
from corregen.pipeline.stages.context import Context
from corregen.pipeline.stages.joined import load_labels


def run(context: Context[EvaluateSpec]) -> None:
    labels, views = load_labels(context)
    noise, drawn = read_arrays(context.input("noise") / "noise.safetensors")
    clusters, about = read_arrays(context.input("readout") / "clusters.safetensors")
    names = {name: number for number, name in enumerate(sorted({label for label in labels if label is not None}))}
    classes = np.array([-1 if label is None else names[label] for label in labels])
    run_columns = {"views": "+".join(views), "method": context.spec.method}
    run_columns |= {name: drawn["spec"][name] for name in ("mismatch", "corruption", "missing", "seed")}
    rows = []
    for scored_on in ("clean", "observed") if names else ():
        # The read-out names rows of the noisy views; the noise says which samples those rows hold.
        partners = np.take_along_axis(noise["partners"], clusters[f"{scored_on}/partners"], axis=1)
        scores = run_scores(classes[partners], clusters[f"{scored_on}/labels"])
        rows.append(
            {
                **run_columns,
                "scored_on": scored_on,
                **scores,
                "seconds": about["seconds"],
                "alignment": about["alignment"],
            }
        )
    if rows:
        log.info(", ".join(f"{name.upper()} {rows[0][name]:.1f}" for name in scores))
    write_json(context.folder / "scores.json", context.about(rows=rows, training=about["training"]))
