"""Find junk and duplicates among the rows. The final run is then fitted without the junk."""

from corregen.checks.screen import Checks
from corregen.pipeline.core.embedded import read_embedded
from corregen.pipeline.core.screening import write_screening
from corregen.pipeline.planning.specs import ScreenSpec
from corregen.pipeline.stages.context import Context


def run(context: Context[ScreenSpec]) -> None:
    embedded = read_embedded(context.input("join"), context.source().root, scratch=context.folder)
    write_screening(context.folder, embedded, Checks(context.spec.checks), context.about())
