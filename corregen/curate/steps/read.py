"""Step 1: open the input, choose its views, and look over its files, so that a fault is named before any long work."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from corregen.curate.inputs.labels import has_class_names
from corregen.curate.inputs.precision import chosen_precision
from corregen.curate.inputs.siglip_version import in_version
from corregen.curate.inputs.user_input import UserInput
from corregen.curate.steps.cache import Cache
from corregen.errors import Argument, InputError
from corregen.io.digests import FileDigests
from corregen.pipeline.datasets.raw_files import DIGEST_MEMO
from corregen.pipeline.datasets.recipes import Recipe
from corregen.pipeline.datasets.view_columns import with_view_columns
from corregen.pipeline.logs import say
from corregen.pipeline.planning.input_faults import check_views
from corregen.pipeline.planning.survey import Survey, survey
from corregen.pipeline.settings.config import Configuration
from corregen.pipeline.settings.schema import Dataset
from extractors.catalogue import family_of
from extractors.sources.base import Source
from extractors.views import column_of, extractor_of

VIEWS_OF_PAIRS = ["siglip2", "siglip2-text"]
VIEWS_OF_IMAGES = ["dinov2", "siglip2"]


@dataclass(frozen=True)
class Input:
    """An input that has been looked over, and is ready to be embedded."""

    source: Source
    keys: dict[str, Any]
    """How it was read, as a results folder records it."""
    entry: Dataset
    survey: Survey
    recipes: dict[str, Recipe]
    """For each view that is not precomputed."""
    precision: str
    config: Configuration
    cache: Cache
    is_for_fitting: bool

    @property
    def kinds(self) -> list[str | None]:
        """What each view's extractor reads; None for precomputed embeddings."""
        families = {view: family_of(recipe.extractor["family"]) for view, recipe in self.recipes.items()}
        return [families[view].reads if view in families else None for view in self.survey.views]


def read(
    user_input: UserInput,
    options: Mapping[str, Any],
    sample: int | None = None,
    is_here: bool = True,
    out: Path | None = None,
) -> Input:
    """Read the input of `cluster`. `is_here` says whether this machine will extract the embeddings.

    The default views go by the earlier results in `out`, if there are any.
    """
    config = user_input.config
    keys = {
        "clusters": options.get("clusters", "auto"),
        "labels": options.get("labels", False),
        "views": options.get("views"),
    }
    if sample is not None:
        keys["sample"] = sample
    if "max_skipped" in options:
        keys["max_skipped"] = options["max_skipped"]

    if any(map(column_of, keys["views"] or ())) and user_input.source != "matrix":
        entry = with_view_columns(user_input.name, user_input.entry(**keys), config)
        keys |= entry.model_dump(include={"columns", "view_columns"}, exclude_none=True)
    keys, source = _opened(user_input, keys)
    earlier = [folder for folder in (out, options.get("like")) if folder]
    keys["views"] = _chosen_views(user_input, source, keys["views"], earlier, options)
    if options.get("fast"):
        keys["views"] = _faster(keys["views"], source, config.values.extractors)
    precision = options.get("precision", config.values.precision)
    if is_here:
        precision = chosen_precision(precision, config, user_input.host, keys["views"])

    keys = user_input.keys() | keys
    check_views(user_input.name, user_input.entry(**keys), config)
    # With captions, a single view is more likely a slip than a wish to leave the pairs unjudged.
    has_captions = "text" in source.roles and not options.get("check") and not has_class_names(source, options)
    needs_pairs = user_input.source == "matrix" or has_captions
    data = looked_over(user_input, source, keys, precision, is_for_fitting=True, min_views=2 if needs_pairs else 1)
    say(f"Views: {', '.join(keys['views'])}", ", in int8" if precision == "int8" else "")
    return data


def looked_over(
    user_input: UserInput,
    source: Source,
    keys: dict[str, Any],
    precision: str,
    stored: Mapping[str, Mapping[str, Any]] | None = None,
    name: str | None = None,
    is_for_fitting: bool = False,
    min_views: int = 1,
) -> Input:
    """For a source that was opened with `keys`. `stored` has a model's extractors, which replace the config's."""
    stored = stored or {}
    config = user_input.config.with_extractors({view: spec["extractor"] for view, spec in stored.items()})
    cache = Cache(name or user_input.name, user_input.host, user_input.job_locks)
    entry = user_input.entry(**keys)
    file_digest = FileDigests(cache.folder / DIGEST_MEMO)
    try:
        surveyed = survey(cache.name, entry, source, config, file_digest, cache.folder, min_views)
    finally:
        file_digest.save()
    recipes = {view: _recipe(view, surveyed, precision, stored.get(view)) for view in surveyed.extractors}
    return Input(source, keys, entry, surveyed, recipes, precision, config, cache, is_for_fitting)


def _recipe(view: str, surveyed: Survey, precision: str, stored: Mapping[str, Any] | None) -> Recipe:
    extractor = surveyed.extractors[view]
    state = stored["state"] if stored else {}
    recipe = Recipe(
        extractor, model_files=surveyed.model_digests.get(view), state=state, view=view, column=column_of(view)
    )
    if not family_of(extractor["family"]).neural:
        return recipe
    # Embeddings in float32 are the ones that bfloat16 comes near, so they serve where that would be slow.
    if stored and stored["precision"] in ("float32", "int8"):
        precision = stored["precision"]
    return replace(recipe, precision=precision)


def _opened(user_input: UserInput, keys: dict[str, Any]) -> tuple[dict[str, Any], Source]:
    """The source, and `keys` as its layout takes them."""
    views = keys["views"]
    labels = keys["labels"]
    if user_input.source == "matrix" and views and not all(map(str.isdecimal, views)):
        keys = keys | {"variables": views, "views": None}
    if labels and not user_input.opened().has_columns:
        if labels != "folder":
            raise InputError(
                f"{user_input.path} has no columns",
                advice=("set ", Argument("labels"), " to 'folder', to take each image's folder"),
            )
        keys = keys | {"labels": True}
    source = user_input.opened(**keys)
    if labels and not any(sample.label for sample in source.listing.samples):
        raise InputError(f"{user_input.path} has no labels in '{labels}'", argument="labels")
    return keys, source


def _chosen_views(
    user_input: UserInput, source: Source, given: list[str] | None, earlier: list[Path], options: Mapping[str, Any]
) -> list[str]:
    """It also says how the input is read."""
    listing = source.listing
    if source.vector_views:
        say(f"{user_input}: {'; '.join(listing.reading)}")
        return source.all_views(given)
    n_samples = len(listing.samples)
    n_texts = sum(bool(sample.text or sample.text_file) for sample in listing.samples)
    say(f"{user_input}: " + "; ".join([f"{n_samples:,} samples, {n_texts:,} with text", *listing.reading]))
    if given:
        return given
    defaults = partial(in_version, config=user_input.config, cache=user_input.host.vectors_dir, folders=earlier)
    if n_texts and has_class_names(source, options):
        return defaults(VIEWS_OF_IMAGES)
    # A stray text file does not make a folder of pairs.
    if "text" in listing.columns or 2 * n_texts > n_samples:
        return defaults(VIEWS_OF_PAIRS)
    if n_texts:
        say(
            f"The {n_texts:,} texts are not used, since most images have none. To check those pairs alone, give ",
            (Argument("views"), f" {','.join(defaults(VIEWS_OF_PAIRS))} ", Argument("max_skipped"), " 1."),
        )
    return defaults(VIEWS_OF_IMAGES)


def _faster(views: list[str], source: Source, extractors: Container[str]) -> list[str]:
    faster = [
        f"{view}-fast" if f"{extractor_of(view)}-fast" in extractors and not source.holds(view) else view
        for view in views
    ]
    if faster == views:
        say(f"There is no faster version of {' or '.join(views)}.")
    return faster
