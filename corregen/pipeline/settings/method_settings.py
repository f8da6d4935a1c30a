"""Work out a method's class and settings from its catalogue entry, the data set's entry and the config's layers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from corregen.errors import InputError, unknown_name
from corregen.pipeline.settings.declared import Declared, declared_settings, is_ours
from corregen.pipeline.settings.schema import Dataset, LayerSettings, MethodEntry


@dataclass(frozen=True)
class MethodChoice:
    name: str
    estimator: str
    gpu: bool
    settings: dict[str, Any]
    training_settings: dict[str, Any]
    """The same, less those that only the read-out uses."""

    @property
    def module(self) -> str:
        return self.estimator.partition(":")[0]

    @property
    def reads_out_on_gpu(self) -> bool:
        """Whether its read-out gains from one, given enough rows."""
        return self.module in ("corregen.methods.pair_mixture", "corregen.methods.corregen_plus")


class Lineage:
    """A method's catalogue entry, together with those that it is `like`."""

    def __init__(self, name: str, catalogue: Mapping[str, MethodEntry]) -> None:
        self.name = name
        nearest_first: dict[str, MethodEntry] = {}
        current: str | None = name
        while current is not None and current not in nearest_first:
            if current not in catalogue:
                raise unknown_name("method", current, catalogue)
            nearest_first[current] = catalogue[current]
            current = catalogue[current].like
        self.entries = dict(reversed(nearest_first.items()))
        """By name, from the base to the method itself."""
        classes = [entry for entry in self.entries.values() if entry.estimator]
        if not classes:
            raise InputError(
                f"config method_catalogue.{name}: needs an `estimator`, or to be `like` a method that has one"
            )
        self.estimator = str(classes[-1].estimator)
        self.gpu = any(entry.gpu for entry in classes)
        self._defaults = {key: value for entry in classes for key, value in entry.settings.items()}

    @cached_property
    def declared(self) -> dict[str, Declared]:
        """A class of the user's may mean something else by a name such as `beta`, unless it is `like` one of ours."""
        declared = dict(declared_settings("corregen.methods.base:Method"))
        if "chunk_size" in self._defaults:
            del declared["chunk_size"]  # a class that lists it may train with it
        for entry in self.entries.values():
            declared |= declared_settings(entry.estimator)
        return declared

    @property
    def setting_names(self) -> set[str]:
        """Every method has the read-out's settings, whether or not its entry lists them."""
        return {*self._defaults, *self.declared}

    def choice(
        self, datasets: Sequence[Dataset], layers: Sequence[LayerSettings], precision: str, swept: Mapping[str, Any]
    ) -> MethodChoice:
        """Settings apply in this order: the method's, the `datasets`', the `layers`', then `swept`.

        A variant takes over what is set for its base, except where it has a value of its own.
        """
        by_entry = {name: dict(entry.settings) for name, entry in self.entries.items()}
        base = next(iter(by_entry))
        # A class of the user's may take `epochs` without listing it; if it does not, training drops it.
        takes_epochs = "epochs" in self._defaults or not is_ours(self.estimator)
        for dataset in datasets:
            if dataset.epochs and takes_epochs:
                by_entry[base]["epochs"] = dataset.epochs
            self._apply(dataset.settings, by_entry)
        for layer in layers:
            if layer.epochs and takes_epochs:
                # A variant keeps its own length against the data set's, but not against the user's.
                for entry_settings in by_entry.values():
                    entry_settings.pop("epochs", None)
                by_entry[base]["epochs"] = layer.epochs
            self._apply(layer.settings, by_entry)

        settings: dict[str, Any] = {}
        if self.gpu:
            settings["precision"] = "auto" if precision == "int8" else precision  # nothing is trained in int8
        for changes in (*by_entry.values(), swept):
            settings |= changes
        for key, default in self._defaults.items():
            if isinstance(default, float) and type(settings[key]) is int:
                settings[key] = float(settings[key])  # 1 and 1.0 must give one cache key
        readout_only = {key for key, setting in self.declared.items() if setting.is_readout_only}
        for_training = {key: value for key, value in settings.items() if key not in readout_only}
        return MethodChoice(self.name, self.estimator, self.gpu, settings, for_training)

    def _apply(self, by_method: Mapping[str, Mapping[str, Any]], by_entry: dict[str, dict[str, Any]]) -> None:
        known = self.setting_names
        for name, settings in by_entry.items():
            settings.update({key: value for key, value in by_method.get(name, {}).items() if key in known})
