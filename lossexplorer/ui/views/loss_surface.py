"""Contour plot of the objective with the optimizer's trajectory. A click restarts training."""

from functools import partial
from typing import override
from weakref import ref

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QMarginsF, QPointF, QRectF, Qt
from PySide6.QtGui import QMouseEvent, QPainter, QResizeEvent

from lossexplorer.core.solvers.reference_solver import SolverStatus
from lossexplorer.experiment.analysis.loss_surface import (
    LossSurface,
    ParameterSlice,
    compute_loss_surface,
)
from lossexplorer.text.formatting import NEEDS_TWO_CLASSES_MESSAGE
from lossexplorer.text.loss_surface import format_axis_labels
from lossexplorer.ui.plotting import color_bar
from lossexplorer.ui.plotting.plot import LABELED_AXIS_HEIGHT_PX
from lossexplorer.ui.plotting.view_transform import ViewRange
from lossexplorer.ui.state.task_runner import AsyncValue
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.views.base import PlotView, ToggleSpec, ViewSpec
from lossexplorer.ui.widgets.drawing import (
    ALIGN_RIGHT,
    DOTTED_DASH_PATTERN,
    draw_ring,
    draw_rounded_rect,
    draw_text,
    get_pen,
    measure_text_width,
    with_opacity,
)
from lossexplorer.ui.widgets.theme import get_theme


def _supports_polar_coordinates(workspace: Workspace) -> bool:
    scene = workspace.playback.frame.scene
    return scene.settings.bias and scene.model.has_linear_boundary and scene.model.score_count == 1


class LossSurfacePlot(PlotView):
    plot_margins = QMarginsF(48, 22, color_bar.COLOR_BAR_MARGIN_PX, LABELED_AXIS_HEIGHT_PX)

    def __init__(self, workspace: Workspace, for_export: bool) -> None:
        description = "The objective over two parameters"
        super().__init__(workspace, for_export, "landscape", description, ViewRange(-1, 1, -1, 1))
        self.loss_surface: AsyncValue[LossSurface] = AsyncValue(self, executor=None)
        self.loss_surface.result_ready.connect(self._on_surface_ready)
        self._heatmap_item = self.enable_item_cache(pg.ImageItem(axisOrder="row-major"))
        self.view_box.addItem(self._heatmap_item)
        self._contours_item = self.enable_item_cache(self.add_curve())
        self._trajectory_item = self.add_curve()
        self._restarts_item = self.add_curve()
        self._color_bar = color_bar.ColorBar(self, "objective")
        self.add_painter_item(self._draw_annotations)
        self.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        self.setCursor(Qt.CursorShape.CrossCursor)

    @override
    def update_data(self) -> None:
        run = self.playback.run
        plot_rect = self.view_transform.pixel_rect
        if self._get_unavailable_message():
            self.loss_surface.clear_and_notify()
        elif run.reference_solution or self.workspace.document.is_dragging:
            is_polar = self.options.uses_polar_slice and _supports_polar_coordinates(self.workspace)
            anchor_theta = run.best_theta if run.reference_solution else run.latest_frame.theta
            parameter_slice = ParameterSlice.from_theta(
                anchor_theta,
                run.scene.model,
                self.frame.get_class_index(self.options.selected_class),
                is_polar,
            )
            # With equal units on both axes, a gradient step is perpendicular to the contours.
            aspect_ratio = round(4 * plot_rect.width() / plot_rect.height()) / 4 or 0.25
            # Use a weak reference, so that a hidden tab does not keep a replaced dataset alive.
            key = (
                ref(run.objective),
                is_polar,
                parameter_slice.parameter_indices,
                anchor_theta.tobytes(),
                aspect_ratio,
            )
            compute = partial(compute_loss_surface, run.objective, parameter_slice, aspect_ratio)
            self.loss_surface.request(key, compute, self.background_workload)
        else:
            self.loss_surface.invalidate()

    @override
    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        if event and self.isVisible():
            self.update_data()

    def _get_unavailable_message(self) -> str | None:
        scene = self.playback.run.scene
        if not scene.is_trainable:
            return NEEDS_TWO_CLASSES_MESSAGE
        if not scene.model.score_model.is_linear:
            return (
                "This view varies two parameters, but a network’s "
                f"{scene.model.parameter_count} all change together."
            )
        if scene.algorithm.is_boosting or scene.model.feature_map.output_dimension < 3:
            return "Stumps are added one at a time, so there is no fixed landscape."
        return None

    def _on_surface_ready(self) -> None:
        if surface := self.loss_surface.result:
            x_label, y_label, _ = format_axis_labels(surface.parameter_slice)
            self.set_axis_label("bottom", x_label)
            self.set_axis_label("left", y_label)
            self.set_view_range(ViewRange(*surface.extent))
        self.request_repaint()

    @override
    def update_items(self) -> None:
        surface = self.loss_surface.result
        if surface is None:
            self._color_bar.hide()
            return
        color = get_theme().get_loss_color(self.playback.run.objective.loss)
        if self.update_cache_key("surface", surface, color):
            self._update_surface_items(surface, color)
        self._update_trajectory_items(surface.parameter_slice)

    def _update_surface_items(self, surface: LossSurface, color: str) -> None:
        """Update the color bar, the heatmap and the contour lines."""
        transform = self.view_transform
        theme = get_theme()
        palette = [theme.blend(color, 0.62 * (1 - level / 255) ** 1.3) for level in range(256)]
        self._color_bar.show_beside_plot(transform.pixel_rect, palette, surface.colorbar_ticks)
        heights = surface.normalized_heights[::-1]
        if not surface.contours:
            # The objective is piecewise constant: lighten the edges of its plateaus.
            edge_mask = np.diff(heights, axis=0, prepend=heights[:1]) != 0
            edge_mask |= np.diff(heights, axis=1, prepend=heights[:, :1]) != 0
            heights = np.where(edge_mask, 0.47 + 0.53 * heights, heights)
        left, right, bottom, top = surface.extent
        self._heatmap_item.setImage(
            (heights * 255).astype(np.uint8),
            lut=np.array([shade.getRgb() for shade in palette], np.uint8),
            levels=(0, 255),
            rect=QRectF(left, bottom, right - left, top - bottom),
        )
        # A row of NaN separates consecutive polylines.
        separator = np.full((1, 2), np.nan)
        parts = [part for contour in surface.contours for part in (contour, separator)]
        vertices = np.vstack([separator, *parts])
        pen = get_pen(with_opacity(color, 0.55))
        self._contours_item.set_points(transform, vertices[:, 0], vertices[:, 1], pen)

    def _update_trajectory_items(self, parameter_slice: ParameterSlice) -> None:
        """Project the trajectory up to the current step, with dotted segments for restarts."""
        run = self.playback.run
        transform = self.view_transform
        color = get_theme().text
        parameter_count = len(parameter_slice.anchor_theta)
        first_index = run.find_snapshot_index(run.initial_state.step)
        snapshots = run.snapshots[first_index : self.playback.snapshot_index + 1]
        states = [
            snapshot.state for snapshot in snapshots if len(snapshot.state.theta) == parameter_count
        ]
        thetas = np.reshape([state.theta for state in states], (-1, parameter_count))
        xs, ys = parameter_slice.project_thetas(thetas)
        jump_mask = np.diff([state.jump_count for state in states]) != 0
        # In polar coordinates, x is an angle in degrees that wraps around.
        wrap_mask = (np.abs(np.diff(xs)) > 180) & parameter_slice.is_polar
        break_indices = np.flatnonzero(jump_mask | wrap_mask) + 1
        path_xs = np.insert(xs, break_indices, np.nan)
        path_ys = np.insert(ys, break_indices, np.nan)
        self._trajectory_item.set_points(transform, path_xs, path_ys, get_pen(color, 1.8))

        jump_indices = np.flatnonzero(jump_mask & ~wrap_mask)
        separators = jump_indices * np.nan
        jump_xs = np.column_stack([xs[jump_indices], xs[jump_indices + 1], separators]).ravel()
        jump_ys = np.column_stack([ys[jump_indices], ys[jump_indices + 1], separators]).ravel()
        pen = get_pen(color, 1.5, DOTTED_DASH_PATTERN)
        self._restarts_item.set_points(transform, jump_xs, jump_ys, pen)

    def _draw_annotations(self, painter: QPainter) -> None:
        surface = self.loss_surface.result
        run = self.playback.run
        transform = self.view_transform
        theme = get_theme()
        if surface is None:
            self.draw_placeholder(painter, self._get_unavailable_message() or "Computing…")
            return
        caption = format_axis_labels(surface.parameter_slice)[2]
        if self.frame.scene.is_standardized:
            caption += ", standardized"
        if surface.is_subsampled:
            caption += ", subsampled"
        draw_text(painter, caption, transform.right, 8, align=ALIGN_RIGHT)
        hint = "Click to start there."
        if (
            not self.for_export
            and measure_text_width(hint) < transform.right - measure_text_width(caption) - 24
        ):
            draw_text(painter, hint, 10, 8)
        painter.setClipRect(transform.pixel_rect)
        if self.loss_surface.is_stale:
            painter.fillRect(transform.pixel_rect, with_opacity(theme.card, 0.45))
        if len(surface.parameter_slice.anchor_theta) != len(self.frame.theta):
            return
        xs, ys = surface.parameter_slice.project_thetas(
            np.array([surface.parameter_slice.anchor_theta, self.frame.theta])
        )
        if run.reference_solution:
            anchor_position = transform.map_to_pixel(xs[0], ys[0])
            draw_ring(painter, anchor_position, 7, theme.text, 1.5, theme.card)
            if run.minimum_value is not None:
                label = "minimum"
            elif run.reference_solution.status == SolverStatus.BEST_FOUND:
                label = "best found"
            else:
                label = "end"
            self._draw_marker_label(painter, label, anchor_position)
        painter.setClipping(False)
        position = transform.map_to_pixel(xs[1], ys[1])
        clamped_position = transform.clamp_position(position)
        if clamped_position != position and self.frame.has_boundary:
            self._draw_marker_label(painter, "out of range", clamped_position)
        draw_ring(painter, clamped_position, 4.5, theme.card, 1.2, theme.accent)

    def _draw_marker_label(self, painter: QPainter, label: str, marker_position: QPointF) -> None:
        """Draw `label` inside the plot, on a background because the trajectory may cross it."""
        transform = self.view_transform
        width = measure_text_width(label, bold=True)
        x = max(transform.left + 3, min(marker_position.x() + 11, transform.right - width - 3))
        y_offset = 9 if x > marker_position.x() + 10 else 17
        y = (
            marker_position.y() - y_offset
            if marker_position.y() - y_offset - 8 > transform.top
            else marker_position.y() + y_offset
        )
        draw_rounded_rect(
            painter, QRectF(x - 3, y - 8, width + 6, 16), with_opacity(get_theme().card, 0.85), 4
        )
        draw_text(painter, label, x, y, get_theme().text, bold=True)

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        surface = self.loss_surface.result
        document = self.workspace.document
        is_current = not (self.loss_surface.is_stale or self.playback.is_stale)
        position = self.get_mouse_position(event)
        if surface and is_current and self.view_transform.pixel_rect.contains(position):
            coordinates = self.view_transform.map_to_data(position)
            (theta,) = surface.parameter_slice.map_to_thetas(*coordinates[:, None])
            document.apply_edit(
                "new start", document.get_current_scene(initial_theta=theta, warm_start_theta=None)
            )
            self.workspace.view_state.update_options(is_playing=True)


POLAR_TOOLTIP = "Rotate and shift the boundary with ‖w‖ fixed, instead of varying w₁ and w₂"
VIEW = ViewSpec(
    "landscape",
    "Landscape",
    "The objective’s landscape: {loss} loss",
    "The objective over two parameters, with the optimizer’s path",
    LossSurfacePlot,
    (
        ToggleSpec(
            "uses_polar_slice",
            "Landscape by angle",
            "by angle",
            POLAR_TOOLTIP,
            is_applicable=_supports_polar_coordinates,
        ),
    ),
)
