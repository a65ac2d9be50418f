"""Loss comparison, loss surface, chord tool, worked step and their controls."""

import numpy as np
import pytest
from PySide6.QtCore import QPointF
from PySide6.QtGui import QColor, QGuiApplication
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel

from lossexplorer.experiment.run import Run
from lossexplorer.ui.plotting.contour_regions import ContourRegions
from lossexplorer.ui.widgets.theme import get_theme


def test_gradient_magnitude_mode_draws_only_support_vectors_opaque(open_app):
    user = open_app("separable", loss="hinge")
    user.click_button("gradients")
    user.run_until_idle()
    image = user.canvas.grab().toImage()
    opaque_colors = {QColor(color).rgb() for color in get_theme().class_colors}
    opaque_mask = np.array(
        [image.pixel(user.to_pixel(point)) in opaque_colors for point in user.scene.points]
    )
    margins = user.frame.evaluation.margins
    assert opaque_mask[margins < 1 + 1e-6].all()
    assert not opaque_mask[margins > 1.3].any()


@pytest.mark.parametrize(
    ("loss", "expected_text"),
    [("zero-one", "not convex"), ("hinge", "not strictly"), ("log", "above")],
)
def test_chord_caption_reports_convexity(open_app, loss, expected_text):
    user = open_app(loss=loss)
    user.click_button("chord")
    user.drag_chord(1, 0.5)
    assert user.workspace.options.chord_margins == (-1.5, 0.5)
    assert expected_text in user.chord_captions[0]


def test_worked_step_lists_minibatch_and_copies_latex(open_app):
    user = open_app(optimizer="sgd", batch=5)
    user.click_button("Pause")
    user.open_tab("Worked step")
    panel = user.get_tab_view("step")
    user.click_button("Step")
    assert [panel.table_model.index(k, 0).data() for k in range(5)] == [
        str(k + 1) for k in user.frame.highlighted_batch
    ]
    user.click_button("copy LaTeX")
    assert r"\theta" in QGuiApplication.clipboard().text()


def test_diverged_run_suggests_convergent_learning_rate(open_app):
    user = open_app(loss="square", optimizer="gd", rate=50)
    user.run_until_idle()
    user.click_button("Try learning rate 0.1")
    user.run_until_idle()
    assert user.status_text.startswith("Done")


def test_newton_falls_back_to_auto_for_hinge_with_reason_in_tooltip(open_app):
    user = open_app(optimizer="newton")
    user.click_button("Hinge")
    user.click_button("Training settings")
    combo_box = user.find_widget("optimizer")
    assert combo_box.currentData() == "auto"
    assert not combo_box.model().item(combo_box.findData("newton")).isEnabled()
    assert "curvature" in combo_box.model().item(combo_box.findData("newton")).toolTip()


def test_handle_drag_keeps_zero_bias_when_bias_is_disabled(user):
    user.click_button("Training settings")
    user.find_widget("bias").click()
    user.run_until_idle()
    handle = user.locate_handles()[0]
    user.drag(handle, handle + QPointF(80, 0))
    assert user.frame.theta[2] == 0


def test_custom_loss_trains_and_invalid_formula_keeps_last_valid_loss(user):
    user.click_button("More losses")
    user.click_button("Your own")
    editor = user.find_widget("lossPanel").formula_editor
    QTest.keyClicks(user.window.focusWidget(), "max(0, 1 - m)^2 + q\r")
    user.run_until_idle()
    assert user.scene.loss.name == "max(0, 1 - m)^2"
    assert editor.line_edit.text() == "max(0, 1 - m)^2 + q"
    assert editor.error_label.isVisible()
    assert "q" in editor.error_label.text()
    builtin_frame = Run(user.scene.with_settings(loss="squared-hinge")).run_to_completion()
    assert user.frame.theta == pytest.approx(builtin_frame.theta, abs=1e-6)
    assert editor.line_edit.hasFocus()
    QTest.keyClicks(editor.line_edit, "\b1\r")
    assert user.scene.loss.name == "max(0, 1 - m)^2 + 1"
    assert not editor.line_edit.hasFocus()


def test_smoothing_control_applies_only_to_label_smoothing_loss(open_app):
    user = open_app("separable", loss="label-smoothing")
    user.type_into("smoothing", "0.4")
    user.run_until_idle()
    assert user.frame.objective.loss.compute_derivative(np.array([50.0])) == pytest.approx(0.2)
    assert "too large a margin" in user.status_text
    user.click_button("Brier")
    assert not user.find_widget("smoothing").isVisible()


def test_focal_loss_with_zero_gamma_matches_log_loss(open_app):
    user = open_app(loss="focal")
    user.type_into("gamma", "0")
    user.run_until_idle()
    assert user.frame.theta == pytest.approx(
        Run(user.scene.with_settings(loss="log")).run_to_completion().theta
    )


def test_chord_caption_uses_bits_when_enabled(user):
    user.workspace.view_state.update_options(chord_margins=(-1.0, 1.0), uses_bits=True)
    assert user.chord_captions[1] == "at m = 0: curve 1 < chord 1.17"


def test_dataset_description_mentions_edits(user):
    user.click_button("Data settings")
    user.click((3.5, -3))
    texts = [label.text() for label in user.window.findChildren(QLabel)]
    assert any(text.startswith("Before your edits: The classes overlap") for text in texts)


def test_stump_contour_segments_are_axis_aligned(open_app):
    user = open_app("moons", features="stumps", loss="hinge", optimizer="exact")
    user.run_until_idle()
    regions = ContourRegions(user.frame, user.canvas.view_transform)
    paths = [path for score in (-1.0, 0.0, 1.0) for path in regions.compute_contours(score)]
    segment_extents = np.abs(np.concatenate([np.diff(path, axis=0) for path in paths]))
    assert len(segment_extents) > 10
    assert segment_extents.min(axis=1).max() < 0.01
