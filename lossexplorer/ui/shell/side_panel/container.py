"""The container on the left of the window, for the loss panel, lesson panel and lesson editor."""

from functools import cached_property, partial
from typing import override

from PySide6.QtCore import QSize
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QBoxLayout, QWidget

from lossexplorer.ui.lessons.commands import LessonCommands
from lossexplorer.ui.shell.cards import CARD_SPACING_PX
from lossexplorer.ui.shell.side_panel.loss_panel import LOSS_PANEL_WIDTH_PX, LossPanel
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.widgets.controls import make_row
lazy from lossexplorer.ui.lessons.editor.lesson_editor import LessonEditor
lazy from lossexplorer.ui.lessons.lesson_panel import LessonPanel

MIN_PLOT_AREA_WIDTH_PX = 660


class SidePanelContainer(QWidget):
    """Creates the lesson panel and the lesson editor on first use."""

    def __init__(
        self, workspace: Workspace, lesson_commands: LessonCommands, export_actions: list[QAction]
    ) -> None:
        super().__init__()
        self._workspace = workspace
        self._lesson_commands = lesson_commands
        self._export_actions = export_actions
        self.loss_panel = LossPanel(workspace)
        self._panel_layout = make_row(self.loss_panel, spacing=CARD_SPACING_PX)
        self.setLayout(self._panel_layout)
        self._created_panels: list[QWidget] = []
        for signal in (workspace.view_state.changed, lesson_commands.editing_changed):
            signal.connect(self.arrange_panels)
        lesson_commands.draft.lesson_replaced.connect(lambda: self.lesson_editor.go_to_step(0))

    @cached_property
    def lesson_panel(self) -> LessonPanel:
        panel = LessonPanel(self._workspace, self._lesson_commands.player)
        panel.save_requested.connect(
            partial(self._lesson_commands.save_draft, self._lesson_commands.homework)
        )
        self._add_panel(panel)
        return panel

    @cached_property
    def lesson_editor(self) -> LessonEditor:
        editor = LessonEditor(self._workspace, self._lesson_commands, self._export_actions)
        editor.controls_button.setChecked(self._can_fit_side_by_side(editor))
        self._add_panel(editor)
        return editor

    def arrange_panels(self) -> None:
        """Show the panels of the current mode.

        A lesson replaces the loss panel. Presenter mode hides the loss panel and the editor.
        """
        view_state = self._workspace.view_state
        is_presenter_mode = view_state.is_presenter_mode
        has_maximized_card = view_state.options.has_maximized_card
        active_panel: LessonPanel | LessonEditor | None = None
        if view_state.is_in_lesson:
            active_panel = self.lesson_panel
        elif self._lesson_commands.is_editing and not is_presenter_mode:
            active_panel = self.lesson_editor
        if active_panel:
            is_loss_panel_visible = active_panel.controls_button.isChecked()
        else:
            is_loss_panel_visible = not (is_presenter_mode or has_maximized_card)
        if active_panel and not self._can_fit_side_by_side(active_panel):
            self._panel_layout.setDirection(QBoxLayout.Direction.TopToBottom)
        else:
            self._panel_layout.setDirection(QBoxLayout.Direction.LeftToRight)
        visibility: dict[QWidget, bool] = {self.loss_panel: is_loss_panel_visible}
        visibility |= {panel: panel is active_panel for panel in self._created_panels}
        # Hide before showing, or both panels would briefly be visible and widen a small window.
        for panel in sorted(visibility, key=visibility.__getitem__):
            panel.setVisible(visibility[panel])
        self.setVisible(any(visibility.values()))
        self.loss_panel.setEnabled(view_state.is_tool_allowed("settings"))

    def reveal_learning_rate(self) -> None:
        """Show the loss panel, scrolled to the learning rate in its training settings."""
        view_state = self._workspace.view_state
        if view_state.is_in_lesson:
            self.lesson_panel.controls_button.setChecked(True)
        elif self._lesson_commands.is_editing:
            self.lesson_editor.controls_button.setChecked(True)
        elif view_state.options.has_maximized_card:
            view_state.update_options(hidden_cards=())
        self.loss_panel.reveal_training_setting("rate")

    @override
    def minimumSizeHint(self) -> QSize:
        """Return the width of the widest visible panel, since side-by-side panels can stack."""
        panels = (self.loss_panel, *self._created_panels)
        widths = [panel.minimumWidth() for panel in panels if not panel.isHidden()]
        return QSize(max(widths, default=0), 200)

    def _can_fit_side_by_side(self, panel: QWidget) -> bool:
        return (
            self.window().width()
            >= panel.minimumWidth() + LOSS_PANEL_WIDTH_PX + MIN_PLOT_AREA_WIDTH_PX
        )

    def _add_panel(self, panel: LessonPanel | LessonEditor) -> None:
        panel.hide()
        panel.controls_button.toggled.connect(self.arrange_panels)
        self._panel_layout.insertWidget(0, panel)
        self._created_panels.append(panel)
