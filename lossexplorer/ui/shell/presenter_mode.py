"""Presenter mode: a full-screen, magnified window with the menu bar and toolbar hidden."""

from typing import override

from PySide6.QtCore import QEvent, QObject, QSize, Qt, Signal
from PySide6.QtGui import QKeySequence, QShortcut, QShowEvent
from PySide6.QtWidgets import QFrame, QMenu, QWidget

from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.widgets.controls import make_label, make_menu_button, make_row
from lossexplorer.ui.widgets.formula import FormulaWidget
from lossexplorer.ui.widgets.properties import set_properties
from lossexplorer.ui.widgets.theme import (
    LARGE_FONT_PX,
    NORMAL_FONT_PX,
    build_scaled_stylesheet,
    compute_fit_scale,
    get_theme,
)

# The magnification is chosen so that the screen has about this logical size.
REFERENCE_SLIDE_SIZE = QSize(1024, 576)
MIN_MAGNIFICATION = 1.375
MAX_MAGNIFICATION = 4.0


class PresenterBanner(QFrame):
    """Replaces the loss panel with the loss's name and formula, and buttons for `menus`."""

    def __init__(self, workspace: Workspace, menus: dict[str, QMenu]) -> None:
        super().__init__()
        set_properties(self, objectName="banner")
        self._workspace = workspace
        self._menus = menus
        self.title_label = make_label(object_name="lossName")
        self.formula_view = FormulaWidget()
        buttons = [make_menu_button(name, f"The {name} menu", menu) for name, menu in menus.items()]
        shortcuts_label = make_label("1 to 6 select a loss · Esc exits", "note")
        layout = make_row(
            self.title_label,
            self.formula_view,
            shortcuts_label,
            *buttons,
            margins=(24, 6, 18, 6),
            spacing=16,
        )
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self._display_key: object = None
        for signal in (workspace.document.changed, workspace.view_state.changed):
            signal.connect(self._update_contents)

    @override
    def showEvent(self, event: QShowEvent) -> None:
        self._update_contents()

    def _update_contents(self) -> None:
        loss = self._workspace.document.scene.loss
        scale = self._workspace.view_state.magnification
        menu_stylesheet = (
            f"QMenu {{ font-size: {round(NORMAL_FONT_PX * scale)}px; }}" if scale > 1 else ""
        )
        for menu in self._menus.values():
            if menu.styleSheet() != menu_stylesheet:
                menu.setStyleSheet(menu_stylesheet)
        if (loss, get_theme(), scale) == self._display_key or self.isHidden():
            return
        self._display_key = (loss, get_theme(), scale)
        self.title_label.setText("Your own loss" if loss.is_user_defined else loss.title)
        title_size_px = round(1.5 * LARGE_FONT_PX * scale)
        title_color = get_theme().get_loss_color(loss)
        self.setStyleSheet(
            f"{build_scaled_stylesheet(0.9 * scale)} #lossName {{ font-weight: 600;"
            f"font-size: {title_size_px}px; color: {title_color}; }}"
        )
        self.formula_view.setFixedHeight(round(34 * scale))
        self.formula_view.set_latex(rf"{{\LARGE {loss.equation}}}")  # The widget shrinks it to fit.


class PresenterMode(QObject):
    toggled = Signal()

    def __init__(self, window: QWidget, workspace: Workspace) -> None:
        super().__init__(window)
        self.is_active = False
        self._window = window
        self._workspace = workspace
        self._saved_window_state = window.windowState()
        self._saved_geometry = window.geometry()
        self._escape_shortcut = QShortcut(QKeySequence(Qt.Key.Key_Escape), window)
        self._escape_shortcut.setEnabled(False)
        self._escape_shortcut.activated.connect(self.toggle_active)

    def toggle_active(self) -> None:
        window = self._window
        is_active = not self.is_active
        self.is_active = is_active
        self._workspace.document.end_transaction()
        self._escape_shortcut.setEnabled(is_active)
        if is_active:
            self._saved_window_state = window.windowState()
            self._saved_geometry = window.geometry()
            window.installEventFilter(self)
        else:
            window.removeEventFilter(self)
        self._update_magnification()
        window.setWindowState(
            Qt.WindowState.WindowFullScreen if is_active else self._saved_window_state
        )
        if not is_active and self._saved_window_state == Qt.WindowState.WindowNoState:
            # Showing the toolbar again has changed the geometry.
            window.setGeometry(self._saved_geometry)
        self.toggled.emit()

    @override
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._update_magnification()
        return False

    def _update_magnification(self) -> None:
        scale = max(
            MIN_MAGNIFICATION,
            compute_fit_scale(MAX_MAGNIFICATION, self._window.size(), REFERENCE_SLIDE_SIZE),
        )
        self._workspace.view_state.set_magnification(scale if self.is_active else 1.0)
