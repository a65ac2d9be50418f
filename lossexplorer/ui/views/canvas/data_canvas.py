"""The data canvas: points, decision boundary, ±1 margin lines and decision regions."""

from functools import lru_cache
from typing import override

import numpy as np
from PySide6.QtCore import QEvent, QLineF, QMarginsF, QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QFocusEvent, QInputDevice, QKeyEvent, QMouseEvent, QPainter, QResizeEvent

from lossexplorer.core.arrays import Array
from lossexplorer.core.losses.links import find_inverse_link
from lossexplorer.experiment.frame import Frame
from lossexplorer.experiment.scene import DatasetSpec, Scene
from lossexplorer.text.formatting import format_count, format_label_column_note
from lossexplorer.text.readouts import describe_model, describe_point
from lossexplorer.ui.plotting.activation_maps import draw_unit_activation
from lossexplorer.ui.plotting.contour_regions import ContourRegions, build_boundary_shape
from lossexplorer.ui.plotting.label_placement import PlacedLabel
from lossexplorer.ui.plotting.linear_boundary import LinearBoundary
from lossexplorer.ui.plotting.plot import BACKGROUND_Z, LABELED_AXIS_HEIGHT_PX, MARKER_Z
from lossexplorer.ui.plotting.scatter import (
    draw_error_rings,
    draw_gradient_magnitudes,
    draw_halos,
    draw_label_noise_markers,
    draw_points,
    get_point_radius,
    has_label_noise_markers,
)
from lossexplorer.ui.plotting.view_transform import ViewRange
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.views.base import PlotView, ToggleSpec, ViewSpec
from lossexplorer.ui.views.canvas.canvas_labels import CanvasLabels
from lossexplorer.ui.views.canvas.compared_boundaries import (
    BoundaryLabel,
    draw_boundary_labels,
    draw_compared_boundaries,
)
from lossexplorer.ui.views.canvas.first_launch_hint import HINT_TEXT, FirstLaunchHint
from lossexplorer.ui.views.canvas.keyboard_controller import CanvasKeyboardController
from lossexplorer.ui.views.canvas.mouse_controller import BRUSH_RADII_PX, CanvasMouseController
from lossexplorer.ui.views.canvas.overlays import (
    BAYES_BOUNDARY_TOGGLE,
    RESAMPLING_TOGGLE,
    CanvasOverlays,
)
from lossexplorer.ui.views.canvas.score_bars import draw_score_bars
from lossexplorer.ui.views.canvas.symbol_legend import (
    MARGIN_LINE_DASH_PATTERN,
    ROW_HEIGHT_PX,
    LegendSymbol,
    draw_symbol_legend,
    get_legend_symbols,
    has_margin_lines,
)
from lossexplorer.ui.views.canvas.threshold_line import draw_threshold_line
from lossexplorer.ui.views.metrics_table import THRESHOLD_TOGGLE
from lossexplorer.ui.widgets.controls import make_small_button
from lossexplorer.ui.widgets.drawing import (
    ALIGN_CENTER,
    draw_ring,
    draw_text,
    elide_text,
    get_pen,
    measure_text_width,
    with_opacity,
)
from lossexplorer.ui.widgets.theme import LARGE_FONT_PX, NORMAL_FONT_PX, get_theme

DEFAULT_RANGE = ViewRange(-4, 4, -4, 4)
TEXT_BAND_HEIGHT_PX = 44  # for the equation at the top, or a readout at the bottom
NONZERO_GRADIENT_CAPTION = "Larger points have larger gradients. Faint ones have almost none."
ZERO_GRADIENT_CAPTION = "Every gradient is zero: the loss is flat at every point."
MIN_RELATIVE_PADDING = 1e-9  # of the largest upper bound's magnitude
RANGE_PADDING_FRACTION = 0.09  # of the data's larger extent


class DataCanvas(PlotView):
    is_zoomable = True
    has_static_chart = True

    def __init__(self, workspace: Workspace, for_export: bool) -> None:
        description = "The points and the decision boundary"
        super().__init__(workspace, for_export, "dataCanvas", description, DEFAULT_RANGE)
        self.mouse_controller = CanvasMouseController(self)
        self.keyboard_controller = CanvasKeyboardController(self)
        self.hint = FirstLaunchHint(self)
        self._last_scene = self.frame.scene
        self._handle_positions: list[QPointF] = []
        self._boundary_labels: list[BoundaryLabel] = []
        self._labels = CanvasLabels()
        self._legend_symbols: tuple[LegendSymbol, ...] = ()
        self._legend_labels: list[PlacedLabel] = []
        self.add_painter_item(self._draw_decision_regions, BACKGROUND_Z)
        self._points_item = self.enable_item_cache(self.add_painter_item(self._draw_points))
        self.add_painter_item(self._draw_annotations, MARKER_Z + 1)
        self.overlays = CanvasOverlays(self)
        self.view_box.setAspectLocked(True)
        for side in self.axis_sides:
            self.get_axis(side).setTickDensity(1.2)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.fit_view_to_data()
        workspace.view_state.hover_changed.connect(self.repaint_animated_rect)
        workspace.view_state.fit_requested.connect(self.fit_view_to_data)
        workspace.view_state.zoom_requested.connect(self._zoom_about_center)

    def map_point_to_widget(self, x: float, y: float) -> QPointF:
        """Return the widget position of the point `(x, y)`, given in file units."""
        scaled_point = self.frame.scene.scaler.transform(np.array([x, y]))
        return self.view_transform.map_to_pixel(*scaled_point) * self.magnification

    @override
    def get_placed_labels(self) -> list[PlacedLabel]:
        return [
            *super().get_placed_labels(),
            *self.overlays.legend_labels,
            *self._legend_labels,
            *self._labels.labels,
        ]

    def fit_view_to_data(self) -> None:
        self._is_view_fit_pending = self.playback.is_stale
        scene = self.frame.scene
        for feature_index, side in enumerate(("bottom", "left")):
            self.get_axis(side).shift_and_scale = (
                scene.scaler.shift[feature_index],
                scene.scaler.scale[feature_index],
            )
            self.get_axis(side).linkedViewChanged(self.view_box)
            self.set_axis_label(side, scene.data.feature_names[feature_index])
        self.default_range = _compute_data_range(self.frame, self._compute_text_band_fractions())
        self.set_view_range(self.default_range)
        self.plot_margins = QMarginsF(0, self._compute_top_margin(), 7, LABELED_AXIS_HEIGHT_PX)
        self._fit_margin_to_tick_labels()

    @override
    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        if event and self.for_export:
            self.fit_view_to_data()

    def _compute_text_band_fractions(self) -> tuple[float, float]:
        """Return the fractions of the height to reserve for text at the bottom and at the top.

        Both are 0 on screen, where the user can pan to points that text hides.
        """
        if not self.for_export:
            return 0.0, 0.0
        fraction = min(TEXT_BAND_HEIGHT_PX / self.view_transform.pixel_rect.height(), 0.25)
        has_bottom_text = self.hovered_index is not None or self._shows_gradient_magnitudes
        return (fraction if has_bottom_text else 0.0), fraction

    @override
    def zoom_view(self, factor: float, anchor: QPointF) -> None:
        super().zoom_view(factor, anchor)
        self._fit_margin_to_tick_labels()

    @override
    def update_data(self) -> None:
        previous_scene = self._last_scene
        scene = self.frame.scene
        if scene is not previous_scene:
            self._last_scene = scene
            self._on_scene_changed(previous_scene, scene)
        self.overlays.update_data()
        if (top := self._compute_top_margin()) != self.plot_margins.top():
            self.plot_margins.setTop(top)
            self.update_layout()

    def _on_scene_changed(self, previous_scene: Scene, scene: Scene) -> None:
        if len(scene.data) != len(previous_scene.data) or scene.source != previous_scene.source:
            self.workspace.view_state.set_hovered_index(None)
        if self._is_view_fit_pending or _get_axes_key(previous_scene) != _get_axes_key(scene):
            self.fit_view_to_data()

    @override
    def update_items(self) -> None:
        self.overlays.update_layers()
        frame = self.frame
        if self.update_cache_key(
            "points",
            frame.scene.data,
            frame.test_split,
            frame.scene.scaler,
            self._shows_gradient_magnitudes,
        ):
            self._points_item.update()
        if self.update_cache_key("ground", frame.has_boundary and frame.scene.model.classes[:1]):
            self.resetCachedContent()
        # The obstacles are constant during a drag, so that labels do not move away from the mouse.
        if not self.workspace.document.is_dragging and self.update_cache_key(
            "obstacles", frame.scene.data, frame.test_split, frame.scene.scaler
        ):
            self._labels.update_obstacles(frame, self.view_transform)
        if not self.for_export:  # an export uses the figure legend
            self._update_symbol_legend()

    def _update_symbol_legend(self) -> None:
        frame = self.frame
        self._legend_symbols = get_legend_symbols(
            self.workspace, has_handles=frame.hyperplane is not None
        )
        has_light_rings = has_label_noise_markers(frame.scene.data)
        if self.update_cache_key("legend", self._legend_symbols, frame.scene.loss, has_light_rings):
            self.resetCachedContent()
            self.request_repaint()  # a training frame repaints only the plot area

    @override
    def draw_background_layer(self, painter: QPainter) -> None:
        frame = self.frame
        theme = get_theme()
        first_class_color = theme.get_region_color(frame.scene.model.classes[0])
        background = first_class_color if frame.has_boundary else theme.blend(theme.text, 0.025)
        painter.fillRect(self.view_transform.pixel_rect.toRect(), background)
        top = self.overlays.legend_height + 4
        row_rect = QRectF(10, top - 3, self.logical_rect.width() - 14, ROW_HEIGHT_PX)
        self._legend_labels = draw_symbol_legend(painter, frame, self._legend_symbols, row_rect)

    @override
    def get_animated_rect(self) -> QRectF:
        return self.view_transform.pixel_rect

    def _zoom_about_center(self, factor: float) -> None:
        self.zoom_view(factor, self.view_transform.pixel_rect.center())

    def _fit_margin_to_tick_labels(self) -> None:
        """Widen the left margin to fit the tick labels.

        It shrinks only in `fit_view_to_data`, so that the plot rarely shifts.
        """
        axis = self.get_axis("left")
        ((spacing, values),) = axis.tickValues(*axis.range, self.height()) or [(1, [])]
        max_label_width = max(
            map(measure_text_width, ["−00", *axis.tickStrings(values, 1, spacing)])
        )
        if (required_margin := int(max_label_width) + 26) > self.plot_margins.left():
            self.plot_margins.setLeft(required_margin)
            self.update_layout()

    def _compute_top_margin(self) -> int:
        legend_height = self.overlays.legend_height + (0 if self.for_export else ROW_HEIGHT_PX)
        return (23 if self._format_data_note() else 7) + legend_height

    def _format_data_note(self) -> str:
        """Return the note above the plot. An export names the label column in its legend."""
        data = self.frame.scene.data
        notes = []
        if data.label_column_name and not self.for_export:
            notes.append(format_label_column_note(data.label_column_name))
        if data.skipped_row_count:
            notes.append(f"{format_count(data.skipped_row_count, 'incomplete row')} skipped")
        return " · ".join(notes)

    @property
    def _shows_gradient_magnitudes(self) -> bool:
        return self.options.shows_gradient_magnitudes and self.frame.scene.is_trainable

    def _draw_decision_regions(self, painter: QPainter) -> None:
        frame = self.frame
        transform = self.view_transform
        painter.setClipRect(transform.pixel_rect.toRect())
        self._handle_positions = self._draw_boundary(painter) if frame.has_boundary else []
        has_extra_boundaries = self.playback.compared_frames or self.options.threshold
        self._boundary_labels = self._draw_extra_boundaries(painter) if has_extra_boundaries else []
        if (highlighted_index := self.workspace.view_state.highlighted_index) is not None:
            xs, ys = frame.points[:, highlighted_index : highlighted_index + 1]
            draw_halos(painter, transform.map_x_to_pixel(xs), transform.map_y_to_pixel(ys), 16)
        if frame.highlighted_batch is not None:
            xs, ys = frame.points[:, frame.highlighted_batch]
            draw_halos(painter, transform.map_x_to_pixel(xs), transform.map_y_to_pixel(ys), 11)
        if has_label_noise_markers(frame.scene.data):  # rings on top would hide the strokes
            self._draw_error_rings(painter)

    def _draw_error_rings(self, painter: QPainter) -> None:
        frame = self.frame
        if frame.scene.is_trainable:
            evaluation = frame.evaluation
            draw_error_rings(
                painter,
                self.view_transform,
                frame.points,
                evaluation.margins,
                evaluation.error_count,
                is_light=has_label_noise_markers(frame.scene.data),
            )

    def _draw_points(self, painter: QPainter) -> None:
        transform = self.view_transform
        data = self.frame.scene.data
        draw_text(
            painter,
            elide_text(self._format_data_note(), transform.pixel_rect.width()),
            transform.left,
            transform.top - 12,
        )
        painter.setClipRect(transform.pixel_rect.toRect())
        # The grid is drawn here, because the axes' own grids would add two layers per frame.
        painter.setPen(get_pen(with_opacity(get_theme().text, 0.06)))
        for tick in self.get_axis("bottom").get_tick_values():
            x = transform.map_x_to_pixel(tick) // 1 + 0.5
            painter.drawLine(QLineF(x, transform.top, x, transform.bottom))
        for tick in self.get_axis("left").get_tick_values():
            y = transform.map_y_to_pixel(tick) // 1 + 0.5
            painter.drawLine(QLineF(transform.left, y, transform.right, y))
        painter.setOpacity(0.25 if self._shows_gradient_magnitudes else 1.0)
        radius = get_point_radius(len(data))
        test_split = self.frame.test_split
        if test_split:
            draw_points(
                painter, transform, test_split.points, test_split.data.labels, radius, hollow=True
            )
            draw_label_noise_markers(
                painter, transform, test_split.points, test_split.data, 0.7 * radius
            )
        draw_points(painter, transform, self.frame.points, data.labels, radius)
        draw_label_noise_markers(painter, transform, self.frame.points, data, radius)

    def _draw_annotations(self, painter: QPainter) -> None:
        frame = self.frame
        transform = self.view_transform
        scene = self.frame.scene
        available_width = transform.pixel_rect.width() - 20
        painter.setClipRect(transform.pixel_rect.toRect())
        magnitudes = (
            frame.compute_gradient_magnitudes(self.options.selected_class)
            if self._shows_gradient_magnitudes
            else None
        )
        if magnitudes is not None:
            draw_gradient_magnitudes(
                painter, transform, frame.points, scene.data.labels, magnitudes
            )
        if not has_label_noise_markers(scene.data):
            self._draw_error_rings(painter)
        labels = self._labels
        labels.begin_canvas_frame(transform.pixel_rect)
        for handle in () if self.for_export else self._handle_positions:
            draw_ring(
                painter, handle, 6, get_theme().get_loss_color(scene.loss), 2, get_theme().card
            )
        if frame.has_boundary:
            text = describe_model(
                frame, _shorten_feature_names(scene.data.feature_names, available_width / 2 - 100)
            )
            labels.draw_equation(painter, text)
        self._draw_hover(painter)
        if not len(scene.data) and not self.for_export:
            self._draw_empty_state(painter)
        elif self.hovered_index is None and magnitudes is not None:
            caption = NONZERO_GRADIENT_CAPTION if magnitudes.any() else ZERO_GRADIENT_CAPTION
            labels.draw_captions(painter, "caption", [caption])
        elif (
            self.hovered_index is None
            and not self.keyboard_controller.is_cursor_visible
            and self.hint.is_visible
        ):
            labels.draw_captions(painter, "hint", [HINT_TEXT])
        self.keyboard_controller.draw_cursor(painter, labels)
        if self._boundary_labels:
            for handle in self._handle_positions:
                labels.reserve_rect(QRectF(handle.x() - 8, handle.y() - 8, 16, 16))
            draw_boundary_labels(painter, self._boundary_labels, labels)

    def _draw_boundary(self, painter: QPainter) -> list[QPointF]:
        """Draw the decision regions and boundary, and return the drag handles' positions."""
        frame = self.frame
        color = get_theme().get_loss_color(self.frame.scene.loss)
        shape = build_boundary_shape(frame, self.view_transform)
        if (
            (unit := self.workspace.view_state.hovered_unit)
            and frame.scene.model.network
            and not self.for_export
        ):
            draw_unit_activation(painter, self.view_transform, frame, unit)
        elif self.options.active_tab == "probability" and find_inverse_link(frame.scene.loss):
            regions = (
                shape
                if isinstance(shape, ContourRegions)
                else ContourRegions(frame, self.view_transform)
            )
            regions.shade_by_probability(painter, self.options.selected_class)
        else:
            shape.fill_regions(painter, frame.scene.model.classes)
        if not self.playback.compared_frames:  # drawn by draw_compared_boundaries
            for score in (-1.0, 1.0) if has_margin_lines(self.workspace) else ():
                shape.draw_contours(painter, score, get_pen(color, 1, MARGIN_LINE_DASH_PATTERN))
            shape.draw_contours(
                painter, 0.0, get_pen(color, 2.6 if len(frame.decision_weights) == 1 else 1.8)
            )
        if not isinstance(shape, LinearBoundary):
            return []
        return self.mouse_controller.drag_handle_positions or shape.get_handle_positions()

    def _draw_extra_boundaries(self, painter: QPainter) -> list[BoundaryLabel]:
        transform = self.view_transform
        labels = draw_compared_boundaries(painter, transform, self.playback.compared_frames)
        return labels + draw_threshold_line(painter, transform, self.frame, self.options)

    def _draw_hover(self, painter: QPainter) -> None:
        frame = self.frame
        transform = self.view_transform
        index = self.hovered_index
        radius = BRUSH_RADII_PX.get(self.workspace.view_state.tool)
        if radius and self.mouse_controller.position is not None:
            draw_ring(painter, self.mouse_controller.position, radius, get_theme().muted_text, 1)
        if index is None:
            return
        point: Array = frame.points[:, index]
        if frame.hyperplane is not None:
            weights = frame.hyperplane[:2]
            projection = point - weights * (weights @ point + frame.hyperplane[2]) / (
                weights @ weights
            )
            painter.setPen(get_pen(get_theme().accent, 1.5, (1.5, 2)))
            painter.drawLine(transform.map_to_pixel(*point), transform.map_to_pixel(*projection))
        center = transform.map_to_pixel(*point)
        draw_ring(painter, center, 12, get_theme().accent, 2.5)
        labels = self._labels
        labels.reserve_rect(QRectF(center.x() - 15, center.y() - 15, 30, 30))
        if frame.scene.is_trainable and not self.workspace.view_state.are_readouts_hidden:
            labels.draw_readout(painter, describe_point(frame, index, self.options.selected_class))
            if frame.scene.model.score_count > 1:
                draw_score_bars(
                    painter, transform, frame, index, labels, for_export=self.for_export
                )

    def _draw_empty_state(self, painter: QPainter) -> None:
        x = self.view_transform.pixel_rect.center().x()
        y = self.view_transform.pixel_rect.center().y()
        draw_text(
            painter,
            "Click to add a point",
            x,
            y - 30,
            get_theme().text,
            ALIGN_CENTER,
            LARGE_FONT_PX + 4,
            bold=True,
        )
        draw_text(
            painter,
            "Right-click to add one of another class",
            x,
            y - 2,
            None,
            ALIGN_CENTER,
            LARGE_FONT_PX,
        )

    @override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not self.keyboard_controller.handle_key_press(event):
            super().keyPressEvent(event)

    @override
    def focusOutEvent(self, event: QFocusEvent) -> None:
        self.keyboard_controller.hide_cursor()

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.keyboard_controller.hide_cursor()
        self.mouse_controller.is_touch_input = (
            event.deviceType() == QInputDevice.DeviceType.TouchScreen
        )
        self.mouse_controller.handle_press(self.get_mouse_position(event), event.button())

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.mouse_controller.handle_move(self.get_mouse_position(event), event.buttons())

    @override
    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self.mouse_controller.handle_release(self.get_mouse_position(event), event.button())

    @override
    def leaveEvent(self, event: QEvent) -> None:
        self.mouse_controller.handle_leave()


def _get_axes_key(scene: Scene) -> tuple[object, ...]:
    """Return the fields of `scene` whose change requires fitting the view again."""
    return scene.source, scene.scaler, scene.data.label_column_name, scene.data.feature_names


@lru_cache(maxsize=4)
def _shorten_feature_names(feature_names: tuple[str, str], available_width: float) -> list[str]:
    """Return elided `feature_names`, without units unless only the units distinguish them.

    The axis labels already give the units.
    """
    unitless_names = [name.partition(" (")[0] for name in feature_names]
    return [
        elide_text(name, max(available_width, 40), NORMAL_FONT_PX)
        for name in (unitless_names if len(set(unitless_names)) == 2 else feature_names)
    ]


def _compute_data_range(frame: Frame, text_band_fractions: tuple[float, float]) -> ViewRange:
    if not len(frame.scene.data):
        return DEFAULT_RANGE
    split_points = [split.points for split in (frame.train_split, frame.test_split) if split]
    low = np.min([points.min(axis=1) for points in split_points], axis=0)
    high = np.max([points.max(axis=1) for points in split_points], axis=0)
    min_y = low[1]
    max_y = high[1]
    padding = RANGE_PADDING_FRACTION * (high - low).max() or max(1.0, 1e-3 * np.abs(high).max())
    # Leave enough float64 precision to zoom in.
    padding = max(padding, MIN_RELATIVE_PADDING * np.abs(high).max())
    low = low - padding
    high = high + np.array([padding, 1.6 * padding])  # extra space for the equation
    if isinstance(frame.scene.source, DatasetSpec):  # resampling then keeps the view unchanged
        low = np.minimum(low, DEFAULT_RANGE.left)
        high = np.maximum(high, DEFAULT_RANGE.right)
    bottom_fraction, top_fraction = text_band_fractions
    height = max(high[1] - low[1], (max_y - min_y) / (1 - bottom_fraction - top_fraction))
    low[1] = min(low[1], min_y - bottom_fraction * height)
    high[1] = max(high[1], max_y + top_fraction * height)
    return ViewRange(float(low[0]), float(high[0]), float(low[1]), float(high[1]))


GRADIENT_MAGNITUDE_TOOLTIP = "Size each point by its gradient magnitude, |L′(m)|"
VIEW = ViewSpec(
    "data",
    "Points",
    "The points and the boundary",
    "The points and the decision boundary",
    DataCanvas,
    (
        ToggleSpec(
            "shows_gradient_magnitudes",
            "Gradient magnitudes",
            "gradients",
            GRADIENT_MAGNITUDE_TOOLTIP,
            "W",
        ),
        BAYES_BOUNDARY_TOGGLE,
        RESAMPLING_TOGGLE,
        THRESHOLD_TOGGLE,
    ),
    create_controls=lambda workspace: [
        make_small_button(
            "fit view", "Bring every point into view (0)", workspace.view_state.fit_requested.emit
        )
    ],
    get_page_size=lambda _: QSize(640, 506),
    minimum_size=(350, 280),
    has_tab=False,
)
