"""The Compare view: the table, the minimum error count and the menu of compared losses."""

from functools import partial
from typing import override

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QMenu, QWidget

from lossexplorer.core.losses import LOSSES
from lossexplorer.core.solvers.reference_solver import SolverStatus
from lossexplorer.experiment.frame import Frame
from lossexplorer.ui.plotting.plot import FOOTER_HEIGHT_PX
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.views.base import ViewSpec
from lossexplorer.ui.views.compare.comparison_table import (
    ERROR_COLUMN_WIDTH_PX,
    HEADER_HEIGHT_PX,
    NAME_COLUMN_WIDTH_PX,
    ROW_HEIGHT_PX,
    ComparisonTable,
)
from lossexplorer.ui.widgets.controls import add_checkable_action, make_column, make_menu_button
from lossexplorer.ui.widgets.elision import ElidedLabel
from lossexplorer.ui.widgets.scroll_areas import make_scroll_area

COLOR_NOTE = "Blue is lowest."


class MinErrorCountLabel(ElidedLabel):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._playback = workspace.playback
        self._playback.frame_changed.connect(self._on_frame_changed)
        self._on_frame_changed()

    @override
    def get_visible_text(self) -> str:
        """Omit `COLOR_NOTE` if only the error count fits. A convergence warning is elided."""
        measure_width = self.fontMetrics().horizontalAdvance
        short_text = self.text().removesuffix(f" {COLOR_NOTE}")
        if measure_width(short_text) <= self.width() < measure_width(self.text()):
            return short_text
        return super().get_visible_text()

    def _on_frame_changed(self) -> None:
        if not (frames := self._playback.compared_frames):
            return
        if (run := self._playback.run_manager.runs_by_loss.get("zero-one")) is None:
            self.setText("Zero-one is skipped: it cannot train a network.")
            self.setEnabled(True)
            return
        if run.reference_solution:
            min_error_count = min(
                run.reference_error_count or 0, *(frame.evaluation.error_count for frame in frames)
            )
            settings = run.scene.settings
            is_proven_optimal = (
                run.reference_solution.status == SolverStatus.OPTIMAL
                and not run.reference_solution.one_vs_rest_solutions
            )
            if not is_proven_optimal or settings.class_weight:
                qualifier = "found"
            elif settings.bias:
                qualifier = "possible"
            else:
                qualifier = "with b = 0"
            note = _format_convergence_note(frames)
            self.setText(f"Fewest errors {qualifier}: {min_error_count:,}. {note}")
        self.setEnabled(bool(run.reference_solution))
        if not run.scene.is_trainable:
            self.clear()


def _format_convergence_note(frames: list[Frame]) -> str:
    if any(frame.state.status is None for frame in frames):
        return "Not finished yet."
    unconverged_frames = [
        frame
        for frame in frames
        if frame.state.status in (SolverStatus.STOPPED, SolverStatus.DIVERGED)
    ]
    if len(unconverged_frames) == 1:
        return f"{unconverged_frames[0].objective.loss.title} did not converge."
    return f"{len(unconverged_frames)} runs did not converge." if unconverged_frames else COLOR_NOTE


def _populate_losses_menu(workspace: Workspace, menu: QMenu) -> None:
    selected_name = workspace.document.scene.settings.loss
    compared_names = tuple(dict.fromkeys((*workspace.options.compared_losses, selected_name)))
    for name in dict.fromkeys((*LOSSES, *compared_names)):
        other_names = tuple(other_name for other_name in compared_names if other_name != name)
        toggle = partial(
            workspace.view_state.update_options,
            compared_losses=other_names if name in compared_names else (*other_names, name),
        )
        title = LOSSES[name].title if name in LOSSES else name[:40]
        add_checkable_action(menu, title, name in compared_names, toggle).setEnabled(
            name != selected_name
        )


def _create_panel(workspace: Workspace, for_export: bool) -> QWidget:
    table = ComparisonTable(workspace, for_export)
    if for_export:
        return table
    panel = QWidget()
    panel.setLayout(make_column(make_scroll_area(table), margins=(6, 0, 6, FOOTER_HEIGHT_PX + 6)))
    return panel


def _compute_page_size(workspace: Workspace) -> QSize:
    loss_count = len(workspace.playback.compared_frames)
    return QSize(
        max(500, NAME_COLUMN_WIDTH_PX + 2 * ERROR_COLUMN_WIDTH_PX + 74 * loss_count),
        HEADER_HEIGHT_PX + ROW_HEIGHT_PX * loss_count + 12,
    )


VIEW = ViewSpec(
    "compare",
    "Compare",
    "The losses compared",
    "Each fitted model’s errors, and its mean loss under every loss function",
    _create_panel,
    create_controls=lambda workspace: [
        make_menu_button(
            "losses…", "Choose the losses to compare", partial(_populate_losses_menu, workspace)
        ),
        MinErrorCountLabel(workspace),
    ],
    get_page_size=_compute_page_size,
    is_table=True,
    minimum_size=(424, 215),
    is_available=lambda workspace: bool(workspace.options.compared_losses),
)
