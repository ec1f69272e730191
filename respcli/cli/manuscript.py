"""A frame as a Markdown or LaTeX table, in which users' text stays text."""

import re
from collections.abc import Callable, Iterator

import polars as pl

from respcli.cli.layout import _cells

#: An underscore inside a word marks nothing up, and most names have one.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$^@]|(?<![^\W_])_|_(?![^\W_])")
_LATEX = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    # After a row's end, a bracket or a star would be read as part of that command.
    | {sign: f"{{{sign}}}" for sign in "[]*`"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


def to_markdown(frame: pl.DataFrame) -> Iterator[str]:
    """Yield the lines of a pipe table, as GitHub, Pandoc and Quarto read it."""
    heading, *body = _rows(frame, lambda text: _MARKUP.sub(r"\\\g<0>", text), str)
    rule = ["---:" if values.dtype.is_numeric() else ":---" for values in frame]
    return (f"| {' | '.join(row)} |\n" for row in (heading, rule, *body))


def to_latex(frame: pl.DataFrame) -> Iterator[str]:
    """Yield the lines of a `tabular`, which needs no package."""

    def number(text: str) -> str:
        text = re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", text).replace("inf", r"\infty")
        return text and f"${text}$"

    rows = _rows(frame, lambda text: re.sub("-(?=-)", "-{}", text.translate(_LATEX)), number)
    heading, *body = (" & ".join(row) + r" \\" for row in rows)
    sides = "".join("r" if values.dtype.is_numeric() else "l" for values in frame)
    lines = [rf"\begin{{tabular}}{{{sides}}}", r"\hline", heading, r"\hline", *body, r"\hline"]
    return (line + "\n" for line in (*lines, r"\end{tabular}"))


def _rows(
    frame: pl.DataFrame, text: Callable[[str], str], number: Callable[[str], str]
) -> list[tuple[str, ...]]:
    columns = [
        [text(heading), *map(number if values.dtype.is_numeric() else text, body)]
        for values in frame
        for heading, *body in [_cells(values)]
    ]
    return list(zip(*columns, strict=True)) or [()]
