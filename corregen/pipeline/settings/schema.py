"""The shape of the config. config/config.yaml and docs/configuration.md say what the keys mean."""

# Pydantic copies mutable defaults.
# ruff: noqa: RUF012

import math
import re
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, SerializeAsAny, model_validator

from corregen.evaluation.catalogue import METRICS, NOISE_KINDS, RANDOM
from corregen.pipeline.settings.fields import (
    IMPORT_PATTERN,
    Count,
    Encoding,
    Name,
    OneOrMore,
    Rate,
    Section,
    Settings,
    as_list,
    function_name,
    null_means,
    refuse_unknown,
    typed,
    unless_null,
)
from extractors import catalogue
from extractors.views import view_name

NO_METHOD = "none"


class NoiseLevel(Section):
    mismatch: Rate = 0.0
    corruption: Rate = 0.0
    missing: Annotated[Rate, Field(lt=1)] = 0.0
    kind: Annotated[str, function_name("kind of mismatch", [RANDOM, *NOISE_KINDS])] = RANDOM


class Download(Section):
    urls: Annotated[list[Annotated[str, Field(pattern=r"^(https?|ftp)://")]], OneOrMore] = []
    checksum: Annotated[str, Field(pattern=r"^(md5|sha1|sha256|sha512):[0-9a-fA-F]+$")] | None = None
    kaggle: str | None = None
    size: str | None = None


class Columns(Section):
    id: str | None = None
    image: str | None = None
    text: str | None = None
    label: str | None = None


class Reading(Section):
    """The keys of a data set's entry on which its listing depends. A layout's fields say which of them it takes."""

    source: Literal["folders", "table", "matrix", "food101", "digits"] | None = None
    path: str = ""
    labels: Annotated[bool | str, BeforeValidator(typed)] = True
    sample: Count | None = None
    shards: Count | None = None
    encoding: Encoding = "utf-8-sig"
    columns: Columns = Columns()
    image_dir: str = ""
    vectors: Annotated[list[str], OneOrMore] = []
    view_columns: dict[str, Literal["image", "text", "file"]] = {}
    """The further columns that the views read. It follows from `views`."""
    exclude: Annotated[list[str], OneOrMore] = []
    variables: Annotated[list[str], OneOrMore] | None = None
    split: Literal["train", "dev", "test"] = "test"
    layout: Literal["original", "kaggle", "mmbt"] | None = None


def _as_view_name(given: Any) -> Any:
    if not isinstance(given, dict):
        return given
    refuse_unknown("key", given, ("column", "extractor"))
    if not given.get("extractor"):
        raise ValueError("must name an extractor, as in {column: de, extractor: minilm}")
    return view_name(given.get("column"), given["extractor"])


ViewName = Annotated[str, BeforeValidator(_as_view_name)]


class Dataset(Reading):
    views: Annotated[list[ViewName], OneOrMore] | None = None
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
    name = str(given["family"])
    named = {key: value for key, value in given.items() if value is not None}
    if catalogue.is_custom(name):  # its module is run only if a view uses it
        return catalogue.CustomSettings.model_validate(named)
    refuse_unknown("family", [name], catalogue.FAMILIES)
    family = catalogue.FAMILIES[name]
    refuse_unknown(f"{name} setting", named, family.model_fields)
    return family.model_validate(named)


ExtractorEntry = Annotated[SerializeAsAny[catalogue.Settings], BeforeValidator(_of_its_family)]


class MethodEntry(Section):
    estimator: Annotated[str, Field(pattern=IMPORT_PATTERN)] | None = None
    display_name: str | None = None
    gpu: bool = False
    like: str | None = None
    settings: Settings = {}


def _check_entry(entry: dict[str, Any]) -> dict[str, Any]:
    """Its other keys are thresholds, which the check's class validates when it is imported."""
    if not re.fullmatch(IMPORT_PATTERN, str(entry.get("check"))):
        raise ValueError('there is no such check; a new one needs its class, as in {check: "mychecks:Shouting"}')
    for key in ("before_fit", "enabled"):
        if not isinstance(entry.get(key, False), bool):
            raise ValueError(f"{key} must be true or false, not {entry[key]!r}")
    return entry


CheckEntry = Annotated[Settings, AfterValidator(_check_entry)]


SweptValues = Annotated[list[Any], OneOrMore, BeforeValidator(typed), Field(min_length=1)]


class Sweep(Section):
    method: str
    settings: Annotated[dict[str, SweptValues], Field(min_length=1)]

    @property
    def size(self) -> int:
        return math.prod(map(len, self.settings.values()))


Methods = Annotated[list[str], OneOrMore]
Sweeps = Annotated[list[Sweep], OneOrMore, null_means([])]
Seeds = Annotated[list[Annotated[int, Field(ge=0, lt=2**32)]], OneOrMore, Field(min_length=1)]
NoiseLevels = Annotated[list[NoiseLevel], OneOrMore, Field(min_length=1)]
FigureName = Literal[
    "mismatch", "detection", "retrieval", "targets", "corruption", "missing", "sweeps", "curves", "confidence", "tsne"
]
FIGURES = get_args(FigureName)


class Grid(Section):
    methods: Methods
    sweeps: Sweeps
    seeds: Seeds
    noise: NoiseLevels

    @property
    def base_methods(self) -> list[str]:
        """The names from the catalogue that it uses."""
        return [*self.methods, *(sweep.method for sweep in self.sweeps)]


class FigureGrid(Section):
    """What it leaves out is as in the config's own grid."""

    methods: Methods | None = None
    sweeps: Sweeps | None = None
    seeds: Seeds | None = None
    noise: NoiseLevels | None = None


def _figures(value: Any) -> Any:
    """`figures: [curves]` means `figures: {curves: {}}`, and so does a heading with nothing under it."""
    if not isinstance(value, dict):
        value = {str(name): None for name in as_list(unless_null(value) or [])}
    refuse_unknown("figure", value, FIGURES)
    return {name: unless_null(grid) or {} for name, grid in value.items()}


class Partitions(Section):
    cpu: str
    gpu: str


class LayerSettings(Section):
    """What one layer of the config says about the methods' settings."""

    epochs: Count | None
    settings: dict[str, Settings]


class Config(Grid):
    metrics: Annotated[list[Annotated[str, function_name("metric", METRICS)]], OneOrMore] = list(METRICS)
    holdout: Annotated[Rate, Field(lt=1), null_means(0)] = 0
    figures: Annotated[dict[FigureName, FigureGrid], BeforeValidator(_figures)]
    published: Annotated[
        list[Literal["corregen-table1", "corregen-table2", "corregen-table3", "candy-poster"]], OneOrMore
    ]
    table_datasets: Annotated[list[str], OneOrMore]
    compare_to: Annotated[str | None, null_means(None)] = None
    final_method: Annotated[str, null_means(NO_METHOD)]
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
        """The config's grid of runs, or a figure's."""
        keys = self.model_dump(include=set(Grid.model_fields))
        if figure is not None:
            keys |= self.figures[figure].model_dump(exclude_none=True)
        return Grid(**keys)

    @model_validator(mode="after")
    def _refuse_empty_grids(self) -> Self:
        for figure in (None, *self.figures):
            if not self.grid(figure).base_methods:
                place = f"figures.{figure}: " if figure else ""
                raise ValueError(f"{place}`methods` or `sweeps` must name a method")
        return self
