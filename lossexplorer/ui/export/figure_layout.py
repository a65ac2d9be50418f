"""Geometry of a figure's plots and titles, and the scale of its text."""

import math
from typing import NamedTuple

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QFontMetrics

from lossexplorer.core.datasets.generators import DATASET_GENERATORS
from lossexplorer.ui.export.figure_options import MAX_FIGURE_SIZE_PX, FigureOptions
from lossexplorer.ui.export.legend import compute_legend_height
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.views import TAB_VIEWS, VIEWS
from lossexplorer.ui.widgets.theme import LARGE_FONT_PX, NORMAL_FONT_PX, get_font

# The view that reproduces the window's visible cards, in their current order.
VISIBLE_CARDS_VIEW = "shown"
# The figure view "compare" also includes the data and margin plots.
STANDALONE_VIEW_NAMES = frozendict({"compare": "compare-table"})
FIGURE_MARGIN_PX = 8
TEXT_INDENT_PX = 11
# Size of the primary plot in a figure with several plots.
PRIMARY_PLOT_SIZE_PX = 560
MAX_STATUS_WIDTH_PX = 1900
LINE_HEIGHT_PX = 17
# Factor applied to the scale after each layout attempt that does not fit.
SCALE_REDUCTION_FACTOR = 0.98
# Plots are stacked vertically if height / width exceeds this ratio.
PORTRAIT_ASPECT_RATIO = 1.1
PRIMARY_WIDTH_FRACTION = 0.528
WRAP_ANYWHERE_FLAGS = (
    Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextWordWrap | Qt.TextFlag.TextWrapAnywhere
)
WORD_WRAP_FLAGS = Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextWordWrap


class TitleBox(NamedTuple):
    """A title's text, bounding rectangle and Qt text flags."""

    text: str
    rect: QRect
    flags: int

    @classmethod
    def from_text(cls, text: str, left: int, top: int, width: int) -> TitleBox:
        rect = QRect(left + TEXT_INDENT_PX, top, width - 2 * TEXT_INDENT_PX, 0)
        metrics = QFontMetrics(get_font(LARGE_FONT_PX, bold=True))
        is_too_wide = metrics.boundingRect(rect, WORD_WRAP_FLAGS, text).width() > rect.width()
        flags = WRAP_ANYWHERE_FLAGS if is_too_wide else WORD_WRAP_FLAGS
        rect.setHeight(metrics.boundingRect(rect, flags, text).height() + 17 if text else 0)
        return cls(text, rect, flags)


def get_figure_view_names(view_name: str, workspace: Workspace) -> list[str]:
    """Return the names of the figure's views, with the primary view first."""
    if view_name not in ("all", "compare", VISIBLE_CARDS_VIEW):
        return ["compare" if view_name == STANDALONE_VIEW_NAMES["compare"] else view_name]
    options = workspace.options
    view_spec = TAB_VIEWS.get("compare" if view_name == "compare" else options.active_tab)
    tab = (
        view_spec.name
        if view_spec and view_spec.figure_title and view_spec.is_available(workspace)
        else "training"
    )
    if view_name != VISIBLE_CARDS_VIEW:
        return ["data", "margins", tab]
    return [
        tab if card_name == "tabs" else card_name
        for card_name in options.card_order
        if card_name not in options.hidden_cards
    ]


class FigureLayout:
    """Rectangles in unscaled plot pixels. The exported figure is `scale` times as large."""

    def __init__(self, view_name: str, workspace: Workspace, figure_options: FigureOptions) -> None:
        self._workspace = workspace
        self._figure_options = figure_options
        self._view_names = get_figure_view_names(view_name, workspace)
        self._has_status = view_name in ("all", VISIBLE_CARDS_VIEW)
        self.titles: list[TitleBox] = []
        self.plot_rects: dict[str, QRect] = {}
        self.legend_rect = QRect()
        self.status_rect = QRect()
        default_size = self._compute_default_size()
        self.size = QSize(*figure_options.size) if figure_options.size else default_size
        size_ratio = min(
            self.size.width() / default_size.width(), self.size.height() / default_size.height()
        )
        self.scale = (
            figure_options.text_size / NORMAL_FONT_PX
            if figure_options.text_size
            else max(size_ratio, 1.0)
        )
        # Without an explicit size, the figure grows with its text.
        if not figure_options.size:
            self.scale = min(
                self.scale, MAX_FIGURE_SIZE_PX / max(default_size.width(), default_size.height())
            )
            self.size = default_size * self.scale
        while not self._try_layout(self.size / self.scale):
            self.scale *= SCALE_REDUCTION_FACTOR

    def _compute_default_size(self) -> QSize:
        primary_name, *secondary_names = self._view_names
        if secondary_names:
            table_sizes = [
                self._get_minimum_size(view_name)
                for view_name in secondary_names
                if VIEWS[view_name].is_table
            ]
            secondary_width = (
                max([500, *(table_size.width() for table_size in table_sizes)]) + FIGURE_MARGIN_PX
            )
            height = max(
                [
                    PRIMARY_PLOT_SIZE_PX,
                    *(
                        PRIMARY_PLOT_SIZE_PX // 2 + 34 + table_size.height()
                        for table_size in table_sizes
                    ),
                ]
            )
            size = QSize(
                max(PRIMARY_PLOT_SIZE_PX, self._get_minimum_size(primary_name).width())
                + secondary_width,
                height,
            )
        else:
            size = VIEWS[primary_name].get_page_size(self._workspace)
            size += QSize(0, self._compute_header_height(primary_name, size.width()))
        width = size.width() + 2 * FIGURE_MARGIN_PX
        return QSize(
            width,
            self._make_figure_title(width).rect.height()
            + size.height()
            + self._compute_footer_height(width),
        )

    def _try_layout(self, page_size: QSize) -> bool:
        """Lay out a page of `page_size`, and return whether every plot has its minimum size."""
        figure_title = self._make_figure_title(page_size.width())
        self.titles = [figure_title]
        top = figure_title.rect.height()
        footer_height = self._compute_footer_height(page_size.width())
        available_rect = QRect(
            FIGURE_MARGIN_PX,
            top,
            page_size.width() - 2 * FIGURE_MARGIN_PX,
            page_size.height() - top - footer_height,
        )
        self.status_rect = QRect(
            FIGURE_MARGIN_PX + TEXT_INDENT_PX,
            available_rect.bottom() + 5,
            available_rect.width() - 2 * TEXT_INDENT_PX,
            footer_height - 8,
        )
        for name, rect in self._compute_view_rects(available_rect).items():
            title = TitleBox.from_text(
                self._format_view_title(name), rect.x(), rect.y(), rect.width()
            )
            self.titles.append(title)
            self.plot_rects[name] = rect.adjusted(
                0, self._compute_header_height(name, rect.width()), 0, 0
            )
            if name == "data":
                self.legend_rect = rect.adjusted(
                    0, max(title.rect.height(), FIGURE_MARGIN_PX), 0, 0
                )
        return all(
            rect.size().expandedTo(self._get_minimum_size(view_name)) == rect.size()
            for view_name, rect in self.plot_rects.items()
        )

    def _compute_view_rects(self, available_rect: QRect) -> dict[str, QRect]:
        """Return the rectangle of each view, including its title.

        Secondary views are beside the primary view, or below it on a portrait page.
        """
        primary_name, *secondary_names = self._view_names
        x = available_rect.x()
        y = available_rect.y()
        width = available_rect.width()
        height = available_rect.height()
        if not secondary_names:
            return {primary_name: available_rect}
        if height > PORTRAIT_ASPECT_RATIO * width:
            return self._stack_vertically(self._view_names, available_rect)
        primary_min_width = self._get_minimum_size(primary_name).width()
        secondary_min_width = max(
            self._get_minimum_size(view_name).width() for view_name in secondary_names
        )
        preferred_width = round(PRIMARY_WIDTH_FRACTION * (width - FIGURE_MARGIN_PX))
        max_width = width - FIGURE_MARGIN_PX - secondary_min_width
        primary_width = max(min(preferred_width, max_width), primary_min_width)
        secondary_rect = QRect(
            x + primary_width + FIGURE_MARGIN_PX,
            y,
            width - primary_width - FIGURE_MARGIN_PX,
            height,
        )
        return {
            primary_name: QRect(x, y, primary_width, height),
            **self._stack_vertically(secondary_names, secondary_rect),
        }

    def _stack_vertically(self, names: list[str], available_rect: QRect) -> dict[str, QRect]:
        min_heights = [
            self._get_minimum_size(view_name).height()
            + self._compute_header_height(view_name, available_rect.width())
            for view_name in names
        ]
        extra_height = (available_rect.height() - sum(min_heights)) // len(names)
        y = available_rect.y()
        rects = {}
        for name, min_height in zip(names, min_heights, strict=True):
            rects[name] = QRect(
                available_rect.x(), y, available_rect.width(), min_height + extra_height
            )
            y += min_height + extra_height
        return rects

    def _get_minimum_size(self, name: str) -> QSize:
        view_spec = VIEWS[name]
        return (
            view_spec.get_page_size(self._workspace)
            if view_spec.is_table
            else QSize(*view_spec.minimum_export_size or view_spec.minimum_size)
        )

    def _compute_header_height(self, name: str, width: int) -> int:
        """Return the height of the title and legend above the plot `name`."""
        title = TitleBox.from_text(self._format_view_title(name), 0, 0, width).rect.height()
        # The margin plot reserves space for a title internally.
        if name == "margins":
            return title
        legend_height = (
            compute_legend_height(self._workspace.playback.frame, width) if name == "data" else 0
        )
        return max(title, FIGURE_MARGIN_PX) + legend_height

    def _compute_footer_height(self, width: int) -> int:
        return (
            10 + LINE_HEIGHT_PX * math.ceil(MAX_STATUS_WIDTH_PX / max(width, 1))
            if self._has_status
            else FIGURE_MARGIN_PX
        )

    def _make_figure_title(self, width: int) -> TitleBox:
        return TitleBox.from_text(
            self._figure_options.title or "", FIGURE_MARGIN_PX, 0, width - 2 * FIGURE_MARGIN_PX
        )

    def _format_view_title(self, name: str) -> str:
        playback = self._workspace.playback
        scene = playback.frame.scene
        if name == "margins" or not self.has_view_titles:
            return ""
        if name != "data":
            return VIEWS[name].figure_title.format(loss=scene.loss.display_name)
        source = (
            DATASET_GENERATORS[scene.dataset_spec.name].title
            if scene.dataset_spec
            else scene.source
        )
        subject = (
            "losses compared" if playback.compared_frames else f"{scene.loss.display_name} loss"
        )
        return (
            f"{source}: {subject}" if source and isinstance(source, str) else subject.capitalize()
        )

    @property
    def has_view_titles(self) -> bool:
        """Whether each view has a title.

        A custom title replaces the title of a single view, and appears above those of several.
        """
        return self._figure_options.title is None or (
            bool(self._figure_options.title) and len(self._view_names) > 1
        )
