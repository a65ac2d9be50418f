"""The worked-step view: a table of per-example terms and the update equations."""

from collections.abc import Callable
from functools import partial
from typing import override

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, QTimer
from PySide6.QtGui import QGuiApplication, QHideEvent, QShowEvent
from PySide6.QtWidgets import QHeaderView, QScrollArea, QTableView, QWidget

from lossexplorer.experiment.analysis.worked_step import WorkedStep, compute_worked_step
from lossexplorer.text.formatting import get_placeholder_message
from lossexplorer.text.worked_step import (
    COLUMN_HEADINGS,
    build_equation_tokens,
    describe_worked_step,
    format_as_latex,
    format_as_text,
    format_headings,
    format_row,
)
from lossexplorer.ui.plotting.plot import FOOTER_HEIGHT_PX
from lossexplorer.ui.state.task_runner import AsyncValue
from lossexplorer.ui.state.task_timing import Workload
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.views.base import PanelWithControls, ViewSpec
from lossexplorer.ui.views.equations import EquationsWidget
from lossexplorer.ui.widgets.controls import make_column, make_small_button
from lossexplorer.ui.widgets.drawing import measure_text_width
from lossexplorer.ui.widgets.properties import set_properties

type AnyModelIndex = QModelIndex | QPersistentModelIndex

ROOT_INDEX = QModelIndex()
MIN_REFRESH_INTERVAL_MS = 70  # during playback, because the table is slow to paint
ROW_HEIGHT_PX = 18
MIN_COLUMN_WIDTH_PX = 20
CELL_PADDING_PX = 12
MIN_MEASURED_ROWS = 12
CELL_DIGITS = 3
TOOLTIP_DIGITS = 6
UNITS_NOTE = "Values are in training units. θ lists each w, then its b."


class WorkedStepTableModel(QAbstractTableModel):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.worked_step: WorkedStep | None = None
        self._row_cache: dict[int, list[str]] = {}

    def set_worked_step(self, step: WorkedStep | None) -> None:
        row_count_changed = (len(step.point_indices) if step else 0) != self.rowCount()
        if row_count_changed:
            self.beginResetModel()
        self.worked_step = step
        self._row_cache = {}
        if row_count_changed:
            self.endResetModel()

    @property
    def column_headers(self) -> tuple[str, ...]:
        return format_headings(self.worked_step) if self.worked_step else COLUMN_HEADINGS

    @override
    def rowCount(self, parent: AnyModelIndex = ROOT_INDEX) -> int:
        return len(self.worked_step.point_indices) if self.worked_step else 0

    @override
    def columnCount(self, parent: AnyModelIndex = ROOT_INDEX) -> int:
        return len(COLUMN_HEADINGS)

    @override
    def data(self, index: AnyModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> object:
        if (
            role not in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole)
            or not self.worked_step
        ):
            return None
        if role == Qt.ItemDataRole.ToolTipRole:
            return format_row(self.worked_step, index.row(), TOOLTIP_DIGITS)[index.column()]
        return self.get_row_cells(index.row())[index.column()]

    def get_row_cells(self, row: int) -> list[str]:
        assert self.worked_step
        if row not in self._row_cache:
            self._row_cache[row] = format_row(self.worked_step, row, CELL_DIGITS)
        return self._row_cache[row]

    @override
    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole
    ) -> object:
        is_column_title = (
            role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal
        )
        return self.column_headers[section] if is_column_title else None


class WorkedStepPanel(PanelWithControls):
    def __init__(self, workspace: Workspace, for_export: bool) -> None:
        super().__init__()
        self._playback = workspace.playback
        self._view_state = workspace.view_state
        self.worked_step: AsyncValue[WorkedStep] = AsyncValue(self)
        self.worked_step.result_ready.connect(self._on_worked_step_ready)
        self.table_model = WorkedStepTableModel(self)
        self._magnification = 1.0
        self.table = table = QTableView(showGrid=False, wordWrap=False)
        set_properties(
            table,
            accessibleName="Each point’s term of the gradient",
            focusPolicy=Qt.FocusPolicy.TabFocus,
        )
        table.setModel(self.table_model)
        table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        table.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        table.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        table.setCornerButtonEnabled(False)
        table.setTabKeyNavigation(False)
        table.setMouseTracking(True)
        table.entered.connect(self._on_cell_entered)
        row_header = table.verticalHeader()
        column_header = table.horizontalHeader()
        row_header.hide()
        row_header.setMinimumSectionSize(ROW_HEIGHT_PX)
        row_header.setDefaultSectionSize(ROW_HEIGHT_PX)
        row_header.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        column_header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        column_header.setMinimumSectionSize(MIN_COLUMN_WIDTH_PX)
        column_header.setDefaultSectionSize(MIN_COLUMN_WIDTH_PX)
        table.verticalScrollBar().valueChanged.connect(self._resize_columns)
        self.equations_scroll_area = scroll_area = QScrollArea(widgetResizable=True)
        set_properties(
            scroll_area, accessibleName="The update", focusPolicy=Qt.FocusPolicy.TabFocus
        )
        scroll_area.setFrameShape(QScrollArea.Shape.NoFrame)
        self.equations = EquationsWidget(scroll_area.viewport())
        scroll_area.setWidget(self.equations)
        self.controls = [
            make_small_button(
                "copy text",
                "Copy the table and the update as plain text",
                partial(self._copy_to_clipboard, format_as_text),
            ),
            make_small_button(
                "copy LaTeX",
                "Copy the table and the update as LaTeX that needs no package",
                partial(self._copy_to_clipboard, format_as_latex),
            ),
        ]
        layout = make_column(table, scroll_area, margins=(6, 0, 6, 0), spacing=2)
        layout.setStretch(0, 1)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self._throttle_timer = QTimer(self, singleShot=True, interval=MIN_REFRESH_INTERVAL_MS)
        self._throttle_timer.timeout.connect(self._on_frame_changed)
        self._playback.frame_changed.connect(self._on_frame_changed)

    def set_magnification(self, scale: float) -> None:
        self._magnification = scale
        self.setContentsMargins(0, 0, 0, round(FOOTER_HEIGHT_PX * scale))
        self.table.verticalHeader().setDefaultSectionSize(round(ROW_HEIGHT_PX * scale))
        self._resize_columns()

    @override
    def showEvent(self, event: QShowEvent) -> None:
        self._request_worked_step()

    @override
    def hideEvent(self, event: QHideEvent) -> None:
        self.worked_step.clear_and_notify()

    def _on_frame_changed(self) -> None:
        is_playing = self._playback.timer.isActive()
        if self.isVisible() and not (is_playing and self._throttle_timer.isActive()):
            self._request_worked_step()
            if is_playing:
                self._throttle_timer.start()

    def _request_worked_step(self) -> None:
        run = self._playback.run
        frame = self._playback.frame
        if not self.isVisible():
            return
        if not frame.scene.is_trainable:
            self.worked_step.clear_and_notify()
        elif run.reference_solution:
            self.worked_step.request(
                (frame.objective, frame.state),
                partial(compute_worked_step, run, frame),
                Workload.from_scene("worked step", frame.scene),
            )
        else:
            self.worked_step.invalidate()
        self.table.setEnabled(not self.worked_step.is_stale)

    def _on_worked_step_ready(self) -> None:
        step = self.worked_step.result
        self.table_model.set_worked_step(step)
        self._resize_columns()
        self.table.viewport().update()
        self.table.horizontalHeader().viewport().update()
        self.table.setEnabled(not self.worked_step.is_stale)
        if step:
            description = describe_worked_step(step)
            self.equations.set_content(description, build_equation_tokens(step), UNITS_NOTE)
        else:
            description = get_placeholder_message(self._playback.frame.scene.is_trainable)
            self.equations.set_content(description, [])

    def _resize_columns(self) -> None:
        """Fit the columns to the visible rows. During playback they only grow, to avoid jitter."""
        header = self.table.horizontalHeader()
        model = self.table_model
        is_playing = self._playback.timer.isActive()
        first_row = max(self.table.rowAt(0), 0)
        row_count = max(self.table.height() // ROW_HEIGHT_PX, MIN_MEASURED_ROWS)
        visible_rows = range(first_row, min(first_row + row_count, model.rowCount()))
        columns = zip(model.column_headers, *map(model.get_row_cells, visible_rows), strict=True)
        for column_index, cells in enumerate(columns):
            width = int(max(map(measure_text_width, cells)) * self._magnification) + CELL_PADDING_PX
            if is_playing:
                width = max(width, header.sectionSize(column_index))
            header.resizeSection(column_index, width)

    def _on_cell_entered(self, index: QModelIndex) -> None:
        if self.table_model.worked_step and not self.worked_step.is_stale:
            self._view_state.set_hovered_index(
                int(self.table_model.worked_step.point_indices[index.row()])
            )

    def _copy_to_clipboard(self, format_step: Callable[[WorkedStep], str]) -> None:
        if self.worked_step.result:
            QGuiApplication.clipboard().setText(format_step(self.worked_step.result))


VIEW = ViewSpec(
    "step",
    "Worked step",
    "",
    "The next step, with its numbers filled in",
    WorkedStepPanel,
    minimum_size=(600, 260),
    # The view consists entirely of readouts.
    is_available=lambda workspace: not workspace.view_state.are_readouts_hidden,
)
