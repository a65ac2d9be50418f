"""ARFF, KEEL, Orange and .xls files, merged cells, and errors that name unsupported formats."""

import datetime
import gzip
import io
import json
import pickle
import random
import zipfile

import numpy as np
import openpyxl
import pytest
import scipy.io
import xlwt

from lossexplorer.core.errors import InputError
from lossexplorer.experiment.scene import create_default_scene
from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.io.loading import TableOptions, open_source
from lossexplorer.io.scene_file import encode_scene

ROWS = [[1.5, 0, "ash"], [2.25, 7, "ash"], [0, 4.125, "red oak"], [6.5, 1, "red oak"]]
COLUMN_NAMES = ["length", "dry mass", "kind"]

DENSE = """% Trees, 100% measured
@RELATION trees
@attribute plot {1,2,3}
@ATTRIBUTE length REAL % in metres
@attribute note string
@attribute 'dry mass' numeric
@attribute kind {ash, 'red oak'}

@DATA
1,1.5,'it\\'s, 5% off',0,ash
% a comment
2, 2.25, x, 7, ash % another
3,?,x,1,ash
1\t0\tx\t4.125\t'red oak'
2,6.5,"a,b",1,"red oak", {2}
"""
SPARSE = """@relation trees
@attribute length real
@attribute "dry mass" real
@attribute kind {ash,'red oak'}
@data
{0 1.5}
{0 2.25, 1 7}
{0 ?}
{1 4.125, 2 'red oak'}
{0 6.5,1 1,2 'red oak'}
"""
KEEL = """@relation trees
@attribute kind{ash, red oak}
@attribute length real [0.0, 6.5]
@attribute 'dry mass' real[0,7]
@attribute site {a, b}
@inputs length, 'dry mass', site
@outputs kind
@data
ash, 1.5, 0, a
ash, 2.25, 7, b
ash, <null>, 7, b
red oak, 0, 4.125, a
red oak, 6.5, 1, b
"""
ORANGE = """plot,kind,code,length,height,dry mass,site
c,ash red\\ oak,d,continuous,c,c,d
ignore,class,,unit=m,meta
8.5,ash,1,1.5,3.5,0,a
1.5,ash,2,2.25,1.5,7,b
1.5,ash,2,~,1.5,7,b
4.5,red oak,3,0,2.5,4.125,a
3.5,red oak,1,6.5,7.5,1,b
"""
TEXT_BY_FORMAT = {"dense": DENSE, "sparse": SPARSE, "keel": KEEL, "orange csv": ORANGE}
TEXT_BY_FORMAT["orange"] = ORANGE.replace(",", "\t")


@pytest.fixture
def read_dataset(tmp_path):
    template_scene = create_default_scene()

    def read_contents(contents, name="table"):
        (tmp_path / name).write_bytes(contents)
        return open_source(str(tmp_path / name), template_scene, TableOptions()).scene.data

    return read_contents


def get_rows(data):
    return [
        [*point, data.class_names[label]]
        for point, label in zip(data.points.tolist(), data.labels, strict=True)
    ]


def capture_bytes(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def encode_xlsx(rows, merged_row_ranges=(), formats=()):
    """Return a table at B2. `merged_row_ranges` has (first, last) rows of the last column."""
    workbook = openpyxl.Workbook()
    for row in [[], *([None, *row] for row in rows)]:
        workbook.active.append(row)
    for top, bottom in merged_row_ranges:
        workbook.active.merge_cells(f"D{top + 2}:D{bottom + 2}")
    for row, style in enumerate(formats, 3):
        workbook.active.cell(row, 5).number_format = style
    return capture_bytes(workbook.save)


def encode_xls(rows, merged_row_ranges=(), formats=()):
    workbook = xlwt.Workbook()
    hidden_sheet = workbook.add_sheet("old")
    sheet = workbook.add_sheet("new")
    hidden_sheet.visibility = 1
    for row_index, column_index in np.ndindex(4, 3):
        hidden_sheet.write(row_index, column_index, row_index % 2)
    for row_index, row in enumerate(rows):
        for column_index, value in enumerate(row):
            style = xlwt.easyxf(
                num_format_str=formats[row_index - 1] if column_index == 3 else "General"
            )
            sheet.write(row_index + 1, column_index + 1, value, style)
    sheet.merged_ranges.extend((top + 1, bottom + 1, 3, 3) for top, bottom in merged_row_ranges)
    return capture_bytes(workbook.save)


def encode_ods(rows, merged_row_ranges):
    def format_cell(value, row_span):
        if value is None:
            return "<table:covered-table-cell/>"
        value_type = "string" if isinstance(value, str) else f'float" office:value="{value}'
        start_tag = (
            f'<table:table-cell table:number-rows-spanned="{row_span}" '
            f'office:value-type="{value_type}">'
        )
        return f"{start_tag}<text:p>{value}</text:p></table:table-cell>"

    spans = {(top, 2): bottom - top + 1 for top, bottom in merged_row_ranges}
    body = ""
    for row_index, row in enumerate(rows):
        cells = [
            format_cell(value, spans.get((row_index, column_index), 1))
            for column_index, value in enumerate(row)
        ]
        body += f"<table:table-row>{''.join(cells)}</table:table-row>"
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        table = f'<table:table table:name="One">{body}</table:table>'
        archive.writestr("content.xml", f"<office:spreadsheet>{table}</office:spreadsheet>")
    return file.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("format_name", TEXT_BY_FORMAT)
def test_declared_column_names_and_roles_are_used(read_dataset, format_name, encoding):
    data = read_dataset(TEXT_BY_FORMAT[format_name].replace("\n", "\r\n").encode(encoding))
    assert [*data.feature_names, data.label_column_name] == COLUMN_NAMES
    assert get_rows(data) == ROWS
    assert data.skipped_row_count == 1


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        (SPARSE + "{3 1}", "row 11 is not a sparse row"),
        (SPARSE + "{0 1, 1 2", "row 11 is not a sparse row"),
        (SPARSE + "1,2", "row 11 has 2 values"),
        (SPARSE + "1,oops,ash", 'row 11, column "dry mass"'),
        ("@relation trees\n@data\n{}", "no @attribute"),
        (SPARSE.replace("@data", ""), "no @data"),
        (SPARSE.replace(" real", ""), "row 2: an @attribute needs"),
    ],
)
def test_invalid_arff_error_names_cause(read_dataset, text, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_dataset(text.encode())


def test_long_arff_string_value_is_accepted(read_dataset):
    assert get_rows(read_dataset(DENSE.replace("a,b", "a\tb " * 50_000).encode())) == ROWS


@pytest.mark.parametrize("encode_workbook", [encode_xlsx, encode_xls, encode_ods])
def test_merged_labels_fill_only_merged_range(read_dataset, encode_workbook):
    rows = [row if index % 2 == 0 else [*row[:2], None] for index, row in enumerate(ROWS)]
    data = read_dataset(encode_workbook([COLUMN_NAMES, *rows, [9, 9, None]], [(1, 2), (3, 4)]))
    assert [*data.feature_names, data.label_column_name] == COLUMN_NAMES
    assert get_rows(data) == ROWS
    assert data.skipped_row_count == 1


@pytest.mark.parametrize("encode_workbook", [encode_xlsx, encode_xls])
def test_out_of_range_time_or_date_does_not_prevent_import(read_dataset, encode_workbook, capfd):
    times = [1e15, -1e12, 2e9, datetime.date(2024, 5, 1)]
    rows = [[*COLUMN_NAMES, "when"], *([*row, time] for row, time in zip(ROWS, times, strict=True))]
    formats = ["[h]:mm:ss", "yyyy-mm-dd", "[h]:mm:ss", "yyyy-mm-dd"]
    assert get_rows(read_dataset(encode_workbook(rows, formats=formats))) == ROWS
    assert not capfd.readouterr().err


@pytest.mark.parametrize("format_name", [*TEXT_BY_FORMAT, "xls"])
def test_damaged_file_opens_or_raises_single_line_error(read_dataset, format_name):
    original = (
        TEXT_BY_FORMAT[format_name].encode()
        if format_name in TEXT_BY_FORMAT
        else encode_xls([COLUMN_NAMES, *ROWS])
    )
    rng = random.Random(0)
    messages = []
    for _ in range(60):
        damaged = bytearray(original[: rng.choice([None, rng.randrange(len(original))])] + b" ")
        for _ in range(3):
            damaged[rng.randrange(len(damaged))] = rng.choice(b"\0\xff\t\n ,'\"{}%@9")
        try:
            read_dataset(damaged)
        except InputError as error:
            messages.append(str(error))
    assert messages
    assert not any("\n" in message for message in messages)


@pytest.mark.parametrize(
    ("name", "contents", "format_name"),
    [
        ("a.mat", capture_bytes(lambda file: scipy.io.savemat(file, {"X": np.eye(3)})), "MATLAB"),
        ("a.npy", capture_bytes(lambda file: np.save(file, np.eye(3))), "NumPy"),
        ("a.npz", capture_bytes(lambda file: np.savez(file, X=np.eye(3))), "NumPy"),
        (
            "a.json",
            json.dumps([dict(zip(COLUMN_NAMES, row, strict=True)) for row in ROWS]).encode(),
            "JSON",
        ),
        ("a.txt", json.dumps(ROWS, indent=1).encode(), "JSON"),
        ("a.parquet", b"PAR1\x15\x04\x15PAR1", "Parquet"),
        ("a.pkl", pickle.dumps(ROWS), "pickle"),
        ("a.csv.gz", gzip.compress(b"1,2,a"), "compressed"),
        ("a.rds", gzip.compress(b"X\n"), "R data"),
        ("a.xls", b"<html><table><tr><td>1</td></tr></table>", "web page"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unsupported_format_error_names_format_and_conversion(
    read_dataset, name, contents, format_name
):
    with pytest.raises(InputError, match=f"this is .*{format_name}.*; .*(CSV|unpack)"):
        read_dataset(contents, name)


def test_scene_with_json_suffix_opens_as_scene(read_dataset):
    saved_scene = json.loads(encode_scene(create_default_scene(), ViewOptions()))["scene"]
    fields = saved_scene | {"points": [[1, 2, 0], [3, 4, 1]], "label": "kind"}
    scene = {"scene": fields, "version": 2, "format": "lossexplorer"}
    data = read_dataset(json.dumps(scene).encode(), "a.json")
    assert data.points.tolist() == [[1, 2], [3, 4]]
    assert data.label_column_name == "kind"
