"""The text of `corregen list`."""

from collections.abc import Sequence

from corregen.errors import InputError
from corregen.pipeline.datasets import raw_files
from corregen.pipeline.datasets.layouts import layouts_of, open_source
from corregen.pipeline.planning.plan import Plan
from corregen.pipeline.settings.config import Configuration, experiment_files
from corregen.pipeline.settings.host import host_of
from extractors.catalogue import is_custom
from extractors.errors import ExtractionError


def overview() -> str:
    config = Configuration()
    host = host_of(config)
    values = config.values
    plans = [Plan(config, host, name, None) for name in values.datasets]
    sections: dict[str, list[Sequence[str]]] = {
        f"Data sets (looked for in {host.data_dir})": [
            (plan.name, ", ".join(plan.entry.views or []), _availability(plan)) for plan in plans
        ],
        "Extractors": [
            (name, "yours" if is_custom(entry.family) else entry.reads, str(getattr(entry, "model", entry.family)))
            for name, entry in values.extractors.items()
        ],
        "Methods": [
            (name, f"{entry.like} with {entry.settings}" if entry.like else "")
            for name, entry in values.method_catalogue.items()
        ],
        "Experiments": [(name,) for name in experiment_files()],
    }
    return "\n\n".join(f"{title}\n{aligned(rows)}" for title, rows in sections.items())


def _availability(plan: Plan) -> str:
    if layouts_of(plan.entry)[-1].is_embedded:
        return "present (embedded)"
    if plan.raw_path is None:
        return "missing; will be downloaded" if raw_files.can_fetch(plan.entry) else f"missing: {plan.entry.path}"
    try:
        source = open_source(plan.entry, plan.raw_path)
        source.listed(next(iter(source.parts), None))
    except (InputError, ExtractionError) as error:
        return f"incomplete: {error}"
    return "present"


def aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(("  " + "  ".join(map(str.ljust, row, widths))).rstrip() for row in rows)
