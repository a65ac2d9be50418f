"""An inline button that applies the fix for a partly unavailable view."""

from functools import partial

from PySide6.QtCore import QPointF

from lossexplorer.text.true_error import get_no_distribution_reason
from lossexplorer.ui.state.workspace import Workspace
from lossexplorer.ui.views.base import PlotView
from lossexplorer.ui.views.conditional_views import UnavailableReason, load_builtin_dataset
from lossexplorer.ui.widgets.controls import make_small_button
from lossexplorer.ui.widgets.theme import get_theme


def check_has_distribution(workspace: Workspace) -> UnavailableReason | None:
    """Return why the generating distribution is unavailable, or None if it is known."""
    scene = workspace.playback.frame.scene
    if not (reason := get_no_distribution_reason(scene)):
        return None
    if scene.dataset_spec:
        resample = partial(workspace.async_edits.resample_dataset, seed=scene.dataset_spec.seed)
        return UnavailableReason(reason, "restore the sample", resample)
    return UnavailableReason(reason, "use one", partial(load_builtin_dataset, workspace))


class FixActionButton:
    def __init__(self, plot: PlotView) -> None:
        self._plot = plot
        self._unavailable_reason = UnavailableReason("")
        self._button = make_small_button(
            "", "Make this change. You can undo it", self._on_button_clicked
        )
        self._button.setParent(plot)
        self._button.hide()

    def set_unavailable_reason(self, reason: UnavailableReason | None, anchor: QPointF) -> None:
        """Show the fix for `reason`, if any. `anchor` is the midpoint of the left edge."""
        self._unavailable_reason = reason or UnavailableReason("")
        button = self._button
        is_visible = bool(self._unavailable_reason.fix_label) and not self._plot.for_export
        if is_visible:
            # The button is inline with text, so it is styled as a link.
            style = f"color: {get_theme().accent}"
            if button.styleSheet() != style:
                button.setStyleSheet(style)
            button.setText(self._unavailable_reason.fix_label)
            button.adjustSize()
            position = (anchor * self._plot.magnification).toPoint()
            button.move(position.x(), position.y() - button.height() // 2)
        button.setVisible(is_visible)

    def _on_button_clicked(self) -> None:
        self._unavailable_reason.apply_fix()
