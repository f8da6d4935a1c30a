"""`python -m corregen`, for where the `corregen` command is not on the path."""

from corregen.cli import main

main(prog_name="corregen")
