"""The level line at which the score equals the decision threshold."""

from PySide6.QtGui import QPainter

from lossexplorer.experiment.frame import Frame
from lossexplorer.experiment.predictions import get_positive_class_index
from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.text.formatting import format_number
from lossexplorer.ui.plotting.contour_regions import ContourRegions
from lossexplorer.ui.plotting.linear_boundary import LinearBoundary
from lossexplorer.ui.plotting.view_transform import ViewTransform
from lossexplorer.ui.views.canvas.compared_boundaries import (
    BoundaryLabel,
    compute_label_anchors,
)
from lossexplorer.ui.widgets.drawing import draw_polylines, get_pen
from lossexplorer.ui.widgets.theme import get_theme


def draw_threshold_line(
    painter: QPainter,
    transform: ViewTransform,
    frame: Frame,
    options: ViewOptions,
) -> list[BoundaryLabel]:
    """Draw the level line at `options.threshold`, and return its label if it is visible."""
    if not options.threshold or not frame.has_boundary:
        return []
    if frame.hyperplane is not None:
        paths = LinearBoundary(frame.hyperplane, transform).compute_contours(options.threshold)
    else:
        class_index = get_positive_class_index(frame, options.selected_class)
        paths = ContourRegions(frame, transform).compute_contours(options.threshold, class_index)
    draw_polylines(painter, paths, get_pen(get_theme().accent, 2.4, (6, 1.5)))
    if not paths:
        return []
    text = f"threshold {format_number(options.threshold)}"
    return [BoundaryLabel(text, get_theme().accent, compute_label_anchors(paths))]
