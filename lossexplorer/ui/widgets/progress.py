"""Background tasks that show a cancelable progress dialog after a delay."""

from collections.abc import Callable
from functools import partial
from typing import override

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QProgressBar, QWidget

from lossexplorer.core.errors import InputError
from lossexplorer.ui.state.task_runner import LatestTaskRunner, catch_input_error
from lossexplorer.ui.widgets.controls import make_column, make_label
from lossexplorer.ui.widgets.properties import set_properties

PROGRESS_DELAY_MS = 400


class ProgressTaskRunner(LatestTaskRunner):
    """A runner whose task is canceled by a newer task or by `close`, and then has no result."""

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self._window = window
        self._caption = ""
        self._dialog: ProgressDialog | None = None
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._show_progress)

    def submit_with_progress[Result](
        self,
        task: Callable[[], Result],
        on_result: Callable[[Result | InputError], None],
        caption: str = "",
    ) -> None:
        """Run `task` and pass its result to `on_result`. An empty `caption` shows no dialog."""
        self.cancel()
        self._caption = caption

        def deliver_result(result: Result | InputError) -> None:
            self.cancel()
            on_result(result)

        if caption:
            self._timer.start(PROGRESS_DELAY_MS)
        self.submit(partial(catch_input_error, task), deliver_result)

    @override
    def cancel(self) -> None:
        super().cancel()
        self._timer.stop()
        dialog = self._dialog
        self._dialog = None
        if dialog:
            dialog.accept()
            dialog.deleteLater()

    @override
    def close(self) -> None:
        self.cancel()
        super().close()

    def _show_progress(self) -> None:
        if not self.is_busy:  # the task failed without delivering a result
            self.cancel()
            return
        if not self._dialog:
            self._dialog = ProgressDialog(self._window, self._caption)
            self._dialog.rejected.connect(self.cancel)
            self._dialog.open()


class ProgressDialog(QDialog):
    """A dialog whose progress bar is indeterminate until `set_progress` is called."""

    def __init__(self, window: QWidget, caption: str) -> None:
        super().__init__(window)
        set_properties(self, windowTitle="Loss Explorer", minimumWidth=360)
        self.progress_bar = set_properties(
            QProgressBar(), maximum=0, textVisible=False, maximumHeight=6
        )
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        buttons.rejected.connect(self.reject)
        self.setLayout(
            make_column(
                make_label(caption, word_wrap=True),
                self.progress_bar,
                buttons,
                margins=(16, 16, 16, 14),
                spacing=12,
            )
        )

    def set_progress(self, fraction: float) -> None:
        self.progress_bar.setMaximum(100)
        self.progress_bar.setValue(round(100 * fraction))
