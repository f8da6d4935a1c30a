"""The shape of the config. config/config.yaml and docs/configuration.md say what the keys mean."""

import codecs
import math
import re
from collections.abc import Collection
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, SerializeAsAny, model_validator
from pydantic_core import ErrorDetails

from corregen.errors import unknown_name
from corregen.evaluation.catalogue import METRICS, NOISE_KINDS, RANDOM
from extractors import catalogue


def _listed(value: Any) -> Any:
    """`seeds: 3` means `seeds: [3]`."""
    return value if isinstance(value, list) else [value]


def _typed(value: Any) -> Any:
    """YAML reads 2e-3 as text, and Snakemake reads everything nested in --config as text."""
    if isinstance(value, list):
        return [_typed(item) for item in value]
    if isinstance(value, str):
        for parse in (int, float):
            try:
                return parse(value)
            except ValueError:
                continue
        return {"true": True, "false": False}.get(value.lower(), value)
    return value


def _unless_null(value: Any) -> Any:
    return None if value == "null" else value


def _encoding(name: str) -> str:
    try:
        "".encode(name)  # refuses codecs such as hex too
        canonical = codecs.lookup(name).name
    except LookupError:
        raise ValueError(f"unknown encoding '{name}'; try utf-8, cp1252 or utf-16") from None
    return "utf-8-sig" if canonical == "utf-8" else canonical


def _function_name(kind: str, shipped: Collection[str]) -> AfterValidator:
    """One of the `shipped` names, or a user's function as module:function."""

    def checked(name: str) -> str:
        if name not in shipped and not re.fullmatch(_IMPORT_PATTERN, name):
            raise ValueError(f"{unknown_name(kind, name, shipped)} (give your own as module:function)")
        return name

    return AfterValidator(checked)


_IMPORT_PATTERN = r"^\w[\w.]*:\w+$"
NO_METHOD = "none"
NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_.-]*"
Name = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$")]
Count = Annotated[int, Field(ge=1)]
Rate = Annotated[float, Field(ge=0, le=1)]
Settings = dict[str, Annotated[Any, BeforeValidator(_typed)]]
OneOrMore = BeforeValidator(_listed)


class _Section(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, validate_default=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise unknown_name("key", key, cls.model_fields)
        return given


class NoiseLevel(_Section):
    mismatch: Rate = 0.0
    corruption: Rate = 0.0
    missing: Annotated[Rate, Field(lt=1)] = 0.0
    kind: Annotated[str, _function_name("kind of mismatch", [RANDOM, *NOISE_KINDS])] = RANDOM


class Download(_Section):
    urls: Annotated[list[Annotated[str, Field(pattern=r"^(https?|ftp)://")]], OneOrMore] = []
    checksum: Annotated[str, Field(pattern=r"^(md5|sha1|sha256|sha512):[0-9a-fA-F]+$")] | None = None
    kaggle: str | None = None
    size: str | None = None


class Columns(_Section):
    id: str | None = None
    image: str | None = None
    text: str | None = None
    label: str | None = None


class Reading(_Section):
    """The keys of a data set's entry on which its listing depends. A layout's fields say which of them it takes."""

    source: Literal["folders", "table", "matrix", "food101", "digits"] | None = None
    path: str = ""
    labels: Annotated[bool | str, BeforeValidator(_typed)] = True
    sample: Count | None = None
    shards: Count | None = None
    encoding: Annotated[str, AfterValidator(_encoding)] = "utf-8-sig"
    columns: Columns = Columns()
    image_dir: str = ""
    vectors: Annotated[list[str], OneOrMore] = []
    exclude: Annotated[list[str], OneOrMore] = []
    variables: Annotated[list[str], OneOrMore] | None = None
    split: Literal["train", "dev", "test"] = "test"
    layout: Literal["original", "kaggle", "mmbt"] | None = None


class Dataset(Reading):
    views: Annotated[list[str], OneOrMore] | None = None
    clusters: Count | Literal["auto"] | None = None
    download: Download | None = None
    get: str | None = None
    display_name: str | None = None
    max_skipped: Rate = 0.2
    mask_class_names: bool = False
    epochs: Count | None = None
    like: str | None = None
    settings: dict[str, Settings] = {}


def _of_its_family(given: Any) -> Any:
    if not isinstance(given, dict) or "family" not in given:
        return given
    if (name := str(given["family"])) not in catalogue.FAMILIES:
        raise unknown_name("family", name, catalogue.FAMILIES)
    family, named = catalogue.FAMILIES[name], {key: value for key, value in given.items() if value is not None}
    for key in named.keys() - family.model_fields.keys():
        raise unknown_name(f"{name} setting", key, family.model_fields)
    return family.model_validate(named)


ExtractorEntry = Annotated[SerializeAsAny[catalogue.Settings], BeforeValidator(_of_its_family)]


class MethodEntry(_Section):
    estimator: Annotated[str, Field(pattern=_IMPORT_PATTERN)] | None = None
    display_name: str | None = None
    gpu: bool = False
    like: str | None = None
    settings: Settings = {}


def _check_entry(entry: dict[str, Any]) -> dict[str, Any]:
    """Its other keys are thresholds, which the check's class validates when it is imported."""
    if not re.fullmatch(r"[\w.]+:\w+", str(entry.get("check"))):
        raise ValueError('there is no such check; a new one needs its class, as in {check: "mychecks:Shouting"}')
    for key in ("before_fit", "enabled"):
        if not isinstance(entry.get(key, False), bool):
            raise ValueError(f"{key} must be true or false, not {entry[key]!r}")
    return entry


CheckEntry = Annotated[Settings, AfterValidator(_check_entry)]


class Sweep(_Section):
    method: str
    settings: Annotated[
        dict[str, Annotated[list[Any], OneOrMore, BeforeValidator(_typed), Field(min_length=1)]], Field(min_length=1)
    ]

    @property
    def size(self) -> int:
        return math.prod(map(len, self.settings.values()))


Methods = Annotated[list[str], OneOrMore]
Sweeps = Annotated[list[Sweep], OneOrMore, BeforeValidator(lambda sweeps: _unless_null(sweeps) or [])]
Seeds = Annotated[list[Annotated[int, Field(ge=0, lt=2**32)]], OneOrMore, Field(min_length=1)]
NoiseLevels = Annotated[list[NoiseLevel], OneOrMore, Field(min_length=1)]
FigureName = Literal["targets", "corruption", "missing", "sweeps", "curves", "confidence", "tsne"]
FIGURES = get_args(FigureName)


class Grid(_Section):
    methods: Methods
    sweeps: Sweeps
    seeds: Seeds
    noise: NoiseLevels

    @property
    def base_methods(self) -> list[str]:
        """The names from the catalogue that it uses."""
        return [*self.methods, *(sweep.method for sweep in self.sweeps)]


class FigureGrid(_Section):
    """What it leaves out is as in the config's own grid."""

    methods: Methods | None = None
    sweeps: Sweeps | None = None
    seeds: Seeds | None = None
    noise: NoiseLevels | None = None


def _figures(value: Any) -> Any:
    """`figures: [curves]` means `figures: {curves: {}}`, and so does a heading with nothing under it."""
    named = value if isinstance(value, dict) else dict.fromkeys(map(str, _listed(_unless_null(value) or [])))
    for name in named.keys() - set(FIGURES):
        raise unknown_name("figure", name, FIGURES)
    return {name: _unless_null(grid) or {} for name, grid in named.items()}


class Partitions(_Section):
    cpu: str
    gpu: str


class Config(Grid):
    metrics: Annotated[list[Annotated[str, _function_name("metric", METRICS)]], OneOrMore] = list(METRICS)
    holdout: Annotated[Rate, Field(lt=1), BeforeValidator(lambda share: _unless_null(share) or 0)] = 0
    figures: Annotated[dict[FigureName, FigureGrid], BeforeValidator(_figures)]
    published: Annotated[
        list[Literal["corregen-table1", "corregen-table2", "corregen-table3", "candy-poster"]], OneOrMore
    ]
    table_datasets: Annotated[list[str], OneOrMore]
    compare_to: Annotated[str | None, BeforeValidator(_unless_null)] = None
    final_method: Annotated[str, BeforeValidator(lambda name: _unless_null(name) or NO_METHOD)]
    threshold: Rate
    flag_worst: Rate | None = None
    epochs: Count | None
    settings: dict[str, Settings]
    data_dir: str | None
    cache_dir: str
    device: Literal["auto", "cpu", "cuda"]
    precision: Literal["auto", "float32", "bfloat16", "int8"]
    threads: Count
    trainings_per_job: Count | Literal["auto"] = "auto"
    partitions: Partitions | None = None
    datasets: dict[Name, Dataset]
    extractors: dict[Name, ExtractorEntry]
    method_catalogue: dict[Name, MethodEntry]
    checks: dict[Name, CheckEntry]

    @property
    def final_methods(self) -> list[str]:
        return [] if self.final_method == NO_METHOD else [self.final_method]

    def grid(self, figure: FigureName | None = None) -> Grid:
        own = {} if figure is None else self.figures[figure].model_dump(exclude_none=True)
        return Grid(**self.model_dump(include=set(Grid.model_fields)) | own)

    @model_validator(mode="after")
    def _refuse_empty_grids(self) -> Self:
        for figure in (None, *self.figures):
            if not self.grid(figure).base_methods:
                place = f"figures.{figure}: " if figure else ""
                raise ValueError(f"{place}`methods` or `sweeps` must name a method")
        return self


def describe(error: ErrorDetails) -> str:
    """One line for one of pydantic's errors."""
    place = ".".join(str(part) for part in error["loc"] if part != "[key]")
    return f"config {place}: {problem_of(error)}" if place else f"config: {problem_of(error)}"


def problem_of(error: ErrorDetails) -> str:
    if error["type"] == "value_error":
        return str(error["ctx"]["error"])
    if error["type"] == "missing":
        return "must be given"
    if error["type"] in ("model_type", "dict_type"):
        return f"should be a mapping, {{key: value}}, not {error['input']!r}"
    return f"{error['msg'].removeprefix('Input ')}, not {error['input']!r}"
