"""The menu bar, and the actions that appear only in menus."""

import sys
from collections.abc import Sequence
from functools import partial

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMainWindow, QMenu

from lossexplorer.text.formatting import format_count
from lossexplorer.ui.export.controller import ExportController
from lossexplorer.ui.lessons.commands import LessonCommands
from lossexplorer.ui.shell import loss_guide
from lossexplorer.ui.shell.actions import WindowActions
from lossexplorer.ui.shell.file_commands import FileCommands
from lossexplorer.ui.shell.help_dialogs import show_about, show_glossary, show_shortcuts
from lossexplorer.ui.shell.lesson_menu import LessonMenu, Submenu
from lossexplorer.ui.shell.presenter_mode import PresenterMode
from lossexplorer.ui.shell.recent_files import get_recent_files
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.views.margins.curve_selection import populate_curves_menu
from lossexplorer.ui.widgets.controls import WindowBoundedMenu, make_dynamic_menu
from lossexplorer.ui.widgets.dialogs import show_message
from lossexplorer.ui.widgets.properties import set_properties

if sys.platform == "win32":
    from lossexplorer.ui.shell.file_association import is_associated, set_file_association


def populate_menu_bar(
    window: QMainWindow,
    actions: WindowActions,
    file_commands: FileCommands,
    export_controller: ExportController,
    lesson_menu: LessonMenu,
    presenter_mode: PresenterMode,
) -> tuple[QMenu, QMenu]:
    """Add the menus to `window`, and return the Data and Lessons menus.

    The toolbar and the presenter banner reuse the returned menus.
    """
    create_action = actions.create_action
    workspace = actions.workspace
    columns_action = create_action(
        "Choose columns…", file_commands.table_importer.choose_columns, "Ctrl+T"
    )
    for signal in (workspace.document.changed, file_commands.table_importer.table_opened):
        signal.connect(
            lambda: columns_action.setEnabled(file_commands.table_importer.can_choose_columns())
        )
    columns_action.setEnabled(file_commands.table_importer.can_choose_columns())
    recent_menu = make_dynamic_menu(
        "Open recent", window, partial(_populate_recent_menu, file_commands)
    )
    unsaved_menu = make_dynamic_menu(
        "Unsaved work", window, partial(_populate_unsaved_menu, file_commands, workspace)
    )
    curves_menu = make_dynamic_menu("Curves", window, partial(populate_curves_menu, workspace))
    groups_by_title: dict[str, list[Sequence[QAction | Submenu]]] = {
        "&File": [
            [
                create_action("Open…", file_commands.show_open_dialog, "Ctrl+O"),
                recent_menu.menuAction(),
                unsaved_menu.menuAction(),
            ],
            [
                create_action(
                    "Save",
                    lesson_menu.make_save_handler(
                        file_commands.save_scene, LessonCommands.save_draft
                    ),
                    "Ctrl+S",
                ),
                create_action(
                    "Save as…",
                    lesson_menu.make_save_handler(
                        file_commands.save_scene_as, LessonCommands.save_draft_as
                    ),
                    "Ctrl+Shift+S",
                ),
            ],
            [
                create_action("Export a figure…", export_controller.export_figure, "Ctrl+E"),
                create_action(
                    "Export the run as a GIF or PDF…", export_controller.export_animation
                ),
                *lesson_menu.document_export_actions,
                create_action("Export the points…", export_controller.export_points),
            ],
            _create_association_actions(window, actions),
            [create_action("Quit", window.close, "Ctrl+Q")],
        ],
        "&Edit": [
            [actions.undo, actions.redo],
            [
                create_action("Copy the figure", export_controller.copy_figure, "Ctrl+C"),
                create_action(
                    "Copy as Python", export_controller.copy_python_script, "Ctrl+Shift+C"
                ),
                create_action("Paste cells", file_commands.table_importer.paste_cells, "Ctrl+V"),
            ],
            [*actions.tools.values()],
            [actions.next_class, actions.add_class, actions.clear_points],
        ],
        "&Data": [[*actions.datasets.values()], [actions.resample, columns_action]],
        "&Train": [
            [
                actions.play_pause,
                actions.hold_boundary,
                actions.step_forward,
                actions.step_back,
                actions.restart,
            ],
            [*actions.optimizers.values()],
            [actions.speed_up, actions.slow_down],
            [("Loss", [*actions.losses.values()]), ("Features", [*actions.feature_maps.values()])],
            [actions.compare_losses],
        ],
        "&View": [
            [create_action("Presenter mode", presenter_mode.toggle_active, "F5; Ctrl+Shift+P")],
            [actions.fit_view, actions.zoom_in, actions.zoom_out],
            [actions.cycle_primary_card, actions.maximize_card],
            [*actions.tabs.values()],
            [
                ("Display options", [*actions.toggles.values(), *actions.curve_toggles]),
                curves_menu.menuAction(),
            ],
            [*actions.themes.values()],
        ],
        "&Lessons": lesson_menu.action_groups,
        "&Help": [
            [
                create_action("Mouse and keys", partial(show_shortcuts, window), "F1; Ctrl+/"),
                create_action(
                    loss_guide.LOSS_GUIDE_TITLE,
                    partial(loss_guide.show_loss_guide, window, workspace),
                ),
                create_action("Glossary", partial(show_glossary, window)),
                create_action("About Loss Explorer", partial(show_about, window)),
            ]
        ],
    }
    menus = {}
    for title, groups in groups_by_title.items():
        menu = window.menuBar().addMenu(title)
        menus[title] = menu
        for group in groups:
            menu.addSeparator()
            for entry in group:
                if isinstance(entry, QAction):
                    menu.addAction(entry)
                else:
                    submenu_title, submenu_actions = entry
                    submenu = WindowBoundedMenu(submenu_title, menu, window)
                    menu.addMenu(submenu)
                    submenu.addActions(submenu_actions)
    menus["&Lessons"].aboutToShow.connect(lesson_menu.update_progress_labels)
    return menus["&Data"], menus["&Lessons"]


def _create_association_actions(window: QMainWindow, actions: WindowActions) -> list[QAction]:
    if sys.platform == "win32":

        def toggle_association() -> None:
            try:
                set_file_association(enabled=action.isChecked())
            except OSError as error:
                show_message(window, "Windows did not allow that.", error.strerror or "")
            action.setChecked(is_associated())

        action = actions.create_action("Open .lossx files with a double click", toggle_association)
        return [set_properties(action, checkable=True, checked=is_associated())]
    return []


def _populate_recent_menu(file_commands: FileCommands, menu: QMenu) -> None:
    for path in get_recent_files():
        menu.addAction(
            f"{path.name}  –  {path.parent.name}".replace("&", "&&"),
            partial(file_commands.open_file, path),
        )
    if menu.isEmpty():
        menu.addAction("No recent files").setEnabled(False)


def _populate_unsaved_menu(file_commands: FileCommands, workspace: Workspace, menu: QMenu) -> None:
    for unsaved_scene in workspace.unsaved_changes.get_stashed_scenes():
        point_count_text = format_count(len(unsaved_scene.scene.data), "point")
        title = f"{unsaved_scene.display_name}: {point_count_text}".replace("&", "&&")
        menu.addAction(title, partial(file_commands.restore_unsaved_scene, unsaved_scene))
    if menu.isEmpty():
        menu.addAction("No unsaved work").setEnabled(False)
