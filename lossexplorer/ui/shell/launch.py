"""Create the main window and run the event loop."""

import gc

from PySide6.QtCore import Qt, QTimer

from lossexplorer.experiment.scene import create_default_scene
from lossexplorer.io.loading import OpenResult
from lossexplorer.ui.shell.app import Application, get_or_create_application
from lossexplorer.ui.shell.error_reporter import ErrorReporter, get_user_data_directory
from lossexplorer.ui.shell.main_window import MainWindow
from lossexplorer.ui.shell.recovery import RecoveryManager
from lossexplorer.ui.widgets.dialogs import show_message
from lossexplorer.ui.widgets.theme import defer_stylesheet

MAX_TITLE_BAR_HEIGHT_PX = 40


def run_window(open_result: OpenResult, open_error: str | None = None) -> int:
    """Show `open_result` in a window, report `open_error` if any, and return the exit code."""
    app = get_or_create_application()
    with defer_stylesheet(app):
        window = MainWindow(create_default_scene() if open_result.lesson else open_result.scene)
    gc.freeze()  # Objects created so far live until exit, so collections can skip them.
    gc.enable()
    window.file_commands.apply_open_result(open_result)
    if isinstance(app, Application):
        app.file_opened.connect(window.file_commands.open_file)
    window.window_actions.about_to_trigger.connect(ErrorReporter(window).clear_reported_errors)
    available_size = window.screen().availableSize()
    if (
        available_size.width() < window.width()
        or available_size.height() < window.height() + MAX_TITLE_BAR_HEIGHT_PX
    ):
        window.resize(window.size().boundedTo(available_size))
        window.setWindowState(Qt.WindowState.WindowMaximized)
    window.show()
    recovery_manager = RecoveryManager(
        window, window.workspace, get_user_data_directory() / "recovery"
    )
    QTimer.singleShot(0, recovery_manager.offer_recovery)
    window.file_commands.table_importer.resume_cli_import(open_result)
    if open_error:
        show_message(window, "That could not be opened.", open_error)
    return app.exec()
