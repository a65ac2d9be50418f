"""Runs an export coroutine from the event loop, with a cancelable progress dialog."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QObject, QTimer
from PySide6.QtWidgets import QWidget

from lossexplorer.core.errors import InputError
from lossexplorer.ui.export.coroutines import ExportCoroutine
from lossexplorer.ui.widgets.dialogs import show_message
from lossexplorer.ui.widgets.progress import PROGRESS_DELAY_MS, ProgressDialog


class ExportRunner(QObject):
    def __init__(
        self,
        window: QWidget,
        coroutine: ExportCoroutine[Any],
        on_result: Callable[[Any], object],
        caption: str = "",
    ) -> None:
        """Start `coroutine`. Show progress after `PROGRESS_DELAY_MS`, unless `caption` is empty."""
        super().__init__(window)
        self._window = window
        self._coroutine = coroutine
        self._on_result = on_result
        self._dialog = ProgressDialog(window, caption) if caption else None
        if self._dialog:
            self._dialog.rejected.connect(self.cancel_export)
            QTimer.singleShot(PROGRESS_DELAY_MS, self, self._show_progress)
        self._timer = QTimer(self, interval=1)
        self._timer.timeout.connect(self._advance_coroutine)
        self._timer.start()

    def cancel_export(self) -> None:
        if self._timer.isActive():
            self._timer.stop()
            self._coroutine.close()
            if self._dialog:
                self._dialog.hide()
                self._dialog.deleteLater()
            self.deleteLater()

    def _show_progress(self) -> None:
        if self._dialog and self._timer.isActive():
            self._dialog.show()

    def _advance_coroutine(self) -> None:
        try:
            progress = next(self._coroutine)
        except StopIteration as stop:
            self.cancel_export()
            self._on_result(stop.value)
        except Exception as error:
            self.cancel_export()
            if not isinstance(error, InputError):
                raise
            show_message(self._window, "The export failed.", str(error))
        else:
            if self._dialog and progress is not None:
                self._dialog.set_progress(progress)
