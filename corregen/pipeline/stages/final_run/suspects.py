"""Judge the rows with the final run's fit, as `corregen cluster` does."""

from corregen.checks.screen import Checks
from corregen.pipeline.core.embedded import read_embedded
from corregen.pipeline.core.judge import Criteria, judge
from corregen.pipeline.planning.specs import SuspectsSpec
from corregen.pipeline.stages.context import Context
from corregen.pipeline.stages.final_run.findings import load_fit, save_findings


def run(context: Context[SuspectsSpec]) -> None:
    spec = context.spec
    source = context.source()
    embedded = read_embedded(context.input("join"), source.root, scratch=context.folder)
    fit = load_fit(context, spec.method, embedded)
    found = judge(embedded, source, fit, Criteria(spec.threshold, spec.flag_worst, Checks(spec.checks)))
    save_findings(context, embedded, found)
