"""The extractor families, each with its settings, and how an entry becomes an extractor. This loads no model library.

Vectors are cached under their family's `version`. Raise it with any change that alters them, in decoding or
in a default too.
"""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from extractors.errors import ExtractionError

if TYPE_CHECKING:
    from extractors.base import Extractor

Count = Annotated[int, Field(ge=1)]
Grid = Annotated[int, Field(ge=1, le=16)]


class Settings(BaseModel):
    """A subclass is a family. Its fields are its settings, for the config, `create` and the extractor alike."""

    model_config = ConfigDict(coerce_numbers_to_str=True, extra="forbid", frozen=True)

    home: ClassVar[str]
    """The extractor's module:class."""
    version: ClassVar[int] = 1
    reads: ClassVar[Literal["image", "text"]] = "image"
    neural: ClassVar[bool] = False
    fitted: ClassVar[bool] = False
    """It must see every sample before it encodes any."""

    family: str

    def recipe(self) -> dict[str, Any]:
        """All of it that can change a vector. Defaults are left out, so that a new setting extracts nothing again."""
        return self.model_dump(exclude={"batch_size", "trust_remote_code"}, exclude_defaults=True)

    def cached_revision(self) -> str | None:
        """Which weights the model has, if they are on this machine. It is not loaded to find out."""
        return None


class PhogSettings(Settings):
    home = "extractors.descriptors.phog:Phog"
    bins: Count = 8
    levels: Annotated[int, Field(ge=0, le=6)] = 3


class GistSettings(Settings):
    home = "extractors.descriptors.gist:Gist"
    orientations: Annotated[list[Count], Field(min_length=1)] = [8, 8, 8, 8]
    grid: Grid = 4
    size: Annotated[int, Field(ge=16, le=2048)] = 256


class LbpSettings(Settings):
    home = "extractors.descriptors.lbp:Lbp"
    grid: Grid = 4


class TfidfSettings(Settings):
    home = "extractors.descriptors.tfidf:Tfidf"
    reads = "text"
    fitted = True
    max_words: Count = 2000


class NetworkSettings(Settings):
    neural = True
    pretrained: bool = True
    batch_size: Count | None = None


class AlexNetSettings(NetworkSettings):
    home = "extractors.networks.alexnet:AlexNet"
    batch_size: Count | None = 64

    def cached_revision(self) -> str | None:
        return "alexnet-owt-7be5be79" if self.pretrained else None


class HubSettings(NetworkSettings):
    model: str
    revision: str | None = None

    def repository(self) -> str | None:
        return None if Path(self.model).exists() else self.model

    def cached_revision(self) -> str | None:
        """The commit that `revision` stood for when the model was fetched; None for a local folder."""
        from huggingface_hub import try_to_load_from_cache

        repository = self.repository()
        path = repository and try_to_load_from_cache(repository, "config.json", revision=self.revision)
        return Path(path).parent.name if isinstance(path, str) else None


class TimmSettings(HubSettings):
    home = "extractors.networks.timm_models:TimmModel"

    def repository(self) -> str | None:
        from timm.models import get_pretrained_cfg

        if Path(self.model).is_dir() or not self.pretrained:
            return None
        if "/" in self.model:
            return self.model.removeprefix("hf-hub:").removeprefix("hf_hub:")
        known = get_pretrained_cfg(self.model)
        return known.hf_hub_id if known else None


class TransformerSettings(HubSettings):
    home = "extractors.networks.transformer_models:ImageModel"
    pooling: Literal["cls", "mean", "pooler"] | None = None
    trust_remote_code: bool = False


class TextTransformerSettings(TransformerSettings):
    home = "extractors.networks.transformer_models:TextModel"
    reads = "text"
    max_tokens: Count = 512
    padding: Literal["longest", "max_length"] = "longest"


FAMILIES: dict[str, type[Settings]] = {
    "transformers-image": TransformerSettings,
    "transformers-text": TextTransformerSettings,
    "timm": TimmSettings,
    "alexnet": AlexNetSettings,
    "tfidf": TfidfSettings,
    "phog": PhogSettings,
    "gist": GistSettings,
    "lbp": LbpSettings,
}


def entry(name: str) -> dict[str, Any]:
    root = Path(__file__).parent.parent
    installed = root / "corregen" / "config"
    path = (installed if installed.is_dir() else root / "config") / "extractors.yaml"
    entries = yaml.safe_load(path.read_text(encoding="utf-8"))["extractors"]
    if name not in entries:
        raise ExtractionError(f"unknown extractor '{name}'; choose from: {', '.join(entries)}")
    return dict(entries[name])


def settings_of(given: Mapping[str, Any]) -> Settings:
    """An entry, checked, and with its defaults. None stands for the default."""
    family = FAMILIES[given["family"]]
    if unknown := sorted(given.keys() - family.model_fields.keys()):
        raise ExtractionError(f"unknown setting '{unknown[0]}'; choose from: {', '.join(family.model_fields)}")
    try:
        return family(**{key: value for key, value in given.items() if value is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        raise ExtractionError(f"{fault['loc'][0]}: {fault['msg']}, not {fault['input']!r}") from None


def build(given: Mapping[str, Any], device: str, precision: str) -> "Extractor":
    settings = settings_of(given)
    module, name = settings.home.split(":")
    kind = getattr(import_module(module), name)
    extractor: Extractor = kind(settings, device, precision) if settings.neural else kind(settings)
    return extractor
