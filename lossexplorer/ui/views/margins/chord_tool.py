"""A draggable chord between two points of the loss curve, for testing convexity."""

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF
from PySide6.QtGui import QPainter

from lossexplorer.core.losses.convexity import compare_chord_to_curve
from lossexplorer.text.formatting import format_number
from lossexplorer.ui.plotting.label_placement import PlacedLabel
from lossexplorer.ui.plotting.loss_curves import compute_plotted_loss
from lossexplorer.ui.views.base import PlotView
from lossexplorer.ui.widgets.drawing import (
    ALIGN_RIGHT,
    draw_ring,
    draw_rounded_rect,
    draw_text,
    get_pen,
    measure_text_width,
)
from lossexplorer.ui.widgets.theme import get_theme

ENDPOINT_HIT_RADIUS_PX = 12.0
MIN_CHORD_SPAN = 0.1  # in units of the margin
CAPTION_WIDTH_PX = 240  # reserved at the top right, where no curve label is placed
SPAN_TOLERANCE = 1e-9  # absorbs round-off in the difference of two margins
# Maps the chord's relation to the curve to (comparison operator, message).
CONVEXITY_MESSAGES = frozendict(
    {
        "above": ("<", "The chord lies above the curve"),
        "on": ("=", "On the curve: not strictly convex"),
        "below": (">", "Below the curve: not convex"),
    }
)


class ChordTool:
    def __init__(self, plot: PlotView) -> None:
        self._plot = plot
        self._dragged_endpoint_index: int | None = None

    def get_endpoint_positions(self) -> list[QPointF]:
        options = self._plot.options
        return [
            self._map_margin_to_pixel(margin)
            for margin in options.chord_margins or ()
            if options.shows_chord
        ]

    def format_captions(self) -> tuple[str, str]:
        """Return the convexity message, and a comparison of the curve and chord values."""
        assert self._plot.options.chord_margins
        loss = self._plot.frame.objective.loss
        chord = compare_chord_to_curve(loss, *sorted(self._plot.options.chord_margins))
        sign, message = CONVEXITY_MESSAGES[chord.relation]
        if chord.relation == "on" and not loss.is_convex:
            message = "The chord lies on the curve"
        unit = np.log(2) if self._plot.options.uses_bits and loss.is_in_nats else 1.0
        values = (chord.curve_value / unit, chord.chord_value / unit)
        # Use the fewest digits that distinguish the two values.
        digit_count = 3
        for candidate_count in range(3, 9):
            if len({format_number(value, candidate_count) for value in values}) > 1:
                digit_count = candidate_count
                break
        curve_text, chord_text = (format_number(value, digit_count) for value in values)
        comparison = f"curve {curve_text} {sign} chord {chord_text}"
        return message, f"at m = {format_number(chord.margin)}: {comparison}"

    def get_caption_rect(self, width: float = CAPTION_WIDTH_PX) -> QRectF:
        transform = self._plot.view_transform
        return QRectF(transform.right - width, transform.top + 22, width, 38)

    def draw_chord(self, painter: QPainter) -> PlacedLabel:
        """Draw the chord and its caption, and return the caption's label."""
        transform = self._plot.view_transform
        theme = get_theme()
        endpoints = self.get_endpoint_positions()
        painter.setClipRect(transform.pixel_rect.adjusted(-8, -8, 8, 0))
        painter.setPen(get_pen(theme.accent, 2))
        painter.drawLine(*endpoints)
        message, values_text = self.format_captions()
        width = max(measure_text_width(message, bold=True), measure_text_width(values_text)) + 14
        caption_rect = self.get_caption_rect(width)
        draw_rounded_rect(painter, caption_rect, theme.accent_background)
        draw_text(
            painter,
            message,
            transform.right - 7,
            transform.top + 33,
            theme.accent,
            ALIGN_RIGHT,
            bold=True,
        )
        draw_text(
            painter, values_text, transform.right - 7, transform.top + 49, theme.text, ALIGN_RIGHT
        )
        for endpoint in endpoints:
            draw_ring(painter, transform.clamp_position(endpoint), 6, theme.accent, 2, theme.card)
        return PlacedLabel(message, caption_rect, caption_rect.left() < transform.left - 8)

    def find_endpoint_at(self, position: QPointF) -> int | None:
        """Return the index of the nearest endpoint within the hit radius, or None."""
        distances = [
            QLineF(self._plot.view_transform.clamp_position(endpoint), position).length()
            for endpoint in self.get_endpoint_positions()
        ]
        return (
            int(np.argmin(distances))
            if min(distances, default=np.inf) <= ENDPOINT_HIT_RADIUS_PX
            else None
        )

    def begin_drag(self, position: QPointF) -> None:
        self._dragged_endpoint_index = self.find_endpoint_at(position)

    def drag_endpoint(self, position: QPointF) -> bool:
        """Move the dragged endpoint to `position`. Return whether an endpoint is being dragged."""
        if self._dragged_endpoint_index is None or not self._plot.options.chord_margins:
            return False
        transform = self._plot.view_transform
        other_margin = self._plot.options.chord_margins[1 - self._dragged_endpoint_index]
        decimals = 1 if transform.x_scale < 100 else 2
        margin = round(
            float(transform.map_to_data(transform.clamp_position(position))[0]), decimals
        )
        if abs(margin - other_margin) >= MIN_CHORD_SPAN - SPAN_TOLERANCE:
            self._plot.workspace.view_state.update_options(
                chord_margins=(other_margin, margin)
                if self._dragged_endpoint_index
                else (margin, other_margin)
            )
        return True

    def _map_margin_to_pixel(self, margin: float) -> QPointF:
        loss = self._plot.frame.objective.loss
        loss_value = compute_plotted_loss(
            loss, np.array([margin]), in_bits=self._plot.options.uses_bits
        )[0]
        return self._plot.view_transform.map_to_pixel(margin, loss_value)
