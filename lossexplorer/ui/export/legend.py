"""The marker legend above a figure's data plot."""

from PySide6.QtGui import QPainter

from lossexplorer.experiment.frame import Frame
from lossexplorer.text.formatting import format_label_column_note
from lossexplorer.ui.plotting.scatter import (
    MAX_POINTS_WITH_RINGS,
    LabelNoiseMarker,
    has_label_noise_markers,
)
from lossexplorer.ui.widgets.drawing import draw_text, elide_text, measure_text_width
from lossexplorer.ui.widgets.markers import CIRCLE, Marker, get_class_marker
from lossexplorer.ui.widgets.theme import get_theme

ROW_HEIGHT_PX = 20
type LegendEntry = tuple[Marker | LabelNoiseMarker, str]


def compute_legend_height(frame: Frame, width: int) -> int:
    return ROW_HEIGHT_PX * (
        bool(frame.scene.data.label_column_name) + len(_wrap_entries(frame, width))
    )


def draw_legend(painter: QPainter, frame: Frame, left: int, top: int, width: int) -> None:
    if label := frame.scene.data.label_column_name:
        draw_text(
            painter,
            elide_text(format_label_column_note(label), width - 28),
            left + 11,
            top + ROW_HEIGHT_PX / 2,
        )
    for row_index, entries in enumerate(_wrap_entries(frame, width), bool(label)):
        x = left + 18.0
        y = top + ROW_HEIGHT_PX * (row_index + 0.5)
        for marker, name in entries:
            marker.draw_at(painter, x, y)
            draw_text(painter, name, x + 11, y, get_theme().text)
            x += _measure_entry_width(name)


def _measure_entry_width(name: str) -> float:
    return measure_text_width(name) + 34


def _wrap_entries(frame: Frame, width: int) -> list[list[LegendEntry]]:
    rows: list[list[LegendEntry]] = []
    available_width = 0.0
    for marker, full_name in _build_entries(frame):
        is_class_name = full_name in frame.scene.data.class_names
        name = elide_text(full_name, max(width / 2 - 36, 70)) if is_class_name else full_name
        if _measure_entry_width(name) > available_width:
            rows.append([])
            available_width = width - 8
        rows[-1].append((marker, name))
        available_width -= _measure_entry_width(name)
    return rows


def _build_entries(frame: Frame) -> list[LegendEntry]:
    data = frame.scene.data
    entries: list[LegendEntry] = [
        (get_class_marker(class_index, 4.5), class_name)
        for class_index, class_name in enumerate(data.class_names)
        if data.class_counts[class_index]
    ]
    if frame.scene.is_trainable and len(data) <= MAX_POINTS_WITH_RINGS:
        label = "misclassified (train)" if frame.test_split else "misclassified"
        entries.append((Marker(CIRCLE, 6, None, get_theme().text, 1.2), label))
    if has_label_noise_markers(data):
        entries.append((LabelNoiseMarker(4.5), "flipped"))
    if frame.test_split:
        entries.append((get_class_marker(1, 5, hollow=True), "test point"))
    return entries
