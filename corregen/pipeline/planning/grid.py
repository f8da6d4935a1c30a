"""The runs that a grid of methods, sweeps, noise levels and seeds stands for."""

from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

from corregen.errors import InputError
from corregen.evaluation.catalogue import RANDOM
from corregen.pipeline.settings.config import Configuration, shipped_catalogues
from corregen.pipeline.settings.declared import is_ours
from corregen.pipeline.settings.method_settings import MethodChoice
from corregen.pipeline.settings.schema import Grid, NoiseLevel, Sweep

MOST_RUNS = 10_000


class Run(NamedTuple):
    method: MethodChoice
    noise: NoiseLevel
    seed: int

    @property
    def noise_title(self) -> str:
        parts = [f"mr{self.noise.mismatch:g}", f"cr{self.noise.corruption:g}"]
        if self.noise.missing:
            parts.append(f"missing{self.noise.missing:g}")
        if self.noise.kind != RANDOM:
            parts.append(self.noise.kind)
        return "-".join([*parts, f"seed{self.seed}"])

    @property
    def columns(self) -> dict[str, Any]:
        """What tells it from the grid's other runs, under the names that metrics.csv uses."""
        levels = self.noise.model_dump(exclude={"kind"})
        return {"method": self.method.name, **levels, "noise_kind": self.noise.kind, "seed": self.seed}

    @property
    def title(self) -> str:
        return f"{self.method.name.removesuffix(')')}-{self.noise_title}"


def runs_of(grid: Grid, config: Configuration, dataset: str) -> list[Run]:
    n_methods = len(grid.methods) + sum(sweep.size for sweep in grid.sweeps)
    n_runs = n_methods * len(grid.noise) * len(grid.seeds)
    if n_runs > MOST_RUNS:
        raise InputError(f"the config asks for {n_runs:,} runs, and the limit is {MOST_RUNS:,}; sweep fewer values")
    methods = [config.method(name, dataset) for name in grid.methods]
    for sweep in grid.sweeps:
        for name, changes in variants(sweep).items():
            methods.append(replace(config.method(sweep.method, dataset, changes), name=name))
    return [Run(method, noise, seed) for method, noise, seed in product(methods, grid.noise, grid.seeds)]


def variants(sweep: Sweep) -> dict[str, dict[str, Any]]:
    """The settings of each variant, by a name such as corregen(guide_m=10, rho=0.1)."""
    keys = sorted(sweep.settings)
    combinations = product(*(sweep.settings[key] for key in keys))
    changes = [dict(zip(keys, values, strict=True)) for values in combinations]
    return {f"{sweep.method}({_listed(change)})": change for change in changes}


def departures(config: Configuration, dataset: str, names: list[str], for_print: bool = False) -> list[str]:
    """Sentences that say which of the named methods do not run with their default, or published, settings.

    `for_print` calls the methods by their display names.
    """
    catalogue = config.values.method_catalogue
    shipped = shipped_catalogues()["method_catalogue"]
    users_classes = [name for name, entry in catalogue.items() if entry.estimator and not is_ours(entry.estimator)]
    # A user's class may be `like` a variant of hers, which must then be known too.
    users_entries = {
        name: entry.model_dump() for name, entry in catalogue.items() if name in users_classes or name not in shipped
    }
    unchanged = Configuration([{"method_catalogue": users_entries}], as_shipped=True)
    originals = {*shipped, *users_classes}
    name_of_class = {
        entry.estimator: name for name, entry in unchanged.values.method_catalogue.items() if name in originals
    }

    methods_by_change: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        used = config.method(name, dataset)
        # A variant of the user's is set against the method that it varies.
        original = name if name in originals else name_of_class.get(used.estimator, name)
        defaults = unchanged.method(original, dataset).settings
        changed = {key: value for key, value in used.settings.items() if value != defaults.get(key)}
        changed.pop("precision", None)
        if changed:
            title = catalogue[name].display_name if for_print else None
            methods_by_change.setdefault(_listed(changed), []).append(title or name)
    return [
        f"Not the default setting: {', '.join(methods)} ran with {change}."
        for change, methods in methods_by_change.items()
    ]


def _listed(settings: dict[str, Any]) -> str:
    return ", ".join(f"{key}={shown(settings[key])}" for key in sorted(settings))


def shown(value: Any) -> str:
    """As it is typed in YAML, with 1.0 the same as 1."""
    if isinstance(value, bool):
        return str(value).lower()
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
