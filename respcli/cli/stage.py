"""One run of a command: its inputs, its provenance and its outputs.

Polars is imported inside the methods, so that `--help` does not wait for it.
"""

from __future__ import annotations

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from respcli.errors import InputError
from respcli.settings import threads
from respcli.tables.files import read_bytes, write_files

if TYPE_CHECKING:
    import polars as pl

    from respcli.tables.table import Table

STANDARD_STREAM = Path("-")


class Stage:
    """Reads a command's tables, remembers what they were, and writes its results."""

    def __init__(self, command: str, arguments: Mapping[str, Any]) -> None:
        self.command = command
        # Paths stay out of provenance: they name users and directories.
        self.options = {
            name: value
            for name, value in arguments.items()
            if value is not None and not _paths(value)
        }
        self._inputs: list[dict[str, Any]] = []
        self._earlier_steps: list[dict[str, Any]] = []

    def read(self, path: Path | None, kind: str | None = None, role: str = "input") -> Table:
        """Read a Parquet table; the steps of the one in the role "input" lead the chain."""
        from respcli.tables.table import from_parquet

        if path is None or path == STANDARD_STREAM:
            if sys.stdin.isatty():
                raise InputError("no input. Name a Parquet table, or pipe one in.")
            source, data = "standard input", sys.stdin.buffer.read()
        else:
            source, data = str(path), read_bytes(path)
        table = from_parquet(data, source)
        if kind and table.kind not in (kind, None):
            raise InputError(
                f"{source} is a {table.kind} table, and `{self.command}` needs a {kind} table "
                f"as its {role}. Check the order of the commands."
            )
        if role == "input":
            self._earlier_steps = table.steps
        self.note_input(role, table.frame, None if role == "input" else table.steps)
        return table

    def note_input(
        self, role: str, frame: pl.DataFrame, steps: list[dict[str, Any]] | None = None
    ) -> None:
        """Record the digest of an input, with the steps that made it if it has any."""
        from respcli.tables.provenance import digest

        record = {"role": role, "rows": frame.height, "digest": digest(frame)}
        self._inputs.append(record | ({"steps": steps} if steps else {}))

    def table(self, kind: str, frame: pl.DataFrame, info: dict[str, Any] | None = None) -> Table:
        """Return a result of this run, with its chain of steps."""
        from respcli.tables.provenance import versions
        from respcli.tables.table import Table

        step = {
            "command": self.command,
            "options": self.options,
            "seed": self.options.get("seed"),
            "threads": threads(),
            "inputs": self._inputs,
            "versions": versions(),
        }
        return Table(frame, kind, info or {}, [*self._earlier_steps, step])

    def write(
        self,
        output: Path | None,
        main: Table | bytes,
        further: Mapping[Path | None, Table | bytes] | None = None,
    ) -> None:
        """Write the main result and those further ones that were given a path, all or none."""
        from respcli.tables.table import to_parquet

        def encoded(result: Table | bytes) -> bytes:
            return result if isinstance(result, bytes) else to_parquet(result)

        to_file = output is not None and output != STANDARD_STREAM
        results = {**(further or {}), **({output: main} if to_file else {})}
        write_files({path: encoded(result) for path, result in results.items() if path})
        if to_file:
            return
        if sys.stdout.isatty() and not isinstance(main, bytes):
            print(main.frame)
        else:
            sys.stdout.buffer.write(encoded(main))
            sys.stdout.buffer.flush()

    def write_folder(self, folder: Path, results: Mapping[str, Table | bytes | None]) -> None:
        """Write results into a folder, all or none, creating it for the owner alone.

        None removes an earlier result of that name; other files are left alone.
        """
        from respcli.tables.table import Table, to_parquet

        write_files(
            {
                folder / name: to_parquet(result) if isinstance(result, Table) else result
                for name, result in results.items()
            },
            [folder],
        )


def _paths(value: object) -> list[Path]:
    values = value if isinstance(value, list) else [value]
    return [each for each in values if isinstance(each, Path)]
