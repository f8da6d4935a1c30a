"""The config: which layers it has and in which order, and what a name in it stands for."""

from collections.abc import Mapping, Sequence
from copy import copy
from pathlib import Path
from typing import Any

from corregen.errors import InputError, unknown_name
from corregen.home import HOME
from corregen.pipeline.settings.declared import declared_settings
from corregen.pipeline.settings.fields import validated
from corregen.pipeline.settings.layers import FileLayer, Layer, merged, parse_layer, read_layer, with_inherited_data
from corregen.pipeline.settings.method_settings import Lineage, MethodChoice
from corregen.pipeline.settings.references import check_references
from corregen.pipeline.settings.schema import Config, Dataset, LayerSettings
from extractors.views import extractor_of

USER_CONFIG = Path("config/config.yaml")
NOT_INHERITED: Layer = {"sweeps": [], "figures": [], "compare_to": None}
"""These belong to one results folder, so an experiment starts without them."""
_CATALOGUES = ("datasets", "extractors", "methods", "checks")
_MACHINE_KEYS = {"data_dir", "cache_dir", "device", "threads", "trainings_per_job", "partitions"}
# In a checkout the shipped config is the user's too, so `as_shipped` takes back what she may have changed there.
_UNEDITED: Layer = {
    **NOT_INHERITED,
    "methods": "kmeans",
    "final_method": "kmeans",
    "epochs": None,
    "published": [],
    "table_datasets": [],
    "settings": {},
    "datasets": {},
    "method_catalogue": {},
}


class Configuration:
    """The shipped files, the working folder's config, an experiment, then `overrides`; the last wins.

    With `as_shipped`, it says how the catalogues' methods run when no config changes them.
    """

    def __init__(
        self,
        overrides: Sequence[Layer] = (),
        experiment: str | None = None,
        as_shipped: bool = False,
        reads_user_config: bool = True,
    ) -> None:
        layers: list[Layer] = [_shipped_layer(as_shipped)]
        if reads_user_config and not as_shipped and USER_CONFIG.exists():
            layers.append(read_layer(USER_CONFIG.resolve()))
        if experiment is not None:
            layers += [NOT_INHERITED, _experiment_layer(experiment)]
        layers += overrides
        try:
            self.values, self._layer_settings = _resolved(layers)
        except InputError as error:
            path = _file_at_fault(layers, error)
            if path is None:
                raise
            raise InputError(f"{error} (in {path})") from None

    def dataset(self, name: str) -> Dataset:
        if name not in self.values.datasets:
            raise unknown_name("data set", name, self.values.datasets)
        return self.values.datasets[name]

    def extractor(self, view: str) -> dict[str, Any]:
        """The catalogue entry of a view's extractor."""
        name = extractor_of(view)
        if name not in self.values.extractors:
            raise unknown_name("extractor", name, self.values.extractors)
        return self.values.extractors[name].model_dump(exclude_unset=True)

    def with_extractors(self, entries: Mapping[str, Layer]) -> "Configuration":
        """With those of a stored model in place of any of the same names."""
        if not entries:
            return self
        changed = copy(self)
        by_name = {extractor_of(view): entry for view, entry in entries.items()}
        added = validated(Config, self.values.model_dump() | {"extractors": by_name}).extractors
        changed.values = self.values.model_copy(update={"extractors": self.values.extractors | added})
        return changed

    def lineage(self, method: str) -> Lineage:
        return Lineage(method, self.values.method_catalogue)

    def method(
        self, name: str, dataset: str | None = None, swept: Layer | None = None, precision: str | None = None
    ) -> MethodChoice:
        datasets = self._with_those_it_is_like(dataset)
        return self.lineage(name).choice(
            datasets, self._layer_settings, precision or self.values.precision, swept or {}
        )

    def epochs_of(self, dataset: str) -> int | None:
        """The length of training that a data set, or one that it is `like`, asks for."""
        lengths = [entry.epochs for entry in self._with_those_it_is_like(dataset) if entry.epochs]
        return lengths[-1] if lengths else None

    def _with_those_it_is_like(self, dataset: str | None) -> list[Dataset]:
        """Its own entry comes last."""
        nearest_first: dict[str, Dataset] = {}
        while dataset in self.values.datasets and dataset not in nearest_first:
            nearest_first[dataset] = self.values.datasets[dataset]
            dataset = nearest_first[dataset].like
        return list(reversed(nearest_first.values()))


def overrides_from(files: Sequence[Path], assignments: Sequence[str]) -> list[Layer]:
    """The layers that Snakemake's --configfile and --config stand for."""
    layers: list[Layer] = [read_layer(path) for path in files]
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"'{assignment}' is no KEY=VALUE; give one target, and then any keys after --config")
        layers.append(parse_layer(Path("--config"), f"{key}: {value}".encode()))
    return layers


def experiment_files() -> dict[str, Path]:
    """The shipped experiments, and those in the working folder."""
    folders = [HOME / "config" / "experiments", USER_CONFIG.parent / "experiments"]
    return {path.stem: path for folder in folders for path in sorted(folder.glob("*.yaml"))}


def shipped_catalogues() -> dict[str, Any]:
    return merged([read_layer(HOME / "config" / f"{name}.yaml") for name in _CATALOGUES])


def _shipped_layer(is_unedited: bool) -> FileLayer:
    path = HOME / USER_CONFIG
    defaults: Layer = read_layer(path)
    if is_unedited:
        defaults = {**defaults, **_UNEDITED}
    return FileLayer(path, merged([defaults, shipped_catalogues()]))


def _experiment_layer(name: str) -> FileLayer:
    files = experiment_files()
    if name not in files:
        raise unknown_name("experiment", name, files)
    layer = read_layer(files[name].resolve())
    refused = sorted(layer.keys() & _MACHINE_KEYS)
    if refused:
        raise InputError(f"{files[name]}: an experiment cannot set {refused[0]}; move it to {USER_CONFIG}")
    return layer


def _resolved(layers: Sequence[Layer]) -> tuple[Config, list[LayerSettings]]:
    """The merged config, and each layer's `epochs` and `settings`. Those two can say the same, so the order matters."""
    config = validated(Config, with_inherited_data(merged(layers)))
    for entry in config.method_catalogue.values():
        if not entry.like:
            defaults = {key: setting.default for key, setting in declared_settings(entry.estimator).items()}
            entry.settings = defaults | entry.settings
    layer_settings = []
    for layer in layers:
        epochs = layer.get("epochs") if config.epochs else None  # a later null takes back an earlier number
        layer_settings.append(validated(LayerSettings, {"epochs": epochs, "settings": layer.get("settings") or {}}))
    check_references(config, shipped_catalogues())
    return config, layer_settings


def _file_at_fault(layers: Sequence[Layer], fault: InputError) -> Path | None:
    """The file of the first layer with which the fault appears."""
    for count, layer in enumerate(layers, start=1):
        try:
            _resolved(layers[:count])
        except InputError as error:
            if str(error) == str(fault):
                return layer.path if isinstance(layer, FileLayer) else None
    return None
