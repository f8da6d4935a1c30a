"""Stack the config's layers, check the result, and resolve names to settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from corregen.errors import InputError, unknown_name
from corregen.home import HOME
from corregen.pipeline.settings.declared import Declared, declared_settings, is_ours
from corregen.pipeline.settings.schema import Config, Dataset, MethodEntry, describe
from corregen.validation import check_setting

Layer = Mapping[str, Any]

USER_CONFIG = Path("config/config.yaml")
# What belongs to one results folder: an experiment starts without it.
_OF_THE_MACHINE = {"data_dir", "cache_dir", "device", "threads", "trainings_per_job", "partitions"}
NOT_INHERITED: Layer = {"sweeps": [], "figures": [], "compare_to": None}
_SHIPPED = ("config", "datasets", "extractors", "methods", "checks")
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
# An entry that says what kind of thing it is starts afresh, and does not inherit the keys of the one it replaces.
_KIND_KEYS = {"datasets": "source", "extractors": "family", "method_catalogue": "estimator"}


class _FileLayer(dict[str, Any]):
    def __init__(self, path: Path, content: Layer) -> None:
        super().__init__(content)
        self.path = path


@dataclass(frozen=True)
class MethodChoice:
    name: str
    estimator: str
    gpu: bool
    settings: dict[str, Any]
    training_settings: dict[str, Any]
    """The same, less those that only the read-out uses."""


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
        defaults, *catalogues = (_read(HOME / "config" / f"{name}.yaml") for name in _SHIPPED)
        layers: list[Layer] = [_merged([{**defaults, **_UNEDITED} if as_shipped else defaults, *catalogues])]
        if reads_user_config and not as_shipped and USER_CONFIG.exists():
            layers.append(_read(USER_CONFIG.resolve()))
        if experiment is not None:
            files = experiment_files()
            if experiment not in files:
                raise unknown_name("experiment", experiment, files)
            layers += [NOT_INHERITED, _read(files[experiment].resolve())]
            for key in layers[-1].keys() & _OF_THE_MACHINE:
                raise InputError(f"{files[experiment]}: an experiment cannot set {key}; move it to {USER_CONFIG}")
        layers += overrides
        try:
            self._take(layers, _merged(catalogues))
        except InputError as error:
            if (path := self._file_at_fault(layers, _merged(catalogues), str(error))) is None:
                raise
            raise InputError(f"{error} (in {path})") from None

    def _file_at_fault(self, layers: Sequence[Layer], shipped: Layer, fault: str) -> Path | None:
        """That of the first layer with which the fault appears. In a checkout, she edits the shipped one."""
        for count, layer in enumerate(layers, start=1):
            try:
                self._take(layers[:count], shipped)
            except InputError as error:
                if str(error) == fault:
                    return getattr(layer, "path", HOME / USER_CONFIG if count == 1 else None)
        return None

    def _take(self, layers: Sequence[Layer], shipped: Layer) -> None:
        self.values = _validated(_merged(layers))
        for entry in self.values.method_catalogue.values():
            if not entry.like:
                defaults = {key: setting.default for key, setting in declared_settings(entry.estimator).items()}
                entry.settings = defaults | entry.settings
        # `epochs` and `settings` can say the same thing, so which layer said it matters.
        self._run_layers = [
            _validated(
                {**self.values.model_dump(), "epochs": layer.get("epochs"), "settings": layer.get("settings") or {}}
            )
            for layer in layers
        ]
        self._check_names(shipped)

    def dataset(self, name: str) -> Dataset:
        if name not in self.values.datasets:
            raise unknown_name("data set", name, self.values.datasets)
        return self.values.datasets[name]

    def extractor(self, name: str) -> dict[str, Any]:
        if name not in self.values.extractors:
            raise unknown_name("extractor", name, self.values.extractors)
        return self.values.extractors[name].model_dump(exclude_unset=True)

    def method(self, name: str, dataset: str, swept: Layer | None = None) -> MethodChoice:
        """Settings apply in this order: the method's, the data set's, each layer's, then `swept`.

        A variant follows its base.
        """
        lineage, base = self._lineage(name), self._base(name)
        root = lineage[0][0]
        # A class of the user's may take `epochs` without listing it; if it does not, training drops it.
        has_length = "epochs" in base.settings or not is_ours(base.estimator)
        own = {ancestor: dict(entry.settings) for ancestor, entry in lineage}
        sources: list[Dataset | Config] = [*self._twins(dataset), *self._run_layers]
        for source in sources:
            from_user = isinstance(source, Config)
            # A later `epochs: null` takes back an earlier number.
            if source.epochs and has_length and (self.values.epochs or not from_user):
                # A variant keeps its own length against the data set's, but not against the user's.
                for ancestor in own if from_user else [root]:
                    own[ancestor].pop("epochs", None)
                own[root]["epochs"] = source.epochs
            for ancestor in own:
                given = source.settings.get(ancestor, {})
                own[ancestor] |= {key: value for key, value in given.items() if key in self._setting_names(name)}
        # Nothing is trained in int8.
        settings: dict[str, Any] = {"precision": self.values.precision.replace("int8", "auto")} if base.gpu else {}
        for changes in (*own.values(), swept or {}):
            settings |= changes
        # 1 and 1.0 are one setting, and must give one cache key.
        floats = [key for key, value in base.settings.items() if isinstance(value, float)]
        settings |= {key: float(settings[key]) for key in floats if type(settings[key]) is int}
        unused = {key for key, setting in self._declared(name).items() if setting.is_readout_only}
        for_training = {key: value for key, value in settings.items() if key not in unused}
        return MethodChoice(name, str(base.estimator), base.gpu, settings, for_training)

    def epochs_of(self, dataset: str) -> int | None:
        """The length of training that a data set, or one that it is `like`, asks for."""
        return next((entry.epochs for entry in reversed(self._twins(dataset)) if entry.epochs), None)

    def settings_to_save(self, method: str, dataset: str) -> dict[str, Any]:
        """As the key `settings` takes them, less a length that the key `epochs` gives."""
        known = self._setting_names(method)
        settings = {key: value for key, value in self.method(method, dataset).settings.items() if key in known}
        if settings.get("epochs") == self.values.epochs:
            settings.pop("epochs", None)
        return settings

    def catalogue_entries(self, methods: Sequence[str]) -> dict[str, dict[str, Any]]:
        """Those of `methods` and of the methods that they are `like`, less what our classes declare."""
        entries = {}
        for method in methods:
            for name, entry in self._lineage(method):
                is_declared = entry.estimator is not None and is_ours(entry.estimator) and not entry.like
                entries[name] = entry.model_dump(exclude={"settings"} if is_declared else None, exclude_defaults=True)
        return entries

    def changed_checks(self) -> dict[str, dict[str, Any]]:
        """The checks' entries, less what the shipped catalogue says."""
        shipped = _read(HOME / "config" / "checks.yaml")["checks"]
        changes = {
            name: {key: value for key, value in entry.items() if value != shipped.get(name, {}).get(key)}
            for name, entry in self.values.checks.items()
        }
        return {name: entry for name, entry in changes.items() if entry}

    def _twins(self, name: str | None) -> list[Dataset]:
        """A data set's entry, after those that it is `like`."""
        chain: dict[str, Dataset] = {}
        while name in self.values.datasets and name not in chain:
            chain[name] = self.values.datasets[name]
            name = chain[name].like
        return list(chain.values())[::-1]

    def _lineage(self, name: str) -> list[tuple[str, MethodEntry]]:
        """A method's catalogue entry, after those that it is `like`."""
        catalogue = self.values.method_catalogue
        lineage: dict[str, MethodEntry] = {}
        current: str | None = name
        while current is not None and current not in lineage:
            if current not in catalogue:
                raise unknown_name("method", current, catalogue)
            lineage[current] = catalogue[current]
            current = catalogue[current].like
        if not any(entry.estimator for entry in lineage.values()):
            raise InputError(
                f"config method_catalogue.{name}: needs an `estimator`, or to be `like` a method that has one"
            )
        return list(lineage.items())[::-1]

    def _base(self, name: str) -> MethodEntry:
        """A method's class, with all the settings that it has: its own, and those of the classes that it is `like`."""
        classes = [entry for _, entry in self._lineage(name) if entry.estimator]
        settings = {key: value for entry in classes for key, value in entry.settings.items()}
        return MethodEntry(estimator=classes[-1].estimator, gpu=any(entry.gpu for entry in classes), settings=settings)

    def _declared(self, name: str) -> dict[str, Declared]:
        """A class of the user's may mean something else by a name such as `beta`, unless it is `like` one of ours."""
        of_any_method = dict(declared_settings("corregen.methods.base:Method"))
        if "chunk_size" in self._base(name).settings:
            del of_any_method["chunk_size"]  # a class that lists it may train with it
        classes = (declared_settings(entry.estimator) for _, entry in self._lineage(name))
        return of_any_method | {key: setting for declared in classes for key, setting in declared.items()}

    def _setting_names(self, name: str) -> set[str]:
        """Every method has the read-out's settings, whether or not its entry lists them."""
        return {*self._base(name).settings, *self._declared(name)}

    def _check_names(self, shipped: Layer) -> None:
        values = self.values
        grids = {"": values.grid()} | {f"figures.{name}.": values.grid(name) for name in values.figures}
        for name in (*(name for grid in grids.values() for name in grid.base_methods), *values.final_methods):
            self._lineage(name)
        for name in set(values.table_datasets) - values.datasets.keys():
            raise InputError(f"config table_datasets: {unknown_name('data set', name, values.datasets)}")
        places = [(f"settings.{method}", method, given) for method, given in values.settings.items()]
        places += [
            (f"method_catalogue.{name}.settings", name, e.settings) for name, e in values.method_catalogue.items()
        ]
        places += [
            (f"{prefix}sweeps.{index}.settings", sweep.method, {key: value})
            for prefix, grid in grids.items()
            for index, sweep in enumerate(grid.sweeps)
            for key, swept in sweep.settings.items()
            for value in swept
        ]
        for name, dataset in values.datasets.items():
            places += [
                (f"datasets.{name}.settings.{method}", method, given) for method, given in dataset.settings.items()
            ]
            if dataset.like is not None and dataset.like not in values.datasets:
                raise unknown_name("data set", dataset.like, values.datasets)
        for place, method, given in places:
            # A user's own `candy` need not have the settings that the shipped entries give ours.
            if given and given == reduce(lambda section, key: section.get(key, {}), place.split("."), shipped):
                continue
            known = self._setting_names(method)
            for key in given.keys() - known:
                raise InputError(f"config {place}: {unknown_name('setting', key, known)}")
            for key, setting in self._declared(method).items():
                if key in given:
                    check_setting(f"config {place}.{key}", given[key], setting.type)


def overrides_from(files: Sequence[Path], assignments: Sequence[str]) -> list[Layer]:
    """The layers that Snakemake's --configfile and --config stand for."""
    layers = list(map(_read, files))
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"'{assignment}' is no KEY=VALUE; give one target, and then any keys after --config")
        layers.append(_parsed(Path("--config"), f"{key}: {value}".encode()))
    return layers


def experiment_files() -> dict[str, Path]:
    """The shipped experiments, and those in the working folder."""
    folders = HOME / "config" / "experiments", USER_CONFIG.parent / "experiments"
    return {path.stem: path for folder in folders for path in sorted(folder.glob("*.yaml"))}


def _read(path: Path) -> Layer:
    return _parsed(path, path.read_bytes())


@cache
def _parsed(path: Path, text: bytes) -> Layer:
    try:
        content = yaml.safe_load(text) or {}
    except yaml.reader.ReaderError as error:
        raise InputError(f"{path}, byte {error.position}: not text in UTF-8; save it in that encoding") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold `key: value` lines")
    _refuse_repeated_keys(path, yaml.compose(text, yaml.SafeLoader))
    return _FileLayer(path, content)


def _refuse_repeated_keys(path: Path, node: yaml.Node | None) -> None:
    """YAML keeps the last, so a setting added above its commented default would be lost."""
    lines: dict[str, int] = {}
    for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
        line = key.start_mark.line + 1
        if key.value in lines:
            raise InputError(f"{path}, lines {lines[key.value]} and {line}: '{key.value}' is set twice; keep one")
        lines[key.value] = line
        _refuse_repeated_keys(path, value)


def _merged(layers: Sequence[Layer]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for layer in layers:
        _merge_into(merged, _plain(layer))
    return merged


def _plain(value: Any) -> Any:
    """A copy, with text for keys and for dates."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return value if isinstance(value, int | float | None) else str(value)


def _merge_into(old: dict[str, Any], new: Layer, section: str = "") -> None:
    for key, value in new.items():
        if value is None and isinstance(old.get(key), dict) and key != "download":
            continue  # a heading with nothing under it
        if not (isinstance(value, dict) and isinstance(old.get(key), dict)) or _KIND_KEYS.get(section) in value:
            old[key] = value
            continue
        if section == "method_catalogue" and "like" in value and "estimator" in old[key]:
            old[key] = value  # a variant under the name of a class
            continue
        if section == "datasets" and value.get("path", old[key].get("path")) != old[key].get("path"):
            old[key].pop("download", None)  # a mistyped path must not start a download
        _merge_into(old[key], value, key)


def _validated(values: Layer) -> Config:
    try:
        return Config.model_validate(values)
    except ValidationError as error:
        raise InputError(describe(error.errors()[0])) from None
