"""The main window, which creates its components and lays them out."""

from functools import partial
from pathlib import Path
from typing import override

from PySide6.QtCore import Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QResizeEvent
from PySide6.QtWidgets import QMainWindow, QWidget

from lossexplorer.experiment.scene import Scene
from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.ui.export.controller import ExportController
from lossexplorer.ui.lessons.commands import LessonCommands
from lossexplorer.ui.shell.actions import WindowActions
from lossexplorer.ui.shell.cards import CARD_SPACING_PX, CardSplitter
from lossexplorer.ui.shell.file_commands import FileCommands
from lossexplorer.ui.shell.lesson_menu import LessonMenu
from lossexplorer.ui.shell.menus import populate_menu_bar
from lossexplorer.ui.shell.playback_bar import PlaybackBar
from lossexplorer.ui.shell.presenter_mode import PresenterBanner, PresenterMode
from lossexplorer.ui.shell.side_panel.container import SidePanelContainer
from lossexplorer.ui.shell.toolbar import Toolbar
from lossexplorer.ui.state.task_runner import close_task_runners
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.widgets.controls import make_column, make_row
from lossexplorer.ui.widgets.properties import set_properties


class MainWindow(QMainWindow):
    def __init__(self, scene: Scene, options: ViewOptions | None = None) -> None:
        super().__init__()
        set_properties(self, windowTitle="Loss Explorer")
        workspace = Workspace(scene, options or ViewOptions(), self)
        self.workspace = workspace
        self.lesson_commands = LessonCommands(self, workspace)
        self.lesson_player = self.lesson_commands.player
        self.file_commands = FileCommands(self, workspace, self.lesson_commands)
        self.export_commands = ExportController(self, workspace, create_offscreen_window)
        self.presenter_mode = PresenterMode(self, workspace)
        actions = WindowActions(self, workspace)
        self.window_actions = actions
        self.lesson_menu = LessonMenu(self, actions, self.lesson_commands, self.export_commands)
        data_menu, lessons_menu = populate_menu_bar(
            self,
            actions,
            self.file_commands,
            self.export_commands,
            self.lesson_menu,
            self.presenter_mode,
        )
        self.toolbar = Toolbar(workspace, actions, lessons_menu)
        self.banner = PresenterBanner(workspace, {"Data": data_menu, "Lessons": lessons_menu})
        self.side_panels = SidePanelContainer(
            workspace, self.lesson_commands, self.lesson_menu.export_actions
        )
        self.card_splitter = CardSplitter(workspace)
        content_layout = make_row(
            self.side_panels,
            self.card_splitter,
            margins=(CARD_SPACING_PX,) * 4,
            spacing=CARD_SPACING_PX,
        )
        content_layout.setStretch(1, 1)
        actions.gradient_descent_selected.connect(self.side_panels.reveal_learning_rate)
        playback_bar = PlaybackBar(workspace, actions, self.lesson_player)
        root_layout = make_column(
            self.banner, self.toolbar, content_layout, playback_bar, spacing=0
        )
        root_layout.setStretch(2, 1)
        central_widget = QWidget()
        central_widget.setLayout(root_layout)
        self.setCentralWidget(central_widget)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self.setAcceptDrops(True)
        self.resize(1280, 720)
        self._is_close_confirmed = False
        workspace.view_state.changed.connect(self._update_bar_visibility)
        for signal in (self.presenter_mode.toggled, self.card_splitter.rearranged):
            signal.connect(self._focus_canvas)
        self._update_bar_visibility()
        self._focus_canvas()

    def force_close(self) -> None:
        """Close the window without confirming unsaved changes."""
        self._is_close_confirmed = True
        self.close()

    def _close_unless_replaced(self, draft_generation: int, homework_generation: int) -> None:
        """Close, but confirm again if a lesson was opened or recovered during the save dialogs."""
        self._is_close_confirmed = (
            self.workspace.lesson_draft.generation == draft_generation
            and self.workspace.homework_draft.generation == homework_generation
        )
        self.close()

    def _update_bar_visibility(self) -> None:
        is_presenter_mode = self.workspace.view_state.is_presenter_mode
        for bar in (self.menuBar(), self.toolbar):
            bar.setVisible(not is_presenter_mode)
        self.banner.setVisible(is_presenter_mode)

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        self.side_panels.arrange_panels()

    def _focus_canvas(self) -> None:
        self.card_splitter.cards["data"].views["data"].setFocus()

    @override
    def closeEvent(self, event: QCloseEvent) -> None:
        workspace = self.workspace
        workspace.document.end_transaction()
        draft = workspace.lesson_draft
        homework = workspace.homework_draft
        if not self._is_close_confirmed and (
            draft.is_modified
            or homework.is_modified
            or workspace.unsaved_changes.get_unsaved_scenes()
        ):
            event.ignore()
            close_window = partial(
                self._close_unless_replaced, draft.generation, homework.generation
            )
            confirm_scenes = partial(self.file_commands.confirm_discard, close_window)
            self.lesson_commands.confirm_discard(
                homework, partial(self.lesson_commands.confirm_discard, draft, confirm_scenes)
            )
            return
        workspace.view_state.update_options(is_playing=False)
        workspace.playback.timer.stop()
        close_task_runners(self)
        workspace.closed.emit()

    @override
    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    @override
    def dropEvent(self, event: QDropEvent) -> None:
        paths = [url.toLocalFile() for url in event.mimeData().urls() if url.isLocalFile()]
        if paths:
            self.file_commands.open_file(Path(paths[0]))


def create_offscreen_window(scene: Scene, options: ViewOptions) -> tuple[QWidget, Workspace]:
    """Create a window from which an animation can capture frames."""
    window = MainWindow(scene, options)
    return window, window.workspace
