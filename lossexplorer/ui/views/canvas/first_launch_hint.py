"""The first-launch hint, which is dismissed permanently once the user has followed it."""

from PySide6.QtCore import QSettings, Qt

from lossexplorer.ui.state.view_state import CanvasTool
from lossexplorer.ui.views.base import PlotView

HINT_TEXT = "Click to add a point, or drag one"
DISMISSED_SETTINGS_KEY = "hint_followed"
DISMISSING_EDIT_NAMES = ("add point", "move point", "spray")
MIN_PLOT_HEIGHT_PX = 260


class FirstLaunchHint:
    def __init__(self, plot: PlotView) -> None:
        self._plot = plot
        self._document = plot.workspace.document
        self._view_state = plot.workspace.view_state
        self._is_dismissed = QSettings().contains(DISMISSED_SETTINGS_KEY)
        self._document.history_changed.connect(self._on_history_changed)

    @property
    def is_visible(self) -> bool:
        plot = self._plot
        view_state = self._view_state
        if (
            self._is_dismissed
            or plot.for_export
            or view_state.is_in_lesson
            or view_state.tool != CanvasTool.POINT
        ):
            return False
        if plot.view_transform.pixel_rect.height() < MIN_PLOT_HEIGHT_PX:
            return False
        return not plot.window().testAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)

    def _on_history_changed(self) -> None:
        undo_stack = self._document.undo_stack
        if not self._is_dismissed and undo_stack and undo_stack[-1].name in DISMISSING_EDIT_NAMES:
            self._is_dismissed = True
            QSettings().setValue(DISMISSED_SETTINGS_KEY, True)
