"""The text of `corregen plan`: what a target would run, and about what that costs."""

from collections.abc import Sequence
from pathlib import PurePath

from tqdm import tqdm

from corregen.cli.overview import aligned
from corregen.errors import InputError
from corregen.pipeline.datasets import raw_files
from corregen.pipeline.datasets.layouts import open_source
from corregen.pipeline.planning.estimates import Cost, cost_of
from corregen.pipeline.planning.grid import runs_of
from corregen.pipeline.planning.input_faults import check_views
from corregen.pipeline.planning.jobs import COMBINED, Job, with_all_before
from corregen.pipeline.planning.plan import Plan
from corregen.pipeline.planning.specs import OUTPUTS, RESULTS_STAGES, Spec, TrainSpec
from corregen.pipeline.settings.config import Configuration, Layer
from corregen.pipeline.settings.host import host_of


def described(target: str, overrides: Sequence[Layer]) -> str:
    stage, plans = _plans(target, overrides)
    lines = []
    jobs = {}
    for plan in plans:
        check_views(plan.name, plan.entry, plan.config)
        if plan.raw_path is None:
            lines.append(_absent(plan))
            continue
        n_rows = plan.survey.n_samples or len(open_source(plan.entry, plan.raw_path).listing.samples)
        n_rows = min(n_rows, plan.entry.sample or n_rows)
        lines.append(f"{plan.name}: {n_rows:,} samples at {plan.raw_path}")
        for job in with_all_before(plan.stage(stage)):
            share = len(job.after) / len(plan.manifests) if job.spec.stage == "features" else 1
            jobs[job] = cost_of(job.spec, n_rows * share)
    if jobs:
        lines += ["", *_table(jobs)]
    return "\n".join(lines)


def _plans(target: str, overrides: Sequence[Layer]) -> tuple[str, list[Plan]]:
    """The last stage that the target asks for, and a plan for each of its data sets."""
    match PurePath(target).parts:
        case ("results", COMBINED.name, experiment):
            config = Configuration(overrides, experiment)
            names = list(dict.fromkeys(config.values.table_datasets))
            if not names:
                raise InputError(f"config table_datasets: list the data sets that {target} is to join")
            return "report", [Plan(config, host_of(config), name, experiment) for name in names]
        case ("results", name, experiment):
            config = Configuration(overrides, experiment)
            return "report", [Plan(config, host_of(config), name, experiment)]
        case (first, name) if first in ("results", *OUTPUTS):
            config = Configuration(overrides)
            return "report" if first == "results" else first, [Plan(config, host_of(config), name, None)]
    raise InputError(
        f"'{target}' is no target; write one such as results/digits/, results/digits/table1/ or features/digits/"
    )


def _absent(plan: Plan) -> str:
    if not raw_files.can_fetch(plan.entry):
        return f"{plan.name}: missing; {raw_files.how_to_get(plan.entry, plan.host.data_dir)}"
    n_runs = len(runs_of(plan.config.values.grid(), plan.config, plan.name))
    how = "downloaded" if plan.entry.download else "written out"
    return (
        f"{plan.name}: would be {how} first, and then has {n_runs:,} runs. "
        f"To see their cost, run `corregen run source/{plan.name}/` and ask again."
    )


def _table(costs: dict[Job[Spec], Cost | None]) -> list[str]:
    to_do = _to_do(list(costs))
    rows = [("stage", "to do", "cached", "time", "disk")]
    for stage in OUTPUTS:
        of_stage = {job: cost for job, cost in costs.items() if job.spec.stage == stage}
        if of_stage:
            rows.append((stage, *_cells(of_stage, to_do)))
    rows.append(("in all", *_cells(costs, to_do)))
    unknown = {job.spec.estimator for job in to_do if costs[job] is None and isinstance(job.spec, TrainSpec)}
    notes = [
        "Times are rough, and for one CPU thread. Embeddings that the cache already holds are not extracted again."
    ]
    if unknown:
        notes.append(f"They leave out the training of {', '.join(sorted(unknown))}, whose cost is not known.")
    return [aligned(rows), "", *notes]


def _cells(costs: dict[Job[Spec], Cost | None], to_do: set[Job[Spec]]) -> tuple[str, str, str, str]:
    """The numbers of jobs to do and of cached ones, and the time and the disk space that the former take."""
    waiting = [cost for job, cost in costs.items() if job in to_do]
    seconds = sum(cost.seconds for cost in waiting if cost)
    megabytes = sum(cost.megabytes for cost in waiting if cost)
    disk = tqdm.format_sizeof(float(f"{megabytes:.2g}") * 1e6, "B") if megabytes else ""
    return f"{len(waiting):,}", f"{len(costs) - len(waiting):,}", _roughly(seconds), disk


def _to_do(jobs: list[Job[Spec]]) -> set[Job[Spec]]:
    """As Snakemake sees it, a job is also redone when one before it is. `jobs` come after those that they follow."""
    found: set[Job[Spec]] = set()
    for job in jobs:
        is_stale = job.spec.stage in RESULTS_STAGES and job.is_stale
        if not job.is_done or is_stale or found.intersection(job.after):
            found.add(job)
    return found


def _roughly(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{float(f'{seconds / length:.2g}'):g} {unit}"
    return f"{seconds:.0f} s" if seconds else ""
