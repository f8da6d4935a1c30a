"""Find junk and duplicates among the training rows. The final run is then fitted without the junk."""

from corregen.checks.screen import Checks
from corregen.pipeline.core.embedded import read_embedded
from corregen.pipeline.core.screening import write_screening
from corregen.pipeline.planning.specs import ScreenSpec
from corregen.pipeline.stages.context import Context
from corregen.pipeline.stages.runs.split import split_rows


def run(context: Context[ScreenSpec]) -> None:
    embedded = read_embedded(context.input("join"), context.source().root, scratch=context.folder)
    training = split_rows(embedded.folder, embedded.used, context.spec.holdout).training
    write_screening(context.folder, embedded._replace(used=training), Checks(context.spec.checks), context.about())
