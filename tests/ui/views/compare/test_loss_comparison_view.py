"""The loss comparison table and the compared boundaries."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint

from lossexplorer.core.losses import CLASSIC_LOSSES
from lossexplorer.experiment.run import Run
from lossexplorer.ui.views.compare.comparison_panel import MinErrorCountLabel
from lossexplorer.ui.views.compare.comparison_table import HEADER_HEIGHT_PX, ROW_HEIGHT_PX
from lossexplorer.ui.widgets.theme import get_theme


@pytest.fixture
def comparison_user(user):
    user.click_button("Compare losses")
    user.run_until_idle()
    return user


def test_all_compared_losses_are_refitted_after_point_drag(comparison_user):
    comparison_user.drag(comparison_user.scene.points[0], (0, -3), (-3, -3))
    comparison_user.run_until_idle()
    assert [frame.scene.loss.name for frame in comparison_user.playback.compared_frames] == list(
        CLASSIC_LOSSES
    )
    for frame in comparison_user.playback.compared_frames:
        assert frame.scene.data is comparison_user.scene.data
        if frame.scene.loss.name != "perceptron":  # Its result is path-dependent.
            assert frame.evaluation.value == pytest.approx(
                Run(frame.scene).run_to_completion().evaluation.value
            )


def test_column_minimum_is_on_diagonal_and_rows_are_sorted_by_error_count(comparison_user):
    table = comparison_user.find_widget("compareTable")
    result = comparison_user.comparison
    # Index 1 is the perceptron loss, whose minimizer is degenerate.
    assert np.delete(result.column_minimum_mask.diagonal(), 1).all()
    error_counts = [result.error_counts[result.losses.index(loss)] for loss in table.row_losses]
    assert error_counts == sorted(error_counts)
    assert (
        f"possible: {error_counts[0]}."
        in comparison_user.window.findChild(MinErrorCountLabel).text()
    )


def test_clicking_row_selects_its_loss_and_frame(comparison_user):
    table = comparison_user.find_widget("compareTable")
    square_frame = comparison_user.playback.compared_frames[-1]
    row_index = table.row_losses.index(CLASSIC_LOSSES["square"])
    comparison_user.click(
        QPoint(40, HEADER_HEIGHT_PX + ROW_HEIGHT_PX * row_index + 10), widget=table
    )
    assert comparison_user.scene.loss.name == "square"
    assert comparison_user.frame is square_frame


def test_losses_menu_adds_and_removes_compared_losses(comparison_user):
    for title in ("Ramp", "Zero-one"):
        comparison_user.select_menu_item("losses…", title)
    comparison_user.run_until_idle()
    loss_names = {frame.scene.loss.name for frame in comparison_user.playback.compared_frames}
    assert loss_names ^ set(CLASSIC_LOSSES) == {"ramp", "zero-one"}


def test_coincident_boundaries_are_all_visible(open_app):
    user = open_app([(-1, 0.2), (1.2, 0.2)], [0, 1], optimizer="exact")
    user.click_button("Compare losses")
    user.run_until_idle()
    image = user.capture_view()
    for name in ("zero-one", "hinge", "log", "exponential", "square"):
        boundary_positions = [(0.1, y) for y in np.linspace(-1.8, -0.2, 90)]
        assert (
            image.get_fraction_with_color(
                get_theme().get_loss_color(CLASSIC_LOSSES[name]), boundary_positions, radius=1
            )
            > 0
        ), name


def test_changing_or_closing_comparison_preserves_trained_frames(comparison_user):
    hinge_frame = comparison_user.playback.get_displayed_frame("hinge")
    selected_frame = comparison_user.frame
    comparison_user.select_menu_item("losses…", "Square")
    assert comparison_user.playback.get_displayed_frame("hinge") is hinge_frame
    comparison_user.click_button("Compare losses")
    assert comparison_user.frame is selected_frame
