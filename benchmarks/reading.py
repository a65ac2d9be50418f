"""Time reading a million rows, against np.loadtxt, or the csv module where np.loadtxt fails."""

import csv
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import measure_interleaved
from lossexplorer.io.tables.dataset_extraction import extract_dataset
from lossexplorer.io.tables.reader import read_table

ROW_COUNT = 1_000_000
COPY_COUNT = 20  # writing a million distinct rows would take longer than the benchmark
ROUND_COUNT = 4
TARGET_SPEEDUP = 1 / 1.5
CSV_MODULE_CASES = ("0.1% missing", "decimal commas")  # np.loadtxt rejects these


def generate_tables() -> Iterator[tuple[str, pd.DataFrame, dict]]:
    """Yield (case name, rows to repeat, `to_csv` options)."""
    rng = np.random.default_rng(0)
    row_count = ROW_COUNT // COPY_COUNT
    full_precision = pd.DataFrame(rng.normal(size=(row_count, 2)), columns=["a", "b"])
    labels = rng.integers(2, size=row_count)
    text_labels = np.array(["setosa", "virginica"])[labels]
    rounded = full_precision.round(6)
    text_labeled = rounded.assign(label=text_labels)
    yield "numeric labels", rounded.assign(label=labels), {}
    yield "text labels", text_labeled, {}
    yield (
        "0.1% missing",
        rounded.mask(rng.random((row_count, 2)) < 0.001).assign(label=text_labels),
        {},
    )
    yield "17 digits", full_precision.assign(label=labels), {}
    yield "blank lines between", text_labeled, {"lineterminator": "\n\n"}
    yield "quoted labels", text_labeled, {"quoting": csv.QUOTE_NONNUMERIC}
    yield "decimal commas", text_labeled, {"sep": ";", "decimal": ","}
    yield "CRLF", text_labeled, {"lineterminator": "\r\n"}
    extra_columns = {name: rng.normal(size=row_count).round(6) for name in "cdefghi"}
    yield "10 columns", rounded.assign(**extra_columns, label=text_labels), {}
    yield "exponents", full_precision.assign(label=text_labels), {"float_format": "%.6e"}
    yield "whole numbers", (1000 * full_precision).astype(int).assign(label=labels), {}
    yield "accented labels", rounded.assign(label=np.array(["Adélie", "Gentoo"])[labels]), {}
    yield "spaces between", text_labeled, {"sep": " "}


def read_with_loadtxt(path: Path, frame: pd.DataFrame, separator: str) -> np.ndarray:
    """Read `path` with np.loadtxt, given the header position and the column types."""
    dtypes = [(name, "O" if name == "label" else "f8") for name in frame.columns]
    return np.loadtxt(
        path, dtypes, delimiter=separator, skiprows=1, quotechar='"', encoding="utf-8"
    )


def read_with_csv(path: Path, frame: pd.DataFrame, separator: str) -> tuple[np.ndarray, list[str]]:
    x_values = []
    y_values = []
    labels = []
    with path.open(newline="", encoding="utf-8") as file:
        next(file)
        for a, b, label in csv.reader(file, delimiter=separator):
            if a and b:
                x_values.append(float(a.replace(",", ".")))
                y_values.append(float(b.replace(",", ".")))
                labels.append(label)
    return np.column_stack([x_values, y_values]), labels


def run_benchmarks() -> Iterator[tuple[str, float, str, float, float]]:
    """Yield (title, app seconds, peer name, peer seconds, target speedup)."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "table.csv")
        for name, frame, csv_options in generate_tables():
            text = frame.to_csv(index=False, **{"lineterminator": "\n"} | csv_options)
            header, body = text.encode().split(b"\n", 1)
            path.write_bytes(header + b"\n" + body * COPY_COUNT)
            peer_name, read_file = (
                ("csv", read_with_csv)
                if name in CSV_MODULE_CASES
                else ("np.loadtxt", read_with_loadtxt)
            )
            peer_read = partial(read_file, path, frame, csv_options.get("sep", ","))
            app_seconds, peer_seconds = measure_interleaved(
                lambda: extract_dataset(read_table(path)), peer_read, ROUND_COUNT
            )
            yield (
                f"read {ROW_COUNT:,} rows, {name}",
                app_seconds,
                peer_name,
                peer_seconds,
                TARGET_SPEEDUP,
            )
