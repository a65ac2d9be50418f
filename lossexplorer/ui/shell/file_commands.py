"""Commands that open and save scenes, and confirm before unsaved changes are discarded."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QWidget

from lossexplorer.experiment.scene import DocumentId, Scene
from lossexplorer.io.loading import SCENE_SUFFIX, OpenResult, is_lossx_file, open_lossx_file
from lossexplorer.io.overwrite_check import FileFingerprint
from lossexplorer.text.formatting import format_count
from lossexplorer.ui.lessons.commands import LessonCommands
from lossexplorer.ui.shell.recent_files import add_recent_file
from lossexplorer.ui.shell.tables.importer import TableImporter
from lossexplorer.ui.state.task_runner import LatestTaskRunner
from lossexplorer.ui.state.unsaved_changes import UnsavedScene
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.widgets.dialogs import (
    prompt_for_file,
    run_with_error_dialog,
    save_with_overwrite_prompt,
    show_question,
)
lazy from lossexplorer.io.scene_file import save_scene

TABLE_FILE_PATTERNS = "*.csv *.tsv *.txt *.dat *.data *.tab *.arff *.xlsx *.xls *.ods"
OPEN_FILE_FILTER = (
    f"Scenes, lessons and tables (*{SCENE_SUFFIX} {TABLE_FILE_PATTERNS});;All files (*)"
)


class FileCommands(QObject):
    def __init__(
        self, window: QWidget, workspace: Workspace, lesson_commands: LessonCommands
    ) -> None:
        super().__init__(window)
        self._window = window
        self._document = workspace.document
        self._unsaved_changes = workspace.unsaved_changes
        self._workspace = workspace
        self._lesson_commands = lesson_commands
        self.table_importer = TableImporter(window, workspace.document)
        self.table_importer.table_opened.connect(add_recent_file)
        lesson_commands.file_saved.connect(add_recent_file)
        self._read_runner = LatestTaskRunner(self)
        self._write_runner = LatestTaskRunner(self, queue_all=True)
        self._unsaved_changes.changed.connect(self._update_window_title)
        self._update_window_title()

    def show_open_dialog(self) -> None:
        prompt_for_file(self._window, "Open", OPEN_FILE_FILTER, self.open_file)

    def open_file(self, path: Path) -> None:
        if is_lossx_file(path):
            run_with_error_dialog(
                self._window,
                self._read_runner,
                partial(open_lossx_file, path),
                self.load_open_result,
                "opened",
            )
        else:
            self.table_importer.open_file(path)

    def load_open_result(self, open_result: OpenResult) -> None:
        if not open_result.lesson:
            self._document.apply_edit("opening a file", open_result.scene)
        self.apply_open_result(open_result)

    def apply_open_result(self, open_result: OpenResult) -> None:
        """Apply the lesson, view options and file identity of `open_result`.

        Unless it is a lesson, its scene must already be in the document.
        """
        if open_result.lesson:
            self._lesson_commands.open_lesson(open_result.lesson, open_result.fingerprint)
            if open_result.fingerprint:
                add_recent_file(open_result.fingerprint.path)
            return
        self._workspace.restore_view_options(open_result.view_options)
        if open_result.table_path:
            self.table_importer.cli_table_paths[open_result.scene.dataset_id] = (
                open_result.table_path
            )
            self.table_importer.table_opened.emit(open_result.table_path)
        if open_result.fingerprint:
            self._mark_saved(open_result.fingerprint, open_result.scene)

    def save_scene(self, on_saved: Callable[[], None] | None = None) -> None:
        if fingerprint := self._unsaved_changes.fingerprint:
            self.save_scene_to(fingerprint.path, on_saved)
        else:
            self.save_scene_as(on_saved)

    def save_scene_as(self, on_saved: Callable[[], None] | None = None) -> None:
        self._prompt_save_path(self._get_displayed_scene(), on_saved)

    def save_scene_to(self, path: Path, on_saved: Callable[[], None] | None = None) -> None:
        self._write_scene(self._get_displayed_scene(), on_saved, path)

    def _get_displayed_scene(self) -> UnsavedScene:
        return UnsavedScene(
            self._document.get_current_scene(),
            self._workspace.options,
            self._unsaved_changes.fingerprint,
        )

    def _prompt_save_path(
        self, unsaved_scene: UnsavedScene, on_saved: Callable[[], None] | None
    ) -> None:
        default_path = (
            unsaved_scene.fingerprint.path
            if unsaved_scene.fingerprint
            else Path(f"scene{SCENE_SUFFIX}")
        )
        write = partial(self._write_scene, unsaved_scene, on_saved)
        prompt_for_file(self._window, "Save", f"Scenes (*{SCENE_SUFFIX})", write, default_path)

    def _write_scene(
        self, unsaved_scene: UnsavedScene, on_saved: Callable[[], None] | None, path: Path
    ) -> None:
        """Save `unsaved_scene`, even if another scene replaced it while a dialog was open."""
        scenes = [unsaved_scene.scene]
        if unsaved_scene.scene.document_id is self._document.scene.document_id:
            unsaved_scene = self._get_displayed_scene()
            scenes = [unsaved_scene.scene, self._document.scene]

        def on_written(fingerprint: FileFingerprint) -> None:
            self._mark_saved(fingerprint, *scenes)
            if on_saved:
                on_saved()

        save = partial(
            save_scene,
            path,
            unsaved_scene.scene,
            unsaved_scene.view_options,
            unsaved_scene.fingerprint,
        )
        save_with_overwrite_prompt(
            self._window,
            self._write_runner,
            save,
            on_written,
            partial(self._prompt_save_path, unsaved_scene, on_saved),
        )

    def restore_unsaved_scene(self, unsaved_scene: UnsavedScene) -> None:
        if unsaved_scene.scene.document_id is not self._document.scene.document_id:
            self._workspace.open_scene(
                "return to unsaved work", unsaved_scene.scene, unsaved_scene.view_options
            )

    def confirm_discard(
        self, on_confirmed: Callable[[], None], resolved_ids: tuple[DocumentId, ...] = ()
    ) -> None:
        """Display each unsaved scene and offer to save it, then call `on_confirmed`.

        Scenes whose document IDs are in `resolved_ids` are skipped.
        """
        pending_scenes = [
            pending
            for pending in self._unsaved_changes.get_unsaved_scenes()
            if pending.scene.document_id not in resolved_ids
        ]
        if not pending_scenes:
            on_confirmed()
            return
        unsaved_scene = pending_scenes[0]
        self.restore_unsaved_scene(unsaved_scene)
        confirm_next = partial(
            self.confirm_discard, on_confirmed, (*resolved_ids, unsaved_scene.scene.document_id)
        )

        def save_and_continue() -> None:
            # Another scene may have replaced it while the dialog was open.
            self.restore_unsaved_scene(unsaved_scene)
            self.save_scene(confirm_next)

        answers: dict[str, Callable[[], object]] = {
            "Save": save_and_continue,
            "Don’t save": confirm_next,
        }
        explanation = "If you don’t, that work will be lost."
        if len(pending_scenes) > 1:
            all_ids = (*resolved_ids, *(pending.scene.document_id for pending in pending_scenes))
            answers["Don’t save any"] = partial(self.confirm_discard, on_confirmed, all_ids)
            remaining_text = format_count(len(pending_scenes) - 1, "more scene")
            explanation += f" Unsaved work in {remaining_text} comes next."
        subject = (
            f"your changes to {unsaved_scene.display_name}"
            if unsaved_scene.fingerprint
            else "the current scene"
        )
        show_question(self._window, "unsaved", f"Save {subject}?", explanation, answers)

    def _mark_saved(self, fingerprint: FileFingerprint, *scenes: Scene) -> None:
        self._unsaved_changes.mark_saved(fingerprint, *scenes)
        add_recent_file(fingerprint.path)

    def _update_window_title(self) -> None:
        fingerprint = self._unsaved_changes.fingerprint
        is_modified = self._unsaved_changes.is_modified
        name = fingerprint.path.name.replace("[*]", "[*][*]") if fingerprint else "Untitled"
        self._window.setWindowTitle(
            f"{name}[*] – Loss Explorer" if fingerprint or is_modified else "Loss Explorer[*]"
        )
        self._window.setWindowModified(is_modified)
