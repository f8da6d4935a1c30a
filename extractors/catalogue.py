"""The extractor families, each with its settings, and how an entry becomes an extractor. This loads no model library.

Vectors are cached under their family's `version`. Raise it with any change that alters them, in decoding or
in a default too.
"""

import json
import re
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from extractors.errors import ExtractionError
from extractors.sentence_checkpoints.description import Checkpoint, settings_in

if TYPE_CHECKING:
    from extractors.base import Extractor

Count = Annotated[int, Field(ge=1)]
Grid = Annotated[int, Field(ge=1, le=16)]
WINDOW_SETTINGS = ("windows", "by_sentence")
"""They change neither the network nor the embedding of a short text."""
_NOT_IN_RECIPE = {"batch_size", "trust_remote_code", "model_defaults", "sentence_layers"}
# These were trained to match images and texts. Only their own heads give vectors in the joint embedding space.
_TWO_TOWERS = ("clip", "metaclip_2", "siglip", "siglip2")
_SIGLIP2_VOCABULARY = 256_000
_FROM_CONVERSION = "extractors.networks.converted.siglip:from_conversion"


class Settings(BaseModel):
    """A subclass is a family. Its fields are its settings, for the config, `create` and the extractor alike."""

    model_config = ConfigDict(coerce_numbers_to_str=True, extra="forbid", frozen=True)

    home: ClassVar[str]
    """The extractor's module:class."""
    version: ClassVar[int] = 1
    reads: ClassVar[str] = "image"
    """What it makes vectors of: "image", "text", or for a user's class any "file"."""
    neural: ClassVar[bool] = False
    fitted: ClassVar[bool] = False
    """Whether it must see every sample before it encodes any."""

    family: str

    def recipe(self) -> dict[str, Any]:
        """The settings that can change a vector. Defaults are left out, so that adding a setting keeps the cache."""
        return self.model_dump(exclude=_NOT_IN_RECIPE, exclude_defaults=True) | self.adjustments()

    def adjustments(self) -> dict[str, Any]:
        """The settings that this type of model needs in place of the family's defaults."""
        return {}

    def cached_revision(self) -> str | None:
        """The revision of the model's weights, if they are on this machine. This does not load the model."""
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
    model_defaults: bool = True
    """False treats every kind of model alike, as the vectors and the models of format version 1 were made."""

    def repository(self) -> str | None:
        return None if Path(self.model).exists() else self.model

    def cached_revision(self) -> str | None:
        """The commit that `revision` stood for when the model was fetched; None for a local folder."""
        if not self.repository():
            return None
        path = self.cached_file(*self.marker_files())
        return path.parent.name if path else None

    def marker_files(self) -> list[str]:
        """Files that show that the model is in the hub's cache. Loading it fetches at least one of them."""
        return ["config.json"]

    def cached_file(self, *names: str) -> Path | None:
        """The first of the model's files with these names that is in the hub's cache."""
        from huggingface_hub import try_to_load_from_cache

        try:
            paths = [try_to_load_from_cache(str(self.repository()), name, revision=self.revision) for name in names]
        except ValueError:  # no repository can have that name, as loading will say
            return None
        return next((Path(path) for path in paths if isinstance(path, str)), None)


class TimmSettings(HubSettings):
    home = "extractors.networks.timm_models:TimmModel"

    def repository(self) -> str | None:
        from timm.models import get_pretrained_cfg

        if Path(self.model).is_dir() or not self.pretrained:
            return None
        if "/" in self.model:
            return self.model.removeprefix("hf-hub:").removeprefix("hf_hub:")
        config = get_pretrained_cfg(self.model)
        return config.hf_hub_id if config else None

    def adjustments(self) -> dict[str, Any]:
        """A name such as vit_base_patch32_clip_quickgelu_224 borrows the weights of another architecture."""
        if not self.model_defaults or "/" in self.model:
            return {}
        repository = self.repository()
        if not repository:
            return {}
        from timm.models import get_deprecated_models

        current_name = get_deprecated_models().get(self.model) or self.model
        architecture = current_name.partition(".")[0]
        return {} if repository.startswith(f"timm/{architecture}.") else {"architecture": architecture}

    def marker_files(self) -> list[str]:
        weights = [
            "model.safetensors",
            "open_clip_model.safetensors",
            "pytorch_model.bin",
            "open_clip_pytorch_model.bin",
        ]
        return [*weights, "config.json"] if self.adjustments() else ["config.json"]


class TransformerSettings(HubSettings):
    pooling: Literal["cls", "mean", "pooler"] | None = None
    trust_remote_code: bool = False

    def adjustments(self) -> dict[str, Any]:
        path = self._config_file()
        if path is None or not self.model_defaults:
            return {}
        try:
            config = json.loads(path.read_bytes())
        except (OSError, ValueError):  # loading the model reports the fault
            return {}
        needs = self._needs(str(config.get("model_type")), config)
        return {key: value for key, value in needs.items() if key not in self.model_fields_set}

    def _config_file(self) -> Path | None:
        return self.cached_file("config.json") if self.repository() else Path(self.model, "config.json")

    def _needs(self, model_type: str, config: dict[str, Any]) -> dict[str, Any]:
        if model_type == "vit_mae":
            return {"mask_ratio": 0.0}  # as trained, it hides three quarters of the patches at random
        return {"pooling": "pooler"} if model_type in _TWO_TOWERS else {}


class ImageTransformerSettings(TransformerSettings):
    home = "extractors.networks.transformer_models:ImageModel"
    image_size: Annotated[int, Field(ge=16, le=2048)] | None = None


class TextTransformerSettings(TransformerSettings):
    home = "extractors.networks.text_models:TextModel"
    reads = "text"
    max_tokens: Count = 512
    padding: Literal["longest", "max_length"] = "longest"
    lowercase: bool = False
    windows: bool = False
    """Whether a text of over `max_tokens` is read in windows of whole sentences, and not cut."""
    by_sentence: bool = False
    """With `windows`, each sentence of a long text gets an embedding of its own, which is kept."""
    sentence_layers: bool = True
    """Whether a sentence-transformers checkpoint's own layers are used where no `pooling` is set."""

    def checkpoint(self) -> Checkpoint:
        """Its config must be on this machine."""
        config = self._config_file()
        assert config is not None
        return Checkpoint(config.parent, self.repository())

    def _needs(self, model_type: str, config: dict[str, Any]) -> dict[str, Any]:
        needs = super()._needs(model_type, config)
        if model_type.startswith("siglip"):
            needs |= {"pooling": "pooler", "padding": "max_length"}  # it pools the last position
            if config.get("text_config", config).get("vocab_size") == _SIGLIP2_VOCABULARY:
                needs["lowercase"] = True  # it was trained on lower case, but its tokenizer keeps case
        if self.sentence_layers and self.pretrained and not self.pooling and "pooling" not in needs:
            needs |= settings_in(self.checkpoint())
        return needs


class CustomSettings(Settings):
    """The entry of a user's class, whose `family` is "module:Class". Its other keys are the class's arguments."""

    model_config = ConfigDict(extra="allow")

    home = "extractors.custom:Custom"
    batch_size: Count | None = None

    def adjustments(self) -> dict[str, Any]:
        from extractors.custom import source_digest

        return {"source": source_digest(self.family)}


class CustomTextSettings(CustomSettings):
    reads = "text"


class CustomFileSettings(CustomSettings):
    reads = "file"


FAMILIES: dict[str, type[Settings]] = {
    "transformers-image": ImageTransformerSettings,
    "transformers-text": TextTransformerSettings,
    "timm": TimmSettings,
    "alexnet": AlexNetSettings,
    "tfidf": TfidfSettings,
    "phog": PhogSettings,
    "gist": GistSettings,
    "lbp": LbpSettings,
}


def is_custom(family: str) -> bool:
    return bool(re.fullmatch(r"[\w.]+:\w+", family))


def family_of(family: str) -> type[Settings]:
    """The class of a family's settings. For "module:Class" this runs the user's module."""
    if not is_custom(family):
        return FAMILIES[family]
    from extractors.custom import class_of

    by_kind = {"image": CustomSettings, "text": CustomTextSettings, "file": CustomFileSettings}
    return by_kind[class_of(family).reads]


def entry(name: str) -> dict[str, Any]:
    root = Path(__file__).parent.parent
    installed = root / "corregen" / "config"
    path = (installed if installed.is_dir() else root / "config") / "extractors.yaml"
    entries = yaml.safe_load(path.read_text(encoding="utf-8"))["extractors"]
    if name not in entries:
        raise ExtractionError(f"unknown extractor '{name}'; choose from: {', '.join(entries)}")
    return dict(entries[name])


def settings_of(given: Mapping[str, Any]) -> Settings:
    """Validate a catalogue entry and fill in its defaults. A value of None stands for the default."""
    family = family_of(given["family"])
    unknown = sorted(given.keys() - family.model_fields.keys())
    if unknown and not issubclass(family, CustomSettings):
        raise ExtractionError(f"unknown setting '{unknown[0]}'; choose from: {', '.join(family.model_fields)}")
    try:
        return family(**{key: value for key, value in given.items() if value is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        raise ExtractionError(f"{fault['loc'][0]}: {fault['msg']}, not {fault['input']!r}") from None


def build(given: Mapping[str, Any], device: str, precision: str) -> "Extractor":
    settings = settings_of(given)
    if not settings.neural:
        return _imported(settings.home)(settings)
    from_conversion = _imported(_FROM_CONVERSION)
    extractor = from_conversion(settings, device, precision)
    if extractor is not None:
        return extractor
    loaded = _imported(settings.home)(settings, device, precision)
    # That may have converted it. The first use then resizes its images exactly as the later ones will.
    return from_conversion(settings, device, precision) or loaded


def _imported(home: str) -> Any:
    module, name = home.split(":")
    return getattr(import_module(module), name)
