"""Exact decision regions of a multiclass linear model, which are convex polygons."""

import numpy as np
from PySide6.QtCore import QLineF, QPointF, Qt
from PySide6.QtGui import QPainter, QPen

from lossexplorer.core.arrays import Array
from lossexplorer.ui.plotting.polygon_clipping import Vertex, build_view_polygon, clip_to_half_plane
from lossexplorer.ui.plotting.view_transform import ViewTransform
from lossexplorer.ui.widgets.theme import get_theme


class PolygonRegions:
    def __init__(self, coefficients: Array, transform: ViewTransform) -> None:
        """Compute the regions of `coefficients`, of shape (n_classes, 3), with rows (w1, w2, b)."""
        # Express each class score as an affine function of the pixel coordinates.
        x, y = transform.map_to_data(QPointF()).tolist()
        pixel_coefficients = [
            (w1 / transform.x_scale, w2 / transform.y_scale, w1 * x + w2 * y + b)
            for w1, w2, b in coefficients.tolist()
        ]
        # Each edge is labeled with the index of the class on its other side.
        self._polygons: list[list[Vertex]] = []
        for class_index, (x_weight, y_weight, bias) in enumerate(pixel_coefficients):
            polygon = build_view_polygon(transform)
            for other_index, (other_x_weight, other_y_weight, other_bias) in enumerate(
                pixel_coefficients
            ):
                if other_index == class_index:
                    continue
                x_slope = x_weight - other_x_weight
                y_slope = y_weight - other_y_weight
                offset = bias - other_bias
                margins = [x_slope * x + y_slope * y + offset for x, y, _ in polygon]
                polygon, _ = clip_to_half_plane(polygon, margins, 0.0, other_index, inclusive=True)
            self._polygons.append(polygon)

    def compute_contours(self) -> list[Array]:
        return [np.reshape(segment, (2, 2)) for segment in self._compute_segments()]

    def fill_regions(self, painter: QPainter, classes: tuple[int, ...]) -> None:
        """Fill the regions. The background must already have the first class's color."""
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        painter.setPen(Qt.PenStyle.NoPen)
        for label, polygon in zip(classes[1:], self._polygons[1:], strict=True):
            painter.setBrush(get_theme().get_region_color(label))
            painter.drawConvexPolygon([QPointF(x, y) for x, y, _ in polygon])
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)

    def draw_contours(self, painter: QPainter, score: float, pen: QPen) -> None:
        painter.setPen(pen)
        for segment in self._compute_segments():
            painter.drawLine(QLineF(*segment))

    def _compute_segments(self) -> list[tuple[float, float, float, float]]:
        """Return each edge between two regions once, as (x1, y1, x2, y2) in pixels."""
        return [
            (x, y, next_x, next_y)
            for class_index, polygon in enumerate(self._polygons)
            for (x, y, neighbor_index), (next_x, next_y, _) in zip(
                polygon, polygon[1:] + polygon[:1], strict=True
            )
            if neighbor_index > class_index
        ]
