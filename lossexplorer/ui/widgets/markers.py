"""The marker shape of each class, and batched drawing of markers from sprite sheets."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import shiboken6
from PySide6.QtCore import QPointF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPainterPath, QPen, QPixmap, QPolygonF
from PySide6.QtWidgets import QWidget

from lossexplorer.core.arrays import Array, IntArray
from lossexplorer.ui.widgets.theme import Theme, get_theme

CIRCLE = 1
_MAX_RADIUS_FACTOR = 1.4  # the largest in _POLYGON_SHAPES
_RASTER_DEVICE_TYPES = (QWidget, QPixmap, QImage)
# Shape -> (vertex count, cyclic radius factors, rotation in vertex steps). Shapes 0 to 9 are the
# markers of the classes with those labels.
_POLYGON_SHAPES = frozendict(
    {
        0: (3, (1.35,), 0.0),
        2: (4, (1.3,), 0.5),
        3: (4, (1.35,), 0.0),
        4: (3, (1.35,), 0.5),
        5: (10, (1.4, 0.68), 0.0),
        6: (8, (1.4, 0.62), 0.0),
        7: (8, (1.4, 0.62), 1.0),
        8: (5, (1.15,), 0.0),
        9: (3, (1.35,), 0.75),
        10: (3, (1.35,), 0.25),
    }
)
ARROW_SHAPES = frozendict(up=0, down=4, right=9, left=10)


class Marker(NamedTuple):
    shape: int
    radius: float
    fill_color: str | None
    edge_color: str | None
    edge_width: float = 1.0

    def draw_at(self, painter: QPainter, x: float, y: float) -> None:
        pen = QPen(QColor(self.edge_color or "black"), self.edge_width)
        pen.setJoinStyle(Qt.PenJoinStyle.RoundJoin)
        painter.setPen(pen if self.edge_color else Qt.PenStyle.NoPen)
        painter.setBrush(QColor(self.fill_color) if self.fill_color else Qt.BrushStyle.NoBrush)
        painter.drawPath(_build_marker_path(self.shape, self.radius).translated(x, y))

    def draw_sprite(self, painter: QPainter, x: float, y: float) -> None:
        if pixel_ratio := get_sprite_pixel_ratio(painter):
            sprite, _, half_size = _build_sprite_sheet((self,), pixel_ratio)
            painter.drawPixmap(QPointF(x - half_size, y - half_size), sprite)
        else:
            self.draw_at(painter, x, y)

    def draw_sprites(self, painter: QPainter, xs: Array, ys: Array) -> None:
        _draw_markers(painter, (self,), xs, ys, np.zeros(len(xs), np.intp))


def draw_class_markers(
    painter: QPainter,
    xs: Array,
    ys: Array,
    labels: IntArray,
    radius: float,
    *,
    hollow: bool = False,
) -> None:
    _draw_markers(painter, _build_class_markers(get_theme(), radius, hollow), xs, ys, labels)


def get_class_marker(label: int, radius: float, *, hollow: bool = False) -> Marker:
    return _build_class_markers(get_theme(), radius, hollow)[label]


@lru_cache(maxsize=256)
def _build_class_markers(theme: Theme, radius: float, hollow: bool) -> tuple[Marker, ...]:
    return tuple(
        Marker(label, 0.8 * radius, None, color, 1.3 if radius > 3 else 0.7)
        if hollow
        else Marker(label, radius, color, theme.card if radius > 3 else None)
        for label, color in enumerate(theme.class_colors)
    )


def _draw_markers(
    painter: QPainter, markers: tuple[Marker, ...], xs: Array, ys: Array, marker_indices: IntArray
) -> None:
    """Draw `markers[marker_indices[i]]` at the pixel `(xs[i], ys[i])`, for each i.

    Raster devices use sprites, and vector devices use paths.
    """
    if not (pixel_ratio := get_sprite_pixel_ratio(painter)):
        for x, y, marker_index in zip(
            xs.tolist(), ys.tolist(), marker_indices.tolist(), strict=True
        ):
            markers[marker_index].draw_at(painter, x, y)
    elif len(xs):
        sprite_sheet, fragments, _ = _build_sprite_sheet(markers, pixel_ratio)
        fragments = fragments.take(marker_indices, axis=0)
        fragments[:, 0] = xs
        fragments[:, 1] = ys
        address = fragments.__array_interface__["data"][0]
        first_fragment = shiboken6.wrapInstance(address, QPainter.PixmapFragment)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        painter.drawPixmapFragments(first_fragment, len(xs), sprite_sheet)  # type: ignore[arg-type]
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)


def get_sprite_pixel_ratio(painter: QPainter) -> float:
    """Return device pixels per logical pixel, or 0 for a vector device, which uses no sprites."""
    return (
        painter.deviceTransform().m11()
        if isinstance(painter.device(), _RASTER_DEVICE_TYPES)
        else 0.0
    )


def render_sprite(
    draw: Callable[[QPainter], None], pixel_size: QSize, pixel_ratio: float
) -> QPixmap:
    sprite = QPixmap(pixel_size)
    sprite.setDevicePixelRatio(pixel_ratio)
    sprite.fill(Qt.GlobalColor.transparent)
    with QPainter(sprite) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        draw(painter)
    return sprite


@lru_cache(maxsize=512)
def _build_marker_path(shape: int, radius: float) -> QPainterPath:
    path = QPainterPath()
    if shape == CIRCLE:
        path.addEllipse(QPointF(), radius, radius)
        return path
    vertex_count, radius_factors, phase = _POLYGON_SHAPES[shape]
    polygon = QPolygonF()
    for vertex_index in range(vertex_count):
        angle = (vertex_index + phase) * math.tau / vertex_count
        vertex_radius = radius * radius_factors[vertex_index % len(radius_factors)]
        polygon.append(QPointF(vertex_radius * math.sin(angle), -vertex_radius * math.cos(angle)))
    path.addPolygon(polygon)
    path.closeSubpath()
    return path


@lru_cache(maxsize=512)
def _build_sprite_sheet(
    markers: tuple[Marker, ...], pixel_ratio: float
) -> tuple[QPixmap, Array, float]:
    """Return a sprite sheet of `markers`, their fragments, and half a cell's logical width.

    The fragments have shape (n_markers, 10). Each row has the memory layout of a
    QPainter.PixmapFragment, so that NumPy can build a batch of them.
    """
    max_radius = max(
        marker.radius * (1 if marker.shape == CIRCLE else _MAX_RADIUS_FACTOR)
        + marker.edge_width / 2
        for marker in markers
    )
    cell_size = 2 * math.ceil(max_radius * pixel_ratio)
    indices = range(len(markers))
    half_size = cell_size / pixel_ratio / 2

    def draw_sheet(painter: QPainter) -> None:
        for index in indices:
            markers[index].draw_at(painter, (2 * index + 1) * half_size, half_size)

    fragments = [
        (0, 0, index * cell_size, 0, cell_size, cell_size, 1 / pixel_ratio, 1 / pixel_ratio, 0, 1)
        for index in indices
    ]
    return (
        render_sprite(draw_sheet, QSize(cell_size * len(markers), cell_size), pixel_ratio),
        np.array(fragments),
        half_size,
    )
