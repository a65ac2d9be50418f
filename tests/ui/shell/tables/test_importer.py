"""Opening, pasting and previewing tables in the window."""

import threading

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLabel, QMessageBox, QTableWidget

from lossexplorer.io.bundled_datasets import open_bundled_dataset
from lossexplorer.io.loading import TableOptions, open_source_or_defer_label
from lossexplorer.io.tables.delimited import TextBlock
from lossexplorer.ui.shell.tables.columns_dialog import ColumnsDialog
from lossexplorer.ui.shell.tables.importer import TableImporter
from lossexplorer.ui.widgets.progress import ProgressDialog

TABLE_CSV = "x,y,<b>z,class\n1.5,2,7.5,a\n3,4.5,8,b\n5,6,9,a\n"


@pytest.fixture
def importer(user):
    return user.window.findChild(TableImporter)


@pytest.fixture
def open_table_text(user, importer, tmp_path):
    def write_and_open_table(text):
        path = tmp_path / "table.csv"
        path.write_text(text)
        importer.open_file(path)
        user.wait_for_tasks()
        return path

    return write_and_open_table


def test_valid_table_opens_without_dialog_and_supports_undo(user, importer, open_table_text):
    initial_data = user.scene.data
    opened_paths = []
    importer.table_opened.connect(opened_paths.append)
    assert opened_paths == [open_table_text(TABLE_CSV)]
    assert user.scene.points.tolist() == [[1.5, 2], [3, 4.5], [5, 6]]
    assert not user.window.findChildren(ColumnsDialog) + user.window.findChildren(ProgressDialog)
    user.workspace.document.undo()
    assert user.scene.data is initial_data
    assert not importer.can_choose_columns()
    user.workspace.document.redo()
    assert importer.can_choose_columns()


def test_import_uses_settings_at_completion_time(user, importer, tmp_path):
    (tmp_path / "t").write_text(TABLE_CSV)
    importer.open_file(tmp_path / "t")
    user.workspace.document.update_settings("a penalty", l2=0.375)
    user.wait_for_tasks()
    assert user.scene.source == "t"
    assert user.scene.settings.l2 == 0.375


def test_preview_sets_columns_positive_class_and_standardization(user, importer, open_table_text):
    open_table_text(TABLE_CSV)
    importer.choose_columns()
    assert user.window.findChild(ColumnsDialog).findChild(QTableWidget).item(1, 1).text() == "4.5"
    for name, value in (("up", 2), ("across", 2), ("positive", "a")):
        user.select_option(name, value)
        user.wait_for_tasks()
    QTest.keyClick(user.find_widget("standardise"), Qt.Key.Key_Space)
    user.click_button("Use these columns")
    data = user.scene.data
    assert data.feature_names == ("<b>z", "x")
    assert data.class_names == ("b", "a")
    assert data.points.tolist() == [[7.5, 1.5], [8, 3], [9, 5]]
    assert not user.scene.is_standardized


def test_invalid_default_column_opens_preview(user, open_table_text):
    initial_scene = user.scene
    open_table_text(TABLE_CSV.replace("4.5", "oops"))
    assert (
        'Row 3, column "y"'
        in user.window.findChild(ColumnsDialog).findChild(QLabel, "problem").text()
    )
    assert user.scene is initial_scene
    assert not user.find_button("Use these columns").isEnabled()
    user.select_option("up", 2)
    user.wait_for_tasks()
    user.click_button("Use these columns")
    assert user.scene.data.feature_names == ("x", "<b>z")


def test_empty_file_shows_error_and_keeps_scene(user, open_table_text):
    initial_scene = user.scene
    open_table_text("")
    assert "table.csv: the table is empty" in user.window.findChild(QMessageBox).text()
    assert user.scene is initial_scene


def test_pasted_cells_mark_scene_as_edited(user, importer):
    QApplication.clipboard().setText("1,5\t2\ta\r\n3\t4,25\tb\r\n")
    importer.paste_cells()
    user.wait_for_tasks()
    assert user.scene.points.tolist() == [[1.5, 2], [3, 4.25]]
    assert user.scene.is_edited


def test_bundled_dataset_supports_column_selection(user, importer):
    user.workspace.document.apply_edit("an example", open_bundled_dataset("penguins", user.scene))
    importer.choose_columns()
    user.wait_for_tasks()
    user.select_option("label", 6)
    user.wait_for_tasks()
    user.click_button("Use these columns")
    assert user.scene.data.class_names == ("female", "male")


def test_cancel_stops_parsing(user, importer, tmp_path, monkeypatch, qtbot):
    resume_event = threading.Event()
    blocks = []
    original_parse = TextBlock.parse_with_loadtxt

    def parse_after_resume(*arguments):
        blocks.append(arguments)
        resume_event.wait(10)
        return original_parse(*arguments)

    monkeypatch.setattr(TextBlock, "parse_with_loadtxt", parse_after_resume)
    (tmp_path / "long").write_text("1.5,2,a\n3,4.5,b\n" * 100_000)
    initial_scene = user.scene
    importer.open_file(tmp_path / "long")
    qtbot.waitUntil(lambda: bool(blocks and user.window.findChild(ProgressDialog)))
    user.click_button("Cancel")
    resume_event.set()
    user.wait_for_tasks()
    assert user.scene is initial_scene
    assert 0 < len(blocks) < 5  # The file contains many more blocks.


def test_ambiguous_label_column_opens_preview(user, open_table_text):
    initial_scene = user.scene
    open_table_text("late,member,x,y\nno,a,1.5,2.5\nyes,a,3.5,4.5\nno,b,5.5,6.5\n")
    message = user.window.findChild(ColumnsDialog).findChild(QLabel, "problem").text()
    assert message == 'The label could be any of "late", "member"; choose one.'
    assert user.scene is initial_scene
    user.select_option("label", 1)
    user.wait_for_tasks()
    user.click_button("Use these columns")
    assert user.scene.data.label_column_name == "member"
    assert user.scene.data.labels.tolist() == [0, 0, 1]


def test_import_warning_is_shown_as_notice(user, open_table_text):
    open_table_text(TABLE_CSV + "7,8,9,B\n")
    notice_label = user.window.findChild(QLabel, "notice")
    assert notice_label.isVisible()
    assert notice_label.text() == '"b", "B" were taken as one class.'
    open_table_text(TABLE_CSV)
    assert not notice_label.isVisible()


def test_preview_reloads_with_selected_encoding_and_header(user, importer, tmp_path):
    (tmp_path / "t").write_bytes("1,2,種\n3,4,あ\n5,6,＝\n7,8,あ\n".encode("cp932"))
    importer.open_file(tmp_path / "t")
    user.wait_for_tasks()
    if not user.window.findChild(ColumnsDialog):  # cp932 is the system code page.
        importer.choose_columns()
    for name, value in (("encoding", "cp932"), ("header", 1)):
        user.select_option(name, value)
        user.wait_for_tasks()
    user.click_button("Use these columns")
    data = user.scene.data
    assert data.feature_names == ("1", "2")
    assert data.label_column_name == "種"
    assert data.class_names == ("＝", "あ")
    assert data.points.tolist() == [[3, 4], [5, 6], [7, 8]]


def test_cli_table_preview_uses_requested_encoding(user, importer, tmp_path):
    text = "вид,пол,x,y\nдуб,м,1.5,2.5\nель,м,3.5,4.5\nдуб,ж,5.5,6.5\n"
    (tmp_path / "t").write_bytes(text.encode("koi8-r"))
    importer.resume_cli_import(
        open_source_or_defer_label(str(tmp_path / "t"), user.scene, TableOptions(encoding="koi8-r"))
    )
    user.wait_for_tasks()
    assert user.find_widget("encoding").currentText() == "koi8-r"
    user.click_button("Use these columns")
    assert user.scene.data.label_column_name == "вид"
    assert user.scene.data.class_names == ("дуб", "ель")
