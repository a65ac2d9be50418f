"""The tab bar of the tabbed card.

It displays as many tabs as fit, and at most `MAX_VISIBLE_TABS` in a small card. The other tabs are
in the overflow menu.
"""

from functools import partial
from typing import override

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtGui import QResizeEvent, QShowEvent
from PySide6.QtWidgets import QMenu, QTabBar, QWidget

from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.views import TAB_VIEWS
from lossexplorer.ui.widgets.controls import STRETCH, make_menu_button, make_row

MAX_VISIBLE_TABS = 5


class ViewTabBar(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._tab_names = list(TAB_VIEWS)
        # The tab last selected from the overflow menu. It occupies the last visible position.
        self._last_overflow_tab = ""
        self.tabs = QTabBar(usesScrollButtons=False, expanding=False)
        self.tabs.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        for view_spec in TAB_VIEWS.values():
            self.tabs.setTabToolTip(self.tabs.addTab(view_spec.title), view_spec.description)
        self.overflow_button = make_menu_button(
            "More", "The other views", self._populate_overflow_menu
        )
        self.setLayout(make_row(self.tabs, self.overflow_button, STRETCH, spacing=2))
        self.tabs.currentChanged.connect(
            lambda index: workspace.view_state.update_options(active_tab=self._tab_names[index])
        )
        workspace.view_state.changed.connect(self._on_view_options_changed)
        workspace.document.changed.connect(self._on_document_changed)
        self._update_tabs()

    @override
    def minimumSizeHint(self) -> QSize:
        return QSize(100, self.tabs.sizeHint().height())

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_tabs()

    @override
    def showEvent(self, event: QShowEvent) -> None:
        self._update_tabs()

    def set_magnification(self, scale: float) -> None:
        self._update_tabs()

    def _on_document_changed(self) -> None:
        if self._feature_map_name != self._workspace.document.scene.settings.features:
            self._update_tabs()

    def _on_view_options_changed(self) -> None:
        if self._tab_state != self._compute_tab_state():
            self._update_tabs()

    def _compute_tab_state(self) -> tuple[list[str], str, int]:
        """Return the available tabs, the active tab and the maximum number of visible tabs."""
        available_tabs = self._get_available_tabs()
        options = self._workspace.options
        max_tab_count = len(available_tabs) if options.is_large("tabs") else MAX_VISIBLE_TABS
        active_tab = (
            options.active_tab if options.active_tab in available_tabs else available_tabs[0]
        )
        return available_tabs, active_tab, max_tab_count

    def _get_available_tabs(self) -> list[str]:
        """Return tab names by priority. A model-specific tab, such as Network, is second."""
        first_tab, *other_tabs = (
            name for name, view_spec in TAB_VIEWS.items() if view_spec.is_available(self._workspace)
        )
        return [first_tab, *sorted(other_tabs, key=lambda name: name != self._feature_map_name)]

    def _update_tabs(self) -> None:
        self._feature_map_name: str = self._workspace.document.scene.settings.features
        self._tab_state: tuple[list[str], str, int] = self._compute_tab_state()
        available_tabs, active_tab, max_tab_count = self._tab_state
        with QSignalBlocker(self.tabs):
            for tab_count in range(max_tab_count, 0, -1):
                leading_tabs = available_tabs[: tab_count - 1]
                candidates = (active_tab, self._last_overflow_tab, *available_tabs[tab_count - 1 :])
                last_tab = next(
                    candidate
                    for candidate in candidates
                    if candidate in available_tabs and candidate not in leading_tabs
                )
                for index, name in enumerate(self._tab_names):
                    self.tabs.setTabVisible(index, name in (*leading_tabs, last_tab))
                self.tabs.setIconSize(self.tabs.iconSize())  # Forces Qt to measure the tabs again.
                has_overflow = len(available_tabs) > tab_count
                self.overflow_button.setVisible(has_overflow)
                button_width = self.overflow_button.sizeHint().width() + 4
                available_width = self.width() - (button_width if has_overflow else 0)
                if self.tabs.sizeHint().width() <= available_width or not self.isVisible():
                    break
            if last_tab == active_tab:
                self._last_overflow_tab = last_tab
            # Resize before selecting, or Qt would scroll a bar that is still too narrow.
            self.tabs.setFixedWidth(self.tabs.sizeHint().width())
            self.tabs.setCurrentIndex(self._tab_names.index(active_tab))

    def _populate_overflow_menu(self, menu: QMenu) -> None:
        for name in self._get_available_tabs():
            if not self.tabs.isTabVisible(self._tab_names.index(name)):
                menu.addAction(
                    TAB_VIEWS[name].title,
                    partial(self._workspace.view_state.update_options, active_tab=name),
                )
