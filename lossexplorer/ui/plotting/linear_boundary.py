"""Geometry of a linear decision boundary and its level lines within a view."""

import math

import numpy as np
from PySide6.QtCore import QLineF, QPointF, Qt
from PySide6.QtGui import QPainter, QPen

from lossexplorer.core.arrays import Array
from lossexplorer.ui.plotting.polygon_clipping import Vertex, build_view_polygon, clip_to_half_plane
from lossexplorer.ui.plotting.view_transform import ViewTransform
from lossexplorer.ui.widgets.theme import get_theme

HANDLE_FRACTIONS = (0.2, 0.8)  # of the visible segment's length
MIN_LENGTH_FOR_HANDLES_PX = 60


class LinearBoundary:
    def __init__(self, theta: Array, transform: ViewTransform) -> None:
        self._view_transform = transform
        self._w1, self._w2, self._bias = theta.tolist()
        left, right, bottom, top = transform.view_range
        self._view_polygon = build_view_polygon(transform)
        self._corner_scores = [
            self._w1 * x + self._w2 * y + self._bias
            for x, y in ((left, top), (right, top), (right, bottom), (left, bottom))
        ]
        self._positive_polygon, self._segment = self._clip_to_view(0.0)

    def get_segment(self, score: float = 0.0) -> QLineF | None:
        """Return the visible segment of the level line at `score`, in pixels, or None."""
        return self._clip_to_view(score)[1] if score else self._segment

    def compute_contours(self, score: float = 0.0) -> list[Array]:
        segment = self.get_segment(score)
        return (
            [np.array([(segment.x1(), segment.y1()), (segment.x2(), segment.y2())])]
            if segment
            else []
        )

    def fill_regions(self, painter: QPainter, classes: tuple[int, ...]) -> None:
        """Fill the positive region. The background must already have the first class's color."""
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(get_theme().get_region_color(classes[1]))
        painter.drawConvexPolygon([QPointF(x, y) for x, y, _ in self._positive_polygon])
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)

    def draw_contours(self, painter: QPainter, score: float, pen: QPen) -> None:
        if segment := self.get_segment(score):
            painter.setPen(pen)
            painter.drawLine(segment)

    def get_handle_positions(self) -> list[QPointF]:
        segment = self.get_segment()
        return (
            [segment.pointAt(fraction) for fraction in HANDLE_FRACTIONS]
            if segment and segment.length() > MIN_LENGTH_FOR_HANDLES_PX
            else []
        )

    def compute_pixel_distance(self, pixel: QPointF, score: float) -> float:
        x, y = self._view_transform.map_to_data(pixel).tolist()
        score_difference = self._w1 * x + self._w2 * y + self._bias - score
        return (
            math.fabs(score_difference)
            / math.hypot(self._w1, self._w2)
            * self._view_transform.x_scale
        )

    def _clip_to_view(self, score: float) -> tuple[list[Vertex], QLineF | None]:
        """Return the part of the view that scores above `score`, and the level line's segment."""
        polygon, crossings = clip_to_half_plane(
            self._view_polygon, self._corner_scores, score, edge_label=0, inclusive=False
        )
        segment = QLineF(*crossings[0], *crossings[1]) if len(crossings) == 2 else None
        return polygon, segment
