"""The top toolbar: the dataset, the class of new points, and the editing tools."""

from functools import partial
from typing import override

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QPainter, QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QFrame, QMenu

from lossexplorer.core.datasets.labeled_dataset import MAX_CLASSES
from lossexplorer.experiment.scene import DatasetSpec
from lossexplorer.io.loading import BUILTIN_DATASETS
from lossexplorer.ui.shell.actions import WindowActions
from lossexplorer.ui.shell.side_panel.loss_panel import LOSS_PANEL_WIDTH_PX
from lossexplorer.ui.state.view_state import CanvasTool
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.widgets.controls import (
    STRETCH,
    PaintedButton,
    format_tooltip,
    make_action_button,
    make_menu_button,
    make_row,
    make_separator,
)
from lossexplorer.ui.widgets.drawing import draw_text, elide_text, measure_text_width
from lossexplorer.ui.widgets.inputs import ComboBox
from lossexplorer.ui.widgets.markers import get_class_marker
from lossexplorer.ui.widgets.properties import set_properties
from lossexplorer.ui.widgets.theme import NORMAL_FONT_PX, get_theme

CLASS_BUTTONS_WIDTH_PX = 300
CLASS_BUTTON_PADDING_PX = 34  # The marker and the margins.
MIN_CAPTION_WIDTH_PX = 10
MAX_CAPTION_WIDTH_PX = 70


class ClassButton(PaintedButton):
    def __init__(self, class_index: int) -> None:
        super().__init__("", "")
        self._class_index = class_index
        self._caption = ""
        self.setAutoExclusive(True)

    def set_class_name(self, name: str, class_count: int) -> None:
        available_width = CLASS_BUTTONS_WIDTH_PX / class_count - CLASS_BUTTON_PADDING_PX
        if available_width >= MIN_CAPTION_WIDTH_PX:
            caption_width = min(available_width, MAX_CAPTION_WIDTH_PX)
            self._caption = elide_text(name, caption_width, NORMAL_FONT_PX)
        else:
            self._caption = ""
        self.setText(name.replace("&", "&&"))
        sign = ""
        if class_count == 2:
            sign = " (y = +1)" if self._class_index else " (y = −1)"
        self.setToolTip(
            format_tooltip(f"Add points of class {name}{sign}. A right click adds the next class")
        )
        if self._caption:
            width = int(measure_text_width(self._caption, NORMAL_FONT_PX)) + CLASS_BUTTON_PADDING_PX
        else:
            width = 22
        self.setFixedSize(width, 29)

    @override
    def draw_content(self, painter: QPainter) -> None:
        marker = get_class_marker(self._class_index, 5)._replace(edge_color=None)
        marker.draw_at(painter, 14 if self._caption else 11, self.height() / 2)
        text_color = get_theme().accent if self.isChecked() else get_theme().text
        draw_text(
            painter, self._caption, 26, self.height() / 2, text_color, font_size=NORMAL_FONT_PX
        )


class Toolbar(QFrame):
    def __init__(self, workspace: Workspace, actions: WindowActions, lessons_menu: QMenu) -> None:
        super().__init__()
        set_properties(self, objectName="topBar")
        self._document = workspace.document
        self._view_state = workspace.view_state
        options = [
            (name, *title_and_tooltip) for name, title_and_tooltip in BUILTIN_DATASETS.items()
        ]
        self._dataset_combo = ComboBox("The data set to train on", options)
        self._dataset_combo.setObjectName("dataset")
        self._dataset_combo.setFixedWidth(LOSS_PANEL_WIDTH_PX)
        self._dataset_combo.value_edited.connect(lambda name: actions.datasets[name].trigger())
        self._lessons_button = make_menu_button(
            "Lessons", "Short guided lessons on each loss", lessons_menu
        )
        self._lessons_button.setObjectName("")
        # Aligns the menu with the button's right edge, which is at the window's right edge.
        self._lessons_button.setLayoutDirection(Qt.LayoutDirection.RightToLeft)
        lessons_menu.setLayoutDirection(Qt.LayoutDirection.LeftToRight)
        self._class_buttons = [ClassButton(class_index) for class_index in range(MAX_CLASSES)]
        self._class_layout = make_row(*self._class_buttons, spacing=1)
        redo_button = make_action_button(actions.redo)
        resample_button = make_action_button(actions.resample)
        self._resample_button = resample_button
        clear_button = make_action_button(actions.clear_points)
        compare_button = make_action_button(actions.compare_losses)
        # Hidden in this order as the window narrows.
        self._optional_buttons = [
            redo_button,
            resample_button,
            clear_button,
            self._lessons_button,
            compare_button,
        ]
        for class_index, button in enumerate(self._class_buttons):
            button.clicked.connect(partial(self._select_class, class_index))
        self.setLayout(
            make_row(
                self._dataset_combo,
                resample_button,
                make_separator(vertical=True),
                self._class_layout,
                make_action_button(actions.add_class),
                make_separator(vertical=True),
                *(make_action_button(action) for action in actions.tools.values()),
                make_separator(vertical=True),
                make_action_button(actions.undo),
                redo_button,
                clear_button,
                STRETCH,
                compare_button,
                self._lessons_button,
                margins=(12, 4, 12, 8),
            )
        )
        self._display_key: object = None
        self._document.changed.connect(self._update_controls)
        self._view_state.changed.connect(self._update_controls)
        self._update_controls()

    @override
    def minimumSizeHint(self) -> QSize:
        return QSize(900, super().minimumSizeHint().height())

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_optional_buttons()

    def _update_optional_buttons(self) -> None:
        """Hide optional buttons until the toolbar fits. Their actions remain in the menus."""
        layout = self.layout()
        assert layout
        is_generated = self._document.scene.dataset_spec is not None
        self._class_layout.invalidate()  # Discards the cached width of the previous class names.
        for button in self._optional_buttons:
            button.setVisible(button is not self._resample_button or is_generated)
        for button in self._optional_buttons:
            layout.invalidate()
            if layout.sizeHint().width() > self.width():
                button.hide()

    def _select_class(self, class_index: int) -> None:
        self._view_state.update_options(selected_class=class_index)
        self._view_state.set_tool(
            CanvasTool.SPRAY if self._view_state.tool == CanvasTool.SPRAY else CanvasTool.POINT
        )

    def _update_controls(self) -> None:
        source = self._document.scene.source
        class_names = self._document.scene.data.class_names
        self._class_buttons[self._view_state.options.selected_class].setChecked(True)
        if (
            isinstance(source, DatasetSpec)
            and source.name == "empty"
            and len(self._document.scene.data)
        ):
            source = "Placed points"
        if (source, class_names) == self._display_key:
            return
        self._display_key = (source, class_names)
        for class_index, button in enumerate(self._class_buttons):
            button.setVisible(class_index < len(class_names))
            if class_index < len(class_names):
                button.set_class_name(class_names[class_index], len(class_names))
        # With two classes, class +1 (index 1) is displayed first.
        is_binary = len(class_names) == 2
        self._class_layout.setDirection(
            QBoxLayout.Direction.RightToLeft if is_binary else QBoxLayout.Direction.LeftToRight
        )
        self._update_optional_buttons()
        dataset_names_by_title = {title: name for name, (title, _) in BUILTIN_DATASETS.items()}
        self._dataset_combo.setPlaceholderText(
            elide_text(str(source), LOSS_PANEL_WIDTH_PX - 45, NORMAL_FONT_PX)
        )
        self._dataset_combo.set_value(
            source.name if isinstance(source, DatasetSpec) else dataset_names_by_title.get(source)
        )
