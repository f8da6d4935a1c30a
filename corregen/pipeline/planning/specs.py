"""What each stage is asked to do. A spec's digest is its job's cache key."""

from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer

from corregen.io.digests import digest
from corregen.pipeline.settings.schema import Download, FigureName, Reading


class Spec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    stage: str
    dataset: str
    title: str = ""
    """The readable part of its folder's name. It is no part of the key."""
    inputs: dict[str, list[str]] = {}
    """By role, the folders of the jobs before it: stage/title-digest."""
    code: str = ""

    outputs: ClassVar[tuple[str, ...]]
    unkeyed: ClassVar[set[str]] = set()
    """The fields that cannot change the result."""

    @cached_property
    def digest(self) -> str:
        inputs = {role: [digest_in(key) for key in keys] for role, keys in self.inputs.items()}
        return digest(self.model_dump(exclude=self.unkeyed) | {"title": "", "inputs": inputs})

    @property
    def needs_gpu(self) -> bool:
        return False

    @property
    def log_name(self) -> str:
        return f"{self.stage}.log"


def digest_in(folder_name: str) -> str:
    return folder_name[-16:]


class SourceSpec(Spec):
    """Changing its key would download everything again."""

    stage: Literal["source"] = "source"
    entry: dict[str, str | None]
    origin: str | list[str] | None
    download: Download | None
    get: str | None

    outputs = ("source.json",)
    unkeyed: ClassVar = {"code", "download", "get"}


class RawFilesSpec(Spec):
    entry: Annotated[Reading, PlainSerializer(lambda entry: entry.model_dump(exclude_defaults=True))]
    source: str
    """The folder of the job that found or fetched the files."""


class ManifestSpec(RawFilesSpec):
    stage: Literal["manifest"] = "manifest"
    shard: str
    part: str | None
    """The file that is this shard, if the source has such parts."""
    content: str | None

    outputs = ("manifest.json",)


class FeaturesSpec(RawFilesSpec):
    stage: Literal["features"] = "features"
    ready_view: str | None = None
    """The source's name for it, if the view needs no extractor."""
    vector_files: str | None = None
    """The digest of the files that it is read from."""
    extractor: dict[str, Any] | None = None
    extractor_version: int | None = None
    column: str | None = None
    """The one that the view names."""
    batch_size: int | None = None
    precision: str | None = None
    """Only a network has one."""
    model_files: str | None = None
    masked_phrases: list[str] = []
    holdout: float = 0
    """The share of the rows that a fitted extractor must not learn from."""
    anchor_kind: str | None = None
    """What the first view reads, which decides the rows that are held out together."""

    outputs = ("features.h5",)
    unkeyed: ClassVar = {"batch_size"}

    @property
    def view(self) -> str:
        return self.title.rpartition("-shard")[0] or self.title

    @property
    def needs_gpu(self) -> bool:
        return self.precision is not None


class JoinSpec(RawFilesSpec):
    stage: Literal["join"] = "join"
    views: list[str]
    kinds: list[str | None]
    """What each view's extractor reads; None for precomputed embeddings."""
    order: str | None
    """The digest of the ids in the input's order, unless the manifests are the source's parts and so show it."""
    vector_files: dict[str, str]
    """The digest of each view that is in files of its own, beside the table."""
    max_skipped: float

    outputs = ("views.safetensors", "measures.safetensors", "rows.table")
    unkeyed: ClassVar = {"max_skipped"}


class ScreenSpec(RawFilesSpec):
    stage: Literal["screen"] = "screen"
    checks: dict[str, dict[str, Any]]
    """Its code digest covers those that run before the fit."""
    holdout: float

    outputs = ("issues.safetensors", "screened.table")
    unkeyed: ClassVar = {"checks"}


class NoiseSpec(Spec):
    stage: Literal["noise"] = "noise"
    mismatch: float
    corruption: float
    missing: float = 0
    mismatch_kind: str
    holdout: float
    seed: int

    outputs = ("noise.safetensors",)


class MethodSpec(Spec):
    estimator: str
    settings: dict[str, Any]


class TrainSpec(MethodSpec):
    stage: Literal["train"] = "train"
    clusters: int | Literal["auto"] | None
    """None leaves it to the classes, which are not always known while planning; with none, it is as "auto"."""
    gpu: bool

    outputs = ("history.safetensors", "model.safetensors")

    @property
    def needs_gpu(self) -> bool:
        return self.gpu


class ReadoutSpec(MethodSpec):
    stage: Literal["readout"] = "readout"
    gpu: bool = False

    outputs = ("clusters.safetensors",)
    unkeyed: ClassVar = {"gpu"}

    @property
    def needs_gpu(self) -> bool:
        return self.gpu


class SuspectsSpec(RawFilesSpec):
    stage: Literal["suspects"] = "suspects"
    method: str
    threshold: float
    flag_worst: float | None
    checks: dict[str, dict[str, Any]]
    """Its code digest covers those that run after the fit."""
    other_columns: str
    """A digest of the files with the input's other columns, which say whether equal pairs are duplicates."""

    outputs = ("suspects.json", "pairs.table", "judge.safetensors")
    unkeyed: ClassVar = {"checks"}


class TopicsSpec(Spec):
    stage: Literal["topics"] = "topics"
    text_extractor: dict[str, Any] | None
    """The network that ranks the phrases, if it turns out to share a space with the images."""

    outputs = ("topics.safetensors", "topics.table")


class EvaluateSpec(Spec):
    stage: Literal["evaluate"] = "evaluate"
    method: str
    estimator: str
    noise_kind: str
    """As the config names it. Without any mismatch, all kinds share one noise job."""
    metrics: list[str]

    outputs = ("scores.json",)


class FindingsSpec(RawFilesSpec):
    """What the tables and the report of a results folder are both made from."""

    method: str
    config: dict[str, Any]
    """A config that gives the same results."""
    notes: list[str]
    departures: list[str]
    published: str
    tables: dict[str, Any]

    @property
    def has_final_run(self) -> bool:
        return "readout" in self.inputs


_TABLES = (
    *("table.csv", "table.md", "table.tex", "significance.csv"),
    *("paper.tex", "paper-clustering.tex", "paper-detection.tex", "paper-retrieval.tex", "paper-cost.tex"),
)


# A results folder has no digest in its name, so the last output of these records the spec.
class AggregateSpec(FindingsSpec):
    stage: Literal["aggregate"] = "aggregate"
    data_digest: str
    command: str
    user_modules: dict[str, str]
    """Their source, by name, as it was when the run was planned."""

    unkeyed: ClassVar = {"command", "user_modules"}
    outputs = (
        *("metrics.csv", "summary.csv", "summary.tex", "clusters.csv", "suspect_pairs.csv", "skipped.csv"),
        *(*_TABLES, "rows.parquet", "run.json", "config.yaml", "provenance.json"),
    )


class FigureSpec(Spec):
    stage: Literal["figure"] = "figure"
    title: FigureName
    runs: list[dict[str, Any]]
    sweeps: list[list[dict[str, Any]]]
    display_names: dict[str, str]
    notes: list[str]

    outputs = ("figure-{title}.pdf", "figure-{title}.png", "figure-{title}.csv", "figure-{title}.json")

    @property
    def log_name(self) -> str:
        return f"figure-{self.title}.log"


class ReportSpec(FindingsSpec):
    stage: Literal["report"] = "report"

    outputs = ("report.html",)


class ExportFeaturesSpec(Spec):
    stage: Literal["export_features"] = "export_features"

    outputs = ("features.h5",)


class CombineSpec(Spec):
    stage: Literal["combine"] = "combine"
    folders: list[list[str]]
    """Each data set's name and results folder."""
    results: str
    tables: dict[str, Any]
    notes: list[str]

    outputs = (*_TABLES, "provenance.json")


SomeSpec = TypeVar("SomeSpec", bound=Spec, covariant=True)
_CachedSpec = (
    SourceSpec
    | ManifestSpec
    | FeaturesSpec
    | JoinSpec
    | ScreenSpec
    | NoiseSpec
    | TrainSpec
    | ReadoutSpec
    | TopicsSpec
    | SuspectsSpec
    | EvaluateSpec
)
_ResultsSpec = AggregateSpec | FigureSpec | ReportSpec | ExportFeaturesSpec
AnySpec = Annotated[_CachedSpec | _ResultsSpec | CombineSpec, Field(discriminator="stage")]


def _outputs_by_stage(kinds: Any) -> dict[str, tuple[str, ...]]:
    return {kind.model_fields["stage"].default: kind.outputs for kind in kinds.__args__}


OUTPUTS = _outputs_by_stage(_CachedSpec | _ResultsSpec)
"""By stage, in the order of the data's way."""
RESULTS_STAGES = tuple(_outputs_by_stage(_ResultsSpec))
"""These write into the data set's results folder, and those before them into the cache."""

_STAGES_BY_FOLDER = {
    "data": ["source", "manifest", "features", "join"],
    "runs": ["noise", "train", "readout", "evaluate"],
    "final_run": ["screen", "topics", "suspects"],
    "outputs": ["aggregate", "figure", "report", "combine", "export_features"],
}
MODULES = {
    stage: f"corregen.pipeline.stages.{folder}.{stage}"
    for folder, stages in _STAGES_BY_FOLDER.items()
    for stage in stages
}
"""By stage, the module that runs it."""
