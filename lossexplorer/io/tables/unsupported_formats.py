"""Detect unsupported file formats, and reject each with its name and a conversion hint."""

import re

from lossexplorer.core.errors import InputError
from lossexplorer.io.tables.sheet import TableSource


def _format_pandas_hint(reader: str) -> str:
    return f'save it as CSV, as in pandas.{reader}(file).to_csv("table.csv", index=False)'


_NUMPY_HINT = 'save it as CSV, as in numpy.savetxt("table.csv", array, delimiter=",")'
_EXTRACT_HINT = "unpack it, and open the table inside"
_EXPORT_HINT = "export the table as CSV"
_COPY_HINT = "copy the table into a spreadsheet, and save that as .xlsx or CSV"

_SIGNATURE_SEARCH_BYTES = 4096
# (pattern at the start of the file, description, hint). The first match is used.
_FORMAT_SIGNATURES = (
    (
        rb"MATLAB \d\.\d MAT-file|# Created by Octave",
        "a MATLAB or Octave .mat file",
        'save it as CSV, as in csvwrite("table.csv", [X y])',
    ),
    (rb"\x93NUMPY", "a NumPy array", _NUMPY_HINT),
    (rb"PK\x03\x04.{26}[ -~]{1,100}\.npy", "a NumPy archive", _NUMPY_HINT),
    (rb"PAR1[\x00-\x1f]", "a Parquet file", _format_pandas_hint("read_parquet")),
    (rb"ARROW1\0|FEA1\0", "an Arrow or Feather file", _format_pandas_hint("read_feather")),
    (rb"\x89HDF", "an HDF5 file", _format_pandas_hint("read_hdf")),
    (rb"\$FL[23]@", "an SPSS file", _format_pandas_hint("read_spss")),
    (rb"<stata_dta>|[q-s][\x01\x02]\x01\0", "a Stata file", _format_pandas_hint("read_stata")),
    (rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}", "a SAS file", _format_pandas_hint("read_sas")),
    (
        rb"\x80[\x02-\x05]|PK\x03\x04.{26}[ -~]{1,100}\.pkl",
        "a Python pickle, which could run code",
        f"where it was made, {_EXPORT_HINT}",
    ),
    (rb"SQLite format 3\0", "an SQLite database", _EXPORT_HINT),
    (
        rb'(?:\xef\xbb\xbf)?\s*+(?:(?:\[\s*+)?\{\s*+"[^"\n]*+"\s*+:|\[\s*+\[\s*+[-\d"])',
        "JSON, and not a saved scene",
        _format_pandas_hint("read_json"),
    ),
    (rb"(?i:(?:\xef\xbb\xbf)?\s*+<(?:!doctype html|html|table)\b)", "a web page", _COPY_HINT),
    (rb"(?:\xef\xbb\xbf)?<\?xml ", "an XML file", _EXPORT_HINT),
    (rb"%PDF-\d", "a PDF", _COPY_HINT),
    (
        rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd",
        "compressed",
        _EXTRACT_HINT,
    ),
)
_R_DATA_FORMAT = ("an R data file", 'save it as CSV, as in write.csv(data, "table.csv")')
# These formats use generic containers, so only the suffix distinguishes them.
_ARCHIVE_SIGNATURES = (b"PK\3\4", b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"RDX", b"X\n\0")
_FORMATS_BY_SUFFIX = frozendict(
    {
        ".rds": _R_DATA_FORMAT,
        ".rda": _R_DATA_FORMAT,
        ".rdata": _R_DATA_FORMAT,
        ".zip": ("a zip archive", _EXTRACT_HINT),
        ".numbers": ("a Numbers document", _EXPORT_HINT),
        ".xlsb": ("a binary Excel workbook", "save it as .xlsx or CSV"),
        ".docx": ("a Word document", _COPY_HINT),
    }
)


def reject_unsupported_formats(source: TableSource) -> None:
    matches = [
        (description, hint)
        for pattern, description, hint in _FORMAT_SIGNATURES
        if _has_signature(source, pattern)
    ]
    if source.suffix in _FORMATS_BY_SUFFIX and source.data.startswith(_ARCHIVE_SIGNATURES):
        matches = [_FORMATS_BY_SUFFIX[source.suffix]]
    if matches:
        description, hint = matches[0]
        raise InputError(f"this is {description}; {hint}")


def _has_signature(source: TableSource, pattern: bytes) -> bool:
    return re.match(pattern, source.data[:_SIGNATURE_SEARCH_BYTES], re.DOTALL) is not None
