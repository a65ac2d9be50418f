"""Authoring, answering and grading an assignment in the window."""

import csv

import numpy as np
import pytest
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QInputDialog, QLabel, QMessageBox

from lossexplorer.io.bundled_resources import EXAMPLE_ASSIGNMENT_NAME
from lossexplorer.io.lesson_file import save_lesson
from lossexplorer.io.loading import open_lesson, open_lossx_file
from lossexplorer.lessons.homework import make_student_copy
from lossexplorer.ui.lessons.lesson_panel import SCENE_MISMATCH_MESSAGE
from lossexplorer.ui.shell.recovery import RecoveryFile, RecoveryManager
from tests.support.pixels import get_plain_text, image_to_array


def replace_text(user, name, text):
    user.find_widget(name).selectAll()
    QTest.keyClicks(user.find_widget(name), text)


def select_quantity(user, field, *titles):
    """Select the nested menu items `titles` in the quantity menu next to `field`."""
    container = user.find_widget(field).parent()
    menu = next(child.menu() for child in container.children() if hasattr(child, "menu"))
    for title in titles:
        menu.aboutToShow.emit()
        (entry,) = [action for action in menu.actions() if action.text().split(":")[0] == title]
        menu = entry.menu()
    entry.trigger()


def start_homework(user, path, name):
    user.window.file_commands.open_file(path)
    user.run_until_idle()
    (dialog,) = [dialog for dialog in user.window.findChildren(QInputDialog) if dialog.isVisible()]
    dialog.setTextValue(name)
    dialog.accept()
    user.window.activateWindow()
    user.run_until_idle()


def test_assignment_is_authored_submitted_and_graded(user, tmp_path):
    user.trigger_action("Make your own")
    replace_text(user, "lessonTitle", "Week 3")
    user.click_button("Hold boundary")
    user.rotate_boundary((-3.5, -2))
    user.click_button("Capture the scene")
    user.select_option("questionKind", "task")
    select_quantity(user, "upper_bound", "The run", "errors", "After training")
    user.type_into("tolerance", "5")
    user.click_button("New step")
    user.find_widget("show tabs").click()
    user.find_button("Select a point").click()
    user.click(user.scene.points[7])
    user.select_option("questionKind", "numeric")
    select_quantity(user, "correct_answer", "The selected point", "m", "On screen")
    user.click_button("New step")
    user.select_option("questionKind", "multiple_choice")
    for letter, text in zip("AB", ("Yes", "No"), strict=True):
        replace_text(user, f"choice{letter}", text)
    user.find_button("B").click()
    replace_text(user, "answer", "A secret")
    user.run_until_idle()
    user.press_keys("Ctrl+S")
    lesson_path = tmp_path / "week3.lossx"
    user.submit_file_dialog(lesson_path)
    user.trigger_action("Export a student copy…")
    student_copy_path = tmp_path / "copy.lossx"
    user.submit_file_dialog(student_copy_path)
    user.click_button("OK")
    assert "secret" not in student_copy_path.read_text("utf-8")
    assert not user.workspace.unsaved_changes.get_unsaved_scenes()

    submission_directory = tmp_path / "in"
    submission_directory.mkdir()
    points = []
    for name, answers_correctly in (("=Ada", True), ("007", False)):
        start_homework(user, student_copy_path, name)
        points.append(user.scene.points)
        if answers_correctly:
            user.rotate_boundary((3, -3), (-3, 3))
        user.click_button("Next")
        user.run_until_idle()
        assert list(user.get_card_rects()) == ["data", "margins"]
        margin = user.frame.evaluation.margins[user.workspace.view_state.highlighted_index]
        user.type_into("numberAnswer", f"{margin + (not answers_correctly):.3g}")
        assert get_plain_text(user.window.side_panels.lesson_panel.answer_label) == ""
        user.click_button("Next")
        user.run_until_idle()
        user.find_widget("choice1").click()
        user.click_button("Hand in…")
        user.submit_file_dialog(submission_directory / f"{len(points)}.lossx")
        user.click_button("OK")
    assert not np.isin(points[0], points[1]).any()

    (submission_directory / "torn.lossx").write_bytes(student_copy_path.read_bytes()[:500])
    user.trigger_action("Grade homework…")
    user.click_button("Your lesson…")
    user.submit_file_dialog(lesson_path)
    user.click_button("Submissions…")
    user.submit_file_dialog(submission_directory)
    assert (
        "torn.lossx: the file is damaged" in user.find_widget("grading").details_view.toPlainText()
    )
    user.click_button("Save the grades…")
    grades_path = tmp_path / "marks.csv"
    user.submit_file_dialog(grades_path)
    assert [row[:6] for row in csv.reader(grades_path.read_text("utf-8-sig").splitlines())] == [
        ["student", "step 1", "step 2", "step 3", "total", "out of"],
        ["'007", "", "0", "1", "1", "3"],
        ["'=Ada", "1", "1", "1", "3", "3"],
    ]


@pytest.mark.parametrize("simulate_crash", [False, True])
def test_homework_resumes_after_close_or_crash(user, open_app, tmp_path, simulate_crash):
    recovery = RecoveryManager(user.window, user.workspace, tmp_path / "recovery")
    student_copy_path = tmp_path / "copy.lossx"
    save_lesson(student_copy_path, make_student_copy(open_lesson(EXAMPLE_ASSIGNMENT_NAME)))
    start_homework(user, student_copy_path, "Ada")
    user.rotate_boundary((3, -3), (-3, 3))
    points = user.scene.points
    theta = user.frame.theta
    recovery.sync_recovery_files()
    user.run_until_idle()
    if simulate_crash:
        (recovery_path,) = (tmp_path / "recovery").glob("*.lossx")
        path = tmp_path / "mine.lossx"
        path.write_bytes(recovery_path.read_bytes())
        assert (
            RecoveryFile(recovery_path).read_display_name()
            == user.workspace.homework_draft.title
            != ""
        )
    else:
        assert not user.window.close()
        assert "Save your homework?" in user.window.findChild(QMessageBox).text()
        user.click_button("Save")
        path = tmp_path / "mine.lossx"
        user.submit_file_dialog(path)
        assert not user.window.isVisible()
    second_user = open_app()
    second_user.window.file_commands.open_file(path)
    second_user.run_until_idle()
    assert second_user.window.lesson_player.step_index == 1
    second_user.click_button("Back")
    second_user.run_until_idle()
    assert np.array_equal(second_user.scene.points, points)
    assert np.array_equal(second_user.frame.theta, theta)
    assert not second_user.workspace.homework_draft.is_modified


def test_dataset_change_and_training_preserve_question_and_response(user, tmp_path):
    student_copy_path = tmp_path / "copy.lossx"
    save_lesson(student_copy_path, make_student_copy(open_lesson(EXAMPLE_ASSIGNMENT_NAME)))
    start_homework(user, student_copy_path, "Ada")
    user.rotate_boundary((3, -3))
    response = user.workspace.homework_draft.steps[0].response
    panel = user.window.side_panels.lesson_panel
    user.select_option("dataset", "separable")
    user.click_button("Next")
    user.run_until_idle()
    assert user.workspace.homework_draft.steps[0].response is response
    text = get_plain_text(panel.text_label)
    (mismatch_label,) = [
        label for label in panel.findChildren(QLabel) if label.text() == SCENE_MISMATCH_MESSAGE
    ]
    assert not mismatch_label.isVisible()
    user.click_button("Play")
    user.run_until_idle()
    assert get_plain_text(panel.text_label) == text
    assert mismatch_label.isVisible()
    assert not user.window.window_actions.tabs["step"].isVisible()
    user.window.lesson_player.go_to_step(4)  # Automatic training is not a response.
    user.run_until_idle()
    assert user.workspace.homework_draft.steps[4].response is None


def test_editor_keeps_plots_visible_and_reports_errors(user):
    user.window.resize(1024, 768)
    user.trigger_action("Make your own")
    user.click_button("controls")
    user.click_button("Capture the scene")
    replace_text(user, "text", r"{erors at end} and $\frac{1$")
    user.run_until_idle()
    editor = user.window.side_panels.lesson_editor
    assert "Did you mean {errors at end}?" in editor.step_form.error_label.text()
    assert "cannot be typeset" in editor.step_form.error_label.text()
    assert user.window.size().toTuple() == (1024, 768)
    editor_right = editor.mapTo(user.window, editor.rect().topRight()).x()
    assert [card_rect.left() > editor_right for card_rect in user.get_card_rects().values()] == [
        True
    ] * 3
    user.trigger_action("Export a student copy…")
    assert "Step 1: {erors at end}" in user.window.findChild(QMessageBox).text()


def test_lesson_text_renders_markup_and_escapes_html(user, tmp_path):
    image_path = tmp_path / "x.png"
    user.canvas.grab().save(str(image_path))
    user.trigger_action("Make your own")
    user.click_button("Capture the scene")
    replace_text(user, "text", f'<img src="{image_path}"> **{{errors}}** {{open}}')
    replace_text(user, "question", r"$\sum_{i=1}^n m_i$")
    user.click_button("Try it")
    user.run_until_idle()
    panel = user.window.side_panels.lesson_panel
    assert (
        get_plain_text(panel.text_label)
        == f'<img src="{image_path}"> {user.frame.evaluation.error_count} {{open}}'
    )
    text_mask = image_to_array(panel.question_label.grab().toImage()).max(axis=2) < 110
    assert get_plain_text(panel.question_label) == "\ufffc"  # A single inline image.
    assert np.ptp(text_mask.nonzero()[0]) > 25


def test_bundled_lesson_round_trips_through_editor(user, tmp_path):
    user.trigger_action("Edit the example assignment")
    for step_index in range(5):
        user.select_option("lessonSteps", step_index)
        if step_index == 2:
            assert user.find_button("C").isChecked()
    assert not user.workspace.lesson_draft.is_modified
    user.click_button("Save")
    path = tmp_path / "mine.lossx"
    user.submit_file_dialog(path)
    for actual_step, expected_step in zip(
        open_lossx_file(path).lesson.steps, open_lesson(EXAMPLE_ASSIGNMENT_NAME).steps, strict=True
    ):
        for name in (
            "texts",
            "gradable_question",
            "highlighted_index",
            "concealed_elements",
            "view_options",
        ):
            assert getattr(actual_step, name) == getattr(expected_step, name)
