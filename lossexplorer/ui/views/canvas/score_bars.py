"""Bar chart of the hovered point's class scores and softmax probabilities."""

import numpy as np
from PySide6.QtCore import QRectF, QSizeF
from PySide6.QtGui import QColor, QPainter

from lossexplorer.core.losses.softmax import compute_softmax
from lossexplorer.experiment.frame import Frame
from lossexplorer.text.formatting import format_number
from lossexplorer.ui.plotting.label_placement import PlacedLabel
from lossexplorer.ui.plotting.view_transform import ViewTransform
from lossexplorer.ui.views.canvas.canvas_labels import CanvasLabels
from lossexplorer.ui.widgets.drawing import (
    ALIGN_CENTER,
    ALIGN_RIGHT,
    draw_text,
    elide_text,
    get_pen,
    measure_text_width,
)
from lossexplorer.ui.widgets.markers import get_class_marker
from lossexplorer.ui.widgets.theme import get_theme

MAX_WIDTH_PX = 280
ROW_HEIGHT_PX = 19
TEXT_WIDTH_PX = 168  # for class names and values
MAX_NAME_WIDTH_PX = 50
COMPACT_ROW_HEIGHT_PX = 14
COMPACT_WIDTH_PX = 122  # excludes the class names


def draw_score_bars(
    painter: QPainter,
    transform: ViewTransform,
    frame: Frame,
    index: int,
    labels: CanvasLabels,
    *,
    for_export: bool,
) -> None:
    theme = get_theme()
    classes = frame.scene.model.classes
    point_objective = frame.objective.select_subset(np.array([index]))
    scores = point_objective.compute_class_scores(frame.theta)[:, 0]
    height = ROW_HEIGHT_PX * (len(classes) + 1) + 10
    if height > transform.pixel_rect.height() - 110:  # the chart would cover most of a small canvas
        return
    max_width = max(min(MAX_WIDTH_PX, transform.pixel_rect.width() - 20), TEXT_WIDTH_PX)
    # Shorter bars, or none, are used if the box then covers fewer points.
    widths = (max_width, (max_width + TEXT_WIDTH_PX) // 2, TEXT_WIDTH_PX)
    sizes = [QSizeF(width, height) for width in widths]
    # The last variant is a compact table, with shorter rows and no space after the names.
    names = [
        elide_text(frame.scene.data.class_names[label], MAX_NAME_WIDTH_PX) for label in classes
    ]
    compact_width = COMPACT_WIDTH_PX + max(map(measure_text_width, names))
    sizes.append(QSizeF(compact_width, COMPACT_ROW_HEIGHT_PX * (len(classes) + 1) + 6))
    variant = labels.find_best_variant("scores", sizes)
    if variant is None:
        return
    variant_index, box = variant
    is_compact = variant_index == len(widths)
    if for_export and labels.has_points_under(box):  # an export cannot reveal covered points
        return
    labels.add_label(PlacedLabel("softmax", box))
    bar_width = 0.0 if is_compact else (box.width() - TEXT_WIDTH_PX) / 2
    row_height = COMPACT_ROW_HEIGHT_PX if is_compact else ROW_HEIGHT_PX
    header_y = box.top() + (10 if is_compact else 14)
    painter.setPen(get_pen(theme.outline))
    painter.setBrush(QColor(theme.card))
    painter.drawRoundedRect(box, 6, 6)
    score_zero_x = box.left() + 80 + bar_width / 2
    softmax_left = box.right() - bar_width - 44
    score_right = softmax_left - (16 if is_compact else 8)
    if is_compact:
        draw_text(painter, "score", score_right, header_y, align=ALIGN_RIGHT)
    else:
        draw_text(painter, "score", score_zero_x, header_y, align=ALIGN_CENTER)
    draw_text(painter, "softmax", box.right() - 9, header_y, align=ALIGN_RIGHT)
    bar_lengths = bar_width / 2 * scores / max(np.abs(scores).max(), 1.0)
    for class_index, (label, probability) in enumerate(
        zip(classes, compute_softmax(scores), strict=True)
    ):
        y = header_y + row_height * (class_index + 1)
        color = QColor(theme.class_colors[label])
        get_class_marker(label, 4.3).draw_at(painter, box.left() + 14, y)
        is_true_class = bool(label == frame.scene.data.labels[index])
        draw_text(painter, names[class_index], box.left() + 25, y, theme.text, bold=is_true_class)
        painter.fillRect(
            QRectF(score_zero_x, y - 5, bar_lengths[class_index], 10).normalized(), color
        )
        if not is_compact:
            painter.fillRect(
                QRectF(score_zero_x, y - row_height / 2, 1, row_height), QColor(theme.outline)
            )
        draw_text(
            painter, format_number(scores[class_index], 2), score_right, y, theme.text, ALIGN_RIGHT
        )
        painter.fillRect(QRectF(softmax_left, y - 5, bar_width, 10), QColor(theme.hover))
        painter.fillRect(QRectF(softmax_left, y - 5, bar_width * probability, 10), color)
        draw_text(painter, f"{probability:.2f}", box.right() - 9, y, theme.text, ALIGN_RIGHT)
