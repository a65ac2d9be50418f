"""Mouse editing on the canvas."""

from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import QLineF, QPointF, Qt, QTimer
from PySide6.QtWidgets import QApplication

from lossexplorer.core.arrays import Array, BoolArray
from lossexplorer.core.datasets.labeled_dataset import MAX_POINTS, LabeledDataset
from lossexplorer.ui.plotting.linear_boundary import LinearBoundary
from lossexplorer.ui.state.document import EditTransaction
from lossexplorer.ui.state.view_state import CanvasTool
from lossexplorer.ui.views.base import PlotView
from lossexplorer.ui.views.canvas.hit_testing import (
    find_nearest_point,
    find_points_near_segment,
    map_to_file_units,
)
from lossexplorer.ui.views.canvas.symbol_legend import has_margin_lines

BRUSH_RADII_PX = frozendict({CanvasTool.SPRAY: 30.0, CanvasTool.ERASE: 16.0, CanvasTool.FLIP: 12.0})
POINT_HIT_RADIUS_PX = 9.0
HANDLE_HIT_RADIUS_PX = 10.0
BOUNDARY_HIT_RADIUS_PX = 5.0
TOUCH_HIT_RADIUS_SCALE = 2.2  # relative to the mouse's hit radii
SPRAY_INTERVAL_MS = 45

type DragHandler = Callable[[QPointF], None]
MouseButton = Qt.MouseButton
CursorShape = Qt.CursorShape


class CanvasMouseController:
    """Translates mouse events into edit transactions on the document."""

    def __init__(self, plot: PlotView) -> None:
        self.position: QPointF | None = None
        self.is_touch_input = False
        # Set during a rotation, so that the dragged handle stays under the mouse.
        self.drag_handle_positions: list[QPointF] = []
        self._plot = plot
        self._document = plot.workspace.document
        self._playback = plot.playback
        self._view_state = plot.workspace.view_state
        self._pressed_button = MouseButton.NoButton
        self._press_position = QPointF()
        self._last_position = QPointF()
        self._transaction: EditTransaction | None = None
        self._drag_handler: DragHandler | None = None
        self._click_handler: Callable[[], object] | None = None
        self._is_below_drag_threshold = False
        self._rng = np.random.default_rng(0)
        self._spray_timer = QTimer(plot, interval=SPRAY_INTERVAL_MS)
        self._spray_timer.timeout.connect(self.spray_point)

    def handle_press(self, position: QPointF, button: MouseButton) -> None:
        if (
            self._pressed_button != MouseButton.NoButton
            or not self._plot.view_transform.pixel_rect.contains(position)
        ):
            return
        self._pressed_button = button
        self._press_position = position
        self._last_position = position
        self.position = position
        tool = self._view_state.tool
        if button == MouseButton.MiddleButton or tool == CanvasTool.PAN:
            self._plot.setCursor(CursorShape.ClosedHandCursor)
            self._drag_handler = lambda target: self._plot.pan_view(target - self._last_position)
        elif button not in (MouseButton.LeftButton, MouseButton.RightButton):
            return
        elif tool == CanvasTool.HIGHLIGHT:
            if (index := self._find_nearest_point(position)) is not None:
                self._view_state.point_picked.emit(index)
        elif tool == CanvasTool.POINT:
            self._handle_point_tool_press(position)
        elif tool == CanvasTool.SPRAY:
            self._begin_transaction("spray")
            self.spray_point()
            self._spray_timer.start()
        else:
            self._begin_transaction(tool)
            unflipped_mask = np.ones(len(self._document.scene.data), bool)
            self._drag_handler = (
                self._erase_points
                if tool == CanvasTool.ERASE
                else partial(self._flip_labels, unflipped_mask)
            )
            self._drag_handler(position)

    def handle_move(self, position: QPointF, buttons: MouseButton) -> None:
        if self._pressed_button != MouseButton.NoButton and not buttons & self._pressed_button:
            self._end_interaction()  # a dialog or menu consumed the release event
        self.position = position
        if self._pressed_button == MouseButton.NoButton:
            self._update_hover(position)
        elif self._transaction and not self._transaction.is_active:
            self._end_interaction()
        elif self._drag_handler:
            drag_distance = (position - self._press_position).manhattanLength()
            self._is_below_drag_threshold = (
                self._is_below_drag_threshold and drag_distance < QApplication.startDragDistance()
            )
            if not self._is_below_drag_threshold:
                self._drag_handler(position)
        self._last_position = position
        if self._view_state.tool in BRUSH_RADII_PX:
            self._plot.request_repaint()

    def handle_release(self, position: QPointF, button: MouseButton) -> None:
        if button == self._pressed_button:
            if self._click_handler and self._is_below_drag_threshold:
                self._click_handler()
            self._end_interaction()
            self._update_hover(position)

    def handle_leave(self) -> None:
        if self._pressed_button == MouseButton.NoButton:
            self.position = None
            self._view_state.set_hovered_index(None)
            self._plot.request_repaint()

    def _end_interaction(self) -> None:
        if self._transaction:
            self._transaction.commit()
        self._spray_timer.stop()
        self._pressed_button = MouseButton.NoButton
        self._is_below_drag_threshold = False
        self.drag_handle_positions = []
        self._transaction = None
        self._drag_handler = None
        self._click_handler = None
        self._plot.request_repaint()

    def _update_hover(self, position: QPointF) -> None:
        is_inside = self._plot.view_transform.pixel_rect.contains(position)
        tool = self._view_state.tool
        self._view_state.set_hovered_index(
            self._find_nearest_point(position) if is_inside else None
        )
        if not is_inside:
            self._plot.unsetCursor()
        elif tool == CanvasTool.POINT and (
            self._view_state.hovered_index is not None or self._find_boundary_drag_handler(position)
        ):
            self._plot.setCursor(CursorShape.SizeAllCursor)
        else:
            self._plot.setCursor(
                CursorShape.OpenHandCursor if tool == CanvasTool.PAN else CursorShape.CrossCursor
            )

    def _handle_point_tool_press(self, position: QPointF) -> None:
        """Begin a click, which adds a point, or a drag.

        A drag moves the point or boundary at `position`, or else a newly added point.
        """
        self._is_below_drag_threshold = True
        self._click_handler = partial(self._add_point, position)
        is_left_button = self._pressed_button == MouseButton.LeftButton
        if is_left_button and (index := self._find_nearest_point(position)) is not None:
            self._begin_transaction("move point")
            scene = self._document.scene
            grab_offset = (
                self._plot.view_transform.map_to_pixel(*scene.scaler.transform(scene.points[index]))
                - position
            )
            self._drag_handler = lambda target: self._move_point(index, target + grab_offset)
        elif is_left_button and (
            boundary_drag_handler := self._find_boundary_drag_handler(position)
        ):
            self._begin_transaction("move boundary")
            self._drag_handler = boundary_drag_handler
        else:
            self._click_handler = None
            if self._add_point(position):
                self._drag_handler = partial(self._move_point, len(self._document.scene.data) - 1)

    def _begin_transaction(self, name: str) -> None:
        self._transaction = EditTransaction(self._document, name)

    def _apply_data_edit(self, data: LabeledDataset) -> None:
        assert self._transaction
        self._transaction.update_scene(self._document.get_current_scene(data=data, is_edited=True))

    def _map_to_file_units(self, pixel: QPointF) -> Array:
        return map_to_file_units(self._document.scene, self._plot.view_transform, pixel)

    def _build_data_with_point(self, pixel: QPointF) -> LabeledDataset:
        data = self._document.scene.data
        use_next_class = self._pressed_button == MouseButton.RightButton
        label = (self._view_state.options.selected_class + int(use_next_class)) % len(
            data.class_names
        )
        return data.with_points_added(self._map_to_file_units(pixel)[None], label)

    def _add_point(self, position: QPointF) -> bool:
        if len(self._document.scene.data) >= MAX_POINTS:
            return False
        self._begin_transaction("add point")
        self._apply_data_edit(self._build_data_with_point(position))
        return True

    def _move_point(self, index: int, target: QPointF) -> None:
        self._view_state.set_hovered_index(index)
        self._apply_data_edit(
            self._document.scene.data.with_point_moved(index, self._map_to_file_units(target))
        )

    def spray_point(self) -> None:
        if not self._transaction or not self._transaction.is_active or self.position is None:
            self._spray_timer.stop()
            return
        pixel = self.position + QPointF(
            *self._rng.normal(0, BRUSH_RADII_PX[CanvasTool.SPRAY] / 2, 2)
        )
        if self._plot.view_transform.pixel_rect.contains(pixel):
            self._apply_data_edit(self._build_data_with_point(pixel))

    def _erase_points(self, target: QPointF) -> None:
        if (hit_mask := self._compute_brush_mask(target, BRUSH_RADII_PX[CanvasTool.ERASE])).any():
            self._apply_data_edit(self._document.scene.data.without_points(hit_mask))

    def _flip_labels(self, unflipped_mask: BoolArray, target: QPointF) -> None:
        if (
            hit_mask := self._compute_brush_mask(target, BRUSH_RADII_PX[CanvasTool.FLIP])
            & unflipped_mask
        ).any():
            unflipped_mask &= ~hit_mask
            self._apply_data_edit(self._document.scene.data.with_labels_flipped(hit_mask))

    def _compute_brush_mask(self, target: QPointF, radius: float) -> BoolArray:
        """Return a mask of the points within `radius` pixels of the path since the last event."""
        scene = self._document.scene
        brush_mask = np.zeros(len(scene.data), bool)
        indices, _ = find_points_near_segment(
            scene, self._plot.view_transform, self._last_position, target, radius
        )
        brush_mask[indices] = True
        return brush_mask

    @property
    def _hit_radius_scale(self) -> float:
        return (
            TOUCH_HIT_RADIUS_SCALE
            if self.is_touch_input and self._pressed_button != MouseButton.NoButton
            else 1.0
        )

    def _find_nearest_point(self, position: QPointF) -> int | None:
        return find_nearest_point(
            self._document.scene,
            self._plot.view_transform,
            position,
            POINT_HIT_RADIUS_PX * self._hit_radius_scale,
        )

    def _find_boundary_drag_handler(self, position: QPointF) -> DragHandler | None:
        """Return the handler for a drag of the boundary from `position`, or None on a miss."""
        frame = self._playback.frame
        if (theta := frame.hyperplane) is None or self._playback.is_stale:
            return None
        boundary = LinearBoundary(theta, self._plot.view_transform)
        handles = boundary.get_handle_positions()
        has_bias = frame.scene.settings.bias
        origin = self._plot.view_transform.map_to_pixel(0, 0)
        for handle, pivot in zip(handles, handles[::-1], strict=True):
            if QLineF(handle, position).length() <= HANDLE_HIT_RADIUS_PX * self._hit_radius_scale:
                return partial(self._rotate_boundary, theta, handle, pivot if has_bias else origin)
        levels = [0.0] if has_bias else []
        if has_margin_lines(self._plot.workspace):
            levels += [1.0, -1.0]
        candidates = [(boundary.compute_pixel_distance(position, level), level) for level in levels]
        distance, score = min(candidates, default=(np.inf, 0.0))
        if distance > BOUNDARY_HIT_RADIUS_PX * self._hit_radius_scale:
            return None
        return partial(self._scale_margin if score else self._translate_boundary, theta)

    def _rotate_boundary(
        self, theta: Array, handle: QPointF, pivot: QPointF, target: QPointF
    ) -> None:
        transform = self._plot.view_transform
        target = transform.clamp_position(target + handle - self._press_position)
        if QLineF(pivot, target).length() > HANDLE_HIT_RADIUS_PX:
            angle = np.radians(QLineF(pivot, handle).angleTo(QLineF(pivot, target)))
            rotated = complex(*theta[:2]) * np.exp(1j * angle)
            self.drag_handle_positions = [pivot, target]
            self._set_boundary_through_point(
                np.array([rotated.real, rotated.imag]), transform.map_to_data(pivot)
            )

    def _translate_boundary(self, theta: Array, target: QPointF) -> None:
        self._set_boundary_through_point(
            theta[:2],
            self._plot.view_transform.map_to_data(self._plot.view_transform.clamp_position(target)),
        )

    def _scale_margin(self, theta: Array, target: QPointF) -> None:
        transform = self._plot.view_transform
        score = abs(theta[:2] @ transform.map_to_data(target) + theta[2])
        self._set_hyperplane(theta / max(score, 2 * np.hypot(*theta[:2]) / transform.x_scale))

    def _set_boundary_through_point(self, weights: Array, point: Array) -> None:
        self._set_hyperplane(
            np.append(weights, -weights @ point * self._document.scene.settings.bias)
        )

    def _set_hyperplane(self, theta: Array) -> None:
        assert self._transaction
        if self._playback.is_playing:
            self._view_state.update_options(is_playing=False)
        self._transaction.update_scene(
            self._document.get_current_scene(
                warm_start_theta=self._document.scene.model.decision_weights_to_theta(theta)
            )
        )
