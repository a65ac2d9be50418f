"""Message, question and file dialogs that do not block the event loop."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QDir, QSettings, QStandardPaths, Qt
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

from lossexplorer.core.errors import InputError
from lossexplorer.io.overwrite_check import OverwriteError
from lossexplorer.ui.state.task_runner import LatestTaskRunner, catch_input_error
from lossexplorer.ui.widgets.properties import set_properties


class _OverwriteConflict(NamedTuple):
    """The result of a save that would have overwritten an unrelated file."""

    reason: str


def show_message(parent: QWidget, headline: str, explanation: str) -> None:
    make_message_box(parent, headline, explanation).open()


def make_message_box(parent: QWidget, headline: str, explanation: str) -> QMessageBox:
    box = set_properties(
        QMessageBox(parent, textFormat=Qt.TextFormat.PlainText), windowTitle="Loss Explorer"
    )
    box.setText(f"{headline}\n\n{explanation}")
    box.addButton(QMessageBox.StandardButton.Ok)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    return box


def make_file_dialog(parent: QWidget, title: str, filters: str = "") -> QFileDialog:
    """Return a file dialog that starts in the last used directory, or else in Documents."""
    documents = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation)
    directories = (str(QSettings().value("folder", "")), documents, QDir.homePath())
    dialog = QFileDialog(parent, title, next(filter(os.path.isdir, directories), ""), filters)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.fileSelected.connect(lambda name: save_last_directory(Path(name)))
    return dialog


def save_last_directory(path: Path) -> None:
    QSettings().setValue("folder", str(path.absolute().parent))


def prompt_for_file(
    parent: QWidget,
    title: str,
    filters: str,
    on_selected: Callable[[Path], object],
    suggested_path: Path | None = None,
) -> None:
    """Open a save dialog if `suggested_path` is given, and otherwise an open dialog."""
    dialog = make_file_dialog(parent, title, filters)
    if suggested_path:
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(suggested_path.suffix)
        dialog.selectFile(str(suggested_path))
    else:
        dialog.setFileMode(QFileDialog.FileMode.ExistingFile)

    def on_file_selected(name: str) -> None:
        # Qt treats the ".v2" of "notes.v2" as a suffix, and has confirmed overwriting only for the
        # name as typed.
        path_with_suffix = Path(name + suggested_path.suffix) if suggested_path else Path(name)
        has_known_suffix = f"*{Path(name).suffix.lower()}" in filters
        on_selected(
            Path(name)
            if has_known_suffix or Path(name).exists() or path_with_suffix.exists()
            else path_with_suffix
        )

    dialog.fileSelected.connect(on_file_selected)
    dialog.open()


def show_question(
    parent: QWidget,
    object_name: str,
    headline: str,
    explanation: str,
    answers: Mapping[str, Callable[[], object]],
) -> None:
    """Show a button for each entry of `answers`, and Cancel. The first is the default.

    Do nothing if a message box named `object_name` is already visible.
    """
    if any(box.isVisible() for box in parent.findChildren(QMessageBox, object_name)):
        return
    box = make_message_box(parent, headline, explanation)
    role = QMessageBox.ButtonRole
    box.setObjectName(object_name)
    box.setStandardButtons(QMessageBox.StandardButton.Cancel)
    callbacks = {
        box.addButton(text, role.DestructiveRole if index else role.AcceptRole): callback
        for index, (text, callback) in enumerate(answers.items())
    }
    box.setDefaultButton(next(iter(callbacks)))

    def run_clicked_callback() -> None:
        for button, callback in callbacks.items():
            if button is box.clickedButton():
                callback()

    box.finished.connect(lambda: run_clicked_callback())
    box.open()


def save_with_overwrite_prompt[Result](
    parent: QWidget,
    runner: LatestTaskRunner,
    save: Callable[..., Result],
    on_saved: Callable[[Result], object],
    on_save_as: Callable[[], object],
) -> None:
    """Call `save` off the GUI thread, and ask before it overwrites an unrelated file."""

    def try_save() -> Result | _OverwriteConflict:
        try:
            return save()
        except OverwriteError as error:
            return _OverwriteConflict(error.reason)

    def handle_result(result: Result | _OverwriteConflict) -> None:
        if not isinstance(result, _OverwriteConflict):
            on_saved(result)
            return
        save_with_overwrite = partial(
            run_with_error_dialog, parent, runner, partial(save, overwrite=True), on_saved, "saved"
        )
        answers: dict[str, Callable[[], object]] = {
            "Save as…": on_save_as,
            "Replace it": save_with_overwrite,
        }
        show_question(parent, "replacing", "Replace that file?", result.reason, answers)

    run_with_error_dialog(parent, runner, try_save, handle_result, "saved")


def run_with_error_dialog[Result](
    parent: QWidget,
    runner: LatestTaskRunner,
    task: Callable[[], Result],
    on_result: Callable[[Result], object],
    past_participle: str,
) -> None:
    """Run `task` off the GUI thread and pass its result to `on_result`.

    On an InputError, show "That could not be `past_participle`." instead.
    """

    def handle_result(result: Result | InputError) -> None:
        if isinstance(result, InputError):
            show_message(parent, f"That could not be {past_participle}.", str(result))
        else:
            on_result(result)

    runner.submit(partial(catch_input_error, task), handle_result)
