"""The canvas's legend, and the placement of its labels, readout and softmax box."""

from itertools import pairwise

import numpy as np
import pytest

from lossexplorer.experiment.scene import Scene
from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.ui.views.canvas.overlays import BAYES_BOUNDARY_TOGGLE
from lossexplorer.ui.views.canvas.symbol_legend import LegendSymbol
from tests.support.pixels import image_to_array


def get_label_rects(user):
    user.canvas.grab()
    return {label.text: label.rect for label in user.canvas.get_placed_labels()}


@pytest.mark.parametrize(
    ("dataset", "loss", "expected_texts"),
    [
        ("overlap", "hinge", ["misclassified", "margin ±1", "drag to rotate"]),
        ("overlap", "zero-one", ["misclassified", "drag to rotate"]),
        ("overlap", "perceptron", ["misclassified", "drag to rotate"]),
        ("three", "log", ["misclassified"]),
        ("empty", "log", []),
    ],
)
def test_legend_lists_only_applicable_symbols(open_app, dataset, loss, expected_texts):
    user = open_app(dataset, loss=loss)
    user.run_until_idle()
    rects = get_label_rects(user)
    assert [text for text in rects if text in LegendSymbol] == expected_texts
    pixels = image_to_array(user.canvas.grab().toImage())
    for text in expected_texts:
        left, top, right, bottom = map(round, rects[text].getCoords())
        assert bottom <= user.canvas.view_transform.top
        assert pixels[top:bottom, left:right].min() < 150


@pytest.mark.parametrize(("loss", "has_lines"), [("hinge", True), ("zero-one", False)])
def test_margin_lines_are_drawn_only_for_scale_dependent_loss(open_app, loss, has_lines):
    user = open_app([(-3, 0), (3, 0)], [0, 1], loss=loss)
    user.run_until_idle()
    pixels = image_to_array(user.canvas.grab().toImage())
    positions = [user.locate_on_contour(1.0, fraction) for fraction in np.linspace(0.2, 0.4, 40)]
    darkest = min(
        pixels[int(position.y()), int(position.x()) - 1 : int(position.x()) + 2].min()
        for position in positions
    )
    assert (darkest < 180) == has_lines


def test_readout_and_softmax_box_cover_no_point(open_app):
    user = open_app("three", loss="cross-entropy")
    user.run_until_idle()
    pixels = [user.map_to_pixel("data", *point) for point in user.frame.points.T]
    for index in range(0, len(pixels), 7):
        user.hover(pixels[index])
        rects = get_label_rects(user)
        (readout_rect,) = [rect for text, rect in rects.items() if "m = " in text]
        assert not any(map(readout_rect.contains, pixels))
        assert not any(map(rects["softmax"].contains, pixels))


def test_boundary_label_rarely_jumps_during_training(open_app):
    user = open_app(options=ViewOptions(compared_losses=("log", "square"), is_playing=False))
    centers = []
    for step_index in range(80):
        user.playback.step_forward()
        user.wait_for_tasks()
        if step_index >= 10:
            centers.append(get_label_rects(user)["log"].center())
    jumps = [(second - first).manhattanLength() > 20 for first, second in pairwise(centers)]
    assert sum(jumps) <= 2


def test_bayes_boundary_controls_are_hidden_for_real_data(open_app):
    user = open_app(options=ViewOptions(shows_bayes_boundary=True))
    button = user.find_button("Bayes", "data")
    user.workspace.document.apply_edit("table", Scene(user.scene.data, "table.csv"))
    user.run_until_idle()
    user.canvas.grab()
    assert not BAYES_BOUNDARY_TOGGLE.is_applicable(user.workspace)
    assert not button.isVisible()
    assert user.canvas.overlays.legend_texts == []


def test_legend_states_that_rings_ignore_threshold(user):
    user.workspace.view_state.update_options(threshold=0.5)
    user.run_until_idle()
    assert "misclassified at 0" in get_label_rects(user)
    user.workspace.view_state.update_options(threshold=0.0)
    user.run_until_idle()
    assert "misclassified" in get_label_rects(user)
