"""Decision regions and boundaries for any feature map, traced as contours on a grid."""

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPainterPath, QPen
lazy from contourpy import FillType, LineType, contour_generator

from lossexplorer.core.arrays import Array
from lossexplorer.core.losses.links import compute_class_probabilities, find_inverse_link
from lossexplorer.core.margins import compute_all_class_margins
from lossexplorer.experiment.frame import Frame
from lossexplorer.ui.plotting.linear_boundary import LinearBoundary
from lossexplorer.ui.plotting.polygon_regions import PolygonRegions
from lossexplorer.ui.plotting.view_transform import ViewTransform
from lossexplorer.ui.widgets.drawing import draw_polylines, to_qpolygon
from lossexplorer.ui.widgets.theme import get_theme

GRID_SPACING_PX = 6
MAX_ABS_SCORE = 1e100  # keeps score differences finite
COLLINEARITY_TOLERANCE = 1e-9  # tangent of the angle between consecutive segments
STUMP_SHADING_RESOLUTION = 300  # samples per side


class ContourRegions:
    def __init__(self, frame: Frame, transform: ViewTransform) -> None:
        self._frame = frame
        self._view_transform = transform
        (left, right, bottom, top) = transform.view_range
        padding = GRID_SPACING_PX / transform.x_scale
        extent = (left - padding, right + padding, bottom - padding, top + padding)
        grid_size = (
            int(transform.pixel_rect.width() / GRID_SPACING_PX) + 3,
            int(transform.pixel_rect.height() / GRID_SPACING_PX) + 3,
        )
        with np.errstate(all="ignore"):
            xs, ys, scores = frame.scene.model.compute_grid_scores(frame.theta, extent, grid_size)
        self._pixel_xs = transform.map_x_to_pixel(xs)
        self._pixel_ys = transform.map_y_to_pixel(ys)
        self._scores = np.nan_to_num(scores).clip(-MAX_ABS_SCORE, MAX_ABS_SCORE)
        self._contour_generators = [
            contour_generator(
                self._pixel_xs,
                self._pixel_ys,
                class_margin,
                line_type=LineType.Separate,
                fill_type=FillType.OuterOffset,
            )
            for class_margin in compute_all_class_margins(self._scores)
        ]

    def compute_contours(self, score: float = 0.0, class_index: int | None = None) -> list[Array]:
        """Return the paths, in pixels, where a class exceeds all others by `score`.

        With `class_index`, return only the paths of that class.
        """
        is_single_class = class_index is not None and len(self._contour_generators) > 1
        generators = (
            [self._contour_generators[class_index or 0]]
            if is_single_class
            else self._contour_generators
        )
        return [
            _remove_collinear_points(np.asarray(path))
            for generator in generators
            for path in generator.lines(score)
        ]

    def draw_contours(self, painter: QPainter, score: float, pen: QPen) -> None:
        draw_polylines(painter, self.compute_contours(score), pen)

    def fill_regions(self, painter: QPainter, classes: tuple[int, ...]) -> None:
        """Fill the regions. The background must already have the first class's color."""
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        painter.setPen(Qt.PenStyle.NoPen)
        for label, generator in zip(classes[:0:-1], self._contour_generators[::-1], strict=False):
            region = QPainterPath()
            for points, offsets in zip(*generator.filled(0.0, np.inf), strict=True):
                for ring in np.split(points, offsets[1:-1]):
                    region.addPolygon(to_qpolygon(ring))
            painter.fillPath(region, get_theme().get_region_color(label))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)

    def shade_by_probability(self, painter: QPainter, selected_class: int) -> None:
        """Shade the view by class probability; for one-vs-rest, by that of `selected_class`."""
        frame = self._frame
        scores = self._scores
        theme = get_theme()
        if frame.scene.model.feature_map.is_piecewise_constant:  # resample their nonuniform grid
            transform = self._view_transform
            sample_xs = np.linspace(transform.left, transform.right, STUMP_SHADING_RESOLUTION)
            sample_ys = np.linspace(transform.bottom, transform.top, STUMP_SHADING_RESOLUTION)
            columns = np.searchsorted(self._pixel_xs, sample_xs).clip(0, len(self._pixel_xs) - 1)
            rows = np.searchsorted(-self._pixel_ys, -sample_ys).clip(0, len(self._pixel_ys) - 1)
            scores = scores[:, rows[:, None], columns]
            target_rect = transform.pixel_rect
        else:
            target_rect = QRectF(
                self._pixel_xs[0],
                self._pixel_ys[-1],
                np.ptp(self._pixel_xs),
                np.ptp(self._pixel_ys),
            )
            target_rect.adjust(
                -GRID_SPACING_PX / 2, -GRID_SPACING_PX / 2, GRID_SPACING_PX / 2, GRID_SPACING_PX / 2
            )
        labels = frame.scene.model.classes
        inverse_link = find_inverse_link(frame.scene.loss)
        assert inverse_link
        if frame.is_one_vs_rest:
            class_index = frame.get_class_index(selected_class)
            strengths = inverse_link(scores[class_index, None])
            labels = (labels[class_index],)
        else:
            class_scores = np.concatenate([0 * scores, scores]) if len(scores) == 1 else scores
            probabilities = compute_class_probabilities(frame.scene.loss, class_scores)
            strengths = (
                (probabilities - probabilities.min(axis=0))
                if len(probabilities) == 2
                else probabilities**2
            )
        background_rgb = _get_rgb_array(QColor(theme.card))
        color_offsets = np.array(
            [
                _get_rgb_array(theme.blend(theme.class_colors[label], 0.3)) - background_rgb
                for label in labels
            ]
        )
        pixels = np.ascontiguousarray(
            background_rgb + np.tensordot(strengths[:, ::-1], color_offsets, (0, 0)), np.uint8
        )
        height, width = pixels.shape[:2]
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.drawImage(
            target_rect, QImage(pixels.data, width, height, 3 * width, QImage.Format.Format_RGB888)
        )
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, False)


def build_boundary_shape(
    frame: Frame, transform: ViewTransform
) -> LinearBoundary | PolygonRegions | ContourRegions:
    """Return the fastest representation that draws the decision boundary of `frame` exactly."""
    if frame.hyperplane is not None:
        return LinearBoundary(frame.hyperplane, transform)
    return (
        PolygonRegions(frame.decision_weights, transform)
        if frame.scene.model.feature_map.is_identity
        else ContourRegions(frame, transform)
    )


def _remove_collinear_points(path: Array) -> Array:
    """Return `path` without collinear vertices, which cost as much to stroke as any other."""
    (dx, dy) = (path[1:] - path[:-1]).T
    keep_mask = np.ones(len(path), bool)
    # Test the angle, because a segment at a stump's corner can have almost zero length.
    keep_mask[1:-1] = np.abs(dx[:-1] * dy[1:] - dy[:-1] * dx[1:]) >= COLLINEARITY_TOLERANCE * (
        dx[:-1] * dx[1:] + dy[:-1] * dy[1:]
    )
    return path[keep_mask]


def _get_rgb_array(color: QColor) -> Array:
    return np.array([color.red(), color.green(), color.blue()], float)
