"""Decompress an .xlsx or .ods workbook for calamine, enforcing size limits first."""

import io
import re
from array import array
from functools import reduce
from xml.parsers import expat
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from lossexplorer.core.cancellation import raise_if_cancelled
from lossexplorer.core.errors import InputError
from lossexplorer.io.filesystem import MAX_FILE_BYTES

MAX_CELLS = 10_000_000
UNREADABLE_MESSAGE = "this is not a workbook, or it is damaged or has a password; save it as CSV"
_MAX_XML_DEPTH = 1000
_READ_CHUNK_BYTES = 1 << 18
_MAX_MIMETYPE_BYTES = 100
_TOO_LARGE_MESSAGE = (
    f"the workbook is too large; the limit is {MAX_FILE_BYTES // 10**6} MB after unpacking"
)
# The style attribute of a cell whose number overflows a date or time, on which calamine fails.
_LARGE_NUMBER_STYLE_PATTERN = re.compile(
    rb' s="\d+"(?=[^<>]{0,99}>(?:<f[^<]*+(?:</f>)?)?<v>-?(?:\d{8}|[\d.]++[eE]\+?\d))'
)
type MergedRange = tuple[int, int, int]  # 0-based (top row, column, bottom row)


def check_cell_count(preceding_cell_count: int, row_count: int, column_count: int) -> None:
    if preceding_cell_count + row_count * column_count > MAX_CELLS:
        raise InputError(
            f"a sheet reaches row {row_count:,} and column {column_count:,}, and the "
            f"limit is {MAX_CELLS:,} cells; delete the cells outside the table"
        )


def decompress_workbook(data: bytes) -> tuple[io.BytesIO, dict[str, list[MergedRange]]]:
    """Return an uncompressed archive, and the merged ranges of each .ods sheet.

    The archive contains only the validated members, so calamine cannot read anything else. Calamine
    does not report merged ranges for .ods files.
    """
    output = io.BytesIO()
    size_checker = _WorkbookSizeChecker()
    with ZipFile(io.BytesIO(data)) as input_archive, ZipFile(output, "w") as output_archive:
        if sum(member.file_size for member in input_archive.infolist()) > MAX_FILE_BYTES:
            raise InputError(_TOO_LARGE_MESSAGE)
        # Spreadsheets use no other compression method, and Python does not bound their output.
        if any(
            member.compress_type not in (ZIP_STORED, ZIP_DEFLATED)
            for member in input_archive.infolist()
        ):
            raise InputError(UNREADABLE_MESSAGE)
        if "mimetype" in input_archive.namelist():
            with input_archive.open("mimetype") as source:
                output_archive.writestr("mimetype", source.read(_MAX_MIMETYPE_BYTES))
        names = {
            member_name
            for member_name in input_archive.namelist()
            if member_name.lower().endswith((".xml", ".rels"))
        }
        for name in sorted(names, key=lambda name: ("sharedstrings" not in name.lower(), name)):
            parser = size_checker.create_parser()
            remainder = b""
            with input_archive.open(name) as source, output_archive.open(name, "w") as target:
                while chunk := source.read(_READ_CHUNK_BYTES):
                    raise_if_cancelled()
                    parser.Parse(chunk)
                    whole_cells, closing_tag, tail = chunk.rpartition(b"</c>")
                    target.write(
                        _LARGE_NUMBER_STYLE_PATTERN.sub(b"", remainder + whole_cells + closing_tag)
                    )
                    remainder = tail
                target.write(remainder)
    output.seek(0)
    return output, size_checker.merged_ranges_by_sheet


class _WorkbookSizeChecker:
    """Counts the cells and characters that a workbook's XML expands to.

    Calamine allocates every cell up to the last one, copies each repeated string, and aborts the
    process when out of memory. A very small XML file can cause that.
    """

    def __init__(self) -> None:
        self.merged_ranges_by_sheet: dict[str, list[MergedRange]] = {}
        self._merged_ranges: list[MergedRange] = []  # of the sheet being read
        self._cell_count = 0  # of the preceding sheets
        self._text_length = 0
        self._depth = 0
        self._shared_string_lengths = array("q")
        self._text_buffer: list[str] = []  # the text since the cell or shared string began
        self._is_shared_string = False
        self._row_number = self._column_number = 0
        self._row_count = self._column_count = 0
        self._row_repeat_count = 1
        self._column_repeat_count = 1

    def create_parser(self) -> expat.XMLParserType:
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler = self._on_element_start
        parser.EndElementHandler = self._on_element_end
        parser.CharacterDataHandler = self._text_buffer.append
        parser.EntityDeclHandler = self._reject_entity
        return parser

    def _reject_entity(self, *_: object) -> None:
        raise InputError(UNREADABLE_MESSAGE)

    def _on_element_start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > _MAX_XML_DEPTH:
            raise InputError(UNREADABLE_MESSAGE)
        name = tag.rpartition(":")[2]
        if name == "c":
            self._text_buffer.clear()
            self._is_shared_string = attributes.get("t") == "s"
            self._column_number += 1
            if cell_reference := attributes.get("r"):
                letters = cell_reference.rstrip("0123456789")
                self._row_number = int(cell_reference[len(letters) :])
                # Column letters are a base-26 number, with A = 1 in either case.
                self._column_number = reduce(
                    lambda number, letter: 26 * number + ord(letter) % 32, letters[:8], 0
                )
        elif name in ("v", "is"):
            self._update_sheet_extent()
        elif name == "row":
            self._row_number = int(attributes.get("r", self._row_number + 1))
            self._column_number = 0
        elif name == "si":
            self._text_buffer.clear()
        elif name == "table-row":
            self._row_repeat_count = abs(int(attributes.get("table:number-rows-repeated", 1)))
            self._row_number += self._row_repeat_count
            self._column_number = 0
        elif name in ("table-cell", "covered-table-cell"):
            self._text_buffer.clear()
            self._column_repeat_count = abs(int(attributes.get("table:number-columns-repeated", 1)))
            row_span = int(attributes.get("table:number-rows-spanned", 1))
            if row_span > 1:
                self._merged_ranges.append(
                    (self._row_number - 1, self._column_number, self._row_number + row_span - 2)
                )
            self._column_number += self._column_repeat_count
            cell_contents = [
                value for key, value in attributes.items() if "value" in key or "formula" in key
            ]
            if cell_contents:
                self._text_buffer.append(max(cell_contents, key=len))
                self._update_sheet_extent()
        elif tag == "text:s":
            self._add_text_length(abs(int(attributes.get("text:c", 1))))
        elif name == "sst" and int(attributes.get("uniqueCount", 0)) > MAX_CELLS:
            raise InputError(_TOO_LARGE_MESSAGE)
        elif name == "sheetData" or tag == "table:table":
            if "table:name" in attributes:
                self._merged_ranges = self.merged_ranges_by_sheet[attributes["table:name"]] = []
            self._cell_count += self._row_count * self._column_count
            self._row_number = self._column_number = self._row_count = self._column_count = 0

    def _on_element_end(self, tag: str) -> None:
        self._depth -= 1
        if self._is_shared_string and tag.rpartition(":")[2] == "v" and self._text_buffer:
            self._add_text_length(self._shared_string_lengths[int(self._text_buffer[-1])])
        elif tag.endswith("table-cell"):
            self._add_text_length(sum(map(len, self._text_buffer)))
        elif tag.endswith("si"):
            self._shared_string_lengths.append(sum(map(len, self._text_buffer)))

    def _update_sheet_extent(self) -> None:
        if self._row_number > self._row_count or self._column_number > self._column_count:
            self._row_count = max(self._row_count, self._row_number)
            self._column_count = max(self._column_count, self._column_number)
            check_cell_count(self._cell_count, self._row_count, self._column_count)

    def _add_text_length(self, length: int) -> None:
        self._text_length += length * self._row_repeat_count * self._column_repeat_count
        if self._text_length > MAX_FILE_BYTES:
            raise InputError(_TOO_LARGE_MESSAGE)
