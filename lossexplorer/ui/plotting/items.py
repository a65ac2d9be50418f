"""Graphics items for plots: custom painting, curves and axes."""

import math
from collections.abc import Callable
from typing import override

import numpy as np
import pyqtgraph as pg
from numpy.typing import ArrayLike
from PySide6.QtCore import QMarginsF, QRectF, Qt
from PySide6.QtGui import QPainter, QPen
from PySide6.QtWidgets import QGraphicsItem, QGraphicsRectItem, QStyleOptionGraphicsItem

from lossexplorer.text.formatting import normalize_number_text
from lossexplorer.ui.plotting.view_transform import ViewTransform

type CurveSpec = tuple[ArrayLike, ArrayLike, QPen]  # xs, ys and pen
MAX_CURVE_COORDINATE_PX = 1e4
MIN_TICK_SPACING_PX = 16
LOG10_TOLERANCE = 1e-9  # for round-off at exact powers of ten


def export_item(painter: QPainter, item: QGraphicsItem, clip_rect: QRectF) -> None:
    """Render `item` as its scene would, but with a `painter` that has no clip.

    Under the scene's clip, QSvgGenerator applies one item's clip to all later items.
    """
    if item.flags() & item.GraphicsItemFlag.ItemHasNoContents:
        return
    painter.save()
    painter.setClipRect(clip_rect)
    painter.setWorldTransform(QGraphicsItem.deviceTransform(item, painter.worldTransform()))
    if item.isClipped():
        painter.setClipPath(item.clipPath(), Qt.ClipOperation.IntersectClip)
    painter.setOpacity(item.effectiveOpacity())
    option = QStyleOptionGraphicsItem()
    option.exposedRect = item.boundingRect()
    item.paint(painter, option, None)
    painter.restore()


class PainterItem(pg.GraphicsItem, QGraphicsRectItem):
    """An item painted by a callback, in plot pixels. Qt gets its bounds without calling Python."""

    def __init__(self, draw: Callable[[QPainter], None]) -> None:
        QGraphicsRectItem.__init__(self)
        pg.GraphicsItem.__init__(self)
        self._paint_callback = draw

    @override
    def paint(self, painter: QPainter, *_: object) -> None:
        self._paint_callback(painter)


class CurveItem(pg.PlotCurveItem):
    """A curve in pixel coordinates, so that its pen scales with a magnified or exported plot."""

    _bounds = QRectF()

    def set_points(self, transform: ViewTransform, xs: ArrayLike, ys: ArrayLike, pen: QPen) -> None:
        """Set the curve's data coordinates and pen. NaN breaks the curve.

        Pixel coordinates are clamped, because Qt omits a dashed line that extends to 1e30.
        """
        pixel_xs = (transform.map_x_to_pixel(np.asarray(xs, float)) - transform.left).clip(
            -MAX_CURVE_COORDINATE_PX, MAX_CURVE_COORDINATE_PX
        )
        pixel_ys = (transform.map_y_to_pixel(np.asarray(ys, float)) - transform.top).clip(
            -MAX_CURVE_COORDINATE_PX, MAX_CURVE_COORDINATE_PX
        )
        self.prepareGeometryChange()
        self._bounds = QRectF(0, 0, transform.pixel_rect.width(), transform.pixel_rect.height())
        self.setData(pixel_xs, pixel_ys, pen=pen, connect="finite", antialias=True)
        self.show()

    @override
    def boundingRect(self) -> QRectF:
        return self._bounds  # cached, because Qt calls this several times per frame


class PlotAxis(pg.AxisItem):
    """Tick labels and grid lines, with no axis line. The labels may be in other units."""

    def __init__(self, orientation: str) -> None:
        self.shift_and_scale = (0.0, 1.0)  # displayed value = shift + scale · coordinate
        self.magnification = 1.0
        self._bounds = QRectF()
        super().__init__(orientation, maxTickLength=0)
        self.enableAutoSIPrefix(False)
        self.setStyle(maxTickLevel=0, tickTextOffset=6, hideOverlappingLabels=False)
        self.setTickDensity(1.6)

    @override
    def setRange(self, low: float, high: float) -> None:
        shift, scale = self.shift_and_scale
        super().setRange(shift + scale * low, shift + scale * high)

    def update_bounds(self) -> None:
        """Cache the bounds, padded for the end tick labels, which pyqtgraph drops with a grid."""
        self.prepareGeometryChange()
        padding = (10, 0, 10, 0) if self.orientation == "bottom" else (0, 8, 0, 8)
        self._bounds = QRectF(super().boundingRect()).marginsAdded(QMarginsF(*padding))

    @override
    def boundingRect(self) -> QRectF:
        return self._bounds  # cached, because Qt calls this several times per frame

    def get_tick_values(self) -> list[float]:
        """Return the plot coordinates of the labeled ticks."""
        length = self.width() if self.orientation == "bottom" else self.height()
        levels = self.tickValues(*self.range, length * self.magnification)
        shift, scale = self.shift_and_scale
        return [(value - shift) / scale for _, values in levels for value in values]

    @override
    def tickSpacing(self, low: float, high: float, length_px: float) -> list[tuple[float, float]]:
        """Return a spacing that does not depend on the magnification, so labels only grow."""
        length_px /= self.magnification
        levels: list[tuple[float, float]] = super().tickSpacing(low, high, length_px)
        is_too_dense = levels and levels[0][0] * length_px < MIN_TICK_SPACING_PX * (high - low)
        return [(levels[0][0] * 5, 0)] if is_too_dense else levels

    @override
    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        """Format `values` with a Unicode minus and enough digits to distinguish adjacent ticks."""
        if self.logMode:
            return [normalize_number_text(f"{10**value:g}") for value in values]
        max_magnitude = max([spacing, *map(abs, values)])
        digit_count = (
            math.floor(math.log10(max_magnitude))
            - math.floor(math.log10(spacing) + LOG10_TOLERANCE)
            + 1
        )
        digit_count = max(
            digit_count, 7 if max_magnitude < 1e7 else 0
        )  # no exponent notation below 1e7
        return [
            normalize_number_text(f"{round(value / spacing) * spacing:.{digit_count}g}")
            for value in values
        ]
