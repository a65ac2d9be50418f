"""The network diagram, the hidden space plot and the other views with a network model."""

import numpy as np
import pytest
from PySide6.QtCore import QPointF

from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.ui.views import TAB_VIEWS
from lossexplorer.ui.widgets.theme import get_theme
from tests.support.pixels import image_to_array, match_color

# Hidden unit 1 depends on x₁ and unit 2 on x₂. Their output weights are 4 and -1.
FIXED_THETA = np.array([9.0, 0, 0, 0, 9, 0, 4, -1, 0])


def open_fixed_network(open_app, make_scene, **options):
    scene = make_scene("xor", features="network", hidden="2").with_fields(
        warm_start_theta=FIXED_THETA
    )
    user = open_app(
        scene=scene, options=ViewOptions(active_tab="network", is_playing=False, **options)
    )
    user.run_until_idle()
    return user


def test_diagram_draws_unit_activations_and_scales_edges_by_weight(open_app, make_scene):
    user = open_fixed_network(open_app, make_scene, primary_card="tabs")
    diagram = user.find_plot("networkDiagram")
    pixels = image_to_array(diagram.grab().toImage())
    scale = user.get_magnification("networkDiagram")
    negative_color, positive_color = (
        get_theme().blend(color, 0.85) for color in get_theme().class_colors[:2]
    )

    def get_pixel(rect, x_fraction, y_fraction):
        position = (
            rect.topLeft() + QPointF(x_fraction * rect.width(), y_fraction * rect.height())
        ) * scale
        return pixels[int(position.y()), int(position.x())]

    first_unit, second_unit = diagram.unit_rects[1]
    assert match_color(get_pixel(first_unit, 0.8, 0.5), positive_color)
    assert match_color(get_pixel(first_unit, 0.2, 0.5), negative_color)
    assert match_color(get_pixel(second_unit, 0.5, 0.2), positive_color)
    assert match_color(get_pixel(second_unit, 0.5, 0.8), negative_color)
    column = pixels[:, int((first_unit.right() + diagram.unit_rects[2][0].left()) / 2 * scale)]
    edge_mask = np.abs(column - column[0]).sum(axis=1) > 60
    blue_mask = column[:, 2] > column[:, 0]
    assert (edge_mask & blue_mask).sum() >= 2 * (edge_mask & ~blue_mask).sum() > 0


def test_hovering_unit_shows_its_activation_on_canvas(open_app, make_scene):
    user = open_fixed_network(open_app, make_scene)
    diagram = user.find_plot("networkDiagram")
    positive_color = get_theme().blend(get_theme().class_colors[1], 0.45)
    upper_left = (-3.5, 2.6)
    assert not user.capture_view().has_color(positive_color, upper_left)
    user.hover(diagram.unit_rects[1][1].center() * diagram.magnification, diagram)
    assert user.capture_view().has_color(positive_color, upper_left)
    user.open_tab("Training")
    assert not user.capture_view().has_color(positive_color, upper_left)


def test_hidden_space_shows_transformed_points_and_linear_boundary(open_app, make_scene):
    scene = make_scene([(0.05, 0.1), (-0.1, -0.05)], [1, 0], features="network", hidden="2")
    options = ViewOptions(active_tab="network", is_playing=False, primary_card="tabs")
    user = open_app(scene=scene.with_fields(warm_start_theta=FIXED_THETA), options=options)
    user.click_button("learned space")
    image = user.capture_view("learntSpace")
    positions = np.tanh(9 * scene.points / 1.5)
    assert image.has_color(get_theme().class_colors[1], positions[0])
    assert image.has_color(get_theme().class_colors[0], positions[1])
    boundary_positions = [(y / 4, y) for y in (-0.9, -0.6, 0.2, 0.9)]
    assert (
        image.get_fraction_with_color(get_theme().get_loss_color(scene.loss), boundary_positions)
        == 1
    )


def test_fix_actions_enable_network_and_add_two_unit_layer(open_app):
    user = open_app("rings", loss="zero-one", options=ViewOptions(active_tab="network"))
    user.click_button("Use a network")
    assert user.scene.loss.name == "log"
    assert user.find_button("Zero-one").isEnabled() is False
    assert "gradient is always 0" in user.find_button("Zero-one").toolTip()
    user.click_button("learned space")
    user.click_button("End the network in two units")
    user.run_until_idle()
    assert user.scene.settings.hidden == "8,2"
    assert user.frame.evaluation.error_count == 0
    assert user.find_plot("learntSpace").isVisible()
    assert not user.find_plot("networkDiagram").isVisible()


def test_network_is_retrained_during_point_drag(open_app):
    user = open_app("moons", features="network")
    user.run_until_idle()
    index = int(np.flatnonzero(user.scene.data.labels == 1)[0])
    user.drag(user.scene.points[index], (0, -2), (1, -3.2), release=False)
    assert user.frame.evaluation.margins[index] < 0
    for _ in range(90):
        user.playback.advance_steps(user.playback.steps_per_frame)
    assert user.frame.evaluation.margins[index] > 0
    user.release_mouse((1, -3.2))


@pytest.mark.parametrize("dataset_name", ["moons", "three"])
def test_every_tab_renders_with_network_model(open_app, dataset_name):
    options = ViewOptions(
        compared_losses=("zero-one", "hinge"),
        shows_gradient_magnitudes=True,
        shows_bayes_boundary=True,
        threshold=1.0,
    )
    user = open_app(
        dataset_name, size=20, features="network", hidden="3", steps=20, options=options
    )
    for view_spec in TAB_VIEWS.values():
        if view_spec.name != "penalty":  # Its regularization path needs 50 fits.
            user.open_tab(view_spec.title)
            assert np.ptp(image_to_array(user.get_tab_view(view_spec.name).grab().toImage())) > 100
    assert [loss.name for loss in user.comparison.losses] == ["hinge", "log"]
    assert user.loss_surface is None


def test_fractional_layer_size_is_rounded(open_app):
    user = open_app(features="network", options=ViewOptions(is_playing=False))
    user.click_button("Training settings")
    user.type_into("firstLayer", "2.8")
    user.type_into("secondLayer", "0.01")
    assert user.scene.settings.hidden == "3"
