"""Delimited tables yield the expected points, or an error that names the cause."""

import csv
import io
from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lossexplorer.core.datasets.labeled_dataset import MAX_POINTS
from lossexplorer.core.errors import InputError
from lossexplorer.io.filesystem import MAX_FILE_BYTES
from lossexplorer.io.tables import delimited
from lossexplorer.io.tables.dataset_extraction import extract_dataset
from lossexplorer.io.tables.layout import MAX_COLUMNS
from lossexplorer.io.tables.reader import parse_table, read_table

POINTS = [[1.5, -2.0], [3.25, 4000.5], [5.0, 6.0]]
DATA_ROWS = "1.5,-2,a\n3.25,4000.5,b\n5,6,a\n"
CLEAN_TABLE = "x,y,kind\n" + DATA_ROWS


def load_data(text, **options):
    return extract_dataset(parse_table(text), **options).data


TABLE_VARIANTS = {
    "clean": CLEAN_TABLE,
    "no header": DATA_ROWS,
    "names that start with a digit": "room,x,y,kind\n1a,1.5,-2,a\n2b,3.25,4000.5,b\n3a,5,6,a\n",
    "old Mac line ends": CLEAN_TABLE.replace("\n", "\r"),
    "doubled returns": CLEAN_TABLE.replace("\n", "\r\r\n"),
    "aligned": "  x     y  kind\n1.5    -2  a\n3.25\t4000.5  b\n  5     6  a\nEnd of data\n",
    "R row names": '"x" "y" "kind"\n"7" 1.5 -2 "a"\n"2" 3.25 4000.5 "b"\n"9" 5 6 "a"\n',
    "shuffled index": ",x,y,kind\n7,1.5,-2,a\n2,3.25,4000.5,b\n9,5,6,a\n",
    "row numbers": "1,1.5,-2,a\n2,3.25,4000.5,b\n3,5,6,a\n",
    "hash names": "#,x,y,kind\n#1,1.5,-2,a\n#2,3.25,4000.5,b\n#3,5,6,a\n",
    "counted header": "0,1,2\n" + DATA_ROWS.replace("\n5,", "\n5.0,"),
    "years as names": "2019,2020,label\n" + DATA_ROWS,
    "NumPy header": "# x y kind\n" + DATA_ROWS.replace(",", " "),
    "decimal commas": "1,5;-2;a\n3,25;4.000,5;b\n5;6;a\n",
    "quoted decimal commas": '"1,5",-2,a\n"3,25","4000,5",b\n5,6,a\n',
    "thousands": CLEAN_TABLE.replace("4000.5", '"4,000.5"'),
    "thousands by a space": CLEAN_TABLE.replace("4000.5", "4\u202f000.5"),
    "Unicode minus": CLEAN_TABLE.replace("-", "−"),
    "spaces and quotes": 'x, y, kind\n"1.5", "-2", "a"\n3.25 , 4000.5 , b \n5, 6, "A"\n',
    "trailing separators": CLEAN_TABLE.replace("\n", ",,\n"),
    "titles and notes": "Birds, 2024\nSpring,,\n\n"
    + CLEAN_TABLE
    + ",,\nSource: survey 3,,\nPage 1 of 2",
    "comments": '# a "note\nx,y,kind\n1.5,-2,a\n#note\n3.25,4000.5,b\n# 1, 2, 3\n5,6,a',
    "header again": "x,y,kind\n1.5,-2,a\nx,y,kind\n3.25,4000.5,b\n5,6,a\n",
    "units": "x,y,kind\nmm,g,\n" + DATA_ROWS,
    "units for few columns": "x,y,label,a,b\nmm,g,,,\n" + DATA_ROWS.replace("\n", ",p,q\n"),
    "one unit": "x,y,kind\n,g,\n" + DATA_ROWS,
    "units of none": "x,y,kind\n-,-,-\n" + DATA_ROWS,
    "units and a dash": "x,y,kind\nmm,g,-\n" + DATA_ROWS,
    "units in brackets": "x,y,kind\n[-],[-],\n" + DATA_ROWS,
    "ruled header": "x    y    kind\n---  ---  ----\n" + DATA_ROWS.replace(",", " "),
    "indented by non-breaking spaces": ("\n" + CLEAN_TABLE)
    .replace(",", " ")
    .replace("\n", "\n\xa0 "),
    "row numbers with a point": "1.0,1.5,-2,a\n2.0,3.25,4000.5,b\n3.0,5,6,a\n",
    "index last": "x,y,label,\n1.5,-2,a,0\n3.25,4000.5,b,1\n5,6,a,2\n",
    "label first": "a,1.5,-2\nb,3.25,4000.5\na,5,6\n",
    "two-line cell": 'x,y,class,note\n1.5,-2,a,"one,\ntwo"\n3.25,4000.5,b\n5,6,a,\n',
}


@pytest.mark.parametrize("variant", TABLE_VARIANTS)
def test_every_table_variant_yields_same_points(variant):
    data = load_data(TABLE_VARIANTS[variant])
    assert data.points.tolist() == POINTS
    assert data.labels.tolist() == [0, 1, 0]
    assert data.class_names == ("a", "b")
    assert data.skipped_row_count == 0
    assert data.points.flags.c_contiguous
    assert data.points.dtype == np.float64
    assert data.labels.dtype == np.int8


@pytest.mark.parametrize(
    "row",
    [
        "NA,1,c",
        "1,,c",
        "1,2,",
        "1,2",
        "?,nan,a",
        "#N/A,1,a",
        ",,a",
        "1,2,NA",
        "1,-,a",
        "#DIV/0!,1,a",
    ],
)
def test_row_with_missing_value_is_counted_at_any_position(row):
    for text in (f"{CLEAN_TABLE}{row}\n", f"x,y,kind\n{row}\n{DATA_ROWS}"):
        data = load_data(text)
        assert data.points.tolist() == POINTS
        assert data.class_names == ("a", "b")
        assert data.skipped_row_count == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n", "empty"),
        ("x,y,kind\n", "no rows"),
        ("a\0b", "not a text table"),
        (CLEAN_TABLE + "\n7,about 40,a", 'row 6, column "y": "about 40"'),
        ("about 40,7,a\n" + DATA_ROWS, 'row 1, column 1: "about 40"'),
        (CLEAN_TABLE + "one,two,a", 'row 5, column "x": "one"'),
        ("x,y,kind\none,two,a\n" + DATA_ROWS, 'row 2, column "x": "one"'),
        (CLEAN_TABLE + "1_2,7,a", '"1_2"'),
        (CLEAN_TABLE + "7,45%,a", '"45%"'),
        ("w,x,y,kind\n39.1 mm,1,2,a\n40 mm,3,4,b\n,5,6,a\n", 'row 2, column "w": "39.1 mm"'),
        ("x;t;y;kind\n1;21,5°C;2;a\n3;19°C;4;b\n", 'row 2, column "t": "21,5°C"'),
        (CLEAN_TABLE + "7,-inf,a", "row 5.*finite"),
        (CLEAN_TABLE + "7,1e31,a", "row 5.*too large"),
        (CLEAN_TABLE + '7,"1,5",a', "row 5.*decimal mark"),
        (CLEAN_TABLE + "7,4,000.5,a", "row 5 has 4 cells"),
        ("k x y z\n" + "a 1 2 3\nb 4 5 6\na 7 8 \n", "row 4 has 3 cells"),
        (CLEAN_TABLE + "7;8;a", "row 5 has 1 cell "),
        (CLEAN_TABLE + '7,8,"a\n1,2,b\n3,4,"a"', "row 5 opens a quote"),
        ('x,y,z\n1,"1,234",a\n2,"2,500",b\n', "row 2.*thousands"),
        ("x;y;z\n1;1.234;a\n2;987;b\n", "row 2.*thousands"),
        ("x,y,z\n1.5,3,630.1,a\n2.5,4,213.7,b\n", "names 3 columns"),
        ("x,y,z\n1.5,2.5,a\n3.5,4.5,a\n", "only one class"),
        ("x,y,z\n1.5,2.5,0.1\n3.5,4.5,0.2\n", "no column looks like a label"),
        ("x,y,label\n1,2,\n3,4,\n", "no classes"),
        ("x,label\n1,a\n3,b\n", "two columns of numbers"),
        (
            "x,y,label\n" + "".join(f"{index},1,c{index}\n" for index in range(11)),
            "more than 10 classes",
        ),
    ],
)
def test_invalid_table_raises_single_line_error_with_cause(text, message):
    with pytest.raises(InputError, match=message) as error:
        load_data(text)
    assert "\n" not in str(error.value)


def test_class_named_like_label_column_is_not_header():
    assert len(load_data("1,2,target\n3,4,other\n5,6,target")) == 3
    assert len(load_data("1.5,2,target\n3,4,other\n5,6,other")) == 3


def test_outcome_column_is_label_at_any_position():
    data = load_data("Survived,Age,Fare,Port\n0,22,7.25,S\n1,38,71.3,C\n1,26,7.9,S\n0,35,8.1,Q")
    assert data.feature_names == ("Age", "Fare")
    assert data.labels.tolist() == [0, 1, 1, 0]


def test_feature_names_come_from_header_not_title_or_units():
    variants = ("units", "units of none", "units and a dash", "ruled header", "R row names")
    for text in ("Birds, by mass\n" + CLEAN_TABLE, *map(TABLE_VARIANTS.get, variants)):
        assert load_data(text).feature_names == ("x", "y")


def test_adjacent_column_disambiguates_decimal_separator():
    assert load_data("1,5;1.234;a\n2,5;987;b").points[:, 1].tolist() == [1234, 987]
    assert load_data("1,5;1,234;a\n2,5;987;b").points[:, 1].tolist() == [1.234, 987]
    assert load_data('1.5,"1,234",a\n2.5,987,b').points[:, 1].tolist() == [1234, 987]


def test_labels_are_normalized_and_numeric_labels_sort_numerically():
    data = load_data("1,2,Crème\n3,4,CRE\u0300ME \n5,6,Crème\n7,8,brie")
    assert data.class_names == ("brie", "Crème")
    assert data.labels.tolist() == [1, 1, 1, 0]
    data = load_data("x,y,label\n1,2,10\n3,4,+2.0\n5,6,2\n7,8,−1")
    assert data.class_names == ("-1", "2", "10")
    assert data.labels.tolist() == [2, 1, 1, 0]


def test_options_select_columns_and_positive_class():
    text = "Bill Length,b,c,sex,class\n1,2,3,f,0\n4,5,6,m,1\n"
    assert load_data(text).class_names == ("0", "1")
    data = load_data(text, columns=["3", " billlength"], label="SEX", positive="F")
    assert data.points.tolist() == [[3, 1], [6, 4]]
    assert data.feature_names == ("c", "Bill Length")
    assert data.class_names == ("m", "f")
    assert data.labels.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": ["x", "w"]}, '"x", "y", "kind"'),
        ({"columns": ["x"]}, "two columns"),
        ({"columns": ["x", "1"]}, "different"),
        ({"label": "0"}, "no column"),
        ({"positive": "c"}, '"a", "b"'),
    ],
)
def test_invalid_option_is_rejected(options, message):
    with pytest.raises(InputError, match=message):
        load_data(CLEAN_TABLE, **options)


@pytest.mark.parametrize(
    "line", ["", ",,", "A note,,", "A note", "#1,2,a", "x,y,kind", '1,2,"a\n"', '1, 2, "b"', "1,,a"]
)
# The first row count puts `line` at a chunk boundary, and the second inside a chunk.
@pytest.mark.parametrize("preceding_row_count", [delimited.CHUNK_CHARACTERS // 8 * 3, 30_000])
def test_line_is_parsed_identically_in_long_and_short_tables(line, preceding_row_count):
    def build_table(row_count):
        return "x,y,kind\n" + "1.5,2,a\n" * row_count + line + "\n" + "3,4.5,b\n" * row_count

    short_data = load_data(build_table(3))
    long_data = load_data(build_table(preceding_row_count))
    assert len(long_data) - 2 * preceding_row_count == len(short_data) - 6
    assert long_data.skipped_row_count == short_data.skipped_row_count
    assert long_data.class_names == ("a", "b")
    row_number = build_table(preceding_row_count).count("\n") + 1
    with pytest.raises(InputError, match=f"row {row_number},"):
        load_data(build_table(preceding_row_count) + "1,oops,a")


@pytest.mark.parametrize("line_ending", ["\r\n", "\r", "\r\r\n"])
def test_long_table_row_numbers_are_correct_for_any_line_ending(line_ending):
    with pytest.raises(InputError, match="row 30001,"):
        load_data(("1.5,2,a\n3,4,b\n" * 15000 + "5,oops,a\n").replace("\n", line_ending))


def load_data_or_error(text):
    try:
        data = load_data(text)
    except InputError as error:
        return str(error)
    return data.points.tolist(), data.labels.tolist(), data.class_names, data.skipped_row_count


IRREGULAR_LINES = ["", "||", "A note", "End|of|data", "Total:|12|", "# 1|2|a", "#1|2|a", "x|y|kind"]
IRREGULAR_LINES += [
    "1||a",
    "|2|a",
    "1|2",
    "1|2|a|b",
    "1|2|a||",
    " 1 | 2 | a ",
    "1|oops|a",
    "NA|−2|b",
]
IRREGULAR_LINES += ['"1"|"2"|"a"', '1|2|"a|b"', '1|2|"a""b"', '1|2|a"b', '1|2|"a"b', '1|2|"a\nb"']
IRREGULAR_LINES += ['1|2|""', '1|2| "b"', '1|2|"b" ', '"1,5"|2|a', "1|2|é", "1|2|aaaa", "1|2|   a"]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(
    separator=st.sampled_from(",;\t "),
    line_ending=st.sampled_from(["\n", "\r\n", "|\n", "\n\n", "\r"]),
    irregular_rows=st.lists(
        st.tuples(st.integers(3, 24), st.sampled_from(IRREGULAR_LINES)), max_size=3
    ),
    chunk_size=st.sampled_from([1, 40, 10_000]),
)
def test_loadtxt_parser_matches_csv_parser(separator, line_ending, irregular_rows, chunk_size):
    lines = ["x|y|kind", *(f"{index}.5|-{index}|{'ab'[index % 2]}" for index in range(23))]
    for line_index, line in irregular_rows:
        lines.insert(line_index, line)
    text = "".join(line + line_ending for line in lines).replace("|", separator)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "CHUNK_CHARACTERS", chunk_size)
        actual = load_data_or_error(text)
        patch.setattr(delimited.TextBlock, "parse_with_loadtxt", lambda *_: None)
        assert actual == load_data_or_error(text)


@pytest.mark.parametrize("decimal_separator", ".,")
def test_near_midpoint_decimal_rounds_like_float(decimal_separator):
    rng = np.random.default_rng(0)
    cells = ["0.5"]
    with localcontext(prec=900):
        for lower_float in rng.normal(size=600) * 10.0 ** rng.integers(-320, 29, 600):
            midpoint = (Decimal(lower_float) + Decimal(np.nextafter(lower_float, np.inf))) / 2
            cells += [f"{midpoint:f}", f"{midpoint.next_plus():e}", f"{midpoint:.18e}"]
    data = load_data(
        "".join(f"1;{cell.replace('.', decimal_separator)};a\n" for cell in cells) + "1;0;b"
    )
    assert data.points[:-1, 1].tolist() == list(map(float, cells))


@pytest.mark.parametrize("separator", ",\t ")
def test_column_count_is_limited_to_max_columns(separator):
    def build_table(column_count):
        rows = [[f"{index}.5"] * (column_count - 1) + ["ab"[index % 2]] for index in range(3)]
        return "\n".join(map(separator.join, rows))

    assert load_data(build_table(MAX_COLUMNS)).points.tolist() == [
        [0.5, 0.5],
        [1.5, 1.5],
        [2.5, 2.5],
    ]
    with pytest.raises(InputError, match=r"row 1 has too many cells.*16,384 columns"):
        load_data(build_table(MAX_COLUMNS + 1))


def test_overlong_row_is_rejected():
    with pytest.raises(InputError, match="longer than"):
        load_data(CLEAN_TABLE + DATA_ROWS * 200 + "," * 2_000_000)


def test_non_table_files_are_rejected(tmp_path):
    (tmp_path / "picture").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    (tmp_path / "empty").touch()
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    expected_messages = {
        "absent": "cannot read",
        "": "directory",
        "picture": "text",
        "empty": "empty",
    }
    for name, expected_message in (expected_messages | {"huge": "200 MB"}).items():
        with pytest.raises(InputError, match=expected_message):
            read_table(tmp_path / name)


@pytest.mark.parametrize("pair_count", [MAX_POINTS // 2 + 1, 2 * MAX_POINTS])
def test_too_many_points_are_rejected(pair_count):
    with pytest.raises(InputError, match="1,000,000"):
        load_data("x,y,label\n" + "1,2,a\n3,4,b\n" * pair_count)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(
    seed=st.integers(0, 999),
    separator=st.sampled_from(",;\t "),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    line_ending=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    decimal_separator=st.sampled_from(".,"),
    classes=st.sampled_from([("0", "1"), ("Adélie", "Gentoo"), ("a, b", "c d", "e;f")]),
    layout=st.sets(st.sampled_from(["header", "title", "index", "first", "gaps", "trailing"])),
)
def test_points_round_trip_with_any_separator_encoding_and_layout(
    tmp_path_factory,
    seed,
    separator,
    encoding,
    line_ending,
    quoting,
    decimal_separator,
    classes,
    layout,
):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(12, 2)) * 10.0 ** rng.integers(-6, 7, size=2)
    labels = rng.permutation(np.arange(12) % len(classes))
    rows = [
        [str(value).replace(".", decimal_separator) for value in point] for point in points.tolist()
    ]
    rows = [[*row, classes[index]] for row, index in zip(rows, labels, strict=True)]
    if "header" in layout:
        rows.insert(0, ["größe", "mass", "bird"])
    if "first" in layout:
        rows = [[row[2], *row[:2]] for row in rows]
    if "index" in layout:
        rows = [["n" if "mass" in row else index, *row] for index, row in enumerate(rows)]
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=separator, lineterminator=line_ending, quoting=quoting)
    if "title" in layout:
        buffer.write(f"Birds that were measured in the spring of 2024{line_ending}")
    for row in rows:
        writer.writerow([*row, ""] if "trailing" in layout else row)
        if "gaps" in layout:
            buffer.write(line_ending)
    path = tmp_path_factory.getbasetemp() / "saved.csv"
    path.write_bytes(buffer.getvalue().encode(encoding))
    data = extract_dataset(read_table(path)).data
    assert data.points.tolist() == points.tolist()
    assert data.labels.tolist() == labels.tolist()
    assert data.class_names == classes
    assert data.skipped_row_count == 0


def test_empty_cells_in_long_table_skip_only_affected_rows():
    irregular_rows = {0: ",1,a", 1: "1,,b", 2: "1,2,", 3: ",,"}
    rows = [
        irregular_rows.get(index % 2000, f"{index},{-index},{'ab'[index % 2]}")
        for index in range(40_000)
    ]
    rows = [row for index, row in enumerate(rows) if row != ",," or index % 8000 == 3]
    data = extract_dataset(parse_table("\n".join(["x,y,label", *rows]))).data
    assert data.points.tolist() == [[index, -index] for index in range(40_000) if index % 2000 > 3]
    assert data.skipped_row_count == 60
