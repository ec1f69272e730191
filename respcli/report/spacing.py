"""Lets a template be laid out freely: its white space comes out as single spaces.

A space before the template's own punctuation is dropped. Users' text keeps its spaces, because
the template's are first replaced by two control characters that text has no use for.
"""

import re
from collections.abc import Iterator

from jinja2.ext import Extension
from jinja2.lexer import Token, TokenStream
from markupsafe import Markup

_SPACE, _JOIN = "\f", "\v"
_RUN = re.compile(f"[{_SPACE}{_JOIN}]+")


class Spacing(Extension):
    """Marks the white space of templates, for `tidy`."""

    def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
        for token in stream:
            if token.type == "data":
                marked = re.sub(r"[ \n]+", _SPACE, token.value)
                token = token._replace(value=re.sub(f"^{_SPACE}?(?=[.,;:)])", _JOIN, marked))
            yield token


def tidy(html: str) -> Markup:
    """Return what a template wrote with its final spacing."""
    return Markup(_RUN.sub(lambda run: "" if _JOIN in run[0] else " ", str(html).strip("\f\v")))
