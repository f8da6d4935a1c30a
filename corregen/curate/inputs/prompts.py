"""The prompts of `tag`, and the text model that shares a space with an input's images."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from corregen.arrays import Arrays
from corregen.checks.quality import tags
from corregen.checks.values import NameEncoder
from corregen.curate.steps.read import Input
from corregen.errors import Argument, InputError
from corregen.io.digests import digest
from corregen.io.storage import read_arrays, write_arrays
from corregen.pipeline.datasets.recipes import STORES
from extractors import catalogue
from extractors.queries import embed_texts

Tags = str | Sequence[str] | Mapping[str, str]

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]*")


def as_assignments(given: Tags | None) -> list[str] | None:
    """Each tag as NAME=PROMPT, which is how a results folder remembers it."""
    if given is None:
        return None
    if isinstance(given, Mapping):
        return [f"{name}={prompt}" for name, prompt in given.items()]
    return [given] if isinstance(given, str) else list(map(str, given))


def prompts_of(assignments: Sequence[str], taken_names: Collection[str]) -> dict[str, str]:
    """By the tag's name. `taken_names` are those of the checks, whose scores are columns too."""
    prompts: dict[str, str] = {}
    for assignment in assignments:
        name, _, prompt = (part.strip() for part in assignment.partition("="))
        if not prompt:
            example = 'give one such as "clipart=a cartoon or clip art drawing"'
            raise InputError(f"'{assignment}' is no NAME=PROMPT", argument="tag", advice=example)
        if not _NAME.fullmatch(name):
            raise InputError(
                f"'{name}' cannot name a column",
                argument="tag",
                advice="use letters, digits and _, with a letter first",
            )
        # SQL does not tell columns apart by their case.
        if name.lower() in taken_names:
            raise InputError(f"'{name}' is taken by a check", argument="tag", advice=f"call it {name}_tag, for example")
        if name.lower() in map(str.lower, prompts):
            raise InputError(f"'{name}' is given twice", argument="tag", advice="give each prompt its own name")
        prompts[name] = prompt
    return prompts


def embed_prompts(prompts: Mapping[str, str], data: Input) -> Arrays:
    """What a model needs to score images by the prompts."""
    if not prompts:
        return {}
    joint = joint_text_extractor(data)
    if joint is None:
        raise InputError(
            f"none of the views ({', '.join(data.survey.views)}) is known to share a space with a text model",
            argument="tag",
            advice=("let siglip2 or siglip embed the images, by naming it in ", Argument("views")),
        )
    view, extractor = joint
    return tags.remember(prompts, _cached_embeddings(data, view, extractor, list(prompts.values())), view)


def name_encoder(data: Input) -> NameEncoder | None:
    """For the names of a checked column's values. The text model is loaded only when it is called."""
    joint = joint_text_extractor(data)
    if joint is None:
        return None
    view, extractor = joint
    return NameEncoder(view, partial(_cached_embeddings, data, view, extractor))


def _cached_embeddings(data: Input, image_view: int, extractor: dict[str, Any], texts: Sequence[str]) -> np.ndarray:
    """A folder remembers its tags and its checked columns, so every rerun asks for the same texts."""
    settings = catalogue.settings_of(extractor)
    model_files = data.recipes[data.survey.views[image_view]].model_files
    key = digest([extractor, settings.version, settings.cached_revision(), model_files, list(texts)])
    path = data.cache.host.vectors_dir / STORES / "prompts" / f"{key}.safetensors"
    if path.exists():
        return read_arrays(path)[0]["embeddings"]
    embeddings = embed_texts(extractor, texts)
    write_arrays(path, {"embeddings": embeddings}, {})
    return embeddings


def joint_text_extractor(data: Input) -> tuple[int, dict[str, Any]] | None:
    """The position of the first image view whose model also reads texts, and that extractor's catalogue entry.

    An extractor of the run comes before the catalogue's others. Precomputed embeddings do not say what made them.
    """
    of_the_run = [recipe.extractor for recipe in data.recipes.values()]
    candidates = [*of_the_run, *map(data.config.extractor, data.config.values.extractors)]
    for position, (view, kind) in enumerate(zip(data.survey.views, data.kinds, strict=True)):
        model = data.recipes[view].extractor.get("model") if kind == "image" else None
        for entry in candidates:
            if model is not None and entry.get("model") == model and catalogue.settings_of(entry).reads == "text":
                return position, dict(entry)
    return None
