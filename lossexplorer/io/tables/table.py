"""A format-independent table: named columns, blocks of unparsed text and a sample of rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from lossexplorer.core.cancellation import raise_if_cancelled
from lossexplorer.io.tables.cell_parsing import (
    find_unit_symbol,
    is_mostly_numeric,
    quote_text,
    sample_nonmissing_values,
)
from lossexplorer.io.tables.delimited import TextBlock
from lossexplorer.io.tables.layout import CellBlock, TableLayout


@dataclass(frozen=True, eq=False)
class Column:
    name: str  # empty if the header has no name for this column
    number: int  # user-facing, normally 1-based
    index: int  # 0-based index in each row
    sample_cells: list[str]  # from `Table.sample`; used to infer the column's type
    is_ignored: bool  # the file declares that it is neither a feature nor the label
    declared_values: Sequence[str] = ()  # nominal values that the file's header lists

    @property
    def title(self) -> str:
        return self.name or f"column {self.number}"

    @property
    def description(self) -> str:
        return f"column {quote_text(self.name) if self.name else self.number}"

    @cached_property
    def sample_values(self) -> list[str]:
        return sample_nonmissing_values(self.sample_cells)

    @cached_property
    def is_numeric(self) -> bool:
        return is_mostly_numeric(self.sample_values)

    @cached_property
    def unit_symbol(self) -> str:
        """The currency symbol or percent sign of most nonzero values, or "" if there is none."""
        counts = Counter(find_unit_symbol(value) for value in self.sample_values if value != "0")
        return max(counts, key=counts.__getitem__, default="")


@dataclass(frozen=True, eq=False)
class Table:
    columns: list[Column]
    layout: TableLayout
    blocks: list[TextBlock]
    sample: CellBlock  # all rows of a small table; evenly spaced blocks of a large one
    notes: tuple[str, ...]  # for the user, from the format reader
    assumed_encoding: str = ""

    def iter_blocks(self) -> Iterator[TextBlock]:
        for block in self.blocks:
            raise_if_cancelled()
            yield block
