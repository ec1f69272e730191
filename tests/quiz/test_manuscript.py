"""Tables for a manuscript keep users' text as text."""

import polars as pl
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from respcli.cli.manuscript import to_latex, to_markdown


@given(st.text("ab_ *`[]()<>|\\&~!#;:$", min_size=1).map(str.strip))
def test_a_markdown_parser_reads_back_the_text(text):
    table = "".join(to_markdown(pl.DataFrame({f"{text}.": [text], "mean": [0.12345]})))
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(table)
    cells = [token.children for token in tokens if token.type == "inline"]
    assert all(part.type == "text" for cell in cells for part in cell)
    assert ["".join(x.content for x in cell) for cell in cells] == [
        f"{text}.",
        "mean",
        text,
        "0.123",
    ]


def test_latex_has_no_live_sign_and_sets_numbers_as_mathematics():
    frame = pl.DataFrame({"a_b": [r"\input{x} 5% & $#", "[2]--^~\n"], "p": [-2.5e-7, None]})
    assert "".join(to_latex(frame)).splitlines() == [
        r"\begin{tabular}{lr}",
        r"\hline",
        r"a\_b & p \\",
        r"\hline",
        r"\textbackslash{}input\{x\} 5\% \& \$\# & $-2.5 \times 10^{-7}$ \\",
        r"{[}2{]}-{}-\textasciicircum{}\textasciitilde{}\textbackslash{}n &  \\",
        r"\hline",
        r"\end{tabular}",
    ]
