"""How a workflow ends: with its scores and the report's path, or with what failed and the tables of the rest."""

import re
from collections.abc import Collection, Iterable

from corregen.errors import InputError
from corregen.pipeline.execution.in_process import context_of
from corregen.pipeline.execution.run_jobs import run_jobs
from corregen.pipeline.planning.jobs import Job, with_all_before
from corregen.pipeline.planning.plan import Plan
from corregen.pipeline.planning.specs import Spec

_MOST_LINES = 20


def scores_and_report(plan: Plan) -> list[str]:
    from corregen.study import tables  # pandas is slow to import

    lines, metrics = [], tables.read_metrics(plan.results)
    if len(metrics):
        means = tables.over_seeds(metrics[metrics["scored_on"] == "clean"], ["method", *tables.NOISES])
        shown = means.rename(columns=lambda name: name.removesuffix("_mean"))
        noises = [name for name in tables.NOISES if name != "missing" or shown[name].any()]
        lines = shown[["method", *noises, "seeds", *tables.SCORES]].to_string(index=False).splitlines()
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"... and {len(lines) - _MOST_LINES} more rows in {plan.results / 'table.md'}"]
    return ["", *lines, *plan.survey.notes, f"Report: {plan.results / 'report.html'}"]


def failures(jobs: Iterable[Job[Spec]], since: float) -> dict[Job[Spec], str]:
    """The error line of each job that has logged one since that time."""
    found = {}
    for job in jobs:
        log = job.folder / job.spec.log_name
        if log.exists() and log.stat().st_mtime >= since:
            for message in re.findall(r"^\S+ \S+ error: (.*)", log.read_text(encoding="utf-8"), re.MULTILINE):
                found[job] = message
    return found


def error_lines(failed: dict[Job[Spec], str]) -> list[str]:
    """A method that crashes does so with every seed, and is named once."""
    by_message: dict[str, list[Spec]] = {}
    for job, message in failed.items():
        by_message.setdefault(message.partition("; the details are in")[0], []).append(job.spec)
    whole = {job.spec.digest: message for job, message in failed.items()}
    lines = []
    for first, *others in by_message.values():
        name = f"{first.dataset} {first.stage} {first.title}".strip()
        lines.append(f"[{name}{f', and {len(others)} more' if others else ''}] error: {whole[first.digest]}")
    return lines[:_MOST_LINES]


def write_finished_part(plan: Plan, failed: Collection[Job[Spec]]) -> list[str]:
    """The next run finds that these results are not of its plan, and makes them again."""
    if not failed or not plan.join.is_done:
        return []
    part = Plan(plan.config, plan.host, plan.name, plan.experiment, finished_runs_only=True)
    if not part.aggregate.spec.inputs["scores"]:
        return []
    jobs = [job for job in with_all_before([part.report]) if job.folder == part.results]
    try:
        run_jobs([context_of(part, job) for job in jobs], lambda _: None)
    except InputError as error:
        return [f"The tables of the finished runs could not be written: {error}"]
    return [*scores_and_report(part), f"These results are incomplete. {part.aggregate.spec.notes[-1]}"]
