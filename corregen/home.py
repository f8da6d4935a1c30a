"""Where the workflow's own files are."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
# A wheel carries the Snakefile, rules/, workflow/ and config/ inside the package; a checkout has them beside it.
HOME = PACKAGE if (PACKAGE / "Snakefile").exists() else PACKAGE.parent
PUBLISHED = HOME / "config" / "published.csv"
REPORT_FILES = HOME / "workflow" / "report"
