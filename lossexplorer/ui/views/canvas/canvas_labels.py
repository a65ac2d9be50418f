"""Placement of the canvas's badges and boxes, clear of the points and of each other."""

from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache

import numpy as np
from PySide6.QtCore import QRectF, QSizeF
from PySide6.QtGui import QPainter

from lossexplorer.core.arrays import Array
from lossexplorer.experiment.frame import Frame
from lossexplorer.ui.plotting.label_placement import (
    LabelLayout,
    Obstacle,
    PlacedLabel,
    PointGrid,
    compute_obstacle_cost,
)
from lossexplorer.ui.plotting.scatter import get_point_radius
from lossexplorer.ui.plotting.view_transform import ViewTransform
from lossexplorer.ui.widgets.drawing import BadgeLayout, draw_badge, lay_out_badge

MAX_OBSTACLE_POINTS = 5000  # per split; a larger split is subsampled
EDGE_INSET_PX = 2
BOX_INSET_PX = 9
POINT_COST = 2.0  # exceeds HYSTERESIS_COST, so a label moves off even one point
BOX_GRID_SHAPE = (25, 7)  # rows and columns of candidate positions
READOUT_WIDTH_FRACTIONS = (1.0, 0.6, 0.4)  # of the plot's width, in order of preference
MIN_WRAPPED_WIDTH_PX = 150


class CanvasLabels(LabelLayout):
    def __init__(self) -> None:
        super().__init__()
        self.obstacles: list[Obstacle] = []
        self._box_area = QRectF()
        self._badge_variant_indices: dict[Hashable, int] = {}

    def update_obstacles(self, frame: Frame, transform: ViewTransform) -> None:
        """Index the points of `frame`, and let every label return to its best position."""
        points = np.hstack(
            [
                split.points[:, :: split.points.shape[1] // MAX_OBSTACLE_POINTS | 1]
                for split in (frame.train_split, frame.test_split)
                if split is not None
            ]
        )
        pixels = np.column_stack(
            [transform.map_x_to_pixel(points[0]), transform.map_y_to_pixel(points[1])]
        )
        padding = get_point_radius(len(frame.scene.data)) + 2
        self.obstacles = [Obstacle(PointGrid(transform.pixel_rect, pixels), padding, POINT_COST)]
        self.clear_history()
        self._badge_variant_indices.clear()

    def begin_canvas_frame(self, plot_rect: QRectF) -> None:
        self.begin_frame(_shrink_rect(plot_rect, EDGE_INSET_PX))
        self._box_area = _shrink_rect(plot_rect, BOX_INSET_PX)

    def has_points_under(self, rect: QRectF) -> bool:
        return compute_obstacle_cost(rect, self.obstacles) > 0

    def find_box_position(self, key: Hashable, size: QSizeF) -> QRectF | None:
        """Return a free rectangle of `size`, preferably at the bottom left, or None."""
        centers, costs = _build_box_candidates(self._box_area.getRect(), size.toTuple())
        return self.find_position(key, size, centers, costs, self.obstacles)

    def find_best_variant(
        self, key: Hashable, sizes: Sequence[QSizeF]
    ) -> tuple[int, QRectF] | None:
        """Return the index in `sizes` and the position of the variant that covers fewest points."""
        index = self._badge_variant_indices.get(key, len(sizes))
        if index < len(sizes) and (rect := self.find_box_position((key, index), sizes[index])):
            return index, rect
        variants = [
            (index, rect)
            for index, size in enumerate(sizes)
            if (rect := self.find_box_position((key, index), size))
        ]
        if not variants:
            return None
        best = min(variants, key=lambda variant: compute_obstacle_cost(variant[1], self.obstacles))
        self._badge_variant_indices[key] = best[0]
        return best

    def draw_equation(self, painter: QPainter, text: str) -> None:
        """Draw `text` at the top left, where the default view range leaves space for it."""
        badge = lay_out_badge(text, self._box_area.width())
        self._add_badge(painter, badge, QRectF(self._box_area.topLeft(), badge.size))

    def draw_captions(self, painter: QPainter, key: Hashable, texts: Iterable[str]) -> None:
        """Draw constant `texts` as the lines of one badge."""
        badge = lay_out_badge("\n".join(texts), self._box_area.width())
        if rect := self.find_box_position(key, badge.size):
            self._add_badge(painter, badge, rect, cached=True)

    def draw_readout(self, painter: QPainter, text: str) -> None:
        """Draw `text`, wrapped onto more lines if a narrower badge covers fewer points."""
        width = self._box_area.width()
        widths = [
            min(max(fraction * width, MIN_WRAPPED_WIDTH_PX), width)
            for fraction in READOUT_WIDTH_FRACTIONS
        ]
        # The text changes on every frame, so only the previous variant is laid out at first.
        if (index := self._badge_variant_indices.pop("readout", None)) is not None:
            badge = lay_out_badge(text, widths[index])
            rect = self.find_box_position(("readout", index), badge.size)
            if rect and not badge.is_elided:
                self._badge_variant_indices["readout"] = index
                self._add_badge(painter, badge, rect, inverted=True)
                return
        badges = [lay_out_badge(text, available_width) for available_width in widths]
        # The widths are in descending order, so the elided variants are last.
        badges = [badge for badge in badges if not badge.is_elided] or badges[:1]
        if variant := self.find_best_variant("readout", [badge.size for badge in badges]):
            self._add_badge(painter, badges[variant[0]], variant[1], inverted=True)

    def _add_badge(
        self,
        painter: QPainter,
        badge: BadgeLayout,
        rect: QRectF,
        *,
        inverted: bool = False,
        cached: bool = False,
    ) -> None:
        self.add_label(PlacedLabel(" ".join(badge.lines), rect, badge.is_elided))
        draw_badge(painter, badge, rect, inverted=inverted, cached=cached)


def _shrink_rect(rect: QRectF, inset: float) -> QRectF:
    return rect.adjusted(inset, inset, -inset, -inset)


@lru_cache(maxsize=32)
def _build_box_candidates(
    area: tuple[float, float, float, float], size: tuple[float, float]
) -> tuple[Array, Array]:
    """Return a grid of centers in `area` and their costs, which are lowest at the edges."""
    left, top, width, height = area
    row_count, column_count = BOX_GRID_SHAPE
    x_fractions, y_fractions = np.reshape(
        np.meshgrid(np.linspace(0, 1, column_count), np.linspace(0, 1, row_count)), (2, -1)
    )
    centers = np.column_stack(
        [
            np.round(left + x_fractions * (width - size[0])) + size[0] / 2,
            np.round(top + (1 - y_fractions) * (height - size[1])) + size[1] / 2,
        ]
    )
    edge_costs = np.minimum(x_fractions, 1 - x_fractions) + np.minimum(y_fractions, 1 - y_fractions)
    return centers, edge_costs + 0.1 * x_fractions + 0.2 * y_fractions
