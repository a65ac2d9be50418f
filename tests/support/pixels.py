"""Rasterize plots and read their pixels at positions given in data coordinates."""

from dataclasses import dataclass

import numpy as np
import pypdfium2
from PySide6.QtGui import QColor, QImage, QPainter, QTextDocument
from PySide6.QtSvg import QSvgRenderer

PAGE_SCALE = 2  # raster pixels per logical pixel of an exported figure
COLOR_TOLERANCE = 28  # the maximum difference per RGB channel between matching colors
# The definition of each loss, and margins at which its curve does not overlap the other five.
LOSS_FUNCTIONS = {
    "zero-one": (lambda m: 1.0 * (m <= 0), (-2.6, -2.2, -1.8)),
    "perceptron": (lambda m: max(0, -m), (-0.7, -0.5, -0.35)),
    "hinge": (lambda m: max(0, 1 - m), (-2.6, -2.2, -1.8)),
    "log": (lambda m: np.log(1 + np.exp(-m)), (-1.0, -0.85, -0.75)),
    "exponential": (lambda m: np.exp(-m), (-1.35, -1.25, -1.15)),
    "square": (lambda m: (1 - m) ** 2, (2.2, 2.4, 2.6)),
}


def to_rgb(color):
    return np.array(QColor(color).getRgb()[:3])


def image_to_array(image):
    image = image.convertToFormat(QImage.Format.Format_RGBX8888)
    rows = np.frombuffer(image.constBits(), np.uint8).reshape(image.height(), image.width(), 4)
    return rows[..., :3].astype(int)


def rasterize_file(data, suffix):
    """Render the bytes of a PNG, SVG or PDF file to an RGB array."""
    if suffix == "png":
        return image_to_array(QImage.fromData(data))
    if suffix == "pdf":
        with pypdfium2.PdfDocument(data) as document:
            page = document[0].render(scale=PAGE_SCALE * 96 / 72)
            return np.array(page.to_pil().convert("RGB"), int)
    renderer = QSvgRenderer(data)
    image = QImage(renderer.viewBox().size() * PAGE_SCALE, QImage.Format.Format_RGB32)
    image.fill("white")
    with QPainter(image) as painter:
        renderer.render(painter)
    return image_to_array(image)


@dataclass
class ViewImage:
    pixels: np.ndarray
    pixel_of: object  # maps data coordinates (x, y) to a QPointF
    scale: float = 1
    top: float = 0  # the upper limit of the y axis

    def get_neighborhood(self, position, radius=2):
        """Return the pixels within `radius` logical pixels of `position`."""
        pixel = self.pixel_of(*position)
        radius = round(radius * self.scale)
        x = int(pixel.x())
        y = int(pixel.y())
        return self.pixels[max(y - radius, 0) : y + radius + 1, max(x - radius, 0) : x + radius + 1]

    def get_color_at(self, position):
        return self.get_neighborhood(position, 0)[0, 0]

    def has_color(self, color, position, radius=2):
        return bool(match_color(self.get_neighborhood(position, radius), color).any())

    def get_fraction_with_color(self, color, positions, radius=2):
        return np.mean([self.has_color(color, position, radius) for position in positions])

    def has_blended_color(self, color, position, radius=2):
        """Return whether a pixel near `position` is a blend of `color` and the background."""
        background = np.median(self.get_neighborhood(position, radius + 4), axis=(0, 1))
        return bool(
            match_blended_color(self.get_neighborhood(position, radius), color, background).any()
        )

    def count(self, color):
        """Return the area that matches `color`, in logical pixels."""
        return match_color(self.pixels, color).sum() / self.scale**2


def match_color(pixels, color):
    return np.abs(pixels - to_rgb(color)).max(axis=-1) <= COLOR_TOLERANCE


def match_blended_color(pixels, color, background):
    color_direction = to_rgb(color) - background
    opacities = (pixels - background) @ color_direction / (color_direction @ color_direction)
    residuals = np.abs(pixels - background - opacities[..., None] * color_direction).max(axis=-1)
    return (opacities > 0.2) & (residuals < 9)


def find_contour_points(score, frame):
    """Return the point whose score is closest to `score` on each of 40 rays from the origin."""
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    rays = [np.outer([np.cos(angle), np.sin(angle)], np.linspace(0, 3.5, 700)) for angle in angles]
    score_errors = [
        np.abs(frame.theta @ frame.scene.model.feature_map(ray) - score) for ray in rays
    ]
    return [ray[:, errors.argmin()] for ray, errors in zip(rays, score_errors, strict=True)]


def get_plain_text(label):
    """Return the plain text of a rich-text `label`, or an empty string if it is hidden."""
    document = QTextDocument()
    document.setHtml(label.text())
    return document.toPlainText() if label.isVisible() else ""
