"""Step 2: give every row its embeddings. They are cached shard by shard, so a run that was stopped goes on."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

from corregen.curate.steps.cache import Entry
from corregen.curate.steps.read import Input
from corregen.io.digests import FileDigests
from corregen.io.feature_file import read_feature_file
from corregen.pipeline.core import features
from corregen.pipeline.core.embedded import JOIN_FILES, Embedded, read_embedded
from corregen.pipeline.core.join import Joining, join
from corregen.pipeline.core.manifest import MANIFEST_FILE, Shard, read_manifest, write_manifest
from corregen.pipeline.datasets.pace import Pace, clock
from corregen.pipeline.datasets.raw_files import DIGEST_MEMO
from corregen.pipeline.datasets.recipes import IMAGE_DECODING
from corregen.pipeline.datasets.shared_work import SharedWork
from corregen.pipeline.execution.process import free_memory
from corregen.pipeline.logs import say
from corregen.pipeline.settings.schema import Reading
from corregen.rows.vectors import views_bytes
from extractors.catalogue import family_of


class _Part(NamedTuple):
    """One feature file: a view of the samples in some manifests."""

    view: str
    manifests: list[Entry]
    entry: Entry


def embed(data: Input, slurm: Sequence[str] | None = None) -> Embedded:
    """`slurm` has the arguments with which Snakemake is to submit the extraction."""
    surveyed = data.survey
    shards = [Shard(name, surveyed.parts.get(name), content) for name, content in surveyed.shard_digests.items()]
    manifests = {_manifest_entry(data, shard): shard for shard in shards}
    parts = {view: _parts_of(data, view, list(manifests)) for view in surveyed.views}
    all_parts = list(chain(*parts.values()))
    joining = Joining(
        dataset=data.cache.name,
        entry=data.entry,
        views=surveyed.views,
        kinds=data.kinds,
        manifests=[entry.folder for entry in manifests],
        feature_files=[[part.entry.folder / features.FEATURES_FILE for part in parts[view]] for view in surveyed.views],
        order=surveyed.order,
        vector_files={view: surveyed.vector_digests[view] for view in surveyed.views_beside},
        max_skipped=data.entry.max_skipped,
        is_for_fitting=data.is_for_fitting,
    )
    joined = data.cache.entry(
        "join",
        JOIN_FILES,
        {"manifests": list(manifests), "features": [part.entry for part in all_parts]},
        code=data.cache.code("corregen.pipeline.core.join"),
        views=joining.views,
        kinds=joining.kinds,
        order=joining.order,
        is_for_fitting=joining.is_for_fitting,
    )

    if joined in data.cache.missing(*manifests, *(part.entry for part in all_parts), joined):
        if data.is_for_fitting and data.recipes:
            from corregen.curate.inputs.readable import check_readable

            check_readable(data.source, data.kinds, data.entry.max_skipped)
        _write_manifests(data, manifests)
        if data.recipes:
            _hand_over(data, all_parts, slurm)
        _write_features(data, all_parts)
        with data.cache.making(joined):
            join(joined.folder, data.source, joining, data.cache.host, joined.about)
        free_memory(views_bytes(joined.folder))
    return read_embedded(joined.folder, data.source.root)


def _manifest_entry(data: Input, shard: Shard) -> Entry:
    reading = data.entry.model_dump(include=set(Reading.model_fields), exclude_defaults=True)
    # A part's digest does not show how it is read.
    code = data.cache.code(data.survey.layout) if shard.part else ""
    return data.cache.entry("manifest", [MANIFEST_FILE], {}, shard.name, entry=reading, shard=shard, code=code)


def _parts_of(data: Input, view: str, manifests: list[Entry]) -> list[_Part]:
    """No code is in their keys. An extractor's version stands for it."""
    recipe = data.recipes.get(view)
    if recipe is None:
        settings: dict[str, Any] = {"extractor": None, "view": view, "vector_files": data.survey.vector_digests[view]}
        is_sharded = False
    else:
        family = family_of(recipe.extractor["family"])
        settings = {
            "extractor": {key: value for key, value in recipe.extractor.items() if key != "batch_size"},
            "extractor_version": family.version,
            "decoding": IMAGE_DECODING if family.reads == "image" else None,
            "column": recipe.column,
            "precision": recipe.precision,
            "model_files": recipe.model_files,
            "state": recipe.state,
        }
        # An extractor that has yet to be fitted must see all the samples at once.
        is_sharded = not family.fitted or bool(recipe.state)
    title = f"view{view}" if view.isdecimal() else view
    groups = (
        {f"{title}-{entry.spec['shard'].name}": [entry] for entry in manifests} if is_sharded else {title: manifests}
    )
    return [
        _Part(
            view, group, data.cache.entry("features", [features.FEATURES_FILE], {"manifests": group}, name, **settings)
        )
        for name, group in groups.items()
    ]


def _write_manifests(data: Input, manifests: dict[Entry, Shard]) -> None:
    for entry, shard in manifests.items():
        if not entry.is_made:
            with data.cache.making(entry):
                write_manifest(entry.folder, data.source, data.entry, shard, data.cache.folder, entry.about)


def _hand_over(data: Input, parts: list[_Part], slurm: Sequence[str] | None) -> None:
    """Let Snakemake extract the shards, if there are several GPUs or a cluster to spread them over."""
    if slurm is None and len(data.survey.shard_digests) < 2:
        return
    from corregen.pipeline.execution.handing_over import ShardToExtract, extract_elsewhere

    shards = [
        ShardToExtract(part.entry.folder, data.recipes[part.view], [entry.folder for entry in part.manifests])
        for part in parts
        if part.view in data.recipes and not part.entry.is_made
    ]
    extract_elsewhere(shards, data.entry, data.cache.host, data.config.values.partitions, slurm)


def _write_features(data: Input, parts: list[_Part]) -> None:
    n_samples = data.survey.n_samples or len(data.source.listing.samples)
    kinds = {view: kind for view, kind in zip(data.survey.views, data.kinds, strict=True) if kind}
    pace = Pace(kinds, n_samples)
    for part in parts:
        if part.view in kinds and part.entry.is_made:
            pace.resume(part.view, len(read_feature_file(part.entry.folder / features.FEATURES_FILE).ids))

    shared = SharedWork(pace)
    begun = set()
    with data.cache.gpu_lease() as lease_gpu:
        for part in parts:
            if part.entry.is_made:
                continue
            if part.view not in begun:
                begun.add(part.view)
                say(f"{'Extracting' if part.view in kinds else 'Reading'} {part.view}")
            with data.cache.making(part.entry, shows_progress=True):
                _write_part(data, part, shared, lease_gpu)
        shared.extractor = None

    if data.entry.sample:
        n_rows = len(data.source.listing.samples)
        seconds = pace.seconds_for(n_rows)
        if data.entry.sample < n_rows and seconds:
            say(f"At this pace, extracting all {n_rows:,} samples would take about {clock(seconds)}.")


def _write_part(data: Input, part: _Part, shared: SharedWork, lease_gpu: Callable[[], None]) -> None:
    path = part.entry.folder / features.FEATURES_FILE
    samples = chain.from_iterable(read_manifest(entry.folder) for entry in part.manifests)
    file_digest = FileDigests(data.cache.folder / DIGEST_MEMO)
    recipe = data.recipes.get(part.view)
    if recipe is None:
        expected = data.survey.vector_digests[part.view]
        features.copy_precomputed(path, data.source, part.view, samples, expected, file_digest, part.entry.about)
        return
    host = data.cache.host
    if recipe.precision is None:  # it is no network
        host = replace(host, device="cpu")
    else:
        lease_gpu()
    features.extract(path, data.source, recipe, list(samples), host, shared, file_digest, part.entry.about)
