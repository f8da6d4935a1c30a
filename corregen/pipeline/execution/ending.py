"""How a workflow ends: with its scores and the report's path, or with what failed and the tables of the rest."""

from collections.abc import Collection, Iterable

from corregen.errors import InputError
from corregen.io.storage import read_json
from corregen.pipeline.execution.job_spec import failure_file
from corregen.pipeline.execution.run_jobs import run_jobs
from corregen.pipeline.planning.jobs import Job, with_all_before
from corregen.pipeline.planning.plan import Plan
from corregen.pipeline.planning.specs import Spec
from corregen.pipeline.stages.context import Context

_MOST_LINES = 20


def scores_and_report(plan: Plan) -> list[str]:
    from corregen.study import tables  # pandas is slow to import

    metrics = tables.read_metrics(plan.results)
    lines = tables.headline_scores(metrics).to_string(index=False, na_rep="-").splitlines() if len(metrics) else []
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"... and {len(lines) - _MOST_LINES} more rows in {plan.results / 'table.md'}"]
    return ["", *lines, *plan.survey.notes, f"Report: {plan.results / 'report.html'}"]


def failures(jobs: Iterable[Job[Spec]], since: float) -> dict[Job[Spec], str]:
    """The error message of each job that has failed since that time."""
    messages = {}
    for job in jobs:
        file = failure_file(job.spec)
        if file.exists() and file.stat().st_mtime >= since:
            messages[job] = read_json(file)["message"]
    return messages


def error_lines(failed: dict[Job[Spec], str]) -> list[str]:
    """One line for each problem, since a method that crashes does so with every seed."""
    by_problem: dict[str, list[Job[Spec]]] = {}
    for job in failed:
        by_problem.setdefault(read_json(failure_file(job.spec))["problem"], []).append(job)
    lines = []
    for first, *others in by_problem.values():
        name = f"{first.spec.dataset} {first.spec.stage} {first.spec.title}".strip()
        if others:
            name += f", and {len(others)} more"
        lines.append(f"[{name}] error: {failed[first]}")
    return lines[:_MOST_LINES]


def write_finished_part(plan: Plan, failed: Collection[Job[Spec]]) -> list[str]:
    """Write the tables and the report of the runs that finished, and return the closing lines.

    The next run finds that these results are not of its plan, and makes them again.
    """
    if not failed or not plan.join.is_done:
        return []
    part = Plan(plan.config, plan.host, plan.name, plan.experiment, finished_runs_only=True)
    if not part.aggregate.spec.inputs["scores"]:
        return []
    jobs = [job for job in with_all_before([part.report]) if job.folder == part.results]
    try:
        run_jobs([Context(job.spec, job.folder, part.host) for job in jobs], lambda _: None)
    except InputError as error:
        return [f"The tables of the finished runs could not be written: {error}"]
    return [*scores_and_report(part), f"These results are incomplete. {part.aggregate.spec.notes[-1]}"]
