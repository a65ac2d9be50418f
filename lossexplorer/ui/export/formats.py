"""Encoding of a figure as PNG, SVG or PDF."""

import re

from PySide6.QtCore import QBuffer, QMarginsF, QPoint, QRect, QSize, QSizeF
from PySide6.QtGui import QImageWriter, QPageSize, QPainter, QPdfWriter
from PySide6.QtSvg import QSvgGenerator

from lossexplorer.io.export_file import CREATOR_NAME
from lossexplorer.ui.export.coroutines import ExportCoroutine, run_in_background, run_to_completion
from lossexplorer.ui.export.figure import FigureWidget

DPI = 96
POINTS_PER_INCH = 72
METERS_PER_INCH = 0.0254


def _open_buffer() -> QBuffer:
    buffer = QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    return buffer


class PdfDocument:
    """An in-memory PDF with pages of `size` pixels. `data` is complete after the `with` block."""

    def __init__(self, size: QSize, title: str) -> None:
        self._buffer = _open_buffer()
        self._page_count = 0
        self._writer = writer = QPdfWriter(self._buffer)
        writer.setResolution(DPI)
        writer.setTitle(title)
        writer.setCreator(CREATOR_NAME)
        size_in_points = QSizeF(size) * (POINTS_PER_INCH / DPI)
        match_policy = QPageSize.SizeMatchPolicy.ExactMatch
        writer.setPageSize(QPageSize(size_in_points, QPageSize.Unit.Point, "", match_policy))
        writer.setPageMargins(QMarginsF())
        self.painter = QPainter(writer)

    def __enter__(self) -> PdfDocument:
        return self

    def __exit__(self, *_: object) -> None:
        self.painter.end()

    def start_page(self) -> None:
        if self._page_count:
            self._writer.newPage()
        self._page_count += 1

    @property
    def data(self) -> bytes:
        return bytes(self._buffer.data().data())


def _encode_png(figure: FigureWidget) -> ExportCoroutine[bytes]:
    image = yield from figure.render_image()
    image.setDotsPerMeterX(round(figure.pixel_ratio * DPI / METERS_PER_INCH))
    image.setDotsPerMeterY(image.dotsPerMeterX())

    def compress_image() -> bytes:
        buffer = _open_buffer()
        QImageWriter(buffer, b"png").write(image)
        return bytes(buffer.data().data())

    return (yield from run_in_background(compress_image))


def _encode_svg(figure: FigureWidget) -> ExportCoroutine[bytes]:
    generator = QSvgGenerator(QSvgGenerator.SvgVersion.Svg11)  # the default version cannot clip
    buffer = _open_buffer()
    generator.setOutputDevice(buffer)
    generator.setResolution(DPI)
    generator.setSize(figure.page_size)
    generator.setViewBox(QRect(QPoint(), figure.page_size))
    generator.setTitle(figure.title)
    generator.setDescription(f"Made with {CREATOR_NAME}")
    with QPainter(generator) as painter:
        yield from figure.paint_incrementally(painter)
    # A viewer without Inter would fall back to a serif, and XML forbids control characters.
    data = bytes(buffer.data().data())
    data = data.replace(b'font-family="Inter"', b'font-family="Inter, Arial, sans-serif"')
    return re.sub(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]", b" ", data)


def _encode_pdf(figure: FigureWidget) -> ExportCoroutine[bytes]:
    with PdfDocument(figure.page_size, figure.title) as pdf:
        yield from figure.paint_incrementally(pdf.painter)
    return pdf.data


FIGURE_ENCODERS = frozendict({".png": _encode_png, ".svg": _encode_svg, ".pdf": _encode_pdf})


def encode_figure(figure: FigureWidget, suffix: str) -> bytes:
    """Encode `figure` synchronously, without processing Qt events."""
    return run_to_completion(FIGURE_ENCODERS[suffix](figure), lambda: None)
