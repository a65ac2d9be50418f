"""Keyboard editing on the canvas: a cursor that adds, moves and removes points."""

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QKeyEvent, QPainter

from lossexplorer.core.arrays import Array
from lossexplorer.core.datasets.labeled_dataset import MAX_POINTS
from lossexplorer.text.formatting import format_count, format_number
from lossexplorer.ui.state.document import EditTransaction
from lossexplorer.ui.views.base import PlotView
from lossexplorer.ui.views.canvas.canvas_labels import CanvasLabels
from lossexplorer.ui.views.canvas.hit_testing import find_nearest_point, map_to_file_units
from lossexplorer.ui.widgets.drawing import get_pen
from lossexplorer.ui.widgets.theme import get_theme

Key = Qt.Key
ARROW_KEY_DIRECTIONS = frozendict(
    {
        Key.Key_Left: (-1, 0),
        Key.Key_Right: (1, 0),
        Key.Key_Up: (0, -1),
        Key.Key_Down: (0, 1),
    }
)
CURSOR_STEP_PX = 12
FINE_CURSOR_STEP_PX = 2
MIN_HEIGHT_FOR_HELP_PX = 260
IDLE_HELP_LINES = ("Enter adds · Shift+Enter: other class", "M picks up · Delete removes")
DRAG_HELP_LINES = ("Arrows move the point · M drops it",)


class CanvasKeyboardController:
    def __init__(self, plot: PlotView) -> None:
        self.is_cursor_visible = False
        self._plot = plot
        self._document = plot.workspace.document
        self._view_state = plot.workspace.view_state
        # In training units, so that zooming does not move the cursor relative to the data.
        self._cursor_coordinates: Array | None = None
        self._point_drag: tuple[EditTransaction, int] | None = None
        self._update_accessible_description()

    @property
    def cursor_position(self) -> QPointF:
        transform = self._plot.view_transform
        return (
            transform.pixel_rect.center()
            if self._cursor_coordinates is None
            else transform.clamp_position(transform.map_to_pixel(*self._cursor_coordinates))
        )

    @property
    def help_lines(self) -> tuple[str, ...]:
        return DRAG_HELP_LINES if self._get_active_drag() else IDLE_HELP_LINES

    def handle_key_press(self, event: QKeyEvent) -> bool:
        """Handle `event`, and return whether it was consumed. Edits require a visible cursor."""
        key = event.key()
        modifiers = event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier
        is_shift_pressed = modifiers == Qt.KeyboardModifier.ShiftModifier
        if (modifiers and not is_shift_pressed) or not self._plot.isVisible():
            return False
        if key in ARROW_KEY_DIRECTIONS:
            self.is_cursor_visible = True
            self._move_cursor(
                QPointF(*ARROW_KEY_DIRECTIONS[Key(key)])
                * (FINE_CURSOR_STEP_PX if is_shift_pressed else CURSOR_STEP_PX)
            )
        elif not self.is_cursor_visible or event.isAutoRepeat():
            return False
        elif key in (Key.Key_Return, Key.Key_Enter, Key.Key_M) and self._get_active_drag():
            self._end_point_drag()
        elif key in (Key.Key_Return, Key.Key_Enter):
            self._add_point(use_next_class=is_shift_pressed)
        elif key == Key.Key_M:
            self._begin_point_drag()
        elif key in (Key.Key_Delete, Key.Key_Backspace):
            self._remove_point()
        else:
            return False
        self._view_state.set_hovered_index(self._find_target_index())
        self._update_accessible_description()
        self._plot.request_repaint()
        return True

    def hide_cursor(self) -> None:
        if self.is_cursor_visible:
            self._end_point_drag()
            self.is_cursor_visible = False
            self._view_state.set_hovered_index(None)
            self._update_accessible_description()
            self._plot.request_repaint()

    def draw_cursor(self, painter: QPainter, labels: CanvasLabels) -> None:
        if not self.is_cursor_visible:
            return
        transform = self._plot.view_transform
        position = self.cursor_position
        labels.reserve_rect(QRectF(position.x() - 18, position.y() - 18, 36, 36))
        if transform.pixel_rect.height() > MIN_HEIGHT_FOR_HELP_PX:
            labels.draw_captions(painter, "keyboard help", self.help_lines)
        directions = [QPointF(*direction) for direction in ARROW_KEY_DIRECTIONS.values()]
        for pen in (get_pen(get_theme().card, 5), get_pen(get_theme().text, 2)):
            painter.setPen(pen)
            painter.drawLines(
                [
                    QLineF(position + direction * 5, position + direction * 16)
                    for direction in directions
                ]
            )

    def _get_active_drag(self) -> tuple[EditTransaction, int] | None:
        """Return the drag's transaction and point index, or None after another edit or undo."""
        return self._point_drag if self._point_drag and self._point_drag[0].is_active else None

    def _find_target_index(self) -> int | None:
        """Return the index of the dragged point, or else of the point nearest to the cursor."""
        if drag := self._get_active_drag():
            return drag[1]
        scene = self._document.scene
        transform = self._plot.view_transform
        candidates = (
            find_nearest_point(scene, transform, self.cursor_position, radius)
            for radius in (CURSOR_STEP_PX, np.inf)
        )
        return next((index for index in candidates if index is not None), None)

    def _map_cursor_to_file_units(self) -> Array:
        return map_to_file_units(
            self._document.scene, self._plot.view_transform, self.cursor_position
        )

    def _move_cursor(self, offset: QPointF) -> None:
        transform = self._plot.view_transform
        document = self._document
        self._cursor_coordinates = transform.map_to_data(
            transform.clamp_position(self.cursor_position + offset)
        )
        if drag := self._get_active_drag():
            data = document.scene.data.with_point_moved(drag[1], self._map_cursor_to_file_units())
            drag[0].update_scene(document.get_current_scene(data=data, is_edited=True))

    def _add_point(self, *, use_next_class: bool) -> None:
        data = self._document.scene.data
        if len(data) < MAX_POINTS:
            label = (self._view_state.options.selected_class + int(use_next_class)) % len(
                data.class_names
            )
            data = data.with_points_added(self._map_cursor_to_file_units()[None], label)
            self._document.apply_edit(
                "add point", self._document.get_current_scene(data=data, is_edited=True)
            )

    def _begin_point_drag(self) -> None:
        if (index := self._find_target_index()) is not None:
            scene = self._document.scene
            self._cursor_coordinates = scene.scaler.transform(scene.points[index])
            self._point_drag = EditTransaction(self._document, "move point"), index

    def _end_point_drag(self) -> None:
        if drag := self._get_active_drag():
            drag[0].commit()
        self._point_drag = None

    def _remove_point(self) -> None:
        if (index := self._find_target_index()) is not None:
            data = self._document.scene.data
            data = data.without_points(np.arange(len(data)) == index)
            self._document.apply_edit(
                "erase", self._document.get_current_scene(data=data, is_edited=True)
            )

    def _update_accessible_description(self) -> None:
        text = "Press an arrow key for a cursor that adds, moves and removes points."
        if self.is_cursor_visible:
            x, y = map(format_number, self._map_cursor_to_file_units().tolist())
            point_count_text = format_count(len(self._document.scene.data), "point")
            help_text = ". ".join(self.help_lines).replace(" ·", ".")
            text = f"Cursor at {x}, {y}. {point_count_text}. {help_text}."
        self._plot.setAccessibleDescription(text)
