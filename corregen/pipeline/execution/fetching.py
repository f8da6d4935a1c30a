"""Fetch the pretrained models on the submitting machine, since a cluster's nodes may have no network."""

from collections.abc import Iterable, Mapping
from typing import Any

from corregen.pipeline.logs import say
from corregen.pipeline.planning.plan import Plan
from extractors import catalogue
from extractors.views import extractor_of


def fetch_models(plans: Iterable[Plan]) -> None:
    entries = {
        view: plan.config.extractor(view)
        for plan in plans
        if plan.raw_path is None or not plan.join.is_done
        for view in plan.entry.views or []
        if extractor_of(view) in plan.config.values.extractors
    }
    fetch_extractors(entries)


def fetch_extractors(entries: Mapping[str, dict[str, Any]]) -> None:
    """Each library fetches what it needs as it loads a model, so loading is the one way to have it all."""
    for view, entry in entries.items():
        if catalogue.settings_of(entry).neural:
            say(f"Making sure that the model of {view} is here")
            catalogue.build(entry, "cpu", "float32")
