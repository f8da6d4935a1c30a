"""Tags: how well each image fits a prompt of the user's. A tag is only a score, and she chooses the cut-off.

The prompts' embeddings are kept among the model's arrays, so `predict` scores new images without the text model.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from corregen.arrays import Arrays, blocks, without_prefix
from corregen.numeric.scaling import directions
from corregen.rows.table import Rows

DECIMALS = 4
"""Scores are stored as they are shown, so that a cut-off falls where it appears to."""


def remember(prompts: Mapping[str, str], embeddings: np.ndarray, view: int) -> Arrays:
    """For the model. `view` is the position of the image view whose space the `embeddings` are in."""
    learnt = {"tags/view": np.array(view)}
    for (name, prompt), embedding in zip(prompts.items(), directions(embeddings), strict=True):
        learnt[f"tags/prompt/{name}"] = np.frombuffer(prompt.encode(errors="replace"), np.uint8)
        learnt[f"tags/embedding/{name}"] = embedding
    return learnt


def prompts_in(learnt: Arrays) -> dict[str, str]:
    """By the tag's name."""
    stored = without_prefix("tags/prompt", learnt)
    return {name: stored[name].tobytes().decode() for name in sorted(stored)}


def judge(rows: Rows, learnt: Arrays) -> pd.DataFrame:
    """A column NAME_score for each tag: the cosine of the image and the prompt. It is null without an image."""
    names = list(prompts_in(learnt))
    if not names:
        return pd.DataFrame()
    prompts = np.stack([learnt[f"tags/embedding/{name}"] for name in names])
    images = rows.views[int(learnt["tags/view"])]
    cosines = np.concatenate([directions(images[block]) @ prompts.T for block in blocks(len(rows))])
    return pd.DataFrame(cosines.astype(float).round(DECIMALS), rows.table.index, [f"{name}_score" for name in names])
