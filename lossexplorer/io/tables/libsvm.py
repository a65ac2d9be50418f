"""Read the sparse format of LIBSVM and svm-toy: a label, then index:value pairs."""

import re
from collections.abc import Iterator

import numpy as np

from lossexplorer.core.datasets.labeled_dataset import MAX_POINTS
from lossexplorer.core.errors import InputError
from lossexplorer.io.tables.cell_parsing import quote_text
from lossexplorer.io.tables.delimited import get_sample_lines, iter_lines, iter_text_chunks
from lossexplorer.io.tables.sheet import Sheet

# Rows are converted to dense form, so only the lowest feature indices of a wide file are read.
MAX_FEATURES = 1000
MAX_CELLS = 30_000_000
_ROW_PATTERN = re.compile(
    r"[-+.\d][-+.\deE]*+(?:\s++qid:\d++)?+((?:\s++\d{1,18}:[^\s:,;]++)*+)", re.ASCII
)
_SEPARATOR_PATTERN = re.compile(r"[\s:]+", re.ASCII)
_INDEX_PATTERN = re.compile(r"\s(\d{1,18}):", re.ASCII)


def parse_libsvm(text: str) -> Sheet | None:
    """Return None unless half of the sampled lines are LIBSVM rows, and one has a feature."""
    matches = [
        _ROW_PATTERN.fullmatch(row) for row in map(_strip_comment, get_sample_lines(text)) if row
    ]
    if 2 * sum(map(bool, matches)) < len(matches) or not any(
        match and match[1] for match in matches
    ):
        return None
    point_count = sum(1 for _ in _iter_content_lines(text))
    if point_count > MAX_POINTS:
        raise InputError(f"there are {point_count:,} points; the limit is {MAX_POINTS:,}")
    max_features = min(MAX_FEATURES, MAX_CELLS // (text.count("\n") + 1))
    chunk_indices = []
    for _, chunk in iter_text_chunks(text):
        content = "\n".join(map(_strip_comment, chunk.split("\n")))
        index_texts = set(_INDEX_PATTERN.findall(content))
        chunk_indices.append(np.fromiter(map(int, index_texts), np.int64))
    all_indices = np.unique(np.concatenate(chunk_indices))
    indices: list[int] = all_indices[:max_features].tolist()
    notes: tuple[str, ...] = ()
    if len(all_indices) > max_features:
        notes = (
            f"only the first {max_features:,} of {len(all_indices):,} features were read, "
            f"up to index {indices[-1]}, because of the size limit",
        )
    names = [*(f"feature {index}" for index in indices), "label"]
    rows = (
        (row_number, _parse_row(row_number, row, indices))
        for row_number, row in _iter_content_lines(text)
    )
    return Sheet(rows, names, notes=notes, column_numbers=[*indices, indices[-1] + 1])


def _iter_content_lines(text: str) -> Iterator[tuple[int, str]]:
    return (row for row in enumerate(map(_strip_comment, iter_lines(text)), 1) if row[1])


def _strip_comment(line: str) -> str:
    return line.partition("#")[0].strip()


def _parse_row(row_number: int, row: str, indices: list[int]) -> list[str]:
    match = _ROW_PATTERN.fullmatch(row)
    if not match:
        raise InputError(
            f"row {row_number} is not a label and LIBSVM index:value pairs: {quote_text(row)}"
        )
    tokens = _SEPARATOR_PATTERN.split(match[1])[1:]
    values = dict(zip(map(int, tokens[::2]), tokens[1::2], strict=True))
    if 2 * len(values) < len(tokens):
        raise InputError(f"row {row_number} gives the same index twice: {quote_text(row)}")
    return [*(values.get(index, "0") for index in indices), row.split(None, 1)[0]]
