"""Scatter plot of the data: individual markers, or a density image for many points."""

from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QLineF, QRectF
from PySide6.QtGui import QColor, QImage, QPainter

from lossexplorer.core.arrays import LARGE_BATCH_SIZE, Array, IntArray, make_batch_slices
from lossexplorer.core.datasets.labeled_dataset import LabeledDataset
from lossexplorer.ui.plotting.view_transform import ViewTransform
from lossexplorer.ui.widgets.drawing import get_pen, with_opacity
from lossexplorer.ui.widgets.markers import CIRCLE, Marker, draw_class_markers
from lossexplorer.ui.widgets.theme import get_theme

MAX_MARKERS = 20_000
DRAW_ORDER_STRIDE = 7
# Above this size, error rings are drawn only for at most MAX_LARGE_DATASET_RINGS errors.
MAX_POINTS_WITH_RINGS = 2000
MAX_LARGE_DATASET_RINGS = 300
MAX_GRADIENT_MARKERS = 2000  # those with the largest magnitudes
NOISY_DATA_RING_OPACITY = 0.45
DENSITY_CELL_SIZE_PX = 2
MIN_DRAWN_GRADIENT_MAGNITUDE = 1e-4


class LabelNoiseMarker(NamedTuple):
    """A diagonal stroke through a point whose label was flipped by label noise."""

    radius: float  # of the point

    def draw_at(self, painter: QPainter, x: float, y: float) -> None:
        half_extent = 1.15 * self.radius
        painter.setPen(get_pen(get_theme().text, 1.7 if self.radius > 3 else 0.9))
        painter.drawLine(QLineF(x - half_extent, y + half_extent, x + half_extent, y - half_extent))


def get_point_radius(point_count: int) -> float:
    if point_count <= 250:
        return 5.5
    if point_count <= 1000:
        return 4.0
    return 2.5 if point_count <= 5000 else 1.5


def draw_points(
    painter: QPainter,
    transform: ViewTransform,
    points: Array,
    labels: IntArray,
    radius: float,
    *,
    hollow: bool = False,
) -> None:
    """Draw `points`, of shape (2, n_samples), with the class markers of `labels`."""
    if hollow:  # a density image cannot be hollow, so a large test set is subsampled
        # The stride is odd because the classes of a built-in data set alternate.
        stride = len(labels) // MAX_POINTS_WITH_RINGS | 1
        points = points[:, ::stride]
        labels = labels[::stride]
    left, right, bottom, top = transform.view_range
    (xs, ys) = points
    padding = 10 / transform.x_scale
    is_visible = (
        (xs > left - padding)
        & (xs < right + padding)
        & (ys > bottom - padding)
        & (ys < top + padding)
    )
    indices = is_visible.nonzero()[0]
    if len(indices) > MAX_MARKERS:
        _draw_density(painter, transform, points, labels)
        return
    # Interleave the points, so that no class hides another when the data is sorted by class.
    order = np.concatenate(
        [indices[offset::DRAW_ORDER_STRIDE] for offset in range(DRAW_ORDER_STRIDE)]
    )
    xs = transform.map_x_to_pixel(xs[order])
    ys = transform.map_y_to_pixel(ys[order])
    draw_class_markers(painter, xs, ys, labels[order], radius, hollow=hollow)


def has_error_rings(point_count: int, error_count: int) -> bool:
    return point_count <= MAX_POINTS_WITH_RINGS or error_count <= MAX_LARGE_DATASET_RINGS


def get_error_ring_marker(radius: float, *, is_light: bool) -> Marker:
    """Return the ring around a misclassified point of `radius`. Use `is_light` with label noise."""
    theme = get_theme()
    if is_light:
        color = with_opacity(theme.text, NOISY_DATA_RING_OPACITY).name(QColor.NameFormat.HexArgb)
        return Marker(CIRCLE, 1.75 * radius, None, color, 1.0 if radius > 3 else 0.7)
    return Marker(CIRCLE, 1.75 * radius, None, theme.text, 1.3 if radius > 3 else 0.7)


def draw_error_rings(
    painter: QPainter,
    transform: ViewTransform,
    points: Array,
    margins: Array,
    error_count: int,
    *,
    is_light: bool = False,
) -> None:
    if has_error_rings(len(margins), error_count):
        xs, ys = points.take((margins <= 0).nonzero()[0], axis=1)
        get_error_ring_marker(get_point_radius(len(margins)), is_light=is_light).draw_sprites(
            painter, transform.map_x_to_pixel(xs), transform.map_y_to_pixel(ys)
        )


def has_label_noise_markers(data: LabeledDataset) -> bool:
    return (
        len(data) <= MAX_POINTS_WITH_RINGS
        and data.label_noise_mask is not None
        and bool(data.label_noise_mask.any())
    )


def draw_label_noise_markers(
    painter: QPainter, transform: ViewTransform, points: Array, data: LabeledDataset, radius: float
) -> None:
    if has_label_noise_markers(data):
        for x, y in points.T[data.label_noise_mask].tolist():
            LabelNoiseMarker(radius).draw_at(painter, *transform.map_to_pixel(x, y).toTuple())


def draw_gradient_magnitudes(
    painter: QPainter, transform: ViewTransform, points: Array, labels: IntArray, magnitudes: Array
) -> None:
    """Draw markers with area proportional to `magnitudes`, on the same scale for all losses."""
    indices = np.flatnonzero(magnitudes > MIN_DRAWN_GRADIENT_MAGNITUDE)
    if len(indices) > MAX_GRADIENT_MARKERS:
        indices = indices[
            np.argpartition(-magnitudes[indices], MAX_GRADIENT_MARKERS)[:MAX_GRADIENT_MARKERS]
        ]
    unit_radius = 1.4 * get_point_radius(len(magnitudes))
    radii = np.round(2 * np.sqrt(magnitudes[indices]).clip(0.2, 5) * unit_radius) / 2
    xs = transform.map_x_to_pixel(points[0, indices])
    ys = transform.map_y_to_pixel(points[1, indices])
    for radius in np.unique(radii)[::-1]:
        has_radius = radii == radius
        draw_class_markers(
            painter, xs[has_radius], ys[has_radius], labels[indices[has_radius]], float(radius)
        )


def draw_halos(painter: QPainter, xs: Array, ys: Array, radius: float) -> None:
    halo_color = with_opacity(get_theme().accent, 0.35).name(QColor.NameFormat.HexArgb)
    Marker(CIRCLE, radius, halo_color, None).draw_sprites(
        painter, xs[:MAX_GRADIENT_MARKERS], ys[:MAX_GRADIENT_MARKERS]
    )


def _draw_density(
    painter: QPainter, transform: ViewTransform, points: Array, labels: IntArray
) -> None:
    # A border of one cell collects the points that are out of view.
    column_count = int(transform.pixel_rect.width() / DENSITY_CELL_SIZE_PX) + 3
    row_count = int(transform.pixel_rect.height() / DENSITY_CELL_SIZE_PX) + 3
    class_count = int(labels.max()) + 1
    bin_indices = np.empty(len(labels), np.intp)
    for batch in make_batch_slices(len(labels), LARGE_BATCH_SIZE):
        column = (
            (transform.map_x_to_pixel(points[0, batch]) - transform.left) / DENSITY_CELL_SIZE_PX + 1
        ).clip(0, column_count - 1)
        row = (
            (transform.map_y_to_pixel(points[1, batch]) - transform.top) / DENSITY_CELL_SIZE_PX + 1
        ).clip(0, row_count - 1)
        bin_indices[batch] = (
            np.floor(row) * column_count + np.floor(column)
        ) * class_count + labels[batch]
    flat_counts = np.bincount(bin_indices, minlength=row_count * column_count * class_count).astype(
        np.float32
    )
    counts = flat_counts.reshape(row_count, column_count, class_count)[1:-1, 1:-1]
    colors = [QColor(color) for color in get_theme().class_colors[:class_count]]
    rgba = counts @ np.array(
        [(color.red(), color.green(), color.blue(), 1) for color in colors], np.float32
    )
    total = rgba[..., 3:].copy()
    rgba /= np.maximum(total, 1)
    rgba[..., 3:] *= 120 + 135 * np.log1p(total) / np.log1p(total.max(initial=1))
    pixels = rgba.astype(np.uint8)
    image = QImage(pixels.data, column_count - 2, row_count - 2, QImage.Format.Format_RGBA8888)
    painter.drawImage(
        QRectF(
            transform.left,
            transform.top,
            DENSITY_CELL_SIZE_PX * (column_count - 2),
            DENSITY_CELL_SIZE_PX * (row_count - 2),
        ),
        image,
    )
