"""QPainter helpers for text, badges, rings and polylines, with cached pens and sprites."""

import math
import re
from functools import cache, lru_cache, partial
from typing import NamedTuple

import numpy as np
import shiboken6
from PySide6.QtCore import QLineF, QPointF, QRectF, QSize, QSizeF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QPainter, QPen, QPixmap, QPolygonF

from lossexplorer.core.arrays import Array
from lossexplorer.ui.widgets.markers import CIRCLE, Marker, get_sprite_pixel_ratio, render_sprite
from lossexplorer.ui.widgets.theme import NORMAL_FONT_PX, SMALL_FONT_PX, get_font, get_theme

ALIGN_LEFT = 0.0
ALIGN_CENTER = 0.5
ALIGN_RIGHT = 1.0
_MIN_BADGE_FONT_PX = 11
_BADGE_LINE_HEIGHT_PX = 18
_FIELD_SEPARATOR = "   "  # between the fields of a readout
_BADGE_PADDING_PX = 20  # left and right together
# Combining marks, and the scripts from Hebrew and Arabic to Khmer.
_COMPLEX_SCRIPT_PATTERN = re.compile("[\u0300-\u036f\u0590-\u1cff]")
_DIGITS_TO_ZERO = str.maketrans("123456789", "0" * 9)
DOTTED_DASH_PATTERN = (1, 2)  # marks a discontinuity
_MAX_TEXT_COORDINATE_PX = 1e6
_BASELINE_OFFSET_EM = 0.36  # from the vertical center of a line to its baseline


def get_pen(color: str | QColor, width: float = 1.0, dash_pattern: tuple[float, ...] = ()) -> QPen:
    """Return a cached pen, which the caller must not modify."""
    return _get_cached_pen(color if isinstance(color, str) else color.rgba(), width, dash_pattern)


@lru_cache(maxsize=512)
def _get_cached_pen(color: str | int, width: float, dash_pattern: tuple[float, ...]) -> QPen:
    pen = QPen(QColor(color) if isinstance(color, str) else QColor.fromRgba(color), width)
    pen.setCapStyle(Qt.PenCapStyle.FlatCap)  # Qt has a fast path for flat caps
    pen.setJoinStyle(Qt.PenJoinStyle.RoundJoin)
    if dash_pattern:
        pen.setDashPattern(dash_pattern)
    return pen


@lru_cache(maxsize=128)
def with_opacity(color: str, opacity: float) -> QColor:
    result = QColor(color)
    result.setAlphaF(opacity)
    return result


@lru_cache(maxsize=256)
def measure_text_width(text: str, font_size: int = SMALL_FONT_PX, *, bold: bool = False) -> float:
    return _get_font_metrics(font_size, bold, _needs_shaping(text)).horizontalAdvance(text)


def replace_digits_with_zero(text: str) -> str:
    """Return `text` with each digit replaced by 0.

    The width of a changing number then stays constant, and its measurement stays cached.
    """
    return text.translate(_DIGITS_TO_ZERO)


def estimate_text_width(text: str, font_size: int = SMALL_FONT_PX) -> float:
    return measure_text_width(replace_digits_with_zero(text), font_size)


@lru_cache(maxsize=512)
def elide_text(text: str, width: float, font_size: int = SMALL_FONT_PX) -> str:
    return _get_font_metrics(font_size, False, _needs_shaping(text)).elidedText(
        text, Qt.TextElideMode.ElideMiddle, width
    )


def draw_text(
    painter: QPainter,
    text: str,
    x: float,
    y: float,
    color: str | QColor | None = None,
    align: float = ALIGN_LEFT,
    font_size: int = SMALL_FONT_PX,
    *,
    bold: bool = False,
    cached_background: str | None = None,
) -> None:
    """Draw one line of plain text, vertically centered on `y`.

    For text that rarely changes, pass the color behind it as `cached_background` to cache it as a
    sprite. The sprite is opaque because Qt renders text heavier on a transparent one.
    """
    if not abs(x) + abs(y) < _MAX_TEXT_COORDINATE_PX:  # would overflow Qt's integers
        return
    left = round(x - align * measure_text_width(text, font_size, bold=bold) if align else x)
    baseline = round(y + _BASELINE_OFFSET_EM * font_size)
    pen = get_pen(color or get_theme().muted_text)
    if cached_background and (pixel_ratio := get_sprite_pixel_ratio(painter)):
        sprite = _render_text_sprite(
            text, pen.color().rgba(), cached_background, font_size, bold, pixel_ratio
        )
        painter.drawPixmap(left, baseline - font_size, sprite)
    else:
        painter.setFont(get_font(font_size, bold=bold, shaped=_needs_shaping(text)))
        painter.setPen(pen)
        painter.drawText(left, baseline, text)


@lru_cache(maxsize=64)
def _render_text_sprite(
    text: str, rgba: int, background: str, font_size: int, bold: bool, pixel_ratio: float
) -> QPixmap:
    def draw_sprite(painter: QPainter) -> None:
        painter.fillRect(painter.window(), background)
        draw_text(
            painter,
            text,
            0,
            font_size - _BASELINE_OFFSET_EM * font_size,
            QColor.fromRgba(rgba),
            ALIGN_LEFT,
            font_size,
            bold=bold,
        )

    return render_sprite(
        draw_sprite,
        QSize(int(measure_text_width(text, font_size, bold=bold)) + 3, font_size + 4) * pixel_ratio,
        pixel_ratio,
    )


@cache
def _get_font_metrics(font_size: int, bold: bool, shaped: bool) -> QFontMetricsF:
    return QFontMetricsF(get_font(font_size, bold=bold, shaped=shaped))


def _needs_shaping(text: str) -> bool:
    return _COMPLEX_SCRIPT_PATTERN.search(text) is not None


def draw_rounded_rect(
    painter: QPainter, box: QRectF, fill: str | QColor, radius: float = 6, *, cached: bool = False
) -> None:
    """Fill `box`. With `cached`, use a sprite, which suits a constant size and color."""
    if cached and (pixel_ratio := get_sprite_pixel_ratio(painter)):
        painter.drawPixmap(
            box.topLeft(),
            _render_rounded_rect_sprite(box.width(), box.height(), fill, radius, pixel_ratio),
        )
    else:
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(fill))
        painter.drawRoundedRect(box, radius, radius)


@lru_cache(maxsize=64)
def _render_rounded_rect_sprite(
    width: float, height: float, fill: str, radius: float, pixel_ratio: float
) -> QPixmap:
    draw = partial(draw_rounded_rect, box=QRectF(0, 0, width, height), fill=fill, radius=radius)
    return render_sprite(
        draw, QSize(math.ceil(width * pixel_ratio), math.ceil(height * pixel_ratio)), pixel_ratio
    )


class BadgeLayout(NamedTuple):
    lines: list[str]
    font_size: int
    size: QSizeF
    is_elided: bool


def lay_out_badge(text: str, available_width: float) -> BadgeLayout:
    """Fit `text` to `available_width` with a smaller font, or else by wrapping it.

    Only a word or readout field that is wider than a line is elided.
    """
    max_text_width = available_width - _BADGE_PADDING_PX
    lines = text.split("\n")
    is_elided = False
    for font_size in range(NORMAL_FONT_PX, _MIN_BADGE_FONT_PX - 1, -1):
        width = max(estimate_text_width(line, font_size) for line in lines)
        if width <= max_text_width:
            break
    else:
        font_size = SMALL_FONT_PX
        lines = [part for line in lines for part in _wrap_line(line, max_text_width, font_size)]
        width = max(estimate_text_width(line, font_size) for line in lines)
        if is_elided := width > max_text_width:
            lines = [elide_text(line, max_text_width, font_size) for line in lines]
    # The width is quantized, so that the badge does not jitter as digits change.
    size = QSizeF(
        min(available_width, 16 * (width // 16) + 32), _BADGE_LINE_HEIGHT_PX * len(lines) + 8
    )
    return BadgeLayout(lines, font_size, size, is_elided)


def _wrap_line(text: str, max_width: float, font_size: int) -> list[str]:
    """Wrap `text` between its fields or, if it has none, between its words."""
    separator = _FIELD_SEPARATOR if _FIELD_SEPARATOR in text else " "
    first_part, *parts = text.split(separator)
    lines = [first_part]
    for part in parts:
        if estimate_text_width(lines[-1] + separator + part, font_size) <= max_width:
            lines[-1] += separator + part
        else:
            lines.append(part)
    return lines


def draw_badge(
    painter: QPainter,
    badge: BadgeLayout,
    rect: QRectF,
    *,
    inverted: bool = False,
    cached: bool = False,
) -> None:
    """Draw the lines of `badge` on a rounded rectangle. Use `cached` for constant text."""
    theme = get_theme()
    background = theme.text if inverted else theme.card
    foreground = theme.card if inverted else theme.text
    draw_rounded_rect(painter, rect, background, cached=True)
    for row_index, line in enumerate(badge.lines):
        draw_text(
            painter,
            line,
            rect.left() + _BADGE_PADDING_PX / 2,
            rect.top() + 13 + _BADGE_LINE_HEIGHT_PX * row_index,
            foreground,
            font_size=badge.font_size,
            cached_background=background if cached else None,
        )


def draw_ring(
    painter: QPainter,
    center: QPointF,
    radius: float,
    edge_color: str,
    edge_width: float,
    fill_color: str | None = None,
) -> None:
    Marker(CIRCLE, radius, fill_color, edge_color, edge_width).draw_sprite(
        painter, center.x(), center.y()
    )


def draw_polylines(painter: QPainter, paths: list[Array], pen: QPen) -> None:
    painter.setPen(pen)
    for path in paths:
        if len(path) == 2:  # drawLine is much faster than drawPolyline
            painter.drawLine(QLineF(*path.ravel().tolist()))
        else:
            painter.drawPolyline(to_qpolygon(path))


def to_qpolygon(points: Array) -> QPolygonF:
    """Convert `points`, of shape (n_points, 2), with one memory copy.

    A QPolygonF is a contiguous array of pairs of doubles.
    """
    polygon = QPolygonF()
    polygon.resize(len(points))
    buffer = shiboken6.VoidPtr(polygon.data(), 16 * len(points), True)  # type: ignore[call-arg, arg-type]
    np.frombuffer(buffer).reshape(-1, 2)[:] = points  # type: ignore[call-overload]
    return polygon
