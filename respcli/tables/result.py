"""What every result of several tables can do: be saved, be loaded and make its report."""

from collections.abc import Mapping
from html import escape
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Self

from respcli.errors import InputError
from respcli.tables.files import Outputs, table_format
from respcli.tables.kinds import identified
from respcli.tables.lineage import require_one_run
from respcli.tables.table import Table, read_table, to_parquet, write_table
from respcli.wording import count, listing


class Result:
    """A subclass gives ``tables`` and ``from_tables``, and inherits the rest."""

    if TYPE_CHECKING:  # A subclass may have it as a field or as a property.

        @property
        def tables(self) -> Mapping[str, Table | None]:
            """Every table by name, the main one first; None for one that was not made."""

    @classmethod
    def from_tables(cls, tables: Mapping[str, Table]) -> Self:
        """Undo ``tables``, raising KeyError for one that is needed.

        A lone table comes under the name of its kind.
        """
        raise NotImplementedError

    @property
    def main(self) -> Table:
        """The table that stands for the result."""
        return next(filter(None, self.tables.values()))

    def save(self, path: str | Path) -> None:
        """Write every table into a folder; a table's file name gets the main one alone."""
        path = Path(path)
        if path.suffix.lower() == ".parquet" or table_format(path) != "parquet":
            write_table(self.main, path)
            return
        with Outputs() as outputs:
            outputs.add_folder(path, self.files())

    def files(self) -> dict[str, bytes | None]:
        """Return each table's Parquet by file name; None where an earlier one must not stay."""
        return {
            f"{name}.parquet": to_parquet(table) if table else None
            for name, table in self.tables.items()
        }

    @classmethod
    def load(cls, source: str | Path | Table) -> Self:
        """Read what `save` or a command wrote: a folder, a file, or a table already read."""
        if isinstance(source, Table) or not Path(source).is_dir():
            table = source if isinstance(source, Table) else read_table(source)
            tables = {str(identified(table).kind): table}
        else:
            tables = {
                path.stem: read_table(path) for path in sorted(Path(source).glob("*.parquet"))
            }
            require_one_run(tables.values())
        try:
            return cls.from_tables(tables)
        except KeyError as error:
            where = "this table" if isinstance(source, Table) else source
            raise InputError(
                f"{cls.__name__} needs the table {error}, and {where} holds "
                f"{listing(tables) or 'none'}. Give what its `save` or its command wrote."
            ) from None

    def report(self, *others: Any, **options: Any) -> Any:
        """Return the report of this result and any further tables, as `build_report` does."""
        # The one call upward: reports are built on results, so they are found only when asked for.
        return resolve_name("respcli.run.results:Results")(self.tables).report(*others, **options)

    def _repr_html_(self) -> str:
        """Show the main table in a notebook, and name the others."""
        sizes = {name: table.frame.height for name, table in self.tables.items() if table}
        held = ", ".join(f"{name} ({count(rows, 'row')})" for name, rows in sizes.items())
        return f"<p><b>{type(self).__name__}</b>: {escape(held)}</p>{self.main._repr_html_()}"
