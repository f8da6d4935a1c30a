"""Read new pairs in the way that a saved model's own were read."""

from contextlib import suppress
from typing import Any, NamedTuple

from corregen.curate.inputs.user_input import UserInput
from corregen.errors import Argument, InputError, Message
from corregen.io.matrix_file import has_no_name
from corregen.io.matrix_variables import read_variables
from corregen.io.model_file import ModelInput
from corregen.pipeline.datasets.recipes import stored_kind
from corregen.pipeline.datasets.view_columns import column_keys
from corregen.pipeline.logs import say
from corregen.pipeline.planning.input_faults import why_none
from corregen.pipeline.settings.config import Configuration
from extractors.catalogue import FAMILIES, is_custom, settings_of
from extractors.errors import ExtractionError
from extractors.sources.base import Source
from extractors.views import column_of


class NewRows(NamedTuple):
    source: Source
    keys: dict[str, Any]
    """Of its entry."""
    views: list[str]
    """For each of the model's views, the name of its extractor or of the source's precomputed embeddings."""


def new_rows(user_input: UserInput, saved: ModelInput, config: Configuration) -> NewRows:
    if (user_input.source == "matrix") != saved.is_of_matrix_file:
        kind = "a matrix file" if saved.is_of_matrix_file else "a table or a folder"
        raise InputError(f"the model was fitted on {kind}, so the input must be one too")
    if saved.is_of_matrix_file:
        return _of_matrix_file(user_input, saved)
    for view, spec in saved.extractors.items():
        check_runnable(view, spec, config)
    source, keys = _opened(user_input, saved)
    say(f"{user_input}: " + "; ".join([f"{len(source.listing.samples):,} samples", *source.listing.reading]))
    precomputed = _precomputed_views(source, saved)
    for view, spec in saved.extractors.items():
        _check_content(view, str(stored_kind(spec)), source)
    return NewRows(source, keys, [precomputed.get(view, view) for view in saved.views])


def _opened(user_input: UserInput, saved: ModelInput) -> tuple[Source, dict[str, Any]]:
    """A table is read by the columns that the model was fitted on, if it has them."""
    keys = user_input.keys()
    is_table = user_input.opened().has_columns
    # Files of embeddings belong to the rows that they were made for, so only columns are looked for again.
    if is_table and not user_input.vectors and saved.vector_columns:
        keys["vectors"] = saved.vector_columns
    if is_table and any(map(column_of, saved.extractors)):
        kinds = {view: str(stored_kind(saved.extractors[view])) for view in saved.views if view in saved.extractors}
        keys |= column_keys(user_input.name, kinds, keys["columns"])
    elif any(map(column_of, saved.extractors)):
        raise InputError(f"the model's views name columns ({', '.join(saved.views)}), so the input must be a table")
    for roles in (("id", "image", "text"), ("image", "text")) if is_table else ():
        columns = {role: name for role, name in saved.columns.items() if role in roles} | keys["columns"]
        with suppress(ExtractionError):
            source = user_input.opened(**keys | {"columns": columns})
            if source.listing:
                return source, keys | {"columns": columns}
    return user_input.opened(**keys), keys


def _precomputed_views(source: Source, saved: ModelInput) -> dict[str, str]:
    """For each of the model's precomputed views, the source's: by name where the names agree, and else in order."""
    wanted = [view for view in saved.views if view not in saved.extractors]
    given = source.vector_views
    if set(wanted) <= set(given):
        return {view: view for view in wanted}
    if len(given) != len(wanted):
        raise InputError(
            f"the model was fitted on the precomputed embeddings {', '.join(wanted)}, and {source.path} comes "
            f"with {', '.join(given) or 'none'}",
            advice=("set ", Argument("vectors"), f" to {len(wanted)} for the new rows, in that order"),
        )
    return dict(zip(wanted, given, strict=True))


def check_runnable(view: str, spec: dict[str, Any], config: Configuration) -> None:
    """`spec` is a saved model's record of the view. That file may come from anyone, so it alone runs no code."""
    settings = spec["extractor"]
    entries = [config.extractor(name) for name in config.values.extractors]
    if is_custom(settings["family"]):
        _check_custom(settings, spec.get("source"), entries)
    elif settings["family"] not in FAMILIES:
        raise InputError(f"the model needs the extractor family '{settings['family']}'; upgrade corregen")
    trusted = {entry["model"] for entry in entries if entry.get("trust_remote_code")}
    if settings.get("trust_remote_code") and settings["model"] not in trusted:
        raise InputError(
            f"the extractor {view} runs code from '{settings['model']}'; "
            "if you trust it, add it with trust_remote_code to extractors in config/config.yaml"
        )


def _check_custom(settings: dict[str, Any], source_digest: str | None, entries: list[dict[str, Any]]) -> None:
    family = settings["family"]
    if family not in {entry["family"] for entry in entries}:
        raise InputError(
            f"the model needs the extractor {family}",
            advice="if you trust it, add it to extractors in config/config.yaml",
        )
    if settings_of(settings).adjustments()["source"] != source_digest:
        raise InputError(
            f"the code of {family} has changed since the model was fitted, so its embeddings may not fit",
            advice="put the old code back, or cluster the model's input again",
        )


def _check_content(view: str, kind: str, source: Source) -> None:
    column = column_of(view)
    if not any(sample.in_column(column).content(kind, source.root) for sample in source.listing.samples):
        raise InputError(f"{source.name} has no {kind} for '{view}' to read: ", why_none(source.listing, view, kind))


def _of_matrix_file(user_input: UserInput, saved: ModelInput) -> NewRows:
    """Variables are matched by name, unless one of the two files gives them none."""
    shapes = {name: value.shape for name, value in read_variables(user_input.path).items() if value.ndim == 2}
    by_name = saved.variables is not None and not all(map(has_no_name, shapes))
    variables = saved.variables if by_name else _views_of_one_sample(shapes)
    keys = user_input.keys() | {"variables": variables}
    try:
        source = user_input.opened(**keys)
        reading = source.listing.reading
    except InputError as error:
        raise InputError(error.problem, advice=_advice_without_flags(error, saved, by_name)) from None
    if not by_name:
        reading = [*reading, "matched to the model by position"]
    say(f"{user_input}: {'; '.join(reading)}")
    n_views = len(source.vector_views)
    if max(map(int, saved.views)) >= n_views:
        raise InputError(f"the model needs the views {', '.join(saved.views)}, but {user_input.path} has {n_views}")
    return NewRows(source, keys, list(saved.views))


def _views_of_one_sample(shapes: dict[str, tuple[int, ...]]) -> list[str] | None:
    """They would look like vectors of labels, unless they are named. None for a file of several samples."""
    names = [name for name, (n_rows, width) in shapes.items() if n_rows == 1 and width > 1]
    return names if len(names) > 1 else None


def _advice_without_flags(error: InputError, saved: ModelInput, by_name: bool) -> str | Message:
    """`predict` has no argument that names variables."""
    if by_name:
        return f"save only the views, as {', '.join(saved.variables or [])}"
    if error.advice and not error.advice.arguments:
        return error.advice
    return "save only the model's views"
