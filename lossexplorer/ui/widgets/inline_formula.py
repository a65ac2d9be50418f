"""Rendering of a lesson's LaTeX formulas as inline images for rich text."""

import base64
import html
import math
import re
from functools import lru_cache

from PySide6.QtCore import QBuffer, QRectF, Qt
from PySide6.QtGui import QImage, QImageWriter, QPainter
from PySide6.QtSvg import QSvgRenderer

from lossexplorer.ui.widgets.formula import typeset_latex

TYPESET_FONT_SIZE_PX = 16.0  # the font size that matches the output of `typeset_latex`
MAX_SVG_SIZE = 1500  # width or height, in SVG user units
# Macro definitions are rejected because their expansion may not terminate.
_MACRO_PATTERN = re.compile(r"\\(def|(re)?newcommand|newenvironment)")


@lru_cache(maxsize=256)
def render_formula_svg(latex: str) -> str | None:
    """Return black SVG with its baseline at y = 0, or None if `latex` cannot be typeset."""
    try:
        svg = None if _MACRO_PATTERN.search(latex) else typeset_latex(latex)
    except Exception:  # ziamath has no single exception type for invalid input
        return None
    view_box = QSvgRenderer(svg.encode()).viewBoxF() if svg else QRectF()
    return (
        svg
        if 0 < view_box.width() <= MAX_SVG_SIZE and 0 < view_box.height() <= MAX_SVG_SIZE
        else None
    )


@lru_cache(maxsize=256)
def render_inline_formula(latex: str, color: str, font_size: int, pixel_ratio: float) -> str | None:
    """Return an <img> element with an embedded PNG, or None if `latex` cannot be typeset.

    The image has `pixel_ratio` device pixels per logical pixel. This function is thread-safe.
    """
    if (svg := render_formula_svg(latex)) is None:
        return None
    renderer = QSvgRenderer(svg.replace('"black"', f'"{color}"').encode())
    scale = font_size / TYPESET_FONT_SIZE_PX
    view_box = renderer.viewBoxF()
    # Qt centers an inline image `font_size / 8` above the baseline.
    center_y = -font_size / 8
    half_height = math.ceil(
        max(center_y - scale * view_box.top(), scale * view_box.bottom() - center_y)
    )
    width = math.ceil(scale * view_box.width())
    image_format = QImage.Format.Format_ARGB32_Premultiplied
    image = QImage(round(width * pixel_ratio), round(2 * half_height * pixel_ratio), image_format)
    image.fill(Qt.GlobalColor.transparent)
    with QPainter(image) as painter:
        painter.scale(pixel_ratio, pixel_ratio)
        top = half_height - center_y + scale * view_box.top()
        renderer.render(
            painter, QRectF(0, top, scale * view_box.width(), scale * view_box.height())
        )
    png = QBuffer()
    QImageWriter(png, b"png").write(image)
    data_url = "data:image/png;base64," + base64.b64encode(png.data().data()).decode()
    return (
        f'<img src="{data_url}" alt="{html.escape(latex)}" width="{width}" '
        f'height="{2 * half_height}" style="vertical-align: middle">'
    )
