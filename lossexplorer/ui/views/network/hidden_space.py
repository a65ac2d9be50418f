"""The points and a grid of the input space, mapped to the last two hidden units."""

from typing import override

import numpy as np
from PySide6.QtCore import QEvent, QMarginsF
from PySide6.QtGui import QLinearGradient, QMouseEvent, QPainter

from lossexplorer.core.arrays import Array, select_subsample_indices
from lossexplorer.experiment.frame import Frame
from lossexplorer.ui.plotting.linear_boundary import LinearBoundary
from lossexplorer.ui.plotting.plot import BACKGROUND_Z, LABELED_AXIS_HEIGHT_PX
from lossexplorer.ui.plotting.polygon_regions import PolygonRegions
from lossexplorer.ui.plotting.scatter import draw_error_rings, draw_points, get_point_radius
from lossexplorer.ui.plotting.view_transform import ViewRange
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.views.base import PlotView
from lossexplorer.ui.views.network.diagram import compute_data_extent
from lossexplorer.ui.widgets.drawing import draw_polylines, draw_ring, get_pen
from lossexplorer.ui.widgets.theme import get_theme

GRID_LINE_COUNT = 17  # per direction
POINTS_PER_GRID_LINE = 97
MAX_DRAWN_POINTS = 3000
MAX_ERROR_RINGS = 12  # more rings would overlap illegibly
HOVER_RADIUS_PX = 9
TANH_RANGE = ViewRange(-1.12, 1.12, -1.12, 1.12)


def compute_hidden_activations(frame: Frame, points: Array) -> Array:
    """Return the activations of the last hidden layer, with shape (n_units, n_samples).

    `points` has shape (n_features, n_samples) and is in training units.
    """
    model = frame.scene.model
    return model.score_model.compute_features(frame.theta, model.feature_map(points))[:-1]


class HiddenSpacePlot(PlotView):
    plot_margins = QMarginsF(52, 4, 12, LABELED_AXIS_HEIGHT_PX)

    def __init__(self, workspace: Workspace, for_export: bool) -> None:
        description = "The points in the space that the network has learned"
        super().__init__(workspace, for_export, "learntSpace", description, TANH_RANGE)
        self._subsample_indices = select_subsample_indices(0, 0)
        self._hidden_activations = np.empty((2, 0))
        self._displayed_frame = self.frame
        self.add_painter_item(self._draw_regions_and_grid, BACKGROUND_Z)
        self.add_painter_item(self._draw_points)
        self.set_axis_label("bottom", "hidden unit 1")
        self.set_axis_label("left", "hidden unit 2")
        self.view_box.setAspectLocked(True)
        workspace.view_state.hover_changed.connect(self.request_repaint)

    @override
    def update_data(self) -> None:
        frame = self.frame
        network = self.frame.scene.model.network
        if not network or network.hidden_layer_sizes[-1] != 2:
            return
        self._displayed_frame = frame
        self._subsample_indices = select_subsample_indices(len(frame.scene.data), MAX_DRAWN_POINTS)
        self._hidden_activations = np.nan_to_num(
            compute_hidden_activations(frame, frame.points[:, self._subsample_indices])
        ).clip(-1e9, 1e9)
        view_range = TANH_RANGE
        if network.activation != "tanh":
            # Round up to a power of two, so that the range rarely changes.
            upper_bound = 2.0 ** np.ceil(np.log2(max(self._hidden_activations.max(), 1)))
            view_range = ViewRange(
                -0.06 * upper_bound, 1.06 * upper_bound, -0.06 * upper_bound, 1.06 * upper_bound
            )
        self.set_default_range(view_range)

    def _draw_regions_and_grid(self, painter: QPainter) -> None:
        frame = self._displayed_frame
        transform = self.view_transform
        theme = get_theme()
        if not len(self._subsample_indices):
            return
        painter.setClipRect(transform.pixel_rect.toRect())
        coefficients = frame.decision_weights
        boundary = (
            LinearBoundary(coefficients[0], transform)
            if len(coefficients) == 1
            else PolygonRegions(coefficients, transform)
        )
        if frame.has_boundary and len(coefficients) == 1:
            self._shade_by_score(painter, coefficients[0])
        elif frame.has_boundary:
            painter.fillRect(
                transform.pixel_rect, theme.get_region_color(frame.scene.model.classes[0])
            )
            boundary.fill_regions(painter, frame.scene.model.classes)
        grid_lines = self._compute_transformed_grid()
        for polylines, color in (
            (grid_lines[:GRID_LINE_COUNT], theme.accent),
            (grid_lines[GRID_LINE_COUNT:], theme.text),
        ):
            draw_polylines(painter, polylines, get_pen(theme.blend(color, 0.33), 0.8))
        if frame.has_boundary:
            color = theme.get_loss_color(frame.scene.loss)
            for score in (-1.0, 1.0) if len(coefficients) == 1 else ():
                boundary.draw_contours(painter, score, get_pen(color, 1, (5, 4)))
            boundary.draw_contours(painter, 0.0, get_pen(color, 2.6))

    def _shade_by_score(self, painter: QPainter, hyperplane: Array) -> None:
        """Shade each side of `hyperplane` (w₁, w₂, b) more strongly as |score| increases."""
        weights = hyperplane[:2]
        theme = get_theme()
        boundary_point = -hyperplane[2] * weights / (weights @ weights)
        unit_normal = weights / np.hypot(*weights)
        gradient_offset = unit_normal * (self.default_range.right - self.default_range.left) * 0.6
        gradient = QLinearGradient(
            self.view_transform.map_to_pixel(*boundary_point - gradient_offset),
            self.view_transform.map_to_pixel(*boundary_point + gradient_offset),
        )
        negative_color, positive_color = (
            theme.class_colors[label] for label in self._displayed_frame.scene.model.classes
        )
        for position, color, blend_fraction in (
            (0, negative_color, 0.2),
            (0.5, negative_color, 0.03),
            (0.501, positive_color, 0.03),
            (1, positive_color, 0.2),
        ):
            gradient.setColorAt(position, theme.blend(color, blend_fraction))
        painter.fillRect(self.view_transform.pixel_rect, gradient)

    def _compute_transformed_grid(self) -> list[Array]:
        """Return the mapped grid lines in pixels, each of shape (POINTS_PER_GRID_LINE, 2)."""
        left, right, bottom, top = compute_data_extent(self._displayed_frame)
        line_positions, line_offsets = np.meshgrid(
            np.linspace(0, 1, POINTS_PER_GRID_LINE), np.linspace(0, 1, GRID_LINE_COUNT)
        )
        xs = np.append(line_positions, line_offsets)
        ys = np.append(line_offsets, line_positions)
        grid = np.array([left + xs * (right - left), bottom + ys * (top - bottom)])
        hidden_xs, hidden_ys = np.nan_to_num(
            compute_hidden_activations(self._displayed_frame, grid)
        )
        pixels = np.column_stack(
            [
                self.view_transform.map_x_to_pixel(hidden_xs),
                self.view_transform.map_y_to_pixel(hidden_ys),
            ]
        ).clip(-1e4, 1e4)
        return list(pixels.reshape(-1, POINTS_PER_GRID_LINE, 2))

    def _draw_points(self, painter: QPainter) -> None:
        frame = self._displayed_frame
        transform = self.view_transform
        subsample_indices = self._subsample_indices
        painter.setClipRect(transform.pixel_rect.toRect())
        radius = min(get_point_radius(len(subsample_indices)), 4.5)
        draw_points(
            painter,
            transform,
            self._hidden_activations,
            frame.scene.data.labels[subsample_indices],
            radius,
        )
        if (error_count := frame.evaluation.error_count) <= MAX_ERROR_RINGS:
            draw_error_rings(
                painter,
                transform,
                self._hidden_activations,
                frame.evaluation.margins[subsample_indices],
                error_count,
            )
        if (index := self.hovered_index) is not None and frame is self.frame:
            activations = compute_hidden_activations(frame, frame.points[:, index : index + 1])[
                :, 0
            ]
            draw_ring(
                painter,
                transform.map_to_pixel(*np.nan_to_num(activations)),
                11,
                get_theme().accent,
                2.5,
            )

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        position = self.get_mouse_position(event)
        xs, ys = self._hidden_activations
        distances = np.hypot(
            self.view_transform.map_x_to_pixel(xs) - position.x(),
            self.view_transform.map_y_to_pixel(ys) - position.y(),
        )
        is_hit = distances.min(initial=np.inf) < HOVER_RADIUS_PX
        self.workspace.view_state.set_hovered_index(
            int(self._subsample_indices[distances.argmin()]) if is_hit else None
        )

    @override
    def leaveEvent(self, event: QEvent) -> None:
        self.workspace.view_state.set_hovered_index(None)
