"""Exports and grade files overwrite only earlier output of the same type."""

import codecs
from copy import replace

import pytest

import lossexplorer
from lossexplorer.cli import main
from lossexplorer.io.bundled_resources import EXAMPLE_ASSIGNMENT_NAME
from lossexplorer.io.lesson_file import save_lesson
from lossexplorer.io.loading import open_lesson
from lossexplorer.lessons.homework import make_student_copy

SUFFIXES = [".png", ".svg", ".pdf", ".gif", ".html"]


def run_render(source, output_path):
    return main(["render", str(source), "--steps", "2", "-o", str(output_path)])


def test_render_does_not_overwrite_its_input(tmp_path, capsys):
    table = tmp_path / "table.html"
    contents = b"a,b,class\n1,2,x\n3,5,y\n4,4,y\n"
    table.write_bytes(contents)
    assert run_render(table, tmp_path / ".." / tmp_path.name / table.name) == 2
    assert "table.html is the input file" in capsys.readouterr().err
    assert table.read_bytes() == contents


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_render_overwrites_only_an_earlier_export(suffix, tmp_path, capsys):
    path = tmp_path / f"output{suffix}"
    assert run_render("overlap", path) == 0
    assert run_render("overlap", path) == 0
    document_with_embedded_export = b"thesis " * 1000 + path.read_bytes()
    path.write_bytes(document_with_embedded_export)
    assert run_render("overlap", path) == 2
    assert "is not a Loss Explorer export" in capsys.readouterr().err
    assert path.read_bytes() == document_with_embedded_export


def test_figure_save_overwrites_only_an_earlier_export(tmp_path):
    figure = lossexplorer.fit("overlap", steps=2).figure("data")
    path = tmp_path / "figure.png"
    figure.save(path)
    figure.save(path)
    path.write_bytes(b"not an image")
    with pytest.raises(lossexplorer.InputError, match="is not a Loss Explorer export"):
        figure.save(path)
    assert path.read_bytes() == b"not an image"


@pytest.mark.parametrize(
    "edit",
    [
        lambda _: codecs.BOM_UTF8 + b"student,midterm,final\r\nAda,71,80\r\n",
        lambda grades_csv: grades_csv.replace(b"remarks", b"remarks,exam"),
        lambda grades_csv: grades_csv.replace(b"Ada,,", b"Ada,0.5,"),
        lambda grades_csv: grades_csv.replace(b",0,5,", b",3,5,"),
        lambda grades_csv: grades_csv.removesuffix(b"\r\n") + b"extension granted\r\n",
        lambda grades_csv: grades_csv + b"Grace,1,1,1,1,1,5,5,,\r\n",
    ],
    ids=["gradebook", "column", "score", "total", "remark", "row"],
)
def test_grade_overwrites_only_unedited_grade_file(edit, tmp_path, capsys):
    submission = tmp_path / "ada.lossx"
    save_lesson(
        submission,
        replace(make_student_copy(open_lesson(EXAMPLE_ASSIGNMENT_NAME)), student_name="Ada"),
    )
    path = tmp_path / "marks.csv"
    arguments = ["grade", EXAMPLE_ASSIGNMENT_NAME, str(submission), "-o", str(path)]
    assert main(arguments) == 0
    assert main(arguments) == 0
    contents = edit(path.read_bytes())
    path.write_bytes(contents)
    assert main(arguments) == 2
    assert "marks.csv holds something else" in capsys.readouterr().err
    assert path.read_bytes() == contents
