"""Read Weka's ARFF format, dense or sparse, and the KEEL variant."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from lossexplorer.core.errors import InputError
from lossexplorer.io.tables.delimited import iter_lines
from lossexplorer.io.tables.sheet import NumberedRow, Sheet, TableSource

MAX_CELLS = 20_000_000  # a sparse row expands to one cell per attribute
_SIGNATURE_SEARCH_BYTES = 1_000_000

_SIGNATURE_PATTERN = re.compile(rb"[^\t-~]*+(?:\s|[%#][^\r\n]*+)*+@relation\b", re.IGNORECASE)
_QUOTED_STRING_PATTERN = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE_PATTERN = re.compile(rf"({_QUOTED_STRING_PATTERN}|[^\s{{]+)\s*(.*)")
_NUMERIC_TYPE_PATTERN = re.compile(r"numeric|real|integer", re.IGNORECASE)
_VALUE_PATTERN = re.compile(rf"\s*+((?:{_QUOTED_STRING_PATTERN})(?=\s*+(?:,|$))|[^,]*+)\s*+,")
_TOKEN_PATTERN = re.compile(rf"{_QUOTED_STRING_PATTERN}|\S+")
_SPARSE_VALUE_PATTERN = re.compile(
    rf"\s*+(\d{{1,9}})\s++({_QUOTED_STRING_PATTERN}|[^,]*+)\s*+(?:,|$)|(.+)"
)
_BEFORE_COMMENT_PATTERN = re.compile(rf"(?:{_QUOTED_STRING_PATTERN}|\\.|[^%]|(?<=\w)%)*+")
_ROW_WEIGHT_PATTERN = re.compile(r",[ \t]*+\{[\d. ]++\}[ \t]*+$", re.MULTILINE)

type NumberedLines = Iterator[tuple[int, str]]


class _Attribute(NamedTuple):
    name: str
    type_spec: str  # a type such as "real", or the possible values in braces

    @property
    def is_nominal(self) -> bool:
        return self.type_spec.startswith("{")

    @property
    def declared_values(self) -> list[str]:
        return _split_values(self.type_spec[1:].removesuffix("}")) if self.is_nominal else []

    @property
    def sparse_default(self) -> str:
        """Return the value of this attribute in a sparse row that omits it."""
        return self.declared_values[0] if self.is_nominal else "0"


def read_arff(source: TableSource) -> list[Sheet] | None:
    # Removing NUL bytes lets the signature match in UTF-16.
    if not _SIGNATURE_PATTERN.match(source.data[:_SIGNATURE_SEARCH_BYTES].replace(b"\0", b"")):
        return None
    lines = _iter_content_lines(source.text)
    attributes, output_name = _parse_header(lines)
    if len(attributes) * source.text.count("\n{") > MAX_CELLS:
        raise InputError(f"the ARFF file is too large; the limit is {MAX_CELLS:,} cells")
    label_index = _find_label_index(attributes, output_name)
    non_numeric_indices = {
        index
        for index, attribute in enumerate(attributes)
        if not _NUMERIC_TYPE_PATTERN.match(attribute.type_spec)
    }
    # Nominal attributes such as {1,2,3} are default features only if fewer than two are numeric.
    has_two_numeric_features = (
        label_index is not None and len(attributes) - len(non_numeric_indices | {label_index}) >= 2
    )
    has_row_weights = _ROW_WEIGHT_PATTERN.search(source.text) is not None
    return [
        Sheet(
            _parse_rows(lines, attributes),
            [attribute.name for attribute in attributes],
            label_index,
            frozenset(non_numeric_indices - {label_index} if has_two_numeric_features else ()),
            ("the rows' weights are not used",) if has_row_weights else (),
            declared_values=dict(enumerate(attribute.declared_values for attribute in attributes)),
        )
    ]


def _iter_content_lines(text: str) -> NumberedLines:
    """Yield (line number, line), without comments or empty lines."""
    for line_number, line in enumerate(iter_lines(text), 1):
        if "%" in line and (match := _BEFORE_COMMENT_PATTERN.match(line)):
            line = match[0]
        if line := line.strip():
            yield line_number, line


def _parse_header(lines: NumberedLines) -> tuple[list[_Attribute], str]:
    """Consume the header; return the attributes and the name in KEEL's @output, if any."""
    attributes: list[_Attribute] = []
    output_name = ""
    for line_number, line in lines:
        keyword, arguments = [*line.split(maxsplit=1), ""][:2]
        match keyword.lower():
            case "@data":
                if not attributes:
                    raise InputError("the ARFF file has no @attribute before its @data")
                if "," in arguments:
                    raise InputError(
                        f"row {line_number}: move the values after @data to the next line"
                    )
                return attributes, output_name
            case "@output" | "@outputs":
                output_name = _split_values(arguments)[0]
            case "@attribute":
                declaration = _ATTRIBUTE_PATTERN.fullmatch(arguments)
                if not declaration or not declaration[2]:
                    raise InputError(f"row {line_number}: an @attribute needs a name and a type")
                if declaration[2].lower() == "relational":
                    raise InputError(
                        f"row {line_number}: flatten this relational attribute in Weka"
                    )
                attributes.append(_Attribute(_unquote_value(declaration[1]), declaration[2]))
    raise InputError("the ARFF file has no @data line")


def _find_label_index(attributes: list[_Attribute], output_name: str) -> int | None:
    """Return the index of the label: the @output, "class", or a nominal last attribute.

    ARFF does not declare its label, so the last two are conventions.
    """
    names = [attribute.name.lower() for attribute in attributes]
    for name in filter(None, (output_name.lower(), "class")):
        if name in names:
            return names.index(name)
    return len(names) - 1 if attributes and attributes[-1].is_nominal else None


def _parse_rows(lines: NumberedLines, attributes: list[_Attribute]) -> Iterator[NumberedRow]:
    sparse_defaults = [attribute.sparse_default for attribute in attributes]
    for line_number, line in lines:
        if line.endswith("}"):
            line = _ROW_WEIGHT_PATTERN.sub("", line)
        if line.startswith("{"):
            cells = _parse_sparse_row(line_number, line, sparse_defaults)
        elif "," in line:
            cells = _split_values(line.removesuffix(","))
        else:
            cells = [_unquote_value(token) for token in _TOKEN_PATTERN.findall(line)]
        if len(cells) != len(attributes):
            raise InputError(
                f"row {line_number} has {len(cells)} values, "
                f"but there are {len(attributes)} attributes"
            )
        # Mark an all-empty row as missing values, so that it is not dropped as a blank line.
        yield line_number, cells if any(map(str.strip, cells)) else ["?"] * len(cells)


def _parse_sparse_row(line_number: int, line: str, sparse_defaults: list[str]) -> list[str]:
    cells = sparse_defaults.copy()
    for index, value, invalid_text in _SPARSE_VALUE_PATTERN.findall(line[1:-1].strip()):
        if invalid_text or int(index) >= len(cells) or not line.endswith("}"):
            raise InputError(
                f"row {line_number} is not a sparse row such as {{0 1.5, 2 yes}}, "
                f"with indices below {len(cells)}"
            )
        cells[int(index)] = _unquote_value(value)
    return cells


def _split_values(text: str) -> list[str]:
    cells = _VALUE_PATTERN.findall(text + ",") if "'" in text or '"' in text else text.split(",")
    return [_unquote_value(cell) for cell in cells]


def _unquote_value(value: str) -> str:
    value = value.strip()
    if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
        return re.sub(r"\\([ntr])|\\(.)", lambda escape: escape[2] or " ", value[1:-1])
    return "?" if value == "<null>" else value  # KEEL's missing value
