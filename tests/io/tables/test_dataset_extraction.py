"""Selection of data rows, features and labels, and the import notes that report it."""

import json
import locale

import pytest

from lossexplorer.cli import main
from lossexplorer.core.errors import InputError
from lossexplorer.io.tables.dataset_extraction import extract_dataset
from lossexplorer.io.tables.reader import parse_table, read_table

POINTS = [[index % 5 + 0.5, index * 7 % 12 + 0.25] for index in range(12)]


def format_rows(template="{x},{y},{kind}", classes=("ash", "oak")):
    return "".join(
        template.format(x=x, y=y, kind=classes[index % 2], k=index, n=index * 7919 % 1000) + "\n"
        for index, (x, y) in enumerate(POINTS)
    )


def load_data(text, **options):
    return extract_dataset(parse_table(text), **options).data


TABLE_WITH_ROW_NAMES = "name,x,y,kind\n" + format_rows("t{k},{x},{y},{kind}", "01")
# Each value is (table text, expected substrings of the import note, separated by ".*").
TABLES = {
    "counts": ("12,2,ash,oak\n" + format_rows(classes="01"), "row 1 was"),
    "counts of more features": (
        "12,3,ash,oak\n" + format_rows("{x},{y},{n},{kind}", "01"),
        "row 1 was",
    ),
    "numeric header": ("450,650,tissue\n" + format_rows(), ""),
    "numeric header and labels": ("450,650,tissue\n" + format_rows(classes="01"), ""),
    "wrapped header": ('"x\n(mm)","y\n(g)",kind\n' + format_rows(), ""),
    "total": (TABLE_WITH_ROW_NAMES + "Total,27,69,6\n", "row 14 was"),
    "total in the label": ("x,y,kind\n" + format_rows() + "27,69,TOTAL\n", "row 14 was"),
    "class total": (TABLE_WITH_ROW_NAMES + "Class total,1,2,6\n", "row 14 was"),
    "bare sums": ("x,y,kind\n" + format_rows(classes="01") + "27,69,6\n", "row 14 was"),
    "roll": ("Roll No,x,y,kind\n" + format_rows("{n},{x},{y},{kind}"), '"Roll No".*IDs'),
    "student": ("x,Student Number,y,kind\n" + format_rows("{x},{n},{y},{kind}"), "Number.*IDs"),
    "unnamed ids": (format_rows("842{n:03},{kind},{x},{y}"), "column 1 was.*IDs"),
    "constant": ("x0,x1,x2,y\n" + format_rows("1,{x},{y},{kind}", "01"), '"x0".*never changes'),
    "initial": (
        format_rows(classes=("no", "yes")).replace("yes", "Y", 1),
        '"yes", "Y" were taken as one',
    ),
    "statistics": (
        TABLE_WITH_ROW_NAMES + "\nMin,0,0,0\nAverage,2,5,0.5\nSD,1,3,0.5\n",
        "rows 15, 16, 17 were",
    ),
    "id": ("UserID,x,y,kind\n" + format_rows("{n},{x},{y},{kind}"), '"UserID" was skipped'),
    "date by name": ("visitDate,x,y,kind\n" + format_rows("46{n},{x},{y},{kind}"), "holds dates"),
    "date by value": (
        "seen,x,y,kind\n" + format_rows("2024011{kind},{x},{y},{kind}", "01"),
        "dates",
    ),
    "date beside a label": ("tree,x,y,seen\n" + format_rows("{kind},{x},{y},2024-01-05"), ""),
    "below a limit": ("dose,x,y,kind\n" + format_rows("<0.5,{x},{y},{kind}"), '"dose".*"<0.5"'),
    "full width": (format_rows().replace("2.5", "２．５"), ""),
    "trailing period": (format_rows().replace("oak", "oak.", 1), '"oak", "oak." were taken as one'),
    "signs": (format_rows(classes="-+"), ""),
    "genotypes": (format_rows(classes=("AA", "aa")), ""),
}


@pytest.mark.parametrize("name", TABLES)
def test_non_data_rows_and_columns_are_skipped_and_reported(name):
    text, expected_note = TABLES[name]
    data = load_data(text)
    assert data.points.tolist() == POINTS
    assert data.labels.tolist() == [0, 1] * 6
    assert data.skipped_row_count == 0
    assert len(data.import_notes) == bool(expected_note)
    assert all(part in "".join(data.import_notes) for part in expected_note.split(".*"))


def test_column_names_may_be_numeric_or_multiline():
    data = load_data(TABLES["numeric header"][0])
    assert data.feature_names == ("450", "650")
    assert data.label_column_name == "tissue"
    assert load_data(TABLES["wrapped header"][0]).feature_names == ("x (mm)", "y (g)")


def test_rows_resembling_header_or_total_are_data():
    assert len(load_data("3,4,elm\n" + format_rows())) == 13
    assert len(load_data(format_rows(classes=("high", "average")))) == 12
    assert len(load_data(TABLE_WITH_ROW_NAMES + "Max,1,2,0\n")) == 13


def test_date_column_is_fallback_feature():
    assert load_data("date,y,kind\n" + format_rows()).feature_names == ("date", "y")


def test_constant_column_is_fallback_feature():
    assert load_data("one,y,kind\n" + format_rows("1,{y},{kind}")).feature_names == ("one", "y")


def test_possible_class_abbreviation_is_reported():
    assert load_data(format_rows() + "1,2,O\n").import_notes == (
        '"O" and "oak" were kept as two classes',
    )


def test_automatic_choice_of_one_hot_column_is_reported():
    text = "u,v,a,b,c\n" + format_rows(classes=("1,0,0", "0,0,1")) + "1,2,0,1,0\n"
    assert load_data(text).import_notes[0].startswith('"a", "b", "c" each mark one class')
    assert not load_data(text, label="c").import_notes


def test_space_separated_header_requires_quotes_around_names_with_spaces():
    body = format_rows("{x}  {y}  {kind}")
    with pytest.raises(InputError, match="quote names that contain spaces"):
        load_data("leaf length  leaf width  class\n" + body)
    assert load_data('"leaf length"  "leaf width"  class\n' + body).points.tolist() == POINTS


def test_superscript_is_not_parsed_as_digit():
    with pytest.raises(InputError, match="10²"):
        load_data(format_rows() + "10²,1,ash")


@pytest.mark.parametrize("cell", ["1.234", "1,5"])
def test_single_cell_in_long_table_affects_decimal_separator(cell):
    text = "1;2;a\n" * 8000 + f"{cell};2;a\n" + "3;4;b\n" * 90_000
    if cell == "1,5":
        assert load_data(text).points[8000, 0] == 1.5
    else:
        with pytest.raises(InputError, match=r"row 8001.*thousands"):
            load_data(text)


def test_repeated_numeric_header_is_skipped():
    data = load_data(("450,650,tissue\n" + format_rows() * 200) * 12)
    assert len(data) == 12 * 200 * 12
    assert data.class_names == ("ash", "oak")


def test_fit_lists_ambiguous_label_columns_and_accepts_label_option(tmp_path, capsys):
    (tmp_path / "t").write_text("late,member,x,y\n" + format_rows("{kind},{kind}!,{x},{y}"))
    assert main(["fit", str(tmp_path / "t")]) == 2
    assert '"late", "member"; choose one (--label)' in capsys.readouterr().err
    assert main(["fit", str(tmp_path / "t"), "--label", "late", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["label"] == "late"


def test_fit_reports_fallback_encoding_and_accepts_encoding_option(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(locale, "getencoding", lambda: "UTF-8")
    (tmp_path / "t").write_bytes(format_rows(classes=("дуб", "ясень")).encode("cp1251"))
    assert main(["fit", str(tmp_path / "t")]) == 0
    stderr = capsys.readouterr().err
    assert "cp1252" in stderr
    assert "--encoding" in stderr
    assert main(["fit", str(tmp_path / "t"), "--encoding", "cp1251", "--json"]) == 0
    captured = capsys.readouterr()
    assert json.loads(captured.out)["classes"] == ["дуб", "ясень"]
    assert captured.err == ""
    for invalid_encoding in ("utf-8", "klingon", "rot13"):
        assert main(["fit", str(tmp_path / "t"), "--encoding", invalid_encoding]) == 2
        assert invalid_encoding in capsys.readouterr().err


def test_table_in_system_code_page_is_decoded(tmp_path, monkeypatch):
    monkeypatch.setattr(locale, "getencoding", lambda: "cp936")
    (tmp_path / "t").write_bytes(format_rows(classes=("杨树", "松树")).encode("gbk"))
    assert extract_dataset(read_table(tmp_path / "t")).data.class_names == ("杨树", "松树")


@pytest.mark.parametrize("row_count", [3, 4, 5])
def test_numeric_header_is_detected_with_few_rows(row_count):
    data = load_data(
        "450,650,tissue\n" + "".join(format_rows().splitlines(keepends=True)[:row_count])
    )
    assert data.points.tolist() == POINTS[:row_count]
    assert data.label_column_name == "tissue"


def test_trailing_period_is_stripped_from_class_name():
    assert load_data("1,2,pass\n2,1,fail.\n3,4,pass\n4,2,fail\n").class_names == ("fail", "pass")
