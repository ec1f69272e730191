"""One run of a command: its inputs, its provenance and its outputs.

Polars is imported inside the methods, so that `--help` does not wait for it.
"""

from __future__ import annotations

import logging
import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from respcli.cli.options import OUTPUTS, Use
from respcli.cli.paths import REPORT, STANDARD_STREAM, check_outputs, paths_in
from respcli.errors import InputError, RespcliError
from respcli.settings import threads
from respcli.tables import manifest
from respcli.tables.files import SIDE_TABLES, TYPED_LISTS, Outputs, read_bytes
from respcli.tables.provenance import CARRIED, versions, withheld
from respcli.wording import listing, printable

if TYPE_CHECKING:
    import polars as pl

    from respcli.tables.table import Table

log = logging.getLogger(__name__)

#: The keywords of the library that are not spelt as their options.
_KEYWORDS = {"covariate": "covariates", "prior": "priors", "drop_item": "drop_items"}


class Stage:
    """Reads a command's tables, remembers what they were, and writes its results.

    All the files that it is given appear together, once the command has succeeded.
    """

    def __init__(
        self, command: str, arguments: Mapping[str, Any], uses: Mapping[str, Use], outputs: Outputs
    ) -> None:
        check_outputs(command, arguments, uses)
        self.command = command
        # Paths stay out of provenance: they name users and directories.
        self.options = {
            name: value
            for name, value in arguments.items()
            if value is not None and not paths_in(value)
        }
        self.arguments = arguments
        self._uses = uses
        self._outputs = outputs
        self._stdout = sys.stdout
        self.at_terminal = sys.stdout is not None and sys.stdout.isatty()
        self._inputs: list[dict[str, Any]] = []
        self._earlier_steps: list[dict[str, Any]] = []
        self._carried: dict[str, Any] = {}

    def load(self, path: Path | None) -> Table:
        """Read a Parquet table from a file or standard input, without recording it."""
        from respcli.tables.table import from_parquet

        if path and path != STANDARD_STREAM:
            return from_parquet(read_bytes(path), _source(path))
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("no input. Name a Parquet table, or pipe one in.")
        return from_parquet(sys.stdin.buffer.read(), _source(path))

    def read(self, path: Path | None, kind: str | None = None, role: str = "input") -> Table:
        """Read a Parquet table; the steps of the one in the role "input" lead the chain."""
        table = self.load(path)
        if kind and table.kind not in (kind, None):
            raise InputError(
                f"{_source(path)} is a table of kind {table.kind}, and `{self.command}` needs a "
                f"{kind} table as its {role}. Check the order of the commands."
            )
        if role == "input":
            self._earlier_steps = table.steps
            self._carried = {key: table.info[key] for key in CARRIED & table.info.keys()}
        self.note_input(role, table.frame, None if role == "input" else table.steps)
        return table

    def keywords(self, but: str = "") -> dict[str, Any]:
        """Return the options that were set, as the library's keywords, with their tables read.

        Outputs, the main input and the options that ``but`` names are left out.
        """
        keywords = {}
        for name, value in self.arguments.items():
            is_left_out = name in ("source", "config", *but.split())
            if value is None or is_left_out or self._uses.get(name) in OUTPUTS:
                continue
            if name == "history":
                value = [self.read(path, "responses", name).frame for path in value]
            elif name in SIDE_TABLES:
                from respcli.ingest.sources import Options, open_table

                value = open_table(value, Options(short_rows=name in TYPED_LISTS))[1]
                self.note_input(name, value)
            keywords[_KEYWORDS.get(name, name)] = value
        return keywords

    def note_input(
        self, role: str, frame: pl.DataFrame, steps: list[dict[str, Any]] | None = None
    ) -> None:
        """Record the digest of an input, with the steps that made it if it has any."""
        from respcli.tables.digest import digest

        record = {"role": role, "rows": frame.height, "digest": digest(frame)}
        self._inputs.append(record | ({"steps": steps} if steps else {}))

    def table(self, kind: str, frame: pl.DataFrame, info: dict[str, Any] | None = None) -> Table:
        """Return a result of this run, with its chain of steps.

        Responses made from responses keep the choices that were made in reading them.
        """
        from respcli.tables.table import Table

        step = {
            "command": self.command,
            "options": self.options,
            "seed": self.options.get("seed"),
            "threads": threads(),
            "inputs": list(self._inputs),
            "versions": versions(),
        }
        info = (self._carried if kind == "responses" else {}) | (info or {})
        return Table(frame, kind, info, withheld([*self._earlier_steps, step]))

    def write(self, path: Path | None, result: Table | bytes) -> None:
        """Write a result, if it was given a path."""
        if path != STANDARD_STREAM:
            if path:
                self._outputs.add(path, _encoded(result, path))
        elif self.at_terminal and not isinstance(result, bytes):
            self.print_table(result.frame)
        else:
            self._send([_encoded(result)])

    def write_main(self, result: Table | bytes) -> None:
        """Write to --output, or else down the pipe. Call it last, so a failure sends nothing."""
        self.write(self.arguments["output"] or STANDARD_STREAM, result)

    def write_set(self, folder: Path, name: str, files: Mapping[str, bytes | None]) -> None:
        """Write files into a folder, in place of the last run's set of this name."""
        self._outputs.add_folder(folder, files, name)
        known = {path.name for value in self.arguments.values() for path in paths_in(value)}
        known |= {line[-1] for line in manifest.read(folder)} | {*files, REPORT}
        suffixes = {Path(file).suffix for file in files}
        alike = [path.name for path in folder.iterdir() if path.suffix in suffixes]
        if name != manifest.RESULTS and (others := sorted({*alike} - known)):
            log.warning("%s also holds %s, not from this run.", folder, listing(others))

    def print_table(self, frame: pl.DataFrame, rows: int | None = None) -> None:
        """Print a frame in aligned columns; a terminal gets a screenful that fits its width."""
        from respcli.cli.layout import for_terminal, plain

        if self.at_terminal:
            self._send([for_terminal(frame, self._stdout, rows).encode()])
        else:
            self.print(plain(frame if rows is None else frame.head(rows)))

    def print(self, pieces: Iterable[str]) -> None:
        """Print text as UTF-8, with control characters spelt out at a terminal."""
        if self.at_terminal:
            pieces = ("\n".join(map(printable, piece.split("\n"))) for piece in pieces)
        self._send(piece.encode(errors="backslashreplace") for piece in pieces)

    def _send(self, pieces: Iterable[bytes]) -> None:
        if self._stdout is None:
            raise RespcliError("cannot write standard output: it is closed.")
        try:
            for piece in pieces:
                # Unbuffered, so that nothing is left to fail again when Python exits.
                rest = memoryview(piece)
                while rest:
                    rest = rest[os.write(self._stdout.fileno(), rest) :]
        except BrokenPipeError:
            pass  # The reader has all it wants, as with `| head`.
        except OSError as error:
            raise RespcliError(f"cannot write standard output: {error.strerror}.") from error


def _source(path: Path | None) -> str:
    return str(path) if path and path != STANDARD_STREAM else "standard input"


def _encoded(result: Table | bytes, path: Path = STANDARD_STREAM) -> bytes:
    from respcli.tables.table import encoded_for

    return result if isinstance(result, bytes) else encoded_for(path, result)
