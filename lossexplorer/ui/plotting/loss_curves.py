"""Sampling of loss curves, and placement of their labels."""

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, QSizeF
from PySide6.QtGui import QPainter

from lossexplorer.core.arrays import Array
from lossexplorer.core.losses import MarginLoss
from lossexplorer.ui.plotting.label_placement import LabelLayout, Obstacle, PlacedLabel, PointGrid
from lossexplorer.ui.plotting.view_transform import ViewTransform
from lossexplorer.ui.widgets.drawing import draw_text, measure_text_width
from lossexplorer.ui.widgets.theme import get_theme

LABEL_HEIGHT_PX = 13.0
LABEL_GAP_PX = 1.5  # between a label and its curve
MARKER_CLEARANCE_PX = 4.5  # the gap for the first curve, which has the margin markers
AMBIGUITY_RADIUS_PX = 7  # a label this close to another curve could be read as that curve's
# Costs per curve sample that is near or under a label.
NEARBY_CURVE_COST = 0.3
COVERED_CURVE_COST = 1.0
COVERED_MARKERS_COST = 4.0
WRONG_NEAREST_CURVE_COST = 20.0  # per other curve that is as near to a label as its own
LEADER_LINE_COST = 10.0  # below WRONG_NEAREST_CURVE_COST
LEADER_LINE_LENGTHS_PX = (14, 22, 30)
MAX_ADJACENT_GAP_PX = 6  # a label farther from its curve has a leader line
LOW_POSITION_COST = 2.0  # at the bottom of the plot, where curves merge and markers gather
SIDE_LABEL_HEIGHT_PX = 14  # for the labels on either side of zero
MAX_PLOTTED_LOSS = 1e12
BREAKPOINT_OFFSET = 1e-9  # in margin units; samples the right side of a discontinuity
MAX_CURVE_COORDINATE_PX = 1e4
RESAMPLING_STEP_PX = 3.0


def compute_plotted_loss(loss: MarginLoss, margins: Array, *, in_bits: bool) -> Array:
    values = np.minimum(
        np.maximum(loss.compute_value(margins), -MAX_PLOTTED_LOSS), MAX_PLOTTED_LOSS
    )
    return values / np.log(2) if in_bits and loss.is_in_nats else values


def sample_loss_curve(
    loss: MarginLoss, transform: ViewTransform, *, in_bits: bool = False
) -> tuple[Array, Array]:
    """Return margins that span the view, including every breakpoint, and their losses."""
    left, right = transform.view_range[:2]
    breakpoints = [*loss.discontinuities, *(kink for kink, _ in loss.kinks)]
    breakpoint_margins = [
        point + offset
        for point in breakpoints
        for offset in (0.0, BREAKPOINT_OFFSET)
        if left < point < right
    ]
    margins = np.sort(
        np.append(
            np.linspace(left, right, int(transform.pixel_rect.width() / 3) + 2), breakpoint_margins
        )
    )
    return margins, compute_plotted_loss(loss, margins, in_bits=in_bits)


def draw_misclassified_region(
    painter: QPainter, transform: ViewTransform, *, has_header: bool = False
) -> list[PlacedLabel]:
    """Shade the negative margins, label each side of zero that has space, and return the labels.

    With `has_header`, the labels go above the plot, where no curve or count overlaps them.
    """
    zero_x = min(max(transform.map_x_to_pixel(0.0), transform.left - 60), transform.right + 60)
    plot_rect = transform.pixel_rect.adjusted(0, -SIDE_LABEL_HEIGHT_PX if has_header else 0, 0, 0)
    painter.setClipRect(plot_rect)
    painter.fillRect(
        QRectF(plot_rect.topLeft(), QPointF(zero_x, transform.bottom)),
        get_theme().blend(get_theme().text, 0.05),
    )
    painter.setClipping(False)
    y = plot_rect.top() + (6 if has_header else 11)
    min_x = 0 if has_header else transform.left
    labels = []
    for text, side in (("misclassified", -1), ("correct", 1)):
        width = measure_text_width(text)
        left = zero_x + 6 if side > 0 else zero_x - 6 - width
        if min_x <= left <= transform.right - width:
            draw_text(painter, text, left, y)
            labels.append(PlacedLabel(text, QRectF(left, y - 6, width, 12)))
    return labels


def lay_out_curve_labels(
    curves: list[tuple[Array, Array]],
    widths: list[float],
    plot_rect: QRectF,
    occupied_rects: list[QRectF],
    *,
    allows_leader_lines: bool = False,
) -> list[QRectF | None]:
    """Return a rectangle of each of `widths` that touches its curve, or None where none fits.

    A label never overlaps `occupied_rects` or another label, and avoids the other curves. With
    `allows_leader_lines`, it may be detached from its curve; see `compute_leader_line`.
    """
    curve_samples = [_resample_by_arc_length(xs, ys, plot_rect) for xs, ys in curves]
    grids = [PointGrid(plot_rect, samples) for samples in curve_samples]
    layout = LabelLayout()
    layout.begin_frame(plot_rect)
    for rect in occupied_rects:
        layout.reserve_rect(rect)
    label_rects = []
    for index, (samples, width) in enumerate(zip(curve_samples, widths, strict=False)):
        size = QSizeF(width, LABEL_HEIGHT_PX)
        gap = LABEL_GAP_PX if index else MARKER_CLEARANCE_PX
        centers = _compute_adjacent_centers(samples, size, gap)
        adjacent_count = len(centers)
        other_grids = grids[:index] + grids[index + 1 :]
        # The first curve is identified by its markers, which would also hide a leader line.
        can_detach = allows_leader_lines and index > 0
        if can_detach:
            centers = np.vstack([centers, _compute_detached_centers(samples, width, other_grids)])
        obstacles = [Obstacle(grids[0], MARKER_CLEARANCE_PX - 2.5, COVERED_MARKERS_COST)]
        obstacles += [Obstacle(grid, 0, COVERED_CURVE_COST) for grid in grids[1:]]
        obstacles += [
            Obstacle(grid, AMBIGUITY_RADIUS_PX, NEARBY_CURVE_COST) for grid in other_grids
        ]
        costs = LOW_POSITION_COST * (centers[:, 1] - plot_rect.top()) / plot_rect.height()
        half_size = (width / 2, LABEL_HEIGHT_PX / 2)
        bounds = np.hstack([centers - half_size, centers + half_size]).T
        costs[adjacent_count:] += LEADER_LINE_COST
        for grid in other_grids if can_detach else ():
            costs += WRONG_NEAREST_CURVE_COST * (grid.count_in_rects(bounds, gap + 1) > 0)
        label_rect = layout.find_position(index, size, centers, costs, obstacles)
        label_rects.append(label_rect)
        if label_rect:
            layout.reserve_rect(label_rect)
    return label_rects


def compute_leader_line(
    curve: tuple[Array, Array], label_rect: QRectF, plot_rect: QRectF
) -> QLineF | None:
    """Return a nearly horizontal line from `curve` to `label_rect`, or None if they touch."""
    samples = _resample_by_arc_length(*curve, plot_rect)
    left, right = label_rect.left(), label_rect.right()
    top, bottom = label_rect.top(), label_rect.bottom()
    endpoints = samples.clip(
        (left, top + LABEL_HEIGHT_PX / 2), (right, bottom - LABEL_HEIGHT_PX / 2)
    )
    gaps = np.hypot(*(samples - samples.clip((left, top), (right, bottom))).T)
    if gaps.min() <= MAX_ADJACENT_GAP_PX:
        return None
    # The weight selects the sample beside the label, which is clear of the other curves.
    index = (np.abs(samples - endpoints) @ (1, 10)).argmin()
    return QLineF(QPointF(*samples[index]), QPointF(*endpoints[index]))


def _compute_detached_centers(samples: Array, width: float, other_grids: list[PointGrid]) -> Array:
    """Return label centers to the right of the `samples` that are clear of the other curves."""
    anchors = samples[::2]
    for grid in other_grids:
        anchors = anchors[grid.count_in_rects(np.tile(anchors, 2).T, 3) == 0]
    return np.vstack(
        [anchors + np.array([length + width / 2, 0]) for length in LEADER_LINE_LENGTHS_PX]
    )


def _compute_adjacent_centers(samples: Array, size: QSizeF, gap: float) -> Array:
    """Return label centers on both sides of a curve, with a corner or edge `gap` from a sample."""
    if len(samples) < 2:
        return np.empty((0, 2))
    tangents = np.gradient(samples, axis=0)[::2]
    normals = tangents[:, ::-1] * (1, -1) / np.maximum(np.hypot(*tangents.T), 1e-9)[:, None]
    # A label is centered on a curve that is nearly horizontal or vertical.
    directions = np.sign(normals) * (np.abs(normals) > 0.03)
    offsets = gap * normals + directions * (size.width() / 2, size.height() / 2)
    return np.concatenate([samples[::2] + offsets, samples[::2] - offsets])


def _resample_by_arc_length(xs: Array, ys: Array, plot_rect: QRectF) -> Array:
    """Return evenly spaced points, of shape (n_points, 2), on the visible part of a curve."""
    ys = np.clip(
        np.nan_to_num(ys, nan=-MAX_CURVE_COORDINATE_PX),
        -MAX_CURVE_COORDINATE_PX,
        MAX_CURVE_COORDINATE_PX,
    )
    arc_lengths = np.append(0, np.hypot(np.diff(xs), np.diff(ys)).cumsum())
    sample_lengths = np.arange(0, arc_lengths[-1], RESAMPLING_STEP_PX)
    points = np.column_stack(
        [np.interp(sample_lengths, arc_lengths, xs), np.interp(sample_lengths, arc_lengths, ys)]
    )
    return points[(points[:, 1] >= plot_rect.top()) & (points[:, 1] <= plot_rect.bottom())]
