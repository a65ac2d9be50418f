"""Network diagram: an activation map for each unit, connected by edges for the weights."""

from typing import override

import numpy as np
from PySide6.QtCore import QEvent, QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QHideEvent, QMouseEvent, QPainter

from lossexplorer.core.arrays import Array
from lossexplorer.core.features.base import Extent
from lossexplorer.experiment.frame import Frame
from lossexplorer.ui.plotting.activation_maps import compute_activation_maps, render_activation_maps
from lossexplorer.ui.plotting.view_transform import ViewRange
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.views.base import PlotView
from lossexplorer.ui.widgets.drawing import (
    ALIGN_RIGHT,
    draw_text,
    elide_text,
    get_pen,
    with_opacity,
)
from lossexplorer.ui.widgets.markers import get_class_marker
from lossexplorer.ui.widgets.theme import get_theme

LOW_RESOLUTION_CELLS = 24  # grid cells per side of an activation map
HIGH_RESOLUTION_CELLS = 48  # the same, when magnified or exported
MAX_UNIT_SIZE_PX = 52.0  # side length of an activation map
MIN_UNIT_SIZE_PX = 14.0  # below this row pitch, a layer is staggered in two columns
MAX_EDGE_WIDTH_PX = 3.5
WEIGHT_AT_MAX_EDGE_WIDTH = 4.0
EXTENT_PADDING_FACTOR = 1.33
SIDE_MARGIN_PX = 12


def compute_data_extent(frame: Frame) -> Extent:
    """Return the padded (left, right, bottom, top) of the data, in training units."""
    scaler = frame.scene.scaler
    x, y = scaler.center
    half_width, half_height = (EXTENT_PADDING_FACTOR * extent for extent in scaler.half_extent)
    return x - half_width, x + half_width, y - half_height, y + half_height


class NetworkDiagram(PlotView):
    axis_sides = ()

    def __init__(self, workspace: Workspace, for_export: bool) -> None:
        description = "The network’s units and weights"
        super().__init__(
            workspace, for_export, "networkDiagram", description, ViewRange(0, 1, 0, 1)
        )
        self.unit_rects: list[list[QRectF]] = []  # indexed by layer, then by unit
        self.add_painter_item(self._draw_network)

    @override
    def get_animated_rect(self) -> QRectF:
        return self.logical_rect

    @override
    def update_items(self) -> None:
        network = self.frame.scene.model.network
        if self.update_cache_key("boxes", network):
            layer_sizes = (2, *network.hidden_layer_sizes, network.score_count) if network else ()
            self.unit_rects = [
                self._lay_out_layer(layer_index / (len(layer_sizes) - 1), unit_count)
                for layer_index, unit_count in enumerate(layer_sizes)
            ]

    def _lay_out_layer(self, x_fraction: float, unit_count: int) -> list[QRectF]:
        """Return the unit rectangles of a layer. `x_fraction` is 0 for inputs and 1 for outputs."""
        available_rect = self.logical_rect.adjusted(SIDE_MARGIN_PX, 3, -SIDE_MARGIN_PX - 14, -3)
        row_pitch = min(available_rect.height() / unit_count, 1.6 * MAX_UNIT_SIZE_PX)
        is_staggered = row_pitch < MIN_UNIT_SIZE_PX
        if is_staggered:
            row_pitch = available_rect.height() / (unit_count + 1)
        column_count = 2 if is_staggered else 1
        unit_size = min(row_pitch * column_count - 3, MAX_UNIT_SIZE_PX, available_rect.width() / 7)
        x = (
            available_rect.left()
            + MAX_UNIT_SIZE_PX / 2
            + x_fraction * (available_rect.width() - MAX_UNIT_SIZE_PX)
        )
        rects = []
        for unit_index in range(unit_count):
            x_offset = (unit_size / 2 + 2) * (-1) ** unit_index if is_staggered else 0.0
            y = available_rect.center().y() + row_pitch * (unit_index - (unit_count - 1) / 2)
            rect = QRectF(0, 0, unit_size, unit_size)
            rect.moveCenter(QPointF(x + x_offset, y))
            rects.append(rect)
        return rects

    def _draw_network(self, painter: QPainter) -> None:
        frame = self.frame
        theme = get_theme()
        if not self.unit_rects:
            return
        for layer_index, coefficients in enumerate(frame.scene.model.split_layers(frame.theta)):
            self._draw_weights(painter, layer_index, coefficients[:, :-1])
        resolution = (
            HIGH_RESOLUTION_CELLS
            if self.for_export or self.magnification > 1
            else LOW_RESOLUTION_CELLS
        )
        activation_maps = compute_activation_maps(frame, compute_data_extent(frame), resolution)
        image = render_activation_maps(np.concatenate(activation_maps), 0.85)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        rects = [rect for layer in self.unit_rects for rect in layer]
        for unit_index, rect in enumerate(rects):
            painter.drawImage(rect, image.copy(0, resolution * unit_index, resolution, resolution))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.setPen(get_pen(theme.muted_text))
        painter.drawRects(rects)
        if highlighted_unit := self._get_highlighted_unit():
            painter.setPen(get_pen(theme.accent, 2.5))
            painter.drawRect(
                self.unit_rects[highlighted_unit[0]][highlighted_unit[1]].adjusted(
                    -1.5, -1.5, 1.5, 1.5
                )
            )
        self._draw_unit_labels(painter)

    def _draw_unit_labels(self, painter: QPainter) -> None:
        """Label the inputs and outputs, at positions that avoid the edges."""
        data = self.frame.scene.data
        upper_input_rect, lower_input_rect = self.unit_rects[0]
        output_rects = self.unit_rects[-1]
        available_width = self.unit_rects[1][-1].left() - upper_input_rect.left() - 8
        text_color = get_theme().text
        for name, y in zip(
            data.feature_names,
            (upper_input_rect.top() - 9, lower_input_rect.bottom() + 9),
            strict=True,
        ):
            draw_text(
                painter,
                elide_text(name.partition(" (")[0], available_width),
                upper_input_rect.left(),
                y,
                text_color,
            )
        if len(output_rects) == 1:
            draw_text(
                painter,
                "score",
                output_rects[0].right(),
                output_rects[0].top() - 9,
                text_color,
                ALIGN_RIGHT,
            )
            return
        for rect, label in zip(output_rects, self.frame.scene.model.classes, strict=True):
            get_class_marker(label, 5).draw_at(painter, rect.right() + 10, rect.center().y())
            if output_rects[1].top() - output_rects[0].bottom() > 15:
                name = elide_text(data.class_names[label], rect.width() + 30)
                draw_text(painter, name, rect.right() + 16, rect.top() - 8, text_color, ALIGN_RIGHT)

    def _draw_weights(self, painter: QPainter, layer_index: int, weights: Array) -> None:
        """Draw `weights`, of shape (n_outputs, n_inputs), batched by pen for speed."""
        theme = get_theme()
        highlighted_unit = self._get_highlighted_unit()
        starts = [QPointF(rect.right(), rect.center().y()) for rect in self.unit_rects[layer_index]]
        ends = [
            QPointF(rect.left(), rect.center().y()) for rect in self.unit_rects[layer_index + 1]
        ]
        relative_weights = np.nan_to_num(weights / WEIGHT_AT_MAX_EDGE_WIDTH).clip(-1, 1)
        # Signed widths, quantized to quarter pixels so that edges share pens.
        widths = np.round(4 * MAX_EDGE_WIDTH_PX * relative_weights) / 4
        groups: dict[tuple[float, bool], list[QLineF]] = {}
        for (target_index, source_index), edge_width in np.ndenumerate(widths):
            is_dimmed = highlighted_unit is not None and highlighted_unit not in (
                (layer_index, source_index),
                (layer_index + 1, target_index),
            )
            groups.setdefault((float(edge_width), is_dimmed), []).append(
                QLineF(starts[source_index], ends[target_index])
            )
        for (width, is_dimmed), lines in groups.items():
            if width:
                sign_color = theme.class_colors[1 if width > 0 else 0]
                color = with_opacity(sign_color, 0.12 if is_dimmed else 0.75)
                painter.setPen(get_pen(color, abs(width)))
                painter.drawLines(lines)

    def _get_highlighted_unit(self) -> tuple[int, int] | None:
        """Return the (layer index, unit index) under the cursor, if that unit still exists."""
        unit = None if self.for_export else self.workspace.view_state.hovered_unit
        is_valid = (
            unit and unit[0] < len(self.unit_rects) and unit[1] < len(self.unit_rects[unit[0]])
        )
        return unit if is_valid else None

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        position = self.get_mouse_position(event)
        hit_units = (
            (layer_index, unit_index)
            for layer_index, rects in enumerate(self.unit_rects)
            for unit_index, rect in enumerate(rects)
            if rect.adjusted(-2, -2, 2, 2).contains(position)
        )
        self._set_hovered_unit(next(hit_units, None))

    @override
    def leaveEvent(self, event: QEvent) -> None:
        self._set_hovered_unit(None)

    @override
    def hideEvent(self, event: QHideEvent) -> None:
        self._set_hovered_unit(None)

    def _set_hovered_unit(self, unit: tuple[int, int] | None) -> None:
        if unit != self.workspace.view_state.hovered_unit:
            self.workspace.view_state.set_hovered_unit(unit)
            self.request_repaint()
