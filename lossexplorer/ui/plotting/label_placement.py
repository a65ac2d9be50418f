"""Label placement for all plots: candidate positions are scored against obstacles."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QRectF, QSizeF

from lossexplorer.core.arrays import Array

CELL_SIZE_PX = 2
LABEL_SPACING_PX = 1.0  # between two labels
# A label moves only if its obstacle cost rises by more than this, so that it does not jitter.
HYSTERESIS_COST = 1.5


class PlacedLabel(NamedTuple):
    text: str
    rect: QRectF  # in the plot's logical pixels
    is_elided: bool = False


class PointGrid:
    """A summed-area table, which counts the points in any rectangle in constant time."""

    def __init__(self, area: QRectF, points: Array) -> None:
        """Index those of `points`, of shape (n_points, 2) in pixels, that are inside `area`."""
        self._left = area.left()
        self._top = area.top()
        self._column_count = int(area.width() / CELL_SIZE_PX) + 1
        self._row_count = int(area.height() / CELL_SIZE_PX) + 1
        cells = (points - (self._left, self._top)) / CELL_SIZE_PX
        is_inside = ((cells >= 0) & (cells < (self._column_count, self._row_count))).all(axis=1)
        columns, rows = cells[is_inside].astype(np.intp).T
        counts = np.zeros((self._row_count + 1, self._column_count + 1), np.int32)
        np.add.at(counts, (rows + 1, columns + 1), 1)
        self._table = counts.cumsum(axis=0, dtype=np.int32).cumsum(axis=1, dtype=np.int32)

    def count_in_rects(self, bounds: Array, padding: float) -> Array:
        """Count the points in each padded column of `bounds`: (left, top, right, bottom)."""
        origin = [[self._left + padding], [self._top + padding]]
        origin += [[self._left - padding], [self._top - padding]]
        cells = np.maximum((bounds - origin) / CELL_SIZE_PX + 0.5, 0).astype(np.intp)
        left, right = np.minimum(cells[::2], self._column_count)
        top, bottom = np.minimum(cells[1::2], self._row_count)
        table = self._table
        return np.asarray(
            table[bottom, right] - table[top, right] - table[bottom, left] + table[top, left], float
        )

    def count_in_rect(self, rect: QRectF, padding: float) -> int:
        """Return `count_in_rects` for one rectangle, without NumPy's overhead."""
        left = _to_cell(rect.left() - padding - self._left, self._column_count)
        right = _to_cell(rect.right() + padding - self._left, self._column_count)
        top = _to_cell(rect.top() - padding - self._top, self._row_count)
        bottom = _to_cell(rect.bottom() + padding - self._top, self._row_count)
        get_sum = self._table.item
        return int(
            get_sum(bottom, right)
            - get_sum(top, right)
            - get_sum(bottom, left)
            + get_sum(top, left)
        )


class Obstacle(NamedTuple):
    """Data points or samples of a curve. Each one within `padding` of a label costs `weight`."""

    grid: PointGrid
    padding: float
    weight: float = 1.0


class LabelLayout:
    """The labels of one plot. It remembers their candidates, so that they move only if needed."""

    def __init__(self) -> None:
        self.labels: list[PlacedLabel] = []
        self._area = QRectF()
        self._occupied_rects: list[QRectF] = []
        self._previous_choices: dict[Hashable, tuple[int, float]] = {}  # index and obstacle cost

    def begin_frame(self, area: QRectF) -> None:
        """Remove all labels. New ones are placed inside `area`."""
        self.labels = []
        self._area = area
        self._occupied_rects = []

    def clear_history(self) -> None:
        self._previous_choices.clear()

    def reserve_rect(self, rect: QRectF) -> None:
        self._occupied_rects.append(rect)

    def add_label(self, label: PlacedLabel) -> None:
        self.labels.append(label)
        self._occupied_rects.append(label.rect)

    def find_position(
        self,
        key: Hashable,
        size: QSizeF,
        centers: Array,
        base_costs: Array,
        obstacles: Sequence[Obstacle],
    ) -> QRectF | None:
        """Return the lowest-cost rectangle of `size` that overlaps no label, or None.

        `centers` has shape (n_candidates, 2), and each is clamped to the area. A candidate's cost
        is its entry of `base_costs` plus the cost of the `obstacles` that it covers. The candidate
        last chosen for `key` is kept while it remains acceptable, which takes constant time.
        """
        if size.width() > self._area.width() or size.height() > self._area.height():
            return None
        index, previous_cost = self._previous_choices.get(key, (len(centers), 0.0))
        if index < len(centers):
            rect = self._make_rect(centers[index], size)
            cost = compute_obstacle_cost(rect, obstacles)
            if cost <= previous_cost + HYSTERESIS_COST and not any(
                map(rect.intersects, self._occupied_rects)
            ):
                self._previous_choices[key] = index, min(cost, previous_cost)
                return rect
        bounds = self._compute_bounds(centers, size)
        free_indices = np.flatnonzero(self._compute_free_mask(bounds))
        if not len(free_indices):
            return None
        bounds = bounds[:, free_indices]
        costs = base_costs[free_indices].astype(float)
        for grid, padding, weight in obstacles:
            costs += weight * grid.count_in_rects(bounds, padding)
        index = int(free_indices[costs.argmin()])
        rect = self._make_rect(centers[index], size)
        self._previous_choices[key] = index, compute_obstacle_cost(rect, obstacles)
        return rect

    def _make_rect(self, center: Array, size: QSizeF) -> QRectF:
        x, y = center.tolist()
        width = size.width()
        height = size.height()
        area = self._area
        left = min(max(x - width / 2, area.left()), area.right() - width)
        top = min(max(y - height / 2, area.top()), area.bottom() - height)
        return QRectF(left, top, width, height)

    def _compute_bounds(self, centers: Array, size: QSizeF) -> Array:
        """Return the left, top, right and bottom of each candidate, as (4, n_candidates)."""
        area = self._area
        width = size.width()
        height = size.height()
        left = (centers[:, 0] - width / 2).clip(area.left(), area.right() - width)
        top = (centers[:, 1] - height / 2).clip(area.top(), area.bottom() - height)
        return np.array([left, top, left + width, top + height])

    def _compute_free_mask(self, bounds: Array) -> Array:
        occupied = np.array([rect.getCoords() for rect in self._occupied_rects]).reshape(-1, 4, 1)
        overlaps = (bounds[:2] < occupied[:, 2:] + LABEL_SPACING_PX) & (
            bounds[2:] > occupied[:, :2] - LABEL_SPACING_PX
        )
        return np.asarray(~overlaps.all(axis=1).any(axis=0))


def compute_obstacle_cost(rect: QRectF, obstacles: Sequence[Obstacle]) -> float:
    return sum(weight * grid.count_in_rect(rect, padding) for grid, padding, weight in obstacles)


def _to_cell(offset: float, cell_count: int) -> int:
    return min(max(int(offset / CELL_SIZE_PX + 0.5), 0), cell_count)
