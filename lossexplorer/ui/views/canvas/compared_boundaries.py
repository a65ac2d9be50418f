"""The decision boundaries of compared losses, each with its color and label."""

from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QSizeF
from PySide6.QtGui import QPainter, QPen

from lossexplorer.core.arrays import Array
from lossexplorer.core.losses import MarginLoss
from lossexplorer.experiment.frame import Frame
from lossexplorer.ui.plotting.contour_regions import build_boundary_shape
from lossexplorer.ui.plotting.label_placement import PlacedLabel
from lossexplorer.ui.plotting.view_transform import ViewTransform
from lossexplorer.ui.views.canvas.canvas_labels import CanvasLabels
from lossexplorer.ui.widgets.drawing import (
    ALIGN_CENTER,
    draw_polylines,
    draw_rounded_rect,
    draw_text,
    get_pen,
    measure_text_width,
)
from lossexplorer.ui.widgets.theme import get_theme

LINE_WIDTH_PX = 2.6
DASH_LENGTH_IN_PEN_WIDTHS = 5
OVERLAP_TOLERANCE_PX = 5.0  # boundaries closer than this would hide each other
LABEL_HEIGHT_PX = 18
LABEL_ANCHOR_FRACTIONS = np.array(
    [fraction for inset in np.linspace(0.06, 0.48, 15) for fraction in (1 - inset, inset)]
)
# Offsets from an anchor in label sizes, and their costs. A label is on its boundary, or else
# touches it. It is stacked farther away only if the boundary has no free position.
LABEL_OFFSETS = np.array(
    [(0, 0), (0.5, 0), (-0.5, 0), (0, 0.5), (0, -0.5), (0, 1.6), (0, -1.6), (0, 2.7), (0, -2.7)]
)
OFFSET_COSTS = np.array([0, 1, 1, 1, 1, 1e5, 1e5, 2e5, 2e5])
CANDIDATE_COSTS = np.add.outer(
    OFFSET_COSTS, np.linspace(0, 0.9, len(LABEL_ANCHOR_FRACTIONS))
).ravel()
ENDPOINT_WEIGHTS = np.column_stack([1 - LABEL_ANCHOR_FRACTIONS, LABEL_ANCHOR_FRACTIONS])


class BoundaryLabel(NamedTuple):
    text: str
    color: str
    anchors: Array


class _ComparedBoundary(NamedTuple):
    loss: MarginLoss
    paths: list[Array]
    label_anchors: Array


def draw_compared_boundaries(
    painter: QPainter, transform: ViewTransform, frames: list[Frame]
) -> list[BoundaryLabel]:
    """Draw the boundary of each of `frames`, and return labels to draw above the points.

    Boundaries that coincide are drawn with interleaved dashes.
    """
    groups: list[list[_ComparedBoundary]] = []
    for frame in frames:
        if frame.has_boundary and (
            paths := build_boundary_shape(frame, transform).compute_contours()
        ):
            boundary = _ComparedBoundary(frame.objective.loss, paths, compute_label_anchors(paths))
            overlapping_groups = (
                candidate
                for candidate in groups
                if np.abs(candidate[0].label_anchors - boundary.label_anchors).max()
                < OVERLAP_TOLERANCE_PX
            )
            group = next(overlapping_groups, None)
            if group is None:
                group = []
                groups.append(group)
            group.append(boundary)
    labels: list[BoundaryLabel] = []
    for group in groups:
        for dash_index, (loss, paths, anchors) in enumerate(group):
            color = get_theme().get_loss_color(loss)
            pen = get_pen(color, LINE_WIDTH_PX)
            if len(group) > 1:
                gap_length = DASH_LENGTH_IN_PEN_WIDTHS * (len(group) - 1)
                dash_pattern = (DASH_LENGTH_IN_PEN_WIDTHS, gap_length)
                pen = QPen(get_pen(color, LINE_WIDTH_PX, dash_pattern))
                pen.setDashOffset(DASH_LENGTH_IN_PEN_WIDTHS * dash_index)
            draw_polylines(painter, paths, pen)
            labels.append(BoundaryLabel(loss.display_name, color, anchors))
    return labels


def draw_boundary_labels(
    painter: QPainter, labels: list[BoundaryLabel], layout: CanvasLabels
) -> None:
    for label_index, (text, color, anchors) in enumerate(labels):
        size = QSizeF(measure_text_width(text, bold=True) + 10, LABEL_HEIGHT_PX)
        centers = (anchors + (LABEL_OFFSETS * size.toTuple())[:, None]).reshape(-1, 2)
        # The key is the color, because the threshold's text and the order of labels can change.
        key = color, sum(label.color == color for label in labels[:label_index])
        rect = layout.find_position(key, size, centers, CANDIDATE_COSTS, layout.obstacles)
        if rect is None:
            continue
        layout.add_label(PlacedLabel(text, rect))
        draw_rounded_rect(painter, rect, color, 5, cached=True)
        x = rect.center().x()
        y = rect.center().y()
        draw_text(
            painter, text, x, y, get_theme().card, ALIGN_CENTER, bold=True, cached_background=color
        )


def compute_label_anchors(paths: list[Array]) -> Array:
    """Return the pixels at LABEL_ANCHOR_FRACTIONS of the longest path, as (n_anchors, 2)."""
    if len(paths) == 1 and len(paths[0]) == 2:
        return np.asarray(ENDPOINT_WEIGHTS @ paths[0])
    lengths = [np.append(0, np.hypot(*(path[1:] - path[:-1]).T).cumsum()) for path in paths]
    path, arc_lengths = max(zip(paths, lengths, strict=True), key=lambda pair: pair[1][-1])
    return np.array(
        [
            np.interp(LABEL_ANCHOR_FRACTIONS * arc_lengths[-1], arc_lengths, coordinates)
            for coordinates in path.T
        ]
    ).T
