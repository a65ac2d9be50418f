"""Stale dialogs, file limits, locks from other hosts and exports must not destroy work."""

from copy import replace

import numpy as np
import pytest
from PySide6.QtCore import QLockFile
from PySide6.QtWidgets import QDialog, QFileDialog, QInputDialog, QLabel, QMessageBox

from lossexplorer.core.errors import InputError
from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.io.bundled_resources import EXAMPLE_ASSIGNMENT_NAME
from lossexplorer.io.lesson_file import save_lesson
from lossexplorer.io.loading import open_lesson, open_lossx_file
from lossexplorer.io.scene_file import save_scene
from lossexplorer.lessons.homework import make_student_copy
from lossexplorer.lessons.lesson import MAX_FORMULAS, Lesson, LessonTask, Step
from lossexplorer.ui.shell.recovery import RecoveryManager

FOREIGN_LOCK = "4242\nlossexplorer\nlab-07\nother-machine-id\nother-boot-id\n"
PAUSED = ViewOptions(is_playing=False)


def find_dialogs(user, dialog_type=QMessageBox):
    return [dialog for dialog in user.window.findChildren(dialog_type) if dialog.isVisible()]


def get_message(user):
    (message_box,) = find_dialogs(user)
    return message_box.text()


def open_file(user, path):
    user.window.file_commands.open_file(path)
    user.run_until_idle()


def enter_name(user, name):
    (dialog,) = find_dialogs(user, QInputDialog)
    dialog.setTextValue(name)
    dialog.accept()
    user.run_until_idle()


def write_recovery_copies(user, recovery):
    recovery.sync_recovery_files()
    user.wait_for_tasks()


def make_answered_homework():
    lesson = make_student_copy(open_lesson(EXAMPLE_ASSIGNMENT_NAME))
    steps = list(lesson.steps)
    steps[2] = replace(steps[2], response=1.0)
    return replace(lesson, steps=tuple(steps), student_name="Ada")


def make_formula_steps(make_scene):
    scene = make_scene("five")
    return tuple(
        Step(scene.with_settings(loss=f"(m - {offset})^2"), PAUSED)
        for offset in range(1, MAX_FORMULAS + 1)
    )


@pytest.fixture
def recovery_directory(tmp_path):
    """Return a directory with the recovery file of a homework that has one response."""
    directory = tmp_path / "recovery"
    directory.mkdir()
    save_lesson(directory / "crashed.lossx", make_answered_homework())
    return directory


@pytest.mark.parametrize("is_same_assignment", [True, False])
def test_name_dialog_does_not_reset_recovered_homework(
    user, tmp_path, recovery_directory, is_same_assignment
):
    lesson = make_student_copy(open_lesson(EXAMPLE_ASSIGNMENT_NAME))
    path = tmp_path / "copy.lossx"
    save_lesson(path, lesson if is_same_assignment else replace(lesson, title="Week 4"))
    open_file(user, path)
    recovery = RecoveryManager(user.window, user.workspace, recovery_directory)
    recovery.offer_recovery()
    user.click_button("Recover")
    user.run_until_idle()
    if is_same_assignment:
        assert not find_dialogs(user, QDialog)
    else:
        enter_name(user, "Ada")
        assert "Save your homework?" in get_message(user)
    write_recovery_copies(user, recovery)
    assert user.workspace.homework_draft.steps[2].response == 1
    assert open_lossx_file(recovery_directory / "crashed.lossx").lesson.steps[2].response == 1


def test_discarding_homework_for_student_copy_prompts_once(user, tmp_path):
    user.workspace.homework_draft.load_lesson(make_answered_homework())
    path = tmp_path / "copy.lossx"
    save_lesson(path, make_student_copy(open_lesson(EXAMPLE_ASSIGNMENT_NAME)))
    open_file(user, path)
    user.click_button("Don’t save")
    enter_name(user, "Grace")
    assert user.workspace.homework_draft.student == "Grace"


@pytest.mark.parametrize("pending_question", ["homework", "scene"])
def test_discard_does_not_affect_homework_loaded_after_prompt(user, pending_question):
    if pending_question == "homework":
        user.workspace.homework_draft.load_lesson(
            replace(make_answered_homework(), student_name="Grace")
        )
    else:
        user.click((3, 3))
    user.window.close()
    user.workspace.homework_draft.load_lesson(make_answered_homework())
    user.click_button("Don’t save")
    assert user.window.isVisible()
    assert "Save your homework?" in get_message(user)


def test_save_dialog_saves_scene_captured_on_open(user, tmp_path, make_scene):
    user.click((3, 3))
    expected_points = user.scene.points
    other_path = tmp_path / "other.lossx"
    save_scene(other_path, make_scene("five"), PAUSED)
    user.press_keys("Ctrl+S")
    open_file(user, other_path)
    path = tmp_path / "mine.lossx"
    user.submit_file_dialog(path)
    assert np.array_equal(open_lossx_file(path).scene.points, expected_points)
    assert user.workspace.unsaved_changes.fingerprint.path == other_path


def test_save_prompt_saves_scene_captured_on_open(user, tmp_path, make_scene):
    user.click((3, 3))
    expected_points = user.scene.points
    other_path = tmp_path / "other.lossx"
    save_scene(other_path, make_scene("five"), PAUSED)
    user.window.close()
    open_file(user, other_path)
    user.click_button("Save")
    path = tmp_path / "mine.lossx"
    user.submit_file_dialog(path)
    assert np.array_equal(open_lossx_file(path).scene.points, expected_points)


def test_save_dialog_rejects_lesson_loaded_after_open(user, tmp_path):
    draft = user.workspace.lesson_draft
    draft.load_lesson(open_lesson("hinge"))
    user.click_button("Save")
    draft.load_lesson(open_lesson(EXAMPLE_ASSIGNMENT_NAME))
    path = tmp_path / "hinge.lossx"
    user.submit_file_dialog(path)
    assert "hinge.lossx was not saved" in get_message(user)
    assert not path.exists()


def test_completed_save_does_not_assign_path_to_newer_lesson(user, tmp_path):
    draft = user.workspace.lesson_draft
    draft.load_lesson(open_lesson("hinge"))
    user.click_button("Save")
    user.window.findChild(QFileDialog).fileSelected.emit(str(tmp_path / "hinge.lossx"))
    draft.load_lesson(open_lesson(EXAMPLE_ASSIGNMENT_NAME))
    user.wait_for_tasks()
    assert draft.fingerprint is None


def test_editor_rejects_formula_over_limit_and_still_saves(user, make_scene, tmp_path):
    steps = make_formula_steps(make_scene)
    draft = user.workspace.lesson_draft
    draft.load_lesson(Lesson("Formulas", (Step(make_scene("five"), PAUSED), *steps)))
    user.select_option("lessonSteps", 0)
    user.workspace.document.update_settings("typing", loss="(m - 99)^2")
    expected_steps = draft.steps
    for button in ("New step", "recapture"):
        user.click_button(button)
        assert "40 different formulas" in get_message(user)
        user.click_button("OK")
        assert draft.steps == expected_steps
        assert draft.removed_steps == []
    user.click_button("Save")
    path = tmp_path / "lesson.lossx"
    user.submit_file_dialog(path)
    assert len(open_lossx_file(path).lesson.steps) == len(expected_steps)


def test_editor_rejects_step_over_point_limit(open_app, make_scene):
    user = open_app("five", options=PAUSED)
    step = Step(make_scene(size=100_000), PAUSED)
    user.workspace.lesson_draft.load_lesson(Lesson("Large", (Step(user.scene), *[step] * 9)))
    user.workspace.document.apply_edit("new sample", step.scene)
    user.click_button("New step")
    assert "1,000,000 points in all" in get_message(user)
    assert len(user.workspace.lesson_draft.steps) == 10


def test_student_copy_over_submission_limit_is_not_exported(user, make_scene, tmp_path):
    step = Step(make_scene(size=100_000), PAUSED, task=LessonTask("errors", upper_bound=0.0))
    lesson = Lesson("Large", (step,) * 6)
    user.window.lesson_commands.export_student_copy(lesson)
    assert "1,200,000 points" in get_message(user)
    assert not find_dialogs(user, QFileDialog)
    with pytest.raises(InputError, match="1,200,000 points"):
        save_lesson(tmp_path / "copy.lossx", make_student_copy(lesson))


def test_response_over_formula_limit_is_reported_and_homework_saves(user, make_scene, tmp_path):
    task = Step(make_scene("five"), PAUSED, task=LessonTask("errors", upper_bound=0.0))
    homework = user.workspace.homework_draft
    homework.load_lesson(Lesson("Formulas", (task, *make_formula_steps(make_scene)), "Ada"))
    user.run_until_idle()
    user.workspace.document.update_settings("typing", loss="(m - 99)^2")
    user.run_until_idle()
    notices = [notice.text() for notice in user.window.findChildren(QLabel, "notice")]
    assert any("This answer was not recorded" in notice for notice in notices)
    user.window.lesson_commands.save_draft(homework)
    path = tmp_path / "ada.lossx"
    user.submit_file_dialog(path)
    assert open_lossx_file(path).lesson.student_name == "Ada"


def test_unloadable_scene_is_not_saved(make_scene, tmp_path):
    scene = replace(make_scene(), warm_start_theta=np.full(3, 1e250))
    with pytest.raises(InputError, match="out of range"):
        save_scene(tmp_path / "scene.lossx", scene, PAUSED)
    assert not list(tmp_path.iterdir())


def test_unserializable_document_does_not_stop_other_recovery_copies(user, tmp_path, monkeypatch):
    def raise_error(*_):
        raise ValueError("not serializable")

    monkeypatch.setattr("lossexplorer.io.scene_file.encode_scene", raise_error)
    recovery = RecoveryManager(user.window, user.workspace, tmp_path)
    user.click((3, 3))
    user.workspace.lesson_draft.load_lesson(open_lesson("hinge"))
    write_recovery_copies(user, recovery)
    (path,) = tmp_path.glob("*.lossx")
    assert open_lossx_file(path).lesson
    assert "not serializable" in get_message(user)


def test_recovery_file_locked_by_other_host_is_recovered(user, recovery_directory):
    (recovery_directory / "crashed.lock").write_text(FOREIGN_LOCK)
    RecoveryManager(user.window, user.workspace, recovery_directory).offer_recovery()
    user.click_button("Recover")
    user.run_until_idle()
    assert user.workspace.homework_draft.steps[2].response == 1


def test_recovery_file_locked_by_running_process_is_not_offered(user, recovery_directory):
    lock_path = recovery_directory / "crashed.lock"
    lock = QLockFile(str(lock_path))
    assert lock.tryLock(0)
    try:
        lock_path.write_text(FOREIGN_LOCK)
    except PermissionError:
        pytest.skip("Windows does not allow a write to a held lock file")
    RecoveryManager(user.window, user.workspace, recovery_directory).offer_recovery()
    assert not find_dialogs(user)
    assert lock_path.read_text() == FOREIGN_LOCK
    lock.unlock()


def test_deleted_recovery_file_is_rewritten(user, tmp_path):
    recovery = RecoveryManager(user.window, user.workspace, tmp_path)
    user.workspace.lesson_draft.load_lesson(open_lesson("hinge"))
    write_recovery_copies(user, recovery)
    (path,) = tmp_path.glob("*.lossx")
    path.unlink()
    write_recovery_copies(user, recovery)
    assert open_lossx_file(path).lesson


def test_export_prompts_before_overwriting_table(user, tmp_path):
    path = tmp_path / "table.csv"
    contents = b"a,b,c,class\n1,2,7,x\n3,5,8,y\n"
    path.write_bytes(contents)

    def export_points():
        user.window.export_commands.export_points()
        (dialog,) = find_dialogs(user, QFileDialog)
        dialog.setOption(QFileDialog.Option.DontConfirmOverwrite)
        user.submit_file_dialog(path)

    export_points()
    assert "table.csv is not a Loss Explorer export" in get_message(user)
    assert path.read_bytes() == contents
    user.click_button("Replace it")
    user.run_until_idle()
    assert b"score,margin,loss,set" in path.read_bytes()
    export_points()
    assert not find_dialogs(user)
