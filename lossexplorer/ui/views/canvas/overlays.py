"""Canvas overlays: the Bayes boundary, the resampled fits' boundaries, and their legend."""

from functools import partial
from itertools import zip_longest
from typing import NamedTuple

from PySide6.QtCore import QLineF, QPointF, QRectF
from PySide6.QtGui import QPainter, QPen

from lossexplorer.experiment.analysis.resampling import (
    MAX_RESAMPLING_LOSSES,
    MAX_RESAMPLING_POINTS,
    RESAMPLE_COUNT,
    ResamplingRequest,
    ResamplingResult,
    fit_resamples,
)
from lossexplorer.text.resampling import describe_resampling
from lossexplorer.ui.plotting.bayes_boundary import compute_bayes_contours
from lossexplorer.ui.plotting.contour_regions import build_boundary_shape
from lossexplorer.ui.plotting.label_placement import PlacedLabel
from lossexplorer.ui.plotting.plot import BACKGROUND_Z
from lossexplorer.ui.plotting.scatter import MAX_POINTS_WITH_RINGS, LabelNoiseMarker
from lossexplorer.ui.state.task_runner import AsyncValue
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.views.base import PlotView, ToggleSpec
from lossexplorer.ui.views.conditional_views import UnavailableReason, check_has_points
from lossexplorer.ui.views.fix_action_button import FixActionButton, check_has_distribution
from lossexplorer.ui.widgets.drawing import (
    draw_polylines,
    draw_text,
    elide_text,
    get_pen,
    measure_text_width,
    with_opacity,
)
from lossexplorer.ui.widgets.theme import SMALL_FONT_PX, get_theme


def _has_generated_data(workspace: Workspace) -> bool:
    return workspace.document.scene.dataset_spec is not None


BAYES_BOUNDARY_TOGGLE = ToggleSpec(
    "shows_bayes_boundary",
    "Bayes boundary",
    "Bayes",
    "Draw the decision boundary with the lowest possible error rate on the true distribution",
    is_applicable=_has_generated_data,
    is_menu_only=True,
)
RESAMPLING_TOGGLE = ToggleSpec(
    "shows_resampled_fits",
    "Resampled fits",
    "resampled fits",
    f"Draw the decision boundaries fitted to {RESAMPLE_COUNT} new or bootstrap samples",
    is_menu_only=True,
)
LEGEND_SYMBOL_WIDTH_PX = 28
LEGEND_ROW_HEIGHT_PX = 18
REDUCED_SAMPLE_COUNT = 1000  # offered when the data set exceeds MAX_RESAMPLING_POINTS


class _LegendEntry(NamedTuple):
    text: str
    symbol: QPen | LabelNoiseMarker | None = None
    unavailable_reason: UnavailableReason | None = None


class CanvasOverlays:
    """Overlay layers. Boundaries are cached and empty layers are hidden, to keep frames fast."""

    def __init__(self, plot: PlotView) -> None:
        self._plot = plot
        self._fix_buttons = (FixActionButton(plot), FixActionButton(plot))
        self.resampled_fits: AsyncValue[list[ResamplingResult]] = AsyncValue(plot, executor=None)
        self.resampled_fits.result_ready.connect(plot.request_repaint)
        self.legend_labels: list[PlacedLabel] = []
        self._resampling_key: object = None
        self._refit_requests: list[ResamplingRequest] = []
        self._positioned_entries: list[tuple[_LegendEntry, float, float]] = []
        self._boundaries_item = plot.enable_item_cache(
            plot.add_painter_item(self._draw_boundaries, BACKGROUND_Z + 1)
        )
        self._legend_item = plot.add_painter_item(self._draw_legend)

    @property
    def legend_texts(self) -> list[str]:
        return [entry.text for entry, *_ in self._positioned_entries]

    @property
    def legend_height(self) -> int:
        """The legend's height in pixels. It is above the plot, where it hides no point."""
        return LEGEND_ROW_HEIGHT_PX * len(self._build_legend_rows())

    def update_data(self) -> None:
        plot = self._plot
        scene = self._plot.frame.scene
        if not plot.options.shows_resampled_fits or self._check_can_resample():
            self.resampled_fits.clear()
            return
        frames = plot.playback.compared_frames
        scenes = (
            [frame.scene for frame in frames]
            if 0 < len(frames) <= MAX_RESAMPLING_LOSSES
            else [scene]
        )
        requests = [ResamplingRequest.from_scene(fitted_scene) for fitted_scene in scenes]
        resampling_key = (
            scene.dataset_id,
            scene.scaler,
            [fitted_scene.settings.loss for fitted_scene in scenes],
        )
        # During a drag, running fits are allowed to finish; otherwise none would complete.
        is_superseded = self.resampled_fits.is_stale and not plot.workspace.document.is_dragging
        if resampling_key != self._resampling_key or (
            is_superseded and requests != self._refit_requests
        ):
            self.resampled_fits.clear()
        self._resampling_key = resampling_key
        self._refit_requests = requests
        self.resampled_fits.request(
            requests, lambda: [*map(fit_resamples, requests)], plot.background_workload
        )

    def update_layers(self) -> None:
        plot = self._plot
        options = self._plot.options
        distribution = plot.frame.scene.distribution if options.shows_bayes_boundary else None
        if plot.update_cache_key("overlay lines", distribution, self.resampled_fits.result):
            self._boundaries_item.setVisible(bool(distribution or self.resampled_fits.result))
            self._boundaries_item.update()
        rows = self._build_legend_rows()
        if plot.update_cache_key("overlay key", [[entry[:2] for entry in row] for row in rows]):
            self.legend_labels = []
            self._legend_item.setVisible(bool(rows))
            plot.request_repaint()  # a training frame repaints only the plot area
        if rows or self._positioned_entries:
            self._lay_out_legend(rows)

    def _check_can_resample(self) -> UnavailableReason | None:
        workspace = self._plot.workspace
        scene = self._plot.frame.scene
        if workspace.view_state.are_readouts_hidden:
            return UnavailableReason("Resampled fits are hidden until the answer is shown.")
        if len(scene.data) <= MAX_RESAMPLING_POINTS:
            return check_has_points(workspace)
        message = f"Resampled fits are limited to {MAX_RESAMPLING_POINTS:,} points."
        reduce_dataset = partial(workspace.async_edits.resample_dataset, size=REDUCED_SAMPLE_COUNT)
        return (
            UnavailableReason(message, f"use {REDUCED_SAMPLE_COUNT:,}", reduce_dataset)
            if scene.dataset_spec
            else UnavailableReason(message)
        )

    def _build_legend_rows(self) -> list[list[_LegendEntry]]:
        """Return the legend's rows. Their count is stable under edits, so the plot never shifts."""
        plot = self._plot
        options = self._plot.options
        has_bayes_entry = options.shows_bayes_boundary and _has_generated_data(plot.workspace)
        first_row = [self._build_bayes_entry()] if has_bayes_entry else []
        data = plot.frame.scene.data
        # An export lists label noise in the figure legend.
        if data.label_noise_mask is not None and not plot.for_export:
            text = (
                "flipped label" if len(data) <= MAX_POINTS_WITH_RINGS else "too many flips to mark"
            )
            first_row.append(_LegendEntry(text, LabelNoiseMarker(4.5)))
        second_row = [self._build_resampling_entry()] if options.shows_resampled_fits else []
        return [row for row in (first_row, second_row) if row]

    def _build_bayes_entry(self) -> _LegendEntry:
        if reason := check_has_distribution(self._plot.workspace):
            return _LegendEntry(reason.message, None, reason)
        distribution = self._plot.frame.scene.distribution
        note = ", or any in the gap" if distribution and distribution.separating_hyperplane else ""
        return _LegendEntry(f"Bayes boundary{note}", _make_bayes_pen())

    def _build_resampling_entry(self) -> _LegendEntry:
        if reason := self._check_can_resample():
            return _LegendEntry(reason.message, None, reason)
        results = self.resampled_fits.result
        loss = self._plot.frame.scene.loss
        if self.resampled_fits.is_stale and not self._plot.workspace.document.is_dragging:
            results = None  # the displayed boundaries belong to an earlier scene
        text = (
            describe_resampling(results)
            if results
            else f"Computing {RESAMPLE_COUNT} resampled fits…"
        )
        return _LegendEntry(text, get_pen(with_opacity(get_theme().get_loss_color(loss), 0.5)))

    def _lay_out_legend(self, rows: list[list[_LegendEntry]]) -> None:
        self._positioned_entries = []
        button_specs = []
        for row_index, row in enumerate(rows):
            x = 10.0
            y = LEGEND_ROW_HEIGHT_PX * (row_index + 0.5) + 3
            for entry in row:
                self._positioned_entries.append((entry, x, y))
                x += _get_text_indent(entry) + measure_text_width(entry.text)
                if entry.unavailable_reason and entry.unavailable_reason.fix_label:
                    button_specs.append((entry.unavailable_reason, QPointF(x + 2, y)))
                    x += measure_text_width(entry.unavailable_reason.fix_label) + 12
                x += 14
        for fix_button, button_spec in zip_longest(self._fix_buttons, button_specs):
            fix_button.set_unavailable_reason(*button_spec or (None, QPointF()))

    def _draw_boundaries(self, painter: QPainter) -> None:
        plot = self._plot
        transform = self._plot.view_transform
        painter.setClipRect(transform.pixel_rect.toRect())
        for result in self.resampled_fits.result or ():
            pen = get_pen(with_opacity(get_theme().get_loss_color(result.loss), 0.3))
            for final_frame in result.final_frames:
                if final_frame.has_boundary:
                    draw_polylines(
                        painter,
                        build_boundary_shape(final_frame, transform).compute_contours(),
                        pen,
                    )
        if plot.options.shows_bayes_boundary and (distribution := plot.frame.scene.distribution):
            draw_polylines(
                painter, compute_bayes_contours(distribution, transform), _make_bayes_pen()
            )

    def _draw_legend(self, painter: QPainter) -> None:
        self.legend_labels = []
        for entry, x, y in self._positioned_entries:
            if isinstance(entry.symbol, LabelNoiseMarker):
                entry.symbol.draw_at(painter, x + 14, y)
            elif entry.symbol:
                painter.setPen(entry.symbol)
                painter.drawLine(QLineF(x, y, x + 22, y))
            left = x + _get_text_indent(entry)
            available_width = self._plot.logical_rect.width() - left - 4
            font_size = (
                SMALL_FONT_PX
                if measure_text_width(entry.text) <= available_width
                else SMALL_FONT_PX - 2
            )
            text = elide_text(entry.text, available_width, font_size)
            draw_text(painter, text, left, y, get_theme().text, font_size=font_size)
            rect = QRectF(left, y - 7, measure_text_width(text, font_size), 14)
            self.legend_labels.append(PlacedLabel(entry.text, rect, text != entry.text))


def _get_text_indent(entry: _LegendEntry) -> float:
    return 0 if entry.symbol is None else LEGEND_SYMBOL_WIDTH_PX


def _make_bayes_pen() -> QPen:
    return get_pen(get_theme().text, 2, (4, 1.5, 1, 1.5))
