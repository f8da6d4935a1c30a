"""Plan the table of one experiment over several data sets."""

from collections.abc import Sequence

from corregen.app.planning.digests import code_digest, digest
from corregen.app.planning.jobs import COMBINED, Job
from corregen.app.planning.plan import Plan


def combining_job(experiment: str, plans: Sequence[Plan], absent: Sequence[str]) -> Job:
    spec = {
        "stage": "combine",
        "dataset": COMBINED.name,
        "title": experiment,
        "folders": [[plan.name, str(plan.results)] for plan in plans],
        "results": digest([plan.aggregate.spec for plan in plans]),
        "sources": plans[0].config.values.published,
        "notes": [f"Left out, because their files were not found: {', '.join(absent)}."] * bool(absent),
        "code": code_digest("corregen.app.stages.combine"),
    }
    return Job(
        spec, "combine", COMBINED / experiment, [job for plan in plans for job in (plan.aggregate, plan.report)], {}
    )
