"""Markers on the loss curve: one per point, or one every few pixels for a large data set."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple
from weakref import ref

import numpy as np
from PySide6.QtCore import QPointF, QRect, QRectF
from PySide6.QtGui import QColor, QImage, QPainter

from lossexplorer.core.arrays import LARGE_BATCH_SIZE, Array, IntArray, make_batch_slices
from lossexplorer.core.losses import MarginLoss
from lossexplorer.ui.plotting.label_placement import PlacedLabel
from lossexplorer.ui.plotting.loss_curves import compute_plotted_loss
from lossexplorer.ui.plotting.view_transform import ViewTransform
from lossexplorer.ui.widgets.drawing import draw_text, measure_text_width, with_opacity
from lossexplorer.ui.widgets.markers import ARROW_SHAPES, Marker, draw_class_markers
from lossexplorer.ui.widgets.theme import Theme, get_theme

MAX_INDIVIDUAL_MARKERS = 400
MARKER_SPACING_PX = 10  # between the markers of one class, in a large data set
COUNT_OFFSET_PX = 14  # from an arrow to its count; exceeds the highlight ring's radius
TOP_ARROW_INSET_PX = 12  # keeps the highlight ring below the labels above the plot


class OverflowArrow(NamedTuple):
    """An arrow that counts the markers beyond one edge of the plot."""

    marker_count: int
    direction: str  # a key of ARROW_SHAPES
    count_label: PlacedLabel
    hit_rect: QRectF  # the arrow and its count


class MarginMarkers:
    """Marker geometry that is computed once per loss and view, and drawn on every frame."""

    def __init__(self, loss: MarginLoss, transform: ViewTransform, *, in_bits: bool) -> None:
        self.arrows: list[OverflowArrow] = []  # those of the last `draw_markers`
        self._loss = loss
        self._view_transform = transform
        self._in_bits = in_bits
        self._histogram_cache: tuple[Callable[[], object], IntArray] = (
            lambda: None,
            np.empty(0, int),
        )
        self._column_count = int(transform.pixel_rect.width())
        self._columns_per_unit = self._column_count / (
            transform.view_range.right - transform.view_range.left
        )
        edges = (
            transform.view_range.left + np.arange(self._column_count + 1) / self._columns_per_unit
        )
        self._curve_pixel_ys = transform.map_y_to_pixel(
            compute_plotted_loss(loss, (edges[1:] + edges[:-1]) / 2, in_bits=in_bits)
        )
        visible_columns = np.flatnonzero(
            (self._curve_pixel_ys >= transform.top) & (self._curve_pixel_ys <= transform.bottom)
        )
        # The range of columns and of margins in which the curve is visible.
        self._first_visible_column = int(visible_columns[0]) if len(visible_columns) else 0
        self._last_visible_column = int(visible_columns[-1]) if len(visible_columns) else -1
        self._min_visible_margin = edges[self._first_visible_column]
        self._max_visible_margin = edges[self._last_visible_column + 1]

    def map_to_pixels(self, margins: Array) -> tuple[Array, Array]:
        values = compute_plotted_loss(self._loss, margins, in_bits=self._in_bits)
        return self._view_transform.map_x_to_pixel(margins), self._view_transform.map_y_to_pixel(
            values
        )

    def get_anchor_position(self, margin: float) -> QPointF:
        """Return the pixel of the marker for `margin`, or of its arrow if it is out of view."""
        if self._min_visible_margin <= margin <= self._max_visible_margin:
            xs, ys = self.map_to_pixels(np.array([margin]))
            return QPointF(xs[0], ys[0])
        if margin < self._min_visible_margin:
            return QPointF(*self._get_arrow_position(self._first_visible_column))
        return QPointF(*self._get_arrow_position(self._last_visible_column))

    def get_arrow_rects(self) -> list[QRectF]:
        """Return the rectangles that the two out-of-range arrows and their counts may occupy."""
        center_x = self._view_transform.pixel_rect.center().x()
        arrow_positions = (
            self._get_arrow_position(self._first_visible_column),
            self._get_arrow_position(self._last_visible_column),
        )
        return [QRectF(x - (8 if x < center_x else 42), y - 22, 50, 30) for x, y in arrow_positions]

    def draw_markers(
        self, painter: QPainter, margins: Array, labels: IntArray, class_count: int
    ) -> None:
        base_array = margins if margins.base is None else margins.base
        if len(margins) <= MAX_INDIVIDUAL_MARKERS:
            is_below_range = margins < self._min_visible_margin
            is_above_range = margins > self._max_visible_margin
            visible = ~(is_below_range | is_above_range)
            draw_class_markers(painter, *self.map_to_pixels(margins[visible]), labels[visible], 4.3)
            out_of_range_counts = (
                int(np.count_nonzero(is_below_range)),
                int(np.count_nonzero(is_above_range)),
            )
        else:
            # The histogram is cached because the other runs of a comparison also cause repaints.
            if self._histogram_cache[0]() is not base_array:
                self._histogram_cache = (
                    ref(base_array),
                    self._compute_histogram(margins, labels, class_count),
                )
            counts = self._histogram_cache[1]
            self._draw_histogram(painter, counts[:, 1:-1])
            left_count = int(counts[:, : self._first_visible_column + 1].sum())
            right_count = int(counts[:, self._last_visible_column + 2 :].sum())
            out_of_range_counts = left_count, right_count
        self.arrows = []
        for count, column, side in zip(
            out_of_range_counts,
            (self._first_visible_column, self._last_visible_column),
            (-1, 1),
            strict=True,
        ):
            if count:
                self._draw_arrow(painter, count, column, side)

    def _compute_histogram(self, margins: Array, labels: IntArray, class_count: int) -> IntArray:
        """Count points by class and pixel column, in shape (class_count, n_columns + 2).

        The first and last columns count the points that are out of view.
        """
        width = self._column_count + 2
        transform = self._view_transform
        counts = np.zeros(width * class_count, np.intp)
        for batch in make_batch_slices(len(margins), LARGE_BATCH_SIZE):
            columns = margins[batch] * self._columns_per_unit
            columns += 1 - transform.view_range.left * self._columns_per_unit
            bin_indices = np.fmin(np.fmax(columns, 0, columns), width - 1, columns).astype(np.int32)
            bin_indices *= class_count
            bin_indices += labels[batch]
            counts += np.bincount(bin_indices, minlength=len(counts))
        return counts.reshape(width, class_count).T

    def _draw_histogram(self, painter: QPainter, counts: IntArray) -> None:
        """Draw a density strip per class, and a marker in each nonempty group of columns."""
        transform = self._view_transform
        class_count = len(counts)
        max_count = max(int(counts.max()), 1)
        alphas = np.sqrt(counts * (255**2 / max_count)).astype(np.uint32, order="C")
        strips = alphas << 24 | _get_class_rgb_column(get_theme(), class_count)
        image = QImage(strips.data, self._column_count, class_count, QImage.Format.Format_ARGB32)
        painter.drawImage(
            QRect(int(transform.left), int(transform.bottom) - 10, self._column_count, 10), image
        )
        labels, columns = counts[
            :, self._first_visible_column : self._last_visible_column + 1
        ].nonzero()
        columns += self._first_visible_column
        # Draw one marker per slot. Slots are offset by class, so that the classes alternate.
        slots = (
            columns + labels * MARKER_SPACING_PX // class_count
        ) // MARKER_SPACING_PX * class_count + labels
        is_first_in_slot = np.append(True, slots[1:] != slots[:-1])[: len(slots)]
        labels = labels[is_first_in_slot]
        columns = columns[is_first_in_slot]
        draw_class_markers(
            painter, columns + (transform.left + 0.5), self._curve_pixel_ys[columns], labels, 3
        )

    def _get_arrow_position(self, column: int) -> tuple[float, float]:
        """Return the pixel of the arrow at `column`, where the curve leaves the view."""
        transform = self._view_transform
        x = transform.left + max(column, 0)
        y = float(self._curve_pixel_ys[max(column, 0)])
        return min(max(x, transform.left + 6), transform.right - 6), min(
            max(y, transform.top + TOP_ARROW_INSET_PX), transform.bottom - 7
        )

    def _draw_arrow(self, painter: QPainter, count: int, column: int, side: int) -> None:
        (x, y) = self._get_arrow_position(column)
        transform = self._view_transform
        theme = get_theme()
        if column in (0, self._column_count - 1, -1):
            direction = "right" if side > 0 else "left"
        else:
            direction = "up" if y < (transform.top + transform.bottom) / 2 else "down"
        text = f"{count:,}"
        width = measure_text_width(text, bold=True)
        is_in_left_half = x < (transform.left + transform.right) / 2
        left = x + COUNT_OFFSET_PX if is_in_left_half else x - COUNT_OFFSET_PX - width
        center_y = max(y - 14, transform.top + 8)
        count_rect = QRectF(left - 2, center_y - 7, width + 4, 14)
        hit_rect = count_rect.united(QRectF(x - 9, y - 9, 18, 18))
        self.arrows.append(OverflowArrow(count, direction, PlacedLabel(text, count_rect), hit_rect))
        painter.fillRect(count_rect, with_opacity(theme.card, 0.7))
        Marker(ARROW_SHAPES[direction], 5.5, theme.text, None).draw_sprite(painter, x, y)
        draw_text(painter, text, left, center_y, theme.text, bold=True)


@cache
def _get_class_rgb_column(theme: Theme, class_count: int) -> IntArray:
    return np.array(
        [[QColor(color).rgb() & 0xFFFFFF] for color in theme.class_colors[:class_count]], np.uint32
    )
