"""Recognize and normalize numbers, missing values and names in table cells."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import islice

from lossexplorer.core.bidi import isolate_rtl_text
from lossexplorer.core.number_parsing import parse_number

MISSING_VALUES = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "-nan", "<na>", "null", "none", "nil", "missing", "\\n"}
    | {"?", ".", "..", "-", "--", "–", "—"}
    | {"#n/a", "#na", "#n/d", "#nv", "#getting_data"}
)
# Any spreadsheet error in any language (#SPILL!, #NAME?, #WERT!), or a column overflow (####).
_SPREADSHEET_ERROR_PATTERN = re.compile(r"#[¡¿]?[^\W\d][\w/]{1,20}[!?]|#{3,}")
LABEL_COLUMN_NAMES = (
    "label",
    "labels",
    "class",
    "classes",
    "target",
    "outcome",
    "species",
    "category",
)

_MAX_QUOTED_LENGTH = 40  # characters
_MAX_SAMPLE_VALUES = 100
# A column of measurements has more distinct numbers than this, or than half of its values.
_MAX_DISTINCT_CODES = 10
_GROUP_SEPARATORS = " '’\u00a0\u2009\u202f"  # these group digits under either decimal mark
_FULL_WIDTH_TO_ASCII = frozendict({code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)})
_OPPOSITE_MARK = frozendict({".": ",", ",": "."})
_SWAP_DECIMAL_MARKS = str.maketrans(".,", ",.")
# By decimal mark: an integer part in groups of three digits, or in Indian grouping (1,23,456).
_GROUPED_DIGITS_PATTERNS = frozendict(
    {
        mark: r"[1-9]\d{0,2}"
        rf"(?:(?:[{other}{_GROUP_SEPARATORS}]\d{{3}})+|(?:{other}\d\d)+{other}\d{{3}})"
        for mark, other in ((".", ","), (",", r"\."))
    }
)
_NUMBER_PATTERNS = frozendict(
    {
        mark: rf"[-+−–]?(?:(?:{grouped}|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+−]?\d+)?"
        for mark, grouped in _GROUPED_DIGITS_PATTERNS.items()
    }
)
# U+20A0 to U+20C0 is Unicode's Currency Symbols block.
_CURRENCY_PATTERN = r"(?:[A-Z]{1,2}\$|[$£¥\u20a0-\u20c0￡￥])"
_UNIT_SYMBOL_PATTERN = re.compile(rf"{_CURRENCY_PATTERN}|%")
_ANY_NUMBER_PATTERN = re.compile(
    rf"[-+−(]?(?:{_CURRENCY_PATTERN}\s*+\(?|%)?\s?"
    rf"(?:{_NUMBER_PATTERNS['.']}|{_NUMBER_PATTERNS[',']}|[-+]?(?i:inf|infinity))\s?(?:%|{_CURRENCY_PATTERN})?\)?"
    rf"|{_CURRENCY_PATTERN}\s*+-|-\s*+{_CURRENCY_PATTERN}"
)
_QUOTED_TEXT_PATTERN = re.compile(r"'(.*)'|‘(.*)’|“(.*)”|'(\d+(?:\.\d+)?)")
_PLAIN_NUMBER_PATTERN = re.compile(r"-?\d+([.,]\d+)?")
_NUMBER_WITH_UNIT_PATTERN = re.compile(
    rf"({_NUMBER_PATTERNS['.']}|{_NUMBER_PATTERNS[',']})\s?((?:[^\W\d]|°)\S{{0,7}})"
)


def normalize_text(text: str) -> str:
    """Return the canonical form in which names and labels are compared."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("−", "-").split())


def quote_text(text: str) -> str:
    """Return `text` in double quotes, truncated to fit in a one-line message."""
    text = " ".join(text.split())
    ellipsis = "…" if len(text) > _MAX_QUOTED_LENGTH else ""
    return f'"{isolate_rtl_text(text[:_MAX_QUOTED_LENGTH])}{ellipsis}"'


def unescape_csv_cell(text: str) -> str:
    """Remove the apostrophe that prevents a spreadsheet from evaluating `text` as a formula."""
    return re.sub(r"^\s*'(?=[-=+@])", "", text)


def strip_quotes(text: str) -> str:
    """Remove enclosing single or typographic quotes, or else a spreadsheet's text prefix."""
    match = _QUOTED_TEXT_PATTERN.fullmatch(text.strip())
    return "".join(match.groups("")) if match else unescape_csv_cell(text)


def find_unit_symbol(cell: str) -> str:
    """Return the currency symbol or percent sign of a numeric cell, or "" if it has none."""
    match = _UNIT_SYMBOL_PATTERN.search(_to_half_width(cell))
    return match[0] if match and is_number(cell) else ""


def strip_unit_symbol(cell: str, symbol: str) -> str:
    """Remove `symbol` from a numeric cell. In accounting format, ($5) is -5 and $- is 0."""
    if find_unit_symbol(cell) != symbol:
        return cell
    prefix, _, suffix = _to_half_width(cell).partition(symbol)
    number = prefix.strip() + suffix.strip()
    if number.startswith("(") and number.endswith(")"):
        return "-" + number[1:-1].strip()
    return "0" if number == "-" else number


def trim_trailing_empty(cells: list[str]) -> list[str]:
    """Return `cells` without its trailing blank cells."""
    length = len(cells)
    while length and not cells[length - 1].strip():
        length -= 1
    return cells[:length]


def is_missing(cell: str) -> bool:
    text = normalize_text(cell)
    return text in MISSING_VALUES or _SPREADSHEET_ERROR_PATTERN.fullmatch(text) is not None


def is_number(cell: str) -> bool:
    """Return whether `cell` is a number under either decimal mark."""
    return _ANY_NUMBER_PATTERN.fullmatch(_to_half_width(cell).strip()) is not None


def parse_plain_numbers(cells: Iterable[str]) -> list[float]:
    """Parse the cells that have only digits, a minus sign and a decimal mark; skip the others."""
    plain_cells = filter(_PLAIN_NUMBER_PATTERN.fullmatch, map(str.strip, cells))
    return [number for number in map(parse_number, plain_cells) if number is not None]


def sample_nonmissing_values(cells: Iterable[str]) -> list[str]:
    """Return the first non-missing cells, stripped, for inferring a column's type."""
    values = (cell.strip() for cell in cells if not is_missing(cell))
    return list(islice(values, _MAX_SAMPLE_VALUES))


def is_mostly_numeric(values: list[str]) -> bool:
    return 2 * sum(map(is_number, values)) >= len(values) > 0


def has_common_unit(values: list[str]) -> bool:
    """Return whether `values` are mostly distinct numbers that share a short unit suffix."""
    matches = [match for match in map(_NUMBER_WITH_UNIT_PATTERN.fullmatch, values) if match]
    if len(matches) < len(values) or len({match[2].casefold() for match in matches}) != 1:
        return False
    return len({match[1] for match in matches}) > min(len(values) // 2, _MAX_DISTINCT_CODES)


def has_unambiguous_mark(lines: str, mark: str) -> bool:
    """Return whether any line is a number only if `mark` is the decimal mark.

    For a comma, 1,5 is unambiguous and 1,500 is not.
    """
    other_mark = _OPPOSITE_MARK[mark]
    lines = _to_half_width(lines)
    # If `mark` is absent, only a number with two group separators (1.234.567) is unambiguous.
    if mark not in lines and not re.search(rf"\{other_mark}\d{{3}}\{other_mark}", lines):
        return False
    pattern = rf"(?m)^ *(?!{_NUMBER_PATTERNS[other_mark]} *$){_NUMBER_PATTERNS[mark]} *$"
    return re.search(pattern, lines) is not None


def normalize_numbers(lines: str, mark: str) -> str:
    """Convert the numbers in `lines`, one cell per line, to the syntax that `float` accepts."""
    # Underscores are made invalid, because `float` would parse 1_2 as 12.
    lines = _to_half_width(lines).replace("−", "-").replace("–", "-").replace("_", "!")
    group_separators = _OPPOSITE_MARK[mark] + _GROUP_SEPARATORS
    if any(separator in lines for separator in group_separators):
        deletion_table = str.maketrans("", "", group_separators)
        grouped_pattern = rf"(?m)^ *[-+]?{_GROUPED_DIGITS_PATTERNS[mark]}(?=[{mark}]|\s*$)"
        lines = re.sub(grouped_pattern, lambda match: match[0].translate(deletion_table), lines)
    return lines.translate(_SWAP_DECIMAL_MARKS) if mark == "," else lines


def _to_half_width(text: str) -> str:
    """Convert full-width characters to ASCII. NFKC is unsuitable: it converts 10² to 102."""
    return text if text.isascii() else text.translate(_FULL_WIDTH_TO_ASCII)
