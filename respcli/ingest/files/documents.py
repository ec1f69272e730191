"""JSON and XML, read within the nesting limit."""

import io
import json
import re
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import polars as pl

from respcli.ingest import limits
from respcli.ingest.files import grid
from respcli.ingest.files.archives import File, damaged

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_SPACE = re.compile(r"\s*")


def is_json(text: str) -> bool:
    """Whether text starts like JSON records, and not like a header such as ``[id],item``."""
    return bool(re.match(r'\s*(\{\s*["}]|\[\s*[\[{\]])', text))


def is_xml(file: File) -> bool:
    """Whether a file starts like an XML document."""
    start = file.data[:10_000].decode(file.unicode_form, errors="replace")
    return bool(re.match(r"\s*<([?!]|[\w:]+(\s|>\s*<))", start))


def json_values(text: str, source: str) -> Iterator[Any]:
    """Yield each JSON value in the text: the one document, or one a line."""
    _check_nesting(text.encode(), source)
    decoder = json.JSONDecoder()
    end = 0
    with damaged(source, "JSON", ValueError):
        while (start := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
            value, end = decoder.raw_decode(text, start)
            yield value


def at(value: Any, *path: str) -> Any:
    """Return what stands at a path of keys in a JSON value, or None."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def as_list(value: Any) -> list[Any]:
    """Return a JSON array as it is, and any other value as an array of one."""
    return value if isinstance(value, list) else [value]


def text_at(value: Any, *path: str) -> str | None:
    """Return the string, number or boolean at a path as text, or None."""
    found = at(value, *path)
    if not isinstance(found, str | int | float) or found == "":
        return None
    # JSON can spell half a surrogate pair, which is not text.
    return str(found).encode(errors="replace").decode()


def read_records(text: str, source: str) -> pl.DataFrame:
    """Return JSON Lines, or an array of records, as a table; ``a.b`` names a nested field."""
    data = text.encode()
    _check_nesting(data, source)
    with damaged(source, "JSON Lines", pl.exceptions.PolarsError, pl.exceptions.PanicException):
        if not re.match(r"\s*\{.*\} *(\n|$)", text):
            records = (record for array in json_values(text, source) for record in as_list(array))
            data = "\n".join(map(json.dumps, records)).encode()
        scan = pl.scan_ndjson(io.BytesIO(data), infer_schema_length=None)
        while pl.Struct in scan.collect_schema().dtypes():
            scan = scan.unnest(pl.selectors.struct(), separator=".")
        limits.check_shape(data.count(b"\n"), len(scan.collect_schema()), source)
        cells = scan.collect()
    return grid.tidy(cells, cells.columns, source, 1)


def xml_root(file: File) -> Element:
    """Return an XML document's root, with namespaces taken off the tags."""
    from defusedxml.ElementTree import iterparse

    depth = 0
    # Entity declarations are a ValueError, and an unknown encoding is a LookupError.
    with damaged(file.name, "XML", ParseError, ValueError, LookupError):
        for event, element in iterparse(io.BytesIO(file.data), ("start", "end")):
            depth += 1 if event == "start" else -1
            limits.refuse_over(depth, limits.MAX_NESTING, "levels of nesting", file.name)
            element.tag = element.tag.rpartition("}")[2]
    return element


def _check_nesting(data: bytes, source: str) -> None:
    """Count brackets outside strings, before a recursive parser meets them."""
    import numpy as np

    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(None, _NOT_STRUCTURE).replace(b'""', b""), np.uint8)
    quotes = marks == ord('"')
    brackets = marks[~(quotes | np.logical_xor.accumulate(quotes))]
    steps = np.where(np.isin(brackets, list(b"[{")), np.int8(1), np.int8(-1))
    depth = int(steps.cumsum(dtype=np.int32).max(initial=0))
    limits.refuse_over(depth, limits.MAX_NESTING, "levels of nesting", source)
