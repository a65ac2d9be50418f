"""Lesson navigation, tasks, concealed elements and tool permissions."""

import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtWidgets import QLabel, QScrollArea

from lossexplorer.experiment.view_options import CARD_NAMES
from lossexplorer.io.bundled_resources import EXAMPLE_ASSIGNMENT_NAME, LESSON_TITLES
from lossexplorer.io.loading import open_lesson
from lossexplorer.ui.lessons.lesson_panel import PENDING_RESULT_PLACEHOLDER, SCENE_MISMATCH_MESSAGE
from lossexplorer.ui.widgets.theme import LARGE_FONT_PX, get_theme
from tests.support.pixels import get_plain_text

RIGHT_BUTTON = Qt.MouseButton.RightButton


def make_point_drag(x, y):
    return lambda user: user.drag(
        user.scene.points[user.window.lesson_player.current_step.highlighted_index], (x, y)
    )


def make_margin_drag(scale_factor):
    def perform_drag(user):
        start_pixel = user.locate_on_contour(1.0, 0.04)
        normal = QPointF(
            *(user.frame.hyperplane[:2] * (1, -1) / np.hypot(*user.frame.hyperplane[:2]))
        )
        end_pixel = start_pixel + normal * (scale_factor - 1) * user.measure_pixels_from_contour(
            start_pixel
        )
        user.drag(start_pixel, start_pixel + QPointF(30, 30), end_pixel)

    return perform_drag


def make_boundary_rotation(*positions):
    return lambda user: user.rotate_boundary(*positions)


def make_chord_drag(*margins):
    def perform_drag(user):
        for endpoint_index, margin in enumerate(margins):
            user.drag_chord(endpoint_index, margin)

    return perform_drag


SOLUTIONS = {
    ("what-a-loss-estimates", 0): lambda user: user.click(
        user.map_to_pixel("bestByShare", 0.2, 0), widget=user.find_plot("bestByShare")
    ),
    ("choosing-a-threshold", 0): lambda user: user.click(
        user.map_to_pixel("roc", 0.41, 0.925), widget=user.find_plot("roc")
    ),
    ("choosing-a-threshold", 1): lambda user: user.select_menu_item(
        "false negative cost", "If a false negative costs 10 false positives"
    ),
    ("choosing-a-penalty", 2): lambda user: user.click(
        user.map_to_pixel("penaltyLoss", -3.57, 0.3), widget=user.find_plot("penaltyLoss")
    ),
    ("score-and-margin", 0): make_point_drag(-2, -2),
    ("score-and-margin", 2): make_boundary_rotation((-3, 2.2)),
    ("score-and-margin", 3): make_margin_drag(0.4),
    ("counting-errors", 2): make_boundary_rotation((2.3, -3), (-2, 3)),
    ("perceptron", 0): make_point_drag(-3, -1),
    ("perceptron", 3): make_margin_drag(5),
    ("hinge", 3): lambda user: user.drag(user.scene.points[0], (-0.3, -0.3)),
    ("log-loss", 2): make_margin_drag(0.2),
    ("exponential-loss", 0): make_point_drag(-3.2, -3.2),
    ("square-loss", 1): make_point_drag(-3, -1),
    ("square-loss", 2): make_point_drag(3.5, 3),
    ("convexity", 1): make_chord_drag(-2, 0),
    ("convexity", 3): make_chord_drag(-2, 1),
    ("three-names", 0): make_point_drag(-2, -1),
    ("many-classes", 1): lambda user: make_point_drag(
        *-3 * user.scene.points[user.window.lesson_player.current_step.highlighted_index]
    )(user),
    ("loss-and-goal", 1): lambda user: user.find_button("Balance the classes").click(),
}


@pytest.mark.parametrize("name", LESSON_TITLES)
@pytest.mark.slow
def test_lesson_completes_with_page_down_and_mouse_solutions(open_app, name):
    user = open_app()
    player = user.window.lesson_player
    panel = user.window.side_panels.lesson_panel
    lesson = open_lesson(name)
    player.start_lesson(lesson)
    for index, step in enumerate(lesson.steps):
        user.run_until_idle()
        assert player.step_index == index
        assert get_plain_text(panel.answer_label) == ""
        assert "{" not in get_plain_text(panel.text_label) != ""
        if step.task:
            SOLUTIONS[name, index](user)
        elif step.answer:
            user.press_keys("PgDown")
        user.run_until_idle()
        assert bool(get_plain_text(panel.answer_label)) == bool(step.answer), index
        assert user.playback.is_at_end or not step.trains_on_reveal
        assert user.window.size().toTuple() == (1280, 720)
        assert set(user.get_card_rects()) == set(CARD_NAMES) - set(step.view_options.hidden_cards)
        user.press_keys("PgDown")
    next_index = list(LESSON_TITLES).index(name) + 1
    expected_title = [*LESSON_TITLES.values(), None][next_index]
    assert (player.current_step and player.lesson.title) == expected_title


def start_lesson_at_step(user, name, step_number):
    user.window.lesson_player.start_lesson(open_lesson(name), step_number - 1)
    user.run_until_idle()
    return user.window.side_panels.lesson_panel


def measure_overflow_px(panel):
    """Return the height by which the panel's content exceeds its viewport, or 0 if it fits."""
    scroll_area = panel.findChild(QScrollArea)
    viewport = scroll_area.viewport()
    required_height = scroll_area.widget().layout().totalHeightForWidth(viewport.width())
    return max(0, required_height - viewport.height(), scroll_area.verticalScrollBar().maximum())


@pytest.mark.slow
@pytest.mark.parametrize(
    "presenter_size", [None, (1280, 720), (1024, 768)], ids=["window", "1280x720", "1024x768"]
)
def test_every_step_fits_panel_without_scrolling(user, presenter_size):
    if presenter_size:
        user.start_presenting(*presenter_size)
    overflow_px_by_step = {}
    for name in (*LESSON_TITLES, EXAMPLE_ASSIGNMENT_NAME):
        for step_number, step in enumerate(open_lesson(name).steps, 1):
            panel = start_lesson_at_step(user, name, step_number)
            overflow_px = measure_overflow_px(panel)
            if step.has_reveal:
                user.press_keys("PgDown")
                user.run_until_idle()
                assert panel.answer_label.isVisible()
                overflow_px = max(overflow_px, measure_overflow_px(panel))
            assert user.window.size().toTuple() == (presenter_size or (1280, 720))
            for label in (panel.text_label, panel.question_label, panel.answer_label):
                assert PENDING_RESULT_PLACEHOLDER not in get_plain_text(label)
            if overflow_px:
                overflow_px_by_step[name, step_number] = overflow_px
    assert overflow_px_by_step == {}


@pytest.mark.parametrize(
    ("name", "step_number", "label_name"),
    [
        ("perceptron", 2, "answer_label"),
        ("hinge", 2, "answer_label"),
        ("hinge", 5, "text_label"),
    ],
)
def test_training_results_appear_only_after_training(user, name, step_number, label_name):
    user.window.lesson_player.start_lesson(open_lesson(name), step_number - 1)
    label = getattr(user.window.side_panels.lesson_panel, label_name)
    if user.window.lesson_player.current_step.has_reveal:
        user.press_keys("PgDown")
    user.wait_for_tasks()
    assert not user.playback.is_at_end
    assert PENDING_RESULT_PLACEHOLDER in get_plain_text(label)
    user.run_until_idle()
    assert PENDING_RESULT_PLACEHOLDER not in get_plain_text(label)


def test_user_lesson_shows_training_results_immediately(user):
    user.window.lesson_player.start_lesson(open_lesson("hinge"), 1, is_preview=True)
    user.press_keys("PgDown")
    user.wait_for_tasks()
    answer = get_plain_text(user.window.side_panels.lesson_panel.answer_label)
    assert not user.playback.is_at_end
    assert answer.split()[1].isdigit()


def test_validation_task_displays_its_quantity(user):
    panel = start_lesson_at_step(user, "choosing-a-penalty", 3)
    assert f"is {user.frame.test_evaluation.mean_loss:.3g}." in get_plain_text(panel.text_label)


def test_page_down_demonstrates_task_before_advancing(user):
    panel = start_lesson_at_step(user, "score-and-margin", 1)
    user.press_keys("PgDown")
    assert get_plain_text(panel.answer_label).startswith("Done. It crossed the boundary")
    assert user.window.lesson_player.step_index == 0
    assert user.frame.evaluation.margins[0] < 0
    assert not user.workspace.unsaved_changes.get_unsaved_scenes()
    user.press_keys("PgDown")
    user.press_keys("PgUp")
    assert get_plain_text(panel.answer_label) == ""
    assert user.frame.evaluation.margins[0] > 0


def test_concealed_elements_appear_on_reveal(user):
    start_lesson_at_step(user, "hinge", 1)
    readout_region = np.s_[-110:-45, 60:300]  # The highlighted point's readout.
    concealed_mask = user.capture_view().pixels.min(axis=2)[readout_region] < 60
    assert user.status_text == "Paused: 0 of 8 points misclassified."
    assert list(user.get_card_rects()) == ["data"]
    user.click_button("Show the answer")
    assert "gradient" in user.status_text
    assert list(user.get_card_rects()) == ["data", "margins"]
    revealed_mask = user.capture_view().pixels.min(axis=2)[readout_region] < 60
    assert revealed_mask.mean() > 0.2
    assert 10 * concealed_mask.mean() < 0.2


def test_validation_errors_and_resampled_fits_are_concealed_until_reveal(user):
    start_lesson_at_step(user, "choosing-a-penalty", 2)
    assert "test" not in user.status_text
    user.press_keys("PgDown")
    assert "(test: " in user.status_text
    start_lesson_at_step(user, "noisy-labels", 5)
    assert user.find_plot("data").overlays.resampled_fits.result is None
    assert "hidden until the answer" in user.find_plot("data").overlays.legend_texts[-1]


def test_reveal_restores_step_dataset(user):
    panel = start_lesson_at_step(user, "hinge", 2)
    (mismatch_label,) = [
        label for label in panel.findChildren(QLabel) if label.text() == SCENE_MISMATCH_MESSAGE
    ]
    step_data = user.scene.data
    user.click_button("New sample")
    user.click((3, -3))
    edited_data = user.scene.data
    user.press_keys("PgDown")
    user.run_until_idle()
    support_vector_count = np.count_nonzero(user.frame.compute_gradient_magnitudes())
    assert f"Only {support_vector_count} of them." in get_plain_text(panel.answer_label)
    assert user.scene.data == step_data
    assert not mismatch_label.isVisible()
    assert user.workspace.unsaved_changes.get_unsaved_scenes()[0].scene.data is edited_data
    user.click_button("Undo")
    user.run_until_idle()
    assert user.scene.data == edited_data
    assert mismatch_label.isVisible()


def test_disallowed_cost_keeps_threshold_and_status_reports_threshold(user):
    panel = start_lesson_at_step(user, "choosing-a-threshold", 2)
    user.select_menu_item("false negative cost", "If a false negative costs 1 false positive")
    user.run_until_idle()
    assert user.workspace.options.threshold == 0
    assert user.status_text.startswith("Paused") and user.status_text.partition(": ")[2].startswith(
        "30 of 400 points misclassified."
    )
    user.press_keys("PgDown")
    user.run_until_idle()
    assert user.status_text.startswith("Paused") and user.status_text.partition(": ")[2].startswith(
        "30 of 400 points misclassified at threshold 0."
    )
    user.click_button("back to 0")
    user.run_until_idle()
    assert get_plain_text(panel.answer_label).startswith("Once it is done: The threshold is −1.95.")


def test_values_referenced_by_step_are_within_plot_range(user):
    start_lesson_at_step(user, "choosing-a-penalty", 4)
    error_plot = user.find_plot("penaltyErrors")
    error_rates = error_plot.compute_y_values(
        user.find_plot("penalty").regularization_path.result.test_metrics
    )
    assert user.capture_view("penaltyErrors").has_color(get_theme().accent, (-0.3, error_rates[-1]))
    assert error_rates.max() < error_plot.view_transform.view_range.top
    start_lesson_at_step(user, "convexity", 5)
    user.press_keys("1")
    user.run_until_idle()
    assert user.capture_view("landscape").has_color(get_theme().accent, user.frame.theta[:2], 0)


def test_pre_training_quantities_are_unchanged_by_training(user):
    panel = start_lesson_at_step(user, "exponential-loss", 2)
    initial_text = get_plain_text(panel.text_label)
    user.press_keys("PgDown")
    user.run_until_idle()
    gradient_magnitude = user.frame.compute_gradient_magnitudes()[
        user.window.lesson_player.current_step.highlighted_index
    ]
    assert get_plain_text(panel.text_label) == initial_text
    assert f"down to {gradient_magnitude:.3g}" in get_plain_text(panel.answer_label)
    assert f"{gradient_magnitude:.3g}" not in initial_text


@pytest.mark.parametrize(
    ("name", "step_number"), [("counting-errors", 3), ("score-and-margin", 3), ("hinge", 4)]
)
def test_task_blocks_disallowed_tools(user, name, step_number):
    panel = start_lesson_at_step(user, name, step_number)
    scene = user.scene
    theta = user.frame.theta
    for keys in ("Space", ".", "R", "L", "C", "N", "Ctrl+Del", "Ctrl+K", "4", "E"):
        user.press_keys(keys)
    user.click((3.5, -3.5))
    user.click(scene.points[3], button=RIGHT_BUTTON)
    user.run_until_idle()
    assert user.scene.data == scene.data
    assert user.scene.settings == scene.settings
    assert user.frame.theta == pytest.approx(theta, abs=1e-6)
    assert get_plain_text(panel.answer_label) == ""
    notices = [
        label.text() for label in user.window.findChildren(QLabel, "notice") if label.isVisible()
    ]
    assert notices[0].startswith("This task only lets you move")


def test_point_task_blocks_dragging_other_points_and_boundary(user):
    start_lesson_at_step(user, "perceptron", 1)
    points = user.scene.points
    theta = user.frame.theta
    user.drag(points[0], (-3, -3))
    user.drag(user.locate_handles()[0], (0, 3))
    assert np.array_equal(user.scene.points, points)
    assert np.array_equal(user.frame.theta, theta)


def test_highlight_tracks_point_and_text_survives_its_deletion(user):
    panel = start_lesson_at_step(user, "score-and-margin", 2)
    points = user.scene.points
    text = get_plain_text(panel.text_label)
    view_state = user.workspace.view_state
    user.press_keys("E")
    user.click(points[0])
    assert np.array_equal(user.scene.points[view_state.highlighted_index], points[4])
    user.click(points[4])
    assert view_state.highlighted_index is None
    assert get_plain_text(panel.text_label) == text
    user.press_keys("Ctrl+Z")
    assert np.array_equal(user.scene.points[view_state.highlighted_index], points[4])
    user.press_keys("Ctrl+Del")
    assert get_plain_text(panel.text_label) == text


def test_any_nonconvex_chord_completes_task(user):
    panel = start_lesson_at_step(user, "convexity", 4)
    make_chord_drag(-0.5, 3)(user)  # The chord's midpoint is above the loss curve.
    assert "not convex" in user.chord_captions[0]
    assert get_plain_text(panel.answer_label).startswith("Done.")


def test_multiple_choice_and_numeric_responses_are_graded(user):
    panel = start_lesson_at_step(user, EXAMPLE_ASSIGNMENT_NAME, 2)
    expected_loss = (
        1 - user.frame.evaluation.margins[user.window.lesson_player.current_step.highlighted_index]
    )
    user.type_into("numberAnswer", f"{expected_loss + 0.1:.2f}")
    assert get_plain_text(panel.answer_label).startswith(
        f"Not quite: the answer is {expected_loss:.3g}."
    )
    user.type_into("numberAnswer", f"{expected_loss:.2f}".replace(".", ","))
    assert get_plain_text(panel.answer_label).startswith("Correct")
    user.click_button("Next")
    user.run_until_idle()
    user.find_widget("choice0").click()
    assert get_plain_text(panel.answer_label).startswith("Not quite: the answer is C.")


def test_lesson_resumes_at_saved_step(user, open_app):
    start_lesson_at_step(user, "hinge", 3)
    start_lesson_at_step(user, "perceptron", 4)
    second_user = open_app()
    second_user.select_menu_item("Lessons", "4. The hinge\tstep 3 of 5")
    assert second_user.window.lesson_player.step_index == 2
    second_user.select_menu_item("Lessons", "3. The perceptron\tdone")
    assert second_user.window.lesson_player.step_index == 0


def test_presenter_lesson_font_is_at_least_status_font_size(user):
    panel = start_lesson_at_step(user, "hinge", 1)
    for size in ((1024, 768), (1920, 1080)):
        user.start_presenting(*size)
        assert (
            panel.text_label.font().pixelSize()
            >= LARGE_FONT_PX * user.find_widget("statusLine").magnification
            > LARGE_FONT_PX
        )
        user.press_keys("F5")


@pytest.mark.parametrize("exit_button", ["leave", "Undo"])
def test_leaving_lesson_restores_user_scene(user, exit_button):
    user.click((3, -3))
    user.click_button("chord")
    user.click_button("Pause")
    data = user.scene.data
    view_options = user.workspace.options
    theta = user.frame.theta
    user.window.lesson_player.start_lesson(open_lesson("all-together"))
    user.run_until_idle()
    assert user.workspace.unsaved_changes.get_unsaved_scenes()[0].scene.data is data
    user.click_button(exit_button)
    assert user.scene.data == data
    assert user.workspace.options == view_options
    assert np.array_equal(user.frame.theta, theta)
    assert user.window.side_panels.loss_panel.isVisible()
    assert not user.window.side_panels.lesson_panel.isVisible()
