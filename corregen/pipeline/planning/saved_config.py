"""The config.yaml of a results folder, which gives the same results in any working folder."""

from collections.abc import Sequence
from typing import Any

from corregen.pipeline.planning.data_plan import DataPlan
from corregen.pipeline.settings.config import Configuration, shipped_catalogues
from corregen.pipeline.settings.declared import is_ours

_GRID_KEYS = {"methods", "seeds", "noise", "sweeps", "holdout", "metrics", "figures", "published"}
# These are saved even when null, so that no other config shows through.
_SINGLE_KEYS = {"final_method", "threshold", "flag_worst", "precision", "epochs", "compare_to"}


def saved_config(plan: DataPlan, methods: Sequence[str]) -> dict[str, Any]:
    """`methods` are all that the folder's runs use. Model revisions are pinned later, once they are known."""
    config = plan.config
    dataset = plan.name
    saved_entry = plan.entry.model_dump(exclude={"like", "settings", "epochs", "get"}, exclude_defaults=True)
    saved_entry["views"] = plan.survey.views
    epochs = config.epochs_of(dataset)
    if epochs:
        saved_entry["epochs"] = epochs
    return {
        **config.values.model_dump(include=_GRID_KEYS, exclude_none=True),
        **config.values.model_dump(include=_SINGLE_KEYS),
        "datasets": {dataset: saved_entry},
        "extractors": plan.extractors,
        "method_catalogue": _catalogue_entries(config, methods),
        "checks": _changed_checks(config),
        "settings": {method: _settings(config, method, dataset) for method in methods},
    }


def _catalogue_entries(config: Configuration, methods: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Those of `methods` and of the methods that they are `like`, less what our classes declare."""
    entries = {}
    for method in methods:
        for name, entry in config.lineage(method).entries.items():
            is_declared = is_ours(entry.estimator) and not entry.like
            entries[name] = entry.model_dump(exclude={"settings"} if is_declared else None, exclude_defaults=True)
    return entries


def _settings(config: Configuration, method: str, dataset: str) -> dict[str, Any]:
    """As the key `settings` takes them, less a length that the key `epochs` gives."""
    known = config.lineage(method).setting_names
    settings = {key: value for key, value in config.method(method, dataset).settings.items() if key in known}
    if settings.get("epochs") == config.values.epochs:
        settings.pop("epochs", None)
    return settings


def _changed_checks(config: Configuration) -> dict[str, dict[str, Any]]:
    """The checks' entries, less what the shipped catalogue says."""
    shipped = shipped_catalogues()["checks"]
    changes = {
        name: {key: value for key, value in entry.items() if value != shipped.get(name, {}).get(key)}
        for name, entry in config.values.checks.items()
    }
    return {name: entry for name, entry in changes.items() if entry}
