"""Today's scorers for a model of version 2, which has the reference pairs that they are made from."""

from dataclasses import replace

from corregen.arrays import from_arrays, with_prefix, without_prefix
from corregen.io.model_file import SavedModel
from corregen.trust.evidence import Reference
from corregen.trust.judge import Judge, with_judge
from corregen.trust.scorer import Scorer


def with_current_scorers(saved: SavedModel) -> SavedModel:
    fitted = saved.fitted
    scorers = {}
    for view in range(len(fitted.get("widths", ()))):
        if f"scorer{view}/line" not in fitted:
            continue
        # Its pairs were scaled as for its clusters.
        arrays = without_prefix(f"scorer{view}/reference", fitted)
        arrays |= with_prefix("whitenings0", without_prefix("scale0", fitted))
        arrays |= with_prefix("whitenings1", without_prefix(f"scale{view}", fitted))
        reference = from_arrays(Reference, arrays)
        scorers[view] = Scorer.of(reference, reference.trials())
    return replace(saved, fitted=with_judge(fitted, Judge(scorers))) if scorers else saved
