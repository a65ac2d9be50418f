"""Log each unhandled exception and report it once, without closing the window."""

import logging
import platform
import sys
import threading
import traceback
from logging.handlers import RotatingFileHandler
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import QObject, QStandardPaths, Qt, Signal
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QMessageBox, QWidget

from lossexplorer.ui.widgets.dialogs import make_message_box
from lossexplorer.version import __version__

MAX_LOG_BYTES = 500_000


def get_user_data_directory() -> Path:
    return Path(
        QStandardPaths.writableLocation(QStandardPaths.StandardLocation.AppLocalDataLocation)
    )


class ErrorReporter(QObject):
    """Installs itself as the exception hook of every thread."""

    _error_occurred = Signal(str)

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self.log_path = get_user_data_directory() / "errors.log"
        self._window = window
        self._reported_errors: set[object] = set()
        # Queued, since a dialog cannot open during a paint or on another thread.
        self._error_occurred.connect(self._show_error_dialog, Qt.ConnectionType.QueuedConnection)
        sys.excepthook = self.handle_exception
        threading.excepthook = lambda hook_args: self.handle_exception(
            hook_args.exc_type, hook_args.exc_value, hook_args.exc_traceback
        )

    def clear_reported_errors(self) -> None:
        """Allow errors to be reported again.

        Call this on each user command, so that a command that fails repeatedly is never silent.
        """
        self._reported_errors.clear()

    def handle_exception(
        self,
        error_type: type[BaseException],
        error: BaseException | None,
        error_traceback: TracebackType | None,
    ) -> None:
        frames = traceback.extract_tb(error_traceback)
        error_key = (error_type, *((frame.filename, frame.lineno) for frame in frames[-1:]))
        # A failing paint event or timer raises the same exception repeatedly.
        if error_key in self._reported_errors:
            return
        self._reported_errors.add(error_key)
        details = f"Loss Explorer {__version__}, {platform.platform()}\n"
        details += "".join(traceback.format_exception(error_type, error, error_traceback))
        self._error_occurred.emit(details + self._write_log(details))

    def _write_log(self, details: str) -> str:
        """Write `details` to stderr and the log, and return a line that states the outcome."""
        print(details, file=sys.stderr)
        try:
            self.log_path.parent.mkdir(parents=True, exist_ok=True)
            handler = RotatingFileHandler(
                self.log_path,
                maxBytes=MAX_LOG_BYTES,
                backupCount=1,
                encoding="utf-8",
                errors="replace",
            )
        except OSError as error:
            return f"\nThe log could not be written: {error}"
        handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
        handler.emit(logging.makeLogRecord({"msg": details}))
        handler.close()
        return f"\nLogged in {self.log_path}"

    def _show_error_dialog(self, details: str) -> None:
        message_box = self._window.findChild(QMessageBox, "errorReport")
        if message_box and message_box.isVisible():
            message_box.setDetailedText(f"{message_box.detailedText()}\n\n{details}")
            return
        message_box = make_message_box(
            self._window,
            "Something went wrong inside Loss Explorer.",
            "Your points are still here, and you can continue. "
            "If you report this, please include the details.",
        )
        message_box.setObjectName("errorReport")
        message_box.setDetailedText(details)
        copy_button = message_box.addButton("Copy details", QMessageBox.ButtonRole.ActionRole)
        copy_button.clicked.connect(
            lambda: QGuiApplication.clipboard().setText(message_box.detailedText())
        )
        message_box.open()
