"""Check that the config's names refer to things that exist, and that each method's settings are within their limits."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from corregen.errors import InputError, unknown_name
from corregen.pipeline.settings.layers import Layer
from corregen.pipeline.settings.method_settings import Lineage
from corregen.pipeline.settings.schema import Config, Grid
from corregen.validation import check_setting


class _Given(NamedTuple):
    place: str
    """The keys that lead to it, joined by dots."""
    method: str
    settings: dict[str, Any]


def check_references(config: Config, shipped: Layer) -> None:
    """`shipped` are the catalogues as they come."""
    methods = [name for grid in _grids(config).values() for name in grid.base_methods]
    for name in [*methods, *config.final_methods]:
        Lineage(name, config.method_catalogue)
    unknown = [name for name in config.table_datasets if name not in config.datasets]
    if unknown:
        raise InputError(f"config table_datasets: {unknown_name('data set', unknown[0], config.datasets)}")
    for dataset in config.datasets.values():
        if dataset.like is not None and dataset.like not in config.datasets:
            raise unknown_name("data set", dataset.like, config.datasets)
    for given in _all_settings(config):
        # A user's own `candy` need not have the settings that the shipped entries give ours.
        is_as_shipped = bool(given.settings) and given.settings == _value_at(given.place, shipped)
        if not is_as_shipped:
            _check_settings(given, Lineage(given.method, config.method_catalogue))


def _grids(config: Config) -> dict[str, Grid]:
    """By the prefix of their keys."""
    return {"": config.grid()} | {f"figures.{name}.": config.grid(name) for name in config.figures}


def _all_settings(config: Config) -> Iterator[_Given]:
    for method, settings in config.settings.items():
        yield _Given(f"settings.{method}", method, settings)
    for method, entry in config.method_catalogue.items():
        yield _Given(f"method_catalogue.{method}.settings", method, entry.settings)
    for prefix, grid in _grids(config).items():
        for index, sweep in enumerate(grid.sweeps):
            for key, values in sweep.settings.items():
                yield from (_Given(f"{prefix}sweeps.{index}.settings", sweep.method, {key: value}) for value in values)
    for name, dataset in config.datasets.items():
        for method, settings in dataset.settings.items():
            yield _Given(f"datasets.{name}.settings.{method}", method, settings)


def _value_at(place: str, layer: Layer) -> Layer:
    for key in place.split("."):
        layer = layer.get(key, {})
    return layer


def _check_settings(given: _Given, lineage: Lineage) -> None:
    known = lineage.setting_names
    unknown = sorted(given.settings.keys() - known)
    if unknown:
        raise InputError(f"config {given.place}: {unknown_name('setting', unknown[0], known)}")
    for key, setting in lineage.declared.items():
        if key in given.settings:
            check_setting(f"config {given.place}.{key}", given.settings[key], setting.type)
