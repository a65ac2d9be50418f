"""Workbooks, LIBSVM files, escaped spreadsheet formulas and the bundled datasets."""

import zipfile
from datetime import time
from itertools import zip_longest

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import dump_svmlight_file, load_breast_cancer, load_svmlight_file

from lossexplorer.core.errors import InputError
from lossexplorer.experiment.scene import create_default_scene
from lossexplorer.io.bundled_datasets import BUNDLED_DATASETS, open_bundled_dataset
from lossexplorer.io.tables.dataset_extraction import extract_dataset
from lossexplorer.io.tables.reader import parse_table, read_table

ROWS = [["x", "y", "kind"], [1.5, 2, "a"], [3, 4.25, "b"]]
SHEET_PATH = "xl/worksheets/sheet1.xml"


def write_xlsx(path, *sheets):
    workbook = openpyxl.Workbook()
    for index, rows in enumerate(sheets):
        sheet = workbook.create_sheet() if index else workbook.active
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


def format_ods_cell(value, repeat_count=1):
    start = f'<table:table-cell table:number-columns-repeated="{repeat_count}"'
    if value is None:
        return start + "/>"
    if isinstance(value, str):
        return f'{start} office:value-type="string"><text:p>{value}</text:p></table:table-cell>'
    return f'{start} office:value-type="float" office:value="{value}"/>'


def format_ods_row(cells, repeat_count=1):
    return f'<table:table-row table:number-rows-repeated="{repeat_count}">{cells}</table:table-row>'


def write_ods(path, rows, extra_rows_xml=""):
    """Write `rows` as LibreOffice does, with the rest of the grid declared empty."""
    body = "".join(
        format_ods_row("".join(map(format_ods_cell, row)) + format_ods_cell(None, 1000))
        for row in rows
    )
    body += extra_rows_xml + format_ods_row(format_ods_cell(None, 16384), 1_048_000)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        file.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        table = f'<table:table table:name="One">{body}</table:table>'
        file.writestr("content.xml", f"<office:spreadsheet>{table}</office:spreadsheet>")
    return path


def rewrite_archive(path, changes):
    with zipfile.ZipFile(path) as file:
        parts = {name: file.read(name).decode() for name in file.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        for name in parts | changes:
            file.writestr(name, changes.get(name, str)(parts.get(name, "")))
    return path


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(
    seed=st.integers(0, 999),
    write_workbook=st.sampled_from([write_xlsx, write_ods]),
    decimals=st.sampled_from([0, 3, 9]),
    layout=st.sets(st.sampled_from(["header", "title", "first", "gaps", "indent", "missing"])),
)
def test_workbook_points_are_read_in_any_layout(
    tmp_path_factory, seed, write_workbook, decimals, layout
):
    points = (np.random.default_rng(seed).normal(size=(12, 2)) * 300).round(decimals).tolist()
    rows = [[*point, ("Adélie", 'a"b')[index % 2]] for index, point in enumerate(points)]
    if "gaps" in layout:
        rows.insert(5, [])
    if "missing" in layout:
        rows.insert(5, [1.5, None, "Adélie"])
    if "header" in layout:
        rows.insert(0, ["größe", "mass", "bird"])
    if "first" in layout:
        rows = [row[2:] + row[:2] for row in rows]
    if "title" in layout:
        rows = [["Birds of 2024"], [], *rows]
    if "indent" in layout:
        rows = [[], *([None, *row] for row in rows)]
    path = write_workbook(tmp_path_factory.getbasetemp() / "book.txt", rows)
    data = extract_dataset(read_table(path)).data
    assert data.points.tolist() == points
    assert [data.class_names[index] for index in data.labels] == ["Adélie", 'a"b'] * 6
    assert data.skipped_row_count == ("missing" in layout)


@pytest.mark.parametrize("write_workbook", [write_xlsx, write_ods])
def test_workbook_error_reports_sheet_row_number(tmp_path, write_workbook):
    with pytest.raises(InputError, match='row 6, column "y": "oops"'):
        extract_dataset(
            read_table(write_workbook(tmp_path / "book", [[], [], *ROWS, [5, "oops", "a"]]))
        )


def test_notes_sheet_is_skipped(tmp_path):
    path = write_xlsx(tmp_path / "book", [], [["Read me"], ["Year", 2024]], ROWS)
    assert extract_dataset(read_table(path)).data.points.tolist() == [[1.5, 2], [3, 4.25]]


def test_numeric_cell_ignores_decimal_commas_in_adjacent_text(tmp_path):
    path = write_xlsx(tmp_path / "book", [ROWS[0], [1.234, "2,5", "a"], [5.678, "3,5", "b"]])
    assert extract_dataset(read_table(path)).data.points.tolist() == [[1.234, 2.5], [5.678, 3.5]]


def test_workbook_exceeding_uncompressed_size_limit_is_rejected(tmp_path):
    path = write_xlsx(tmp_path / "book", ROWS)
    archive = zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1)
    with archive, archive.open("xl/more.xml", "w") as part:
        part.writelines([b" " * 1_000_000] * 201)
    with pytest.raises(InputError, match="200 MB after unpacking"):
        read_table(path)


def test_out_of_range_cell_is_rejected_unless_empty(tmp_path):
    def write_workbook_with_cell(cell):
        row = f'<row r="1048576">{cell}</row></sheetData>'
        change = {SHEET_PATH: lambda text: text.replace("</sheetData>", row)}
        return rewrite_archive(write_xlsx(tmp_path / "book", ROWS), change)

    assert (
        len(read_table(write_workbook_with_cell('<c r="XFD1048576" s="0"/>')).sample.row_numbers)
        == 2
    )
    with pytest.raises(InputError, match="row 1,048,576 and column 16,384"):
        read_table(write_workbook_with_cell('<c r="XFD1048576"><v>1</v></c>'))


def test_oversized_shared_string_expansion_is_rejected(tmp_path):
    rows = '<row><c t="s"><v>0</v></c></row>' * 300
    changes = {
        SHEET_PATH: lambda text: text.replace("</sheetData>", rows + "</sheetData>"),
        "xl/sharedStrings.xml": lambda _: f"<sst><si><t>{'a' * 10**6}</t></si></sst>",
    }
    with pytest.raises(InputError, match="200 MB"):
        read_table(rewrite_archive(write_xlsx(tmp_path / "book", ROWS), changes))


@pytest.mark.parametrize(
    "extra_rows_xml",
    [
        format_ods_row(format_ods_cell(1, 1000), 10**9),
        format_ods_row(format_ods_cell(None), 10**9) + format_ods_row(format_ods_cell(1)),
        format_ods_row(format_ods_cell("a" * 1000), 10**6),
        format_ods_row(format_ods_cell('<text:s text:c="2000000000"/>')),
    ],
    ids=["rows", "gap", "text", "spaces"],
)
def test_excessive_ods_repeat_counts_are_rejected(tmp_path, extra_rows_xml):
    with pytest.raises(InputError, match="the limit is"):
        read_table(write_ods(tmp_path / "book", ROWS, extra_rows_xml))


def test_damaged_workbook_is_rejected(tmp_path):
    path = write_xlsx(tmp_path / "book", ROWS)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match="damaged"):
        read_table(path)


@pytest.mark.parametrize("zero_based", [False, True])
def test_libsvm_parsing_matches_scikit_learn(tmp_path, zero_based):
    rng = np.random.default_rng(0)
    path = str(tmp_path / "sparse")
    values = rng.normal(size=(4000, 4)) * (rng.random((4000, 4)) < 0.5)
    signs = rng.choice([-1, 1], 4000)
    dump_svmlight_file(values, signs, path, zero_based=zero_based, comment="A note")
    expected = load_svmlight_file(path)[0].toarray()
    table = read_table(tmp_path / "sparse")
    data = extract_dataset(table).data
    assert np.array_equal(data.points, expected[:, :2])
    assert np.array_equal(2 * data.labels - 1, signs)
    selected_columns = [str(index - zero_based) for index in (4, 3)]
    assert np.array_equal(extract_dataset(table, selected_columns).data.points, expected[:, [3, 2]])


def test_large_libsvm_index_allocates_one_column():
    table = parse_table("1 1:0.5 2:0.25 999999999999:1\r\n\r\n2 2:0.75\r\n")
    assert len(table.columns) == 4
    assert extract_dataset(table).data.points.tolist() == [[0.5, 0.25], [0, 0.75]]


@pytest.mark.parametrize("row", ["1 1:2 1:3", "1 1:2 3", "1 1:oops 2:1", "1 1:2,5 2:1"])
def test_invalid_libsvm_row_error_reports_row_number(row):
    with pytest.raises(InputError, match="row 3"):
        extract_dataset(parse_table(f"1 1:1 2:2\n2 1:3 2:4\n{row}\n"))


def test_formula_escape_is_removed_from_names_and_labels():
    rows = "".join(f"1.5,2,{name},0.5,0.5,0.1,train\n" for name in ("'=1+1", "'-", "'tis"))
    data = extract_dataset(parse_table("'@x,'+y,class,score,margin,loss,set\n" + rows)).data
    assert data.feature_names == ("@x", "+y")
    assert [data.class_names[index] for index in data.labels] == ["=1+1", "-", "'tis"]


def test_bundled_datasets_match_published_data():
    tumors = open_bundled_dataset("tumours", create_default_scene())
    published = load_breast_cancer()
    assert tumors.source == BUNDLED_DATASETS["tumours"].title
    assert np.array_equal(tumors.points, published.data[:, :2])
    assert np.array_equal(tumors.data.labels, 1 - published.target)
    penguins = open_bundled_dataset("penguins", create_default_scene()).data
    assert penguins.class_counts.tolist() == [151, 68, 123]
    assert penguins.skipped_row_count == 2


EXAM_ROWS = [
    ["hours", "sleep", "result"],
    *([index / 2, index * 7 % 5 + 0.5, "FP"[index % 2]] for index in range(9)),
]


def test_cells_adjacent_to_table_do_not_affect_header(tmp_path):
    adjacent_cells = [[], [None, "w1", 0.5], [None, "w2", -0.2], [None, "b", 1]]
    rows = [
        row + extra_cells
        for row, extra_cells in zip_longest(EXAM_ROWS, adjacent_cells, fillvalue=[])
    ]
    data = extract_dataset(read_table(write_xlsx(tmp_path / "a.xlsx", rows))).data
    assert [*data.feature_names, data.label_column_name] == EXAM_ROWS[0]
    assert len(data) == 9


def test_import_notes_report_selected_sheet_and_skipped_time_column(tmp_path):
    rows = [
        ["slept", *EXAM_ROWS[0]],
        *([time(4, 17 + index), *row] for index, row in enumerate(EXAM_ROWS[1:])),
    ]
    data = extract_dataset(read_table(write_xlsx(tmp_path / "a.xlsx", rows, EXAM_ROWS))).data
    assert data.import_notes == (
        'of 2 sheets, only "Sheet" was read',
        'column "slept" was skipped, because most of its cells are like "04:17:00"',
    )


def test_unevaluated_formulas_are_reported_as_cause(tmp_path):
    rows = [EXAM_ROWS[0], *([x, y, "=A2>1"] for x, y, _ in EXAM_ROWS[1:])]
    with pytest.raises(InputError, match='"result" is empty; if it holds formulas'):
        extract_dataset(read_table(write_xlsx(tmp_path / "a.xlsx", rows)))
