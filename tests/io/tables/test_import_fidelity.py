"""Every data row and column is read unchanged, or is counted and reported."""

import pytest

from lossexplorer.core.errors import InputError
from lossexplorer.io.tables import libsvm
from lossexplorer.io.tables.dataset_extraction import extract_dataset
from lossexplorer.io.tables.reader import parse_table, read_table

POINTS = [[index % 5 + 0.5, index * 7 % 12 + 0.25] for index in range(12)]
LABELS = [0, 1] * 6


def format_rows(template="{x},{y},{label}", classes=("ash", "oak")):
    return "".join(
        template.format(x=x, y=y, label=classes[index % 2], id=index + 1, z=index * 5 % 7) + "\n"
        for index, (x, y) in enumerate(POINTS)
    )


def load_data(text, **options):
    return extract_dataset(parse_table(text), **options).data


def assert_complete(data):
    assert data.points.tolist() == POINTS
    assert data.labels.tolist() == LABELS
    assert data.skipped_row_count == 0


@pytest.mark.parametrize("separator", [",", "\t", " "])
@pytest.mark.parametrize("header", ["id,x,y,kind\n", "n,x,y,kind\n", ""])
@pytest.mark.parametrize("row_id", [1, 5, 12])
def test_row_with_hash_id_is_read_and_reported(separator, header, row_id):
    rows = format_rows("{id},{x},{y},{label}").splitlines(keepends=True)
    rows[row_id - 1] = "#" + rows[row_id - 1]
    data = load_data((header + "".join(rows)).replace(",", separator))
    assert_complete(data)
    assert f'row {row_id + bool(header)} starts with "#" and was read as data' in data.import_notes


@pytest.mark.parametrize(
    "text",
    [
        "id,x,y,kind,,\n" + format_rows("#{id},{x},{y},{label},,"),
        "id,x,y,kind,note\n" + format_rows("#{id},{x},{y},{label}").replace("oak", "oak,tall"),
        "Survey, 2024\nid,x,y,kind\n" + format_rows("#{id},{x},{y},{label}"),
        "id,x,y,kind\n" + format_rows("#{id},{x},{y},{label}") + "id,x,y,kind\n",
    ],
    ids=["trailing separators", "short rows", "title", "repeated header"],
)
def test_table_of_hash_ids_keeps_every_row(text):
    assert_complete(load_data(text))


@pytest.mark.parametrize("cell", ["#SPILL!", "#CALC!", "#WERT!", "#¡REF!", "#####", "#NV"])
@pytest.mark.parametrize("template", ["{},1,ash\n", "1,{},ash\n", "1,2,{}\n"])
def test_spreadsheet_error_is_counted_as_missing(cell, template):
    data = load_data("x,y,kind\n" + template.format(cell) + format_rows())
    assert data.points.tolist() == POINTS
    assert data.class_names == ("ash", "oak")
    assert data.skipped_row_count == 1


@pytest.mark.parametrize(
    "text",
    [
        "x,y,kind\n#7,8,ash\n" + format_rows(),
        "label,x,y\n#1,7,8\n" + format_rows("{label},{x},{y}", "01"),
    ],
)
def test_commented_out_row_is_counted_and_reported(text):
    data = load_data(text)
    assert data.points.tolist() == POINTS
    assert data.labels.tolist() == LABELS
    assert data.skipped_row_count == 1
    assert data.import_notes == ('row 2 starts with "#" and was skipped',)


def test_comment_is_reported_only_if_it_resembles_data():
    data = load_data("# 7,8,ash\nx,y,kind\n# a note\n#####\n# 7,8,ash\n" + format_rows())
    assert_complete(data)
    assert data.import_notes == ("rows 1, 5 were skipped, because they are not points",)


def test_title_above_headerless_space_separated_rows_is_reported():
    data = load_data("Trees that were measured in May 2024\n" + format_rows("{x} {y} {label}"))
    assert_complete(data)
    assert data.import_notes == ("row 1 was skipped, because it is not a point",)


@pytest.mark.parametrize("separator", [",", " "])
def test_comments_that_resemble_spreadsheet_errors_are_not_data(separator):
    text = "### x,y,kind\n#why?\n### part 2 of the survey\n" + format_rows()
    data = load_data(text.replace(",", separator))
    assert_complete(data)
    assert data.feature_names == ("x", "y")


def test_export_keeps_class_named_na():
    header = "x,y,class,score,margin,loss,set\n"
    data = load_data(header + format_rows("{x},{y},{label},,,,train", ("EU", "NA")))
    assert_complete(data)


def test_libsvm_features_past_limit_are_reported(monkeypatch):
    monkeypatch.setattr(libsvm, "MAX_FEATURES", 2)
    text = format_rows("{label} 1:{x} 2:{y} 1{id}:1", ("-1", "+1"))
    assert "first 2 of 14 features" in load_data(text).import_notes[0]
    with pytest.raises(InputError, match="first 2 of 14 features"):
        load_data(text, columns=["1", "15"])


def test_skipped_columns_past_note_limit_are_counted():
    names = "".join(f"c{index}," for index in range(9))
    data = load_data(f"{names}x,y,kind\n" + format_rows("1," * 9 + "{x},{y},{label}"))
    assert data.import_notes[-1] == "4 more columns were skipped"


@pytest.mark.parametrize(
    "classes", [("'-1'", "'1'"), ("'-1'", "'+1'"), ("-1", "'1'"), ("'-1", "'1"), ("‘-1’", "‘1’")]
)
def test_quoted_numeric_labels_sort_as_numbers(classes):
    text = "'x','-y','kind'\n" + format_rows(classes=classes)
    data = load_data(text)
    assert_complete(data)
    assert data.class_names == ("-1", "1")
    assert data.feature_names == ("x", "-y")
    assert load_data(text, positive=classes[0]).class_names == ("1", "-1")


ARFF_HEADER_TEMPLATE = (
    "@relation r\n@attribute x real\n@attribute y real\n@attribute class {{{}}}\n@data\n"
)


@pytest.mark.parametrize("classes", [("EU", "NA"), ("missing", "null")])
def test_declared_arff_class_is_not_missing(classes):
    text = ARFF_HEADER_TEMPLATE.format(",".join(classes)) + format_rows(classes=classes) + "1,2,?\n"
    data = load_data(text)
    assert data.class_names == classes
    assert data.labels.tolist() == LABELS
    assert data.skipped_row_count == 1
    assert load_data(text, positive=classes[0]).class_names == classes[::-1]


@pytest.mark.parametrize("row", ["<null>,<null>,<null>", "'','',''"])
def test_arff_row_with_no_values_is_counted(row):
    assert (
        load_data(ARFF_HEADER_TEMPLATE.format("ash,oak") + format_rows() + row).skipped_row_count
        == 1
    )


def test_arff_values_on_data_line_are_rejected():
    with pytest.raises(InputError, match="after @data"):
        load_data(ARFF_HEADER_TEMPLATE.format("ash,oak").rstrip() + " 1,2,ash\n" + format_rows())


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "header",
    [
        "iC#z,cD#tree,C#x,C#y,D#site",
        "m#z,c#tree,x,y,site",
        "z,tree,x,y,site\nmC,cD,C,C,D",
        "z,tree,x,y,site\nignore,class,,,",
        "z,tree,x,y,site\n,,,,\nmeta,class,,,",
        "z,tree,x,y,site\n\nmeta,class",
    ],
)
def test_orange_header_gives_names_and_roles(tmp_path, header, encoding, separator):
    text = f"{header}\n" + format_rows("{z}.5,{label},{x},{y},{z}")
    path = tmp_path / "trees.tab"
    path.write_text(text.replace(",", separator), encoding)
    data = extract_dataset(read_table(path)).data
    assert_complete(data)
    assert data.feature_names == ("x", "y")
    assert data.label_column_name == "tree"
    assert data.import_notes == ()


def test_orange_type_row_without_flags_is_not_data():
    data = load_data("x,y,kind\nc,c,d\n" + format_rows())
    assert_complete(data)
    assert data.feature_names == ("x", "y")
    assert data.import_notes == ()


def test_declared_orange_class_is_not_missing():
    text = "x,y,kind\nc,c,EU NA\n,,class\n" + format_rows(classes=("EU", "NA"))
    assert load_data(text).class_names == ("EU", "NA")


@pytest.mark.parametrize("header", ["x,y,kind\nm,m,", "x,y,kind\nmS,C,", "C#,C# score,kind"])
def test_units_and_hash_names_are_not_an_orange_header(header):
    data = load_data(f"{header}\n" + format_rows())
    assert_complete(data)
    assert list(data.feature_names) == header.split(",")[:2]


def load_first_column(cells, separator=","):
    rows = [f'"{cell}"|{index * 3 % 4}|{"ab"[index % 2]}' for index, cell in enumerate(cells)]
    return load_data("\n".join(["amount|y|kind", *rows]).replace("|", separator))


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["$67,349 ", "$0 ", "$1,200"], ",", [67349, 0, 1200]),
        (["-$5.50", "$-2", "($1,234.50)", " $ (7.00)", " $ -  "], ",", [-5.5, -2, -1234.5, -7, 0]),
        (["£3.499", "£12", "7"], "\t", [3.499, 12, 7]),
        (["1.234,50 €", "-3,25\xa0€", "12 €"], ";", [1234.5, -3.25, 12]),
        (["R$ 5,50", "R$ 1.200,00"], ";", [5.5, 1200]),
        (["₹1,20,000", "₹950"], ",", [120000, 950]),
        (["45%", "-2.5 %", "0", "NA"], ",", [45, -2.5, 0]),
        (["12,5%", "3%"], ";", [12.5, 3]),
    ],
)
def test_currency_and_percentage_columns_are_numbers(cells, separator, expected):
    data = load_first_column(cells, separator)
    assert data.points[:, 0].tolist() == expected
    assert data.import_notes[0].startswith('column "amount" was read as numbers in')


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["$5", "$6", "€7"], "row 4.*different unit"),
        (["5%", "6%", "0.07"], 'row 4.*has no "%"'),
        (["1,789 €", "1,659 €"], "row 2.*thousands separator"),
    ],
)
def test_ambiguous_amount_is_rejected(cells, message):
    with pytest.raises(InputError, match=message):
        load_first_column(cells)


@pytest.mark.parametrize(
    ("file_name", "header", "expected_columns"),
    [
        ("units.tab", "height,width,kind\ncm,cm,\n", ("height", "width")),
        ("title.csv", "Survey,,\n,,\nweight,m,class\n", ("weight", "m")),
        ("title.csv", "Survey,,\ntime,n,c\n", ("time", "n")),
        ("names.csv", "S#1,S#2,kind\n", ("S#1", "S#2")),
    ],
)
def test_ordinary_header_is_not_parsed_as_orange(tmp_path, file_name, header, expected_columns):
    path = tmp_path / file_name
    separator = "\t" if path.suffix == ".tab" else ","
    path.write_text((header + format_rows()).replace(",", separator))
    data = extract_dataset(read_table(path)).data
    assert data.points.tolist() == POINTS
    assert data.labels.tolist() == LABELS
    assert data.feature_names == expected_columns


def test_hash_row_with_invalid_numbers_is_rejected():
    text = "id,x,y,kind\n" + format_rows("#{id},{x},{y},{label}") + "#13,<0.1,<0.2,oak\n"
    with pytest.raises(InputError, match=r"row 14.*not a plain number"):
        load_data(text)


def test_row_of_one_spreadsheet_error_is_reported():
    data = load_data("x,y,kind\n" + format_rows() + "#SPILL!\n" + format_rows())
    assert any("14" in note for note in data.import_notes)


@pytest.mark.parametrize("amount", ["USD 6{z}", "$6.{z}K"])
def test_column_of_unparsed_amounts_is_reported(amount):
    data = load_data("pay,x,y,kind\n" + format_rows(amount + ",{x},{y},{label}"))
    assert any("pay" in note for note in data.import_notes)
