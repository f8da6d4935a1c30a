"""Where the workflow's own files are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries the Snakefile, rules/, workflow/ and config/ inside the package; a checkout has them beside it.
HOME = _PACKAGE if (_PACKAGE / "Snakefile").exists() else _PACKAGE.parent
PUBLISHED = HOME / "config" / "published.csv"
REPORT_FILES = HOME / "workflow" / "report"
