"""Vectorized mapping between a plot's data coordinates and its pixels."""

from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from lossexplorer.core.arrays import Array

MAX_PIXEL_COORDINATE = 1e5


class ViewRange(NamedTuple):
    left: float
    right: float
    bottom: float
    top: float


class ViewTransform:
    """A snapshot of a ViewBox's data range and the pixel rectangle that it covers."""

    def __init__(self, view_range: ViewRange, pixel_rect: QRectF) -> None:
        self.view_range = view_range
        self.pixel_rect = pixel_rect
        self.x_scale = pixel_rect.width() / (view_range.right - view_range.left)
        self.y_scale = -pixel_rect.height() / (view_range.top - view_range.bottom)
        self.left = pixel_rect.left()
        self.right = pixel_rect.right()
        self.top = pixel_rect.top()
        self.bottom = pixel_rect.bottom()

    def map_x_to_pixel[Value: (float, Array)](self, x: Value) -> Value:
        return (x - self.view_range.left) * self.x_scale + self.left

    def map_y_to_pixel[Value: (float, Array)](self, y: Value) -> Value:
        return (y - self.view_range.top) * self.y_scale + self.top

    def map_to_pixel(self, x: float, y: float) -> QPointF:
        """Return the pixel of `(x, y)`, clamped to a range that QPainter can handle."""
        return QPointF(
            *(
                max(-MAX_PIXEL_COORDINATE, min(MAX_PIXEL_COORDINATE, coordinate))
                for coordinate in (self.map_x_to_pixel(x), self.map_y_to_pixel(y))
            )
        )

    def map_to_data(self, pixel: QPointF) -> Array:
        x = (pixel.x() - self.left) / self.x_scale + self.view_range.left
        return np.array([x, (pixel.y() - self.top) / self.y_scale + self.view_range.top])

    def clamp_position(self, pixel: QPointF) -> QPointF:
        x = min(max(pixel.x(), self.left), self.right)
        return QPointF(x, min(max(pixel.y(), self.top), self.bottom))
