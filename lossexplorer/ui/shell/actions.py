"""Actions shared by menus and buttons, synchronized with the scene and the view state."""

import re
import sys
from collections.abc import Callable
from copy import replace
from functools import partial

import numpy as np
from PySide6.QtCore import QObject, QSettings, Signal
from PySide6.QtGui import QAction, QActionGroup, QGuiApplication, QKeySequence
from PySide6.QtWidgets import QWidget

from lossexplorer.core.datasets.labeled_dataset import MAX_CLASSES
from lossexplorer.core.features.feature_map import FEATURE_MAPS
from lossexplorer.core.losses import CLASSIC_LOSSES, LOSSES
from lossexplorer.experiment.algorithm import resolve_algorithm
from lossexplorer.experiment.scene import DatasetSpec, DocumentId
from lossexplorer.experiment.settings import Settings, get_unsupported_loss_reason
from lossexplorer.experiment.view_options import CARD_NAMES
from lossexplorer.io.loading import BUILTIN_DATASETS, open_builtin_dataset
from lossexplorer.text.glossary import METHOD_DEFINITIONS, describe_method
from lossexplorer.ui.shell.side_panel.data_settings import is_bayes_toggle_visible
from lossexplorer.ui.state.playback import PLAYBACK_SPEEDS
from lossexplorer.ui.state.view_state import CanvasTool
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.views import TAB_VIEWS, VIEWS
from lossexplorer.ui.views.canvas.overlays import BAYES_BOUNDARY_TOGGLE
from lossexplorer.ui.views.margins.curve_selection import BOLD_CURVES_TOGGLE, toggle_curve
from lossexplorer.ui.widgets.controls import format_tooltip
from lossexplorer.ui.widgets.theme import THEME_NAMES, apply_theme, load_theme_name

TOOL_KEYS_AND_TOOLTIPS = frozendict(
    {
        CanvasTool.POINT: (
            "A",
            "Click to add a point; drag a point, the decision boundary or a handle to move it",
        ),
        CanvasTool.SPRAY: ("S", "Hold the button down to spray points"),
        CanvasTool.ERASE: ("E", "Click or drag over points to remove them"),
        CanvasTool.FLIP: ("F", "Click or drag over points to change their class"),
        CanvasTool.PAN: ("H", "Drag to move the view. The wheel zooms"),
    }
)
PLAY_TOOLTIP = "Play or pause training, or replay it at the end"
ZOOM_IN_RANGE_FACTOR = 0.8
ZOOM_OUT_RANGE_FACTOR = 1.25
LOSS_SHORTCUT_COUNT = 6
TAB_SHORTCUT_COUNT = 9


def parse_shortcuts(keys: str, *, is_macos: bool) -> list[QKeySequence]:
    """Parse `keys`, a list of shortcuts separated by "; ".

    A menu displays only the first shortcut, so on macOS those that need the Fn key sort last.
    """

    def requires_fn_key(shortcut: str) -> bool:
        return is_macos and bool(re.search(r"F\d|Pg|Del", shortcut))

    shortcuts = [shortcut for shortcut in keys.split("; ") if shortcut]
    return [QKeySequence(shortcut) for shortcut in sorted(shortcuts, key=requires_fn_key)]


class WindowActions(QObject):
    """The window's shared `QAction`s, with their enabled and checked states."""

    about_to_trigger = Signal()
    gradient_descent_selected = Signal()

    def __init__(self, window: QWidget, workspace: Workspace) -> None:
        super().__init__(window)
        document = workspace.document
        playback = workspace.playback
        view_state = workspace.view_state
        self._window = window
        self.workspace = workspace
        self._document = document
        self._playback = playback
        self._view_state = view_state
        self._theme_name = load_theme_name()
        self._described_settings: Settings | None = None
        create_action = self.create_action
        self.undo = create_action("Undo", document.undo, "Ctrl+Z", "Undo the last change")
        self.redo = create_action(
            "Redo", document.redo, "Ctrl+Shift+Z; Ctrl+Y", "Redo the last change that was undone"
        )
        self.clear_points = create_action(
            "Clear", self._clear_points, "Ctrl+Del; Ctrl+Backspace", "Remove all the points"
        )
        self.next_class = create_action(
            "Switch class", self._select_next_class, "X", "Select the next class for new points"
        )
        self.add_class = create_action(
            "Add a class", self._add_class, "Ctrl+K", "Add a class, up to ten"
        )
        self.add_class.setIconText("+")
        self.resample = create_action(
            "New sample",
            workspace.async_edits.resample_dataset,
            "N",
            "Draw a new sample from the same distribution",
        )
        self.restart = create_action(
            "Restart", document.restart_training, "R", "Restart training from the initial weights"
        )
        self.play_pause = create_action("Pause", workspace.toggle_playback, "Space", PLAY_TOOLTIP)
        self.hold_boundary = create_action(
            "Hold boundary",
            lambda: view_state.update_options(is_playing=not playback.is_playing),
            "L",
            "Keep the decision boundary fixed while you edit the points",
        )
        self.step_forward = create_action(
            "Step", playback.step_forward, ".", "Take one step of training"
        )
        self.step_back = create_action("Step back", playback.step_backward, ",")
        self.speed_up = create_action("Faster", partial(self._change_speed, 1), "]")
        self.slow_down = create_action("Slower", partial(self._change_speed, -1), "[")
        self.fit_view = create_action(
            "Fit view", view_state.fit_requested.emit, "0", "Bring every point into view"
        )
        self.zoom_in = create_action(
            "Zoom in", partial(view_state.zoom_requested.emit, ZOOM_IN_RANGE_FACTOR), "+; ="
        )
        self.zoom_out = create_action(
            "Zoom out", partial(view_state.zoom_requested.emit, ZOOM_OUT_RANGE_FACTOR), "-"
        )
        self.feature_maps = {
            name: create_action(
                f"{name.capitalize() if name != 'rbf' else 'RBF'} features",
                partial(document.update_settings, "change of features", features=name),
                "",
                feature_map_type.description,
            )
            for name, feature_map_type in FEATURE_MAPS.items()
        }
        self.compare_losses = create_action(
            "Compare losses", self._toggle_comparison, "C", "Train several losses at once"
        )
        self.cycle_primary_card = create_action(
            "Enlarge the next view", self._cycle_primary_card, "G"
        )
        self.maximize_card = create_action(
            "Fill the window with the main view", self._toggle_maximized_card, "Z"
        )
        toggle_specs = [
            BOLD_CURVES_TOGGLE,
            *(toggle for view_spec in VIEWS.values() for toggle in view_spec.toggles),
        ]
        self.toggles = {
            toggle: create_action(
                toggle.menu_text,
                partial(toggle.toggle_option, workspace),
                toggle.shortcut,
                toggle.tooltip,
            )
            for toggle in dict.fromkeys(toggle_specs)
        }
        self.curve_toggles = [
            create_action(
                f"Show or hide: {loss.title}",
                partial(toggle_curve, workspace, name),
                f"Alt+{digit}",
            )
            for digit, (name, loss) in enumerate(CLASSIC_LOSSES.items(), 1)
        ]
        for action in (
            self.compare_losses,
            self.hold_boundary,
            self.maximize_card,
            *self.toggles.values(),
        ):
            action.setCheckable(True)
        self._create_action_groups()
        for signal in (
            document.changed,
            document.history_changed,
            document.drag_ended,
            view_state.changed,
        ):
            signal.connect(self._update_actions)
        playback.frame_changed.connect(self._update_play_text)
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._reapply_theme)
        self._update_actions()

    def _create_action_groups(self) -> None:
        create_action = self.create_action
        view_state = self._view_state
        self.tools = {
            tool: create_action(tool.capitalize(), partial(view_state.set_tool, tool), key, tooltip)
            for tool, (key, tooltip) in TOOL_KEYS_AND_TOOLTIPS.items()
        }
        self.datasets = {
            name: create_action(title, partial(self._load_dataset, name), tooltip=description)
            for name, (title, description) in BUILTIN_DATASETS.items()
        }
        set_loss = partial(self._document.update_settings, "change of loss")
        self.losses = {
            name: create_action(
                loss.title,
                partial(set_loss, loss=name),
                str(digit) if digit <= LOSS_SHORTCUT_COUNT else "",
            )
            for digit, (name, loss) in enumerate(LOSSES.items(), 1)
        }
        self.optimizers = {
            name: create_action(text, partial(self._select_optimizer, name), tooltip=tooltip)
            for name, text, tooltip in (
                ("auto", "Automatic", "Restart with a method that suits the loss"),
                (
                    "gd",
                    "Gradient descent",
                    "Restart with gradient descent, and show its learning rate",
                ),
            )
        }
        self.tabs = {
            name: create_action(
                view_spec.title,
                partial(view_state.update_options, active_tab=name),
                f"Ctrl+{digit}" if digit <= TAB_SHORTCUT_COUNT else "",
                view_spec.description,
            )
            for digit, (name, view_spec) in enumerate(TAB_VIEWS.items(), 1)
        }
        self.themes = {
            theme_name: create_action(
                f"{theme_name.capitalize()} theme", partial(self._set_theme, theme_name)
            )
            for theme_name in THEME_NAMES
        }
        for exclusive_actions in (
            self.tools,
            self.losses,
            self.feature_maps,
            self.optimizers,
            self.tabs,
            self.themes,
        ):
            group = QActionGroup(self)
            group.setExclusionPolicy(QActionGroup.ExclusionPolicy.ExclusiveOptional)
            for action in exclusive_actions.values():
                action.setCheckable(True)
                group.addAction(action)

    def create_action(
        self, text: str, callback: Callable[[], object], keys: str = "", tooltip: str = ""
    ) -> QAction:
        """Create an action that calls `callback`, and add it to the window.

        `keys` has the format of `parse_shortcuts`. An empty `tooltip` defaults to `text`.
        """
        action = QAction(text, self)
        action.setShortcuts(parse_shortcuts(keys, is_macos=sys.platform == "darwin"))
        shortcut_text = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
        shortcut_suffix = f" ({shortcut_text})" if shortcut_text else ""
        action.setToolTip(format_tooltip((tooltip or text) + shortcut_suffix))

        def on_triggered() -> None:
            self.about_to_trigger.emit()
            callback()
            self._update_actions()

        action.triggered.connect(on_triggered)
        self._window.addAction(action)
        return action

    def _update_actions(self) -> None:
        document = self._document
        scene = self._document.scene
        for action, verb, edit_stack in (
            (self.undo, "Undo", document.undo_stack),
            (self.redo, "Redo", document.redo_stack),
        ):
            action.setEnabled(bool(edit_stack))
            action.setIconText(verb)
            action.setText(f"{verb} {edit_stack[-1].name}" if edit_stack else verb)
        can_edit = self._view_state.is_tool_allowed("edit-points")
        can_train = self._view_state.is_tool_allowed("train")
        self.clear_points.setEnabled(
            can_edit and (len(scene.data) > 0 or scene.test_data is not None)
        )
        self.add_class.setEnabled(can_edit and len(scene.data.class_names) < MAX_CLASSES)
        self.resample.setEnabled(can_edit and scene.dataset_spec is not None)
        self.resample.setVisible(scene.dataset_spec is not None)
        self.toggles[BAYES_BOUNDARY_TOGGLE].setVisible(is_bayes_toggle_visible(self.workspace))
        self._update_method_actions()
        for tool in (CanvasTool.SPRAY, CanvasTool.ERASE, CanvasTool.FLIP):
            self.tools[tool].setEnabled(can_edit)
        for action in (self.restart, self.step_forward, self.step_back):
            action.setEnabled(can_train and scene.is_trainable)
        for action in (self.play_pause, self.hold_boundary, self.compare_losses):
            action.setEnabled(can_train)
        self._update_play_text()
        options = self._view_state.options
        workspace = self.workspace
        for action, is_checked in (
            *((action, tool == self._view_state.tool) for tool, action in self.tools.items()),
            (self.feature_maps[scene.settings.features], True),
            (self.themes[self._theme_name], True),
            (self.compare_losses, bool(options.compared_losses)),
            (self.hold_boundary, not options.is_playing),
            (self.maximize_card, options.has_maximized_card),
            *((action, toggle.is_checked(options)) for toggle, action in self.toggles.items()),
            *((action, name == options.active_tab) for name, action in self.tabs.items()),
            *((action, name == scene.settings.loss) for name, action in self.losses.items()),
        ):
            action.setChecked(is_checked)
        for name, action in self.losses.items():
            action.setEnabled(
                not get_unsupported_loss_reason(LOSSES[name], scene.settings.is_network)
            )
        for name, action in self.tabs.items():
            action.setVisible(TAB_VIEWS[name].is_available(workspace))

    def _update_method_actions(self) -> None:
        scene = self._document.scene
        is_allowed = all(map(self._view_state.is_tool_allowed, ("settings", "train")))
        for name, action in self.optimizers.items():
            action.setChecked(name == scene.settings.optimizer)
            action.setEnabled(is_allowed)
        if scene.settings == self._described_settings:
            return
        self._described_settings = scene.settings
        automatic_algorithm = resolve_algorithm(replace(scene.settings, optimizer="auto"))
        method_name, _ = METHOD_DEFINITIONS[automatic_algorithm.kind]
        self.optimizers["auto"].setText(f"Automatic ({method_name})")
        self.play_pause.setToolTip(
            format_tooltip(f"{PLAY_TOOLTIP} (Space). {describe_method(scene.algorithm)}")
        )

    def _select_optimizer(self, name: str) -> None:
        """Restart training with the optimizer `name`. A change of optimizer is one undo step."""
        document = self._document
        if name == document.scene.settings.optimizer:
            document.restart_training()
        else:
            scene = document.get_current_scene().with_compatible_settings(optimizer=name)
            document.apply_edit("change of optimizer", replace(scene, warm_start_theta=None))
        self._view_state.update_options(is_playing=True)
        if name == "gd":
            self.gradient_descent_selected.emit()

    def _update_play_text(self) -> None:
        # During a drag, a run can finish on every frame, which would make the label flicker.
        if not self._document.is_dragging:
            self.play_pause.setText(self._playback.play_button_label)

    def _toggle_comparison(self) -> None:
        options = self._view_state.options
        if options.compared_losses:
            self._view_state.update_options(
                compared_losses=(), active_tab=options.active_tab.replace("compare", "training")
            )
        else:
            self._document.restart_training()
            self._view_state.update_options(
                compared_losses=tuple(CLASSIC_LOSSES), is_playing=True, active_tab="compare"
            )

    def _cycle_primary_card(self) -> None:
        options = self._view_state.options
        next_index = (CARD_NAMES.index(options.primary_card) + 1) % len(CARD_NAMES)
        next_card = CARD_NAMES[next_index]
        new_options = options.with_primary_toggled(next_card)
        if options.has_maximized_card:
            new_options = new_options.with_maximized_toggled(next_card)
        self._view_state.set_options(new_options)

    def _toggle_maximized_card(self) -> None:
        options = self._view_state.options
        self._view_state.set_options(
            replace(options, hidden_cards=())
            if options.hidden_cards
            else options.with_maximized_toggled(options.primary_card)
        )

    def _load_dataset(self, name: str) -> None:
        self._document.apply_edit(
            "change of data", open_builtin_dataset(name, self._document.scene)
        )
        self._view_state.fit_requested.emit()

    def _clear_points(self) -> None:
        data = self._document.scene.data
        empty_scene = self._document.get_current_scene(
            data=data.without_points(np.ones(len(data), bool)),
            warm_start_theta=None,
            test_data=None,
            test_fraction=0.0,
            document_id=DocumentId(),
        )
        if empty_scene.dataset_spec:
            empty_scene = replace(empty_scene, source=DatasetSpec.from_name("empty"))
        self._document.apply_edit("clear", empty_scene)

    def _add_class(self) -> None:
        data = self._document.scene.data.with_new_class()
        self._document.apply_edit("new class", self._document.get_current_scene(data=data))
        self._view_state.update_options(selected_class=len(data.class_names) - 1)
        self._view_state.set_tool(CanvasTool.POINT)

    def _select_next_class(self) -> None:
        class_count = len(self._document.scene.data.class_names)
        next_class = (self._view_state.options.selected_class + 1) % class_count
        self._view_state.update_options(selected_class=next_class)

    def _change_speed(self, index_offset: int) -> None:
        index = PLAYBACK_SPEEDS.index(self._playback.speed) + index_offset
        clamped_index = min(max(index, 0), len(PLAYBACK_SPEEDS) - 1)
        self._playback.set_speed(PLAYBACK_SPEEDS[clamped_index])

    def _set_theme(self, theme_name: str) -> None:
        self._theme_name = theme_name
        QSettings().setValue("theme", theme_name)
        self._reapply_theme()

    def _reapply_theme(self) -> None:
        apply_theme(self._theme_name)
        self._view_state.changed.emit()  # Updates the widgets that set a local style sheet.
