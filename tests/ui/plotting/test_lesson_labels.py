"""In every lesson step, no plot label overlaps another or is elided."""

from itertools import combinations

import pytest
from PySide6.QtWidgets import QApplication

from lossexplorer.io.bundled_resources import LESSON_TITLES
from lossexplorer.io.loading import open_lesson
from lossexplorer.ui.plotting.plot import ThemedPlot
from lossexplorer.ui.views.margins.curve_selection import get_secondary_losses

SCREEN_SIZES = ((1280, 720), (1024, 768))


def find_label_defects(user):
    """Return a description of each overlapping, elided, clipped or missing label."""
    user.run_until_idle()
    defects = []
    for plot in user.window.findChildren(ThemedPlot):
        if not plot.isVisible():
            continue
        plot.grab()
        labels = plot.get_placed_labels()
        name = plot.objectName()
        bounds = plot.logical_rect.adjusted(-1, -1, 1, 1)
        defects += [f"{name}: {label.text!r} is elided" for label in labels if label.is_elided]
        defects += [
            f"{name}: {label.text!r} is clipped"
            for label in labels
            if not bounds.contains(label.rect)
        ]
        defects += [
            f"{name}: {first.text!r} overlaps {second.text!r}"
            for first, second in combinations(labels, 2)
            if first.rect.intersects(second.rect)
        ]
        if name == "marginPlot" and not user.workspace.options.shows_gradient_curve:
            selected_loss = user.frame.objective.loss
            texts = {label.text.removesuffix(" (bits)") for label in labels}
            defects += [
                f"{name}: {loss.display_name!r} is missing"
                for loss in (
                    selected_loss,
                    *get_secondary_losses(user.workspace.options, selected_loss),
                )
                if loss.display_name not in texts
            ]
    return defects


def open_sized_window(open_app, size, *, is_presenting):
    user = open_app()
    if is_presenting:
        user.start_presenting(*size)
    else:
        user.window.resize(*size)
        QApplication.processEvents()
    return user


def find_lesson_defects(user, lesson_name):
    player = user.window.lesson_player
    lesson = open_lesson(lesson_name)
    player.start_lesson(lesson)
    defects = []
    for step_index, step in enumerate(lesson.steps):
        player.go_to_step(step_index)
        location = f"{lesson_name} step {step_index + 1}"
        defects += [f"{location}, {defect}" for defect in find_label_defects(user)]
        if step.has_reveal:
            player.reveal_answer()
            defects += [f"{location} answer, {defect}" for defect in find_label_defects(user)]
    return defects


@pytest.mark.slow
@pytest.mark.parametrize("is_presenting", [False, True])
@pytest.mark.parametrize("size", SCREEN_SIZES)
def test_labels_are_legible_in_all_lesson_steps(open_app, size, is_presenting):
    user = open_sized_window(open_app, size, is_presenting=is_presenting)
    assert [defect for name in LESSON_TITLES for defect in find_lesson_defects(user, name)] == []


def test_labels_are_legible_in_multiclass_lesson(open_app):
    user = open_sized_window(open_app, (1024, 768), is_presenting=True)
    assert find_lesson_defects(user, "many-classes") == []


@pytest.mark.parametrize("is_presenting", [False, True])
@pytest.mark.parametrize("size", SCREEN_SIZES)
def test_six_bold_curves_have_legible_labels(open_app, size, is_presenting):
    user = open_sized_window(open_app, size, is_presenting=is_presenting)
    user.window.lesson_player.start_lesson(open_lesson("all-together"))
    user.workspace.view_state.update_options(uses_bold_curves=True, plotted_losses=None)
    assert find_label_defects(user) == []
