"""Small pieces of LaTeX."""

from collections.abc import Sequence

_ESCAPES = str.maketrans(
    {
        **{mark: f"\\{mark}" for mark in "&%$#_{}"},
        **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
        **{"<": "$<$", ">": "$>$", "|": "$|$", "±": r"$\pm$", "†": r"$\dagger$"},
        # pdflatex knows no Greek letters in text, and methods are often named with them.
        **{
            letter: f"$\\{name}$"
            for letter, name in zip(
                "αβγδελμρστ", "alpha beta gamma delta epsilon lambda mu rho sigma tau".split(), strict=True
            )
        },
    }
)


def latex_row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def latex_escaped(text: str) -> str:
    return text.translate(_ESCAPES)
