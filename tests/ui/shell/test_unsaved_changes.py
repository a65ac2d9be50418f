"""Unsaved changes prompt on close and are written to recovery files."""

import shutil

import pytest
from PySide6.QtCore import QPoint, QPointF
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QFileDialog, QMenu, QMessageBox, QTableWidget

from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.io.loading import open_lesson, open_lossx_file
from lossexplorer.io.scene_file import save_scene
from lossexplorer.ui.lessons.commands import LessonCommands
from lossexplorer.ui.shell.recovery import RecoveryManager


@pytest.fixture
def recovery_directory(tmp_path):
    return tmp_path / "recovery"


@pytest.fixture
def user(user, recovery_directory):
    user.recovery = RecoveryManager(user.window, user.workspace, recovery_directory)
    return user


def sync_and_get_recovery_sizes(user, directory):
    user.recovery.sync_recovery_files()
    user.wait_for_tasks()
    return sorted(len(open_lossx_file(path).scene.data) for path in directory.glob("*.lossx"))


def get_prompt_text(user):
    (message_box,) = [
        message_box
        for message_box in user.window.findChildren(QMessageBox)
        if message_box.isVisible()
    ]
    return message_box.text()


def recover_in_new_window(user, open_app, recovery_directory):
    """Simulate a crash: recover the files, without their locks, in a second window."""
    sync_and_get_recovery_sizes(user, recovery_directory)
    orphaned_directory = shutil.copytree(
        recovery_directory,
        recovery_directory.with_name("left"),
        ignore=shutil.ignore_patterns("*.lock"),
    )
    second_user = open_app("moons")
    second_user.recovery = RecoveryManager(
        second_user.window, second_user.workspace, orphaned_directory
    )
    second_user.recovery.offer_recovery()
    second_user.click_button("Recover")
    second_user.run_until_idle()
    return second_user


def edit_other_dataset_and_undo(user, _):
    user.select_option("dataset", "moons")
    user.click((3, 3))
    user.press_keys("Ctrl+Z")


def open_and_save_other_scene(user, directory):
    user.select_option("dataset", "moons")
    user.window.file_commands.save_scene_to(directory / "other.lossx")
    user.run_until_idle()
    user.window.file_commands.open_file(directory / "other.lossx")
    user.run_until_idle()
    user.click((3, 3))
    user.press_keys("Ctrl+S")


@pytest.mark.parametrize(
    "replace_scene",
    [
        lambda user, _: user.press_keys("N"),
        lambda user, _: user.click_button("Clear"),
        lambda user, _: user.window.lesson_player.start_lesson(open_lesson("hinge")),
        edit_other_dataset_and_undo,
        open_and_save_other_scene,
    ],
)
def test_replaced_points_have_recovery_file_and_prompt_on_close(
    user, tmp_path, recovery_directory, replace_scene
):
    user.click((3, -3))
    replace_scene(user, tmp_path)
    user.run_until_idle()
    assert sync_and_get_recovery_sizes(user, recovery_directory) == [61]
    assert not user.window.close()
    assert "Save the current scene?" in get_prompt_text(user)
    assert len(user.scene.data) == 61


def test_undone_edit_does_not_prompt_on_close(user, recovery_directory):
    user.click((3, -3))
    assert sync_and_get_recovery_sizes(user, recovery_directory) == [61]
    user.press_keys("Ctrl+Z")
    user.press_keys("N")
    assert sync_and_get_recovery_sizes(user, recovery_directory) == []
    assert user.window.close()


def drag_boundary(user):
    handle_position, _ = user.locate_handles()
    user.drag(handle_position, handle_position + QPointF(60, 0))


def enter_loss_formula(user):
    user.type_into("formula", "abs(1-m)")


@pytest.mark.parametrize("apply_edit", [drag_boundary, enter_loss_formula])
def test_boundary_or_formula_edit_is_unsaved_until_undone(user, recovery_directory, apply_edit):
    apply_edit(user)
    user.press_keys("N")
    assert user.window.isWindowModified()
    assert sync_and_get_recovery_sizes(user, recovery_directory) == [60]
    edited_scene = user.workspace.document.get_current_scene()
    user.window.lesson_player.start_lesson(open_lesson("hinge"))
    assert sync_and_get_recovery_sizes(user, recovery_directory) == [60]
    recovered_scene = open_lossx_file(*recovery_directory.glob("*.lossx")).scene
    assert recovered_scene.settings == edited_scene.settings
    assert recovered_scene.warm_start_theta.tolist() == edited_scene.warm_start_theta.tolist()
    while user.workspace.document.undo_stack:
        user.press_keys("Ctrl+Z")
    assert sync_and_get_recovery_sizes(user, recovery_directory) == []
    user.press_keys("Ctrl+Shift+Z")
    assert not user.window.close()


def test_initial_formula_is_not_unsaved_change(open_app):
    assert open_app(loss="abs(1-m)").window.close()


def test_column_selection_works_after_recovery(user, open_app, tmp_path, recovery_directory):
    path = tmp_path / "mine.csv"
    path.write_text("a,b,c,class\n1.5,2,7,x\n3,4.5,8,y\n5,6,9.5,x\n")
    user.window.file_commands.open_file(path)
    user.run_until_idle()
    user.click(user.canvas.rect().center() + QPoint(40, -60))
    second_user = recover_in_new_window(user, open_app, recovery_directory)
    second_user.window.activateWindow()
    second_user.run_until_idle()
    second_user.press_keys("Ctrl+T")
    second_user.wait_for_tasks()
    assert second_user.window.findChild(QTableWidget).item(2, 2).text() == "9.5"


def test_close_prompts_per_scene_and_cancel_keeps_all(user, recovery_directory):
    for name in ("three", "five", "moons"):
        user.click((3, -3))
        user.select_option("dataset", name)
    user.window.close()
    assert len(user.scene.data) == 101
    assert "2 more scenes" in get_prompt_text(user)
    user.click_button("Don’t save")
    assert len(user.scene.data) == 76
    user.click_button("Cancel")
    assert sync_and_get_recovery_sizes(user, recovery_directory) == [61, 76, 101]
    user.window.close()
    user.click_button("Don’t save any")
    assert not user.window.isVisible()
    assert not list(recovery_directory.iterdir())


def test_points_added_in_lesson_persist_after_restart_and_next_step(user, recovery_directory):
    user.window.lesson_player.start_lesson(open_lesson("hinge"))
    assert sync_and_get_recovery_sizes(user, recovery_directory) == []
    user.click((3, -3))
    user.click_button("start again")
    user.click_button("Next")
    assert sync_and_get_recovery_sizes(user, recovery_directory) == [9]
    assert not user.window.close()


def test_recovery_restores_all_scenes_and_file_path(user, open_app, tmp_path, recovery_directory):
    user.click((3, -3))
    user.select_option("dataset", "five")
    sync_and_get_recovery_sizes(user, recovery_directory)
    path = tmp_path / "mine.lossx"
    user.window.file_commands.save_scene_to(path)
    user.run_until_idle()
    user.click((3, -3))
    second_user = recover_in_new_window(user, open_app, recovery_directory)
    second_user.click_button("OK")
    assert second_user.window.windowTitle() == "mine.lossx[*] – Loss Explorer"
    assert len(second_user.scene.data) == 101
    second_user.window.file_commands.save_scene()
    second_user.run_until_idle()
    assert len(open_lossx_file(path).scene.data) == 101
    (menu,) = [
        menu for menu in second_user.window.findChildren(QMenu) if menu.title() == "Unsaved work"
    ]
    menu.aboutToShow.emit()
    (action,) = menu.actions()
    action.trigger()
    assert action.text() == "Untitled: 61 points"
    assert len(second_user.scene.data) == 61


def test_lesson_draft_is_recovered_with_restored_step(user, open_app, recovery_directory):
    user.select_menu_item("Lessons", "Make your own")
    for button, text in (("Capture the scene", "First"), ("New step", "Second")):
        user.click_button(button)
        QTest.keyClicks(user.find_widget("text"), text)
    user.click_button("remove")
    assert user.find_widget("lessonSteps").count() == 1
    user.click_button("put back")
    assert user.find_widget("text").toPlainText() == "Second"
    second_user = recover_in_new_window(user, open_app, recovery_directory)
    assert [step.text for step in second_user.window.workspace.lesson_draft.steps] == [
        "First",
        "Second",
    ]
    assert second_user.find_widget("lessonSteps").count() == 2
    assert not second_user.window.close()


def test_canceled_close_keeps_lesson_draft(user):
    user.click((3, -3))
    user.window.lesson_commands.set_editing()
    user.click_button("Capture the scene")
    user.window.close()
    user.click_button("Don’t save")
    user.click_button("Cancel")
    assert user.workspace.lesson_draft.is_modified


@pytest.mark.parametrize(("answer", "expected_size"), [("Cancel", 61), ("Replace it", 60)])
def test_overwriting_externally_modified_file_prompts(
    user, open_app, tmp_path, answer, expected_size
):
    path = tmp_path / "ours.lossx"
    user.window.file_commands.save_scene_to(path)
    user.run_until_idle()
    second_user = open_app()
    second_user.window.file_commands.open_file(path)
    second_user.run_until_idle()
    second_user.click((3, -3))
    second_user.window.file_commands.save_scene()
    second_user.run_until_idle()
    user.window.file_commands.save_scene()
    user.run_until_idle()
    assert "ours.lossx has changed" in get_prompt_text(user)
    user.click_button(answer)
    user.run_until_idle()
    assert len(open_lossx_file(path).scene.data) == expected_size


def test_overwriting_lesson_with_scene_prompts_and_offers_save_as(user, tmp_path):
    user.window.lesson_commands.set_editing()
    user.click_button("Capture the scene")
    user.click_button("Save")
    path = tmp_path / "week1.lossx"
    user.submit_file_dialog(path)
    user.window.file_commands.save_scene_to(path)
    user.run_until_idle()
    assert "week1.lossx holds a lesson" in get_prompt_text(user)
    user.click_button("Save as…")
    assert any(dialog.isVisible() for dialog in user.window.findChildren(QFileDialog))
    assert open_lossx_file(path).lesson


def test_leaving_lesson_keeps_saved_scene_unmodified(open_app, make_scene, tmp_path):
    path = tmp_path / "ours.lossx"
    save_scene(path, make_scene(optimizer="exact"), ViewOptions())
    user = open_app()
    user.window.file_commands.open_file(path)
    user.run_until_idle()
    user.window.lesson_player.start_lesson(open_lesson("hinge"))
    user.click_button("leave")
    assert not user.workspace.unsaved_changes.get_unsaved_scenes()


@pytest.mark.parametrize("concurrent_action", ["typing", "saving again"])
def test_lesson_changes_during_save_are_preserved(user, tmp_path, concurrent_action):
    lesson_commands = user.window.findChild(LessonCommands)
    draft = user.workspace.lesson_draft
    draft.load_lesson(open_lesson("hinge"))
    lesson_commands.save_draft(draft, draft.clear_lesson)
    user.window.findChild(QFileDialog).fileSelected.emit(str(tmp_path / "first.lossx"))
    if concurrent_action == "typing":
        draft.set_title("Newer")
        user.wait_for_tasks()
        assert "Save your lesson?" in get_prompt_text(user)
        assert draft.title == "Newer"
    else:
        user.wait_for_tasks()
        user.submit_file_dialog(tmp_path / "second.lossx")
        assert [path.name for path in tmp_path.glob("*.lossx")] == ["first.lossx"]
