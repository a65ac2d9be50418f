"""Plot items appear at their computed coordinates, on screen and in every export format."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint
from scipy.special import expit

from lossexplorer.core.losses import CLASSIC_LOSSES
from lossexplorer.ui.widgets.theme import get_theme
from tests.support.pixels import (
    LOSS_FUNCTIONS,
    find_contour_points,
    image_to_array,
    match_color,
    to_rgb,
)

FILE_FORMATS = ("png", "svg", "pdf")
MEDIA = ("screen", *FILE_FORMATS)
POINTS = [(-2.5, -1), (-1.5, 1.5), (-0.5, -2), (1, 0.3), (2.5, 1), (1.5, -1.5), (0.4, 2), (-1, 0)]
LABELS = [0, 0, 0, 0, 1, 1, 1, 1]


@pytest.fixture
def trained_user(open_app):
    """Return a user with a model fitted to eight well-spaced, non-separable points."""
    user = open_app(POINTS, LABELS)
    user.run_until_idle()
    return user


def compute_scores(user):
    return user.scene.points @ user.frame.theta[:2] + user.frame.theta[2]


def sample_contour_points(score, theta):
    weights = theta[:2]
    direction = np.array([-theta[1], theta[0]]) / np.hypot(*theta[:2])
    closest_to_origin = weights * (score - theta[2]) / (weights @ weights)
    return [closest_to_origin + direction * distance for distance in np.linspace(-1.2, 1.2, 25)]


def test_canvas_draws_points_boundary_margin_lines_and_regions(trained_user):
    color = get_theme().get_loss_color(trained_user.scene.loss)
    theta = trained_user.frame.theta
    for medium in MEDIA:
        image = trained_user.capture_view("data", medium)
        for point, label in zip(POINTS, LABELS, strict=True):
            assert image.has_color(get_theme().class_colors[label], point, radius=1), medium
        assert image.get_fraction_with_color(color, sample_contour_points(0, theta)) > 0.9, medium
        assert image.get_fraction_with_color(color, sample_contour_points(0.3, theta)) == 0, medium
        for sign, label in ((-1, 0), (1, 1)):
            dash_mask = [
                image.has_blended_color(color, position, 3)
                for position in sample_contour_points(sign, theta)
            ]
            assert np.mean(dash_mask) > 0.7, medium
            region_color = np.median(
                [*map(image.get_color_at, sample_contour_points(sign / 2, theta))], axis=0
            )
            assert region_color == pytest.approx(
                to_rgb(get_theme().get_region_color(label)), abs=2
            ), medium


def test_nonlinear_boundary_is_drawn_at_zero_score(open_app):
    user = open_app("rings", size=30, features="quadratic", l2=0.05)
    user.run_until_idle()
    positions = find_contour_points(0, user.frame)
    for medium in MEDIA:
        image = user.capture_view("data", medium)
        color = get_theme().get_loss_color(user.scene.loss)
        assert image.get_fraction_with_color(color, positions) > 0.8, medium


def test_margin_marker_is_drawn_at_margin_and_loss(trained_user):
    margins = compute_scores(trained_user) * (2 * np.array(LABELS) - 1)
    for medium in MEDIA:
        image = trained_user.capture_view("margins", medium)
        for margin, label in zip(margins, LABELS, strict=True):
            marker_position = margin, np.log(1 + np.exp(-margin))
            # Overlapping markers of different classes can occlude each other.
            overlapping_labels = {
                LABELS[k] for k in np.flatnonzero(np.abs(margins - margin) < 0.15)
            }
            assert any(
                image.has_color(get_theme().class_colors[class_index], marker_position)
                for class_index in overlapping_labels
            ), (
                medium,
                label,
            )
        assert not any(
            image.has_color(color, (3.5, 0.03)) for color in get_theme().class_colors[:2]
        ), medium


def test_dense_margin_markers_lie_on_loss_curve(open_app):
    user = open_app(size=3000, optimizer="exact")
    user.run_until_idle()
    positions = [(margin, np.log(1 + np.exp(-margin))) for margin in np.linspace(-1, 3, 9)]
    for medium in MEDIA:
        image = user.capture_view("margins", medium)
        for color in get_theme().class_colors[:2]:
            assert image.get_fraction_with_color(color, positions, radius=8) == 1, medium


@pytest.mark.parametrize("selected_loss", ["hinge", "square"])
def test_margin_plot_draws_selected_loss_bold_and_others_faint(open_app, selected_loss):
    user = open_app("empty", loss=selected_loss)
    for medium in MEDIA:
        image = user.capture_view("margins", medium)
        for name, (loss, margins) in LOSS_FUNCTIONS.items():
            color = get_theme().get_loss_color(CLASSIC_LOSSES[name])
            positions = [(m, loss(m)) for m in margins]
            assert all(image.has_blended_color(color, position) for position in positions), (
                medium,
                name,
            )
            assert image.get_fraction_with_color(color, positions, 1) == (name == selected_loss), (
                medium,
                name,
            )


def test_classic_losses_figure_draws_all_six_curves(open_app):
    user = open_app("empty")
    for medium in FILE_FORMATS:
        image = user.capture_view("losses", medium)
        for name, (loss, margins) in LOSS_FUNCTIONS.items():
            color = get_theme().get_loss_color(CLASSIC_LOSSES[name])
            positions = [(m, loss(m)) for m in margins]
            assert image.get_fraction_with_color(color, positions, radius=4) == 1, (medium, name)


def test_training_plot_draws_mean_loss_and_error_rate_per_step(open_app):
    user = open_app(optimizer="gd", rate=0.02, steps=150)
    user.run_until_idle()
    signs = 2.0 * user.scene.data.labels - 1
    positions = []
    error_rates = []
    for state in [snapshot.state for snapshot in user.playback.run.snapshots[5:-10:10]]:
        margins = signs * (user.scene.points @ state.theta[:2] + state.theta[2])
        positions.append((state.step, np.log(1 + np.exp(-margins)).mean()))
        error_rates.append((state.step, np.mean(margins <= 0)))
    for medium in MEDIA:
        image = user.capture_view("training", medium)
        color = get_theme().get_loss_color(user.scene.loss)
        assert image.get_fraction_with_color(color, positions) == 1, medium
        assert (
            image.get_fraction_with_color(color, [(x, y + 0.2) for x, y in positions[3:]]) == 0
        ), medium
        error_positions = [(step, error_rate * image.top) for step, error_rate in error_rates]
        assert (
            np.mean(
                [
                    image.has_blended_color(get_theme().muted_text, position)
                    for position in error_positions
                ]
            )
            > 0.7
        ), medium


def test_loss_surface_is_most_saturated_at_minimum_and_shows_trajectory(open_app):
    user = open_app(optimizer="gd", rate=0.05, steps=60)
    user.open_tab("Landscape")
    minimizer = user.playback.run.reference_solution.theta[:2]
    trajectory = [snapshot.state.theta[:2] for snapshot in user.playback.run.snapshots[:12]]
    for medium in MEDIA:
        image = user.capture_view("landscape", medium)
        assert all(
            image.has_blended_color(get_theme().text, position) for position in trajectory
        ), medium
        assert image.has_color(get_theme().text, minimizer, radius=8), medium
        near_contrast, far_contrast = (
            np.abs(
                np.median(image.get_neighborhood(minimizer * factor, 5), axis=(0, 1))
                - to_rgb(get_theme().card)
            ).sum()
            for factor in (1.4, -0.7)
        )
        assert near_contrast > far_contrast + 60, medium


def test_probability_plot_draws_sigmoid_and_points_at_their_scores(trained_user):
    trained_user.open_tab("Probability")
    sigmoid = [(score, expit(score)) for score in (-6, -3, -1, 0, 1, 3, 6)]
    for medium in MEDIA:
        image = trained_user.capture_view("probability", medium)
        assert (
            image.get_fraction_with_color(
                get_theme().get_loss_color(trained_user.scene.loss), sigmoid
            )
            == 1
        ), medium
        for score, label in zip(compute_scores(trained_user), LABELS, strict=True):
            assert image.has_color(get_theme().class_colors[label], (score, label)), medium


def test_confusion_matrix_has_red_cells_only_with_misclassifications(open_app):
    for labels, has_errors in (([0, 0, 1, 1], False), ([0, 1, 0, 1], True)):
        user = open_app([(-3, 0), (-1, 0), (1, 0), (3, 0)], labels, l2=0.01)
        user.open_tab("Metrics")
        for medium in MEDIA:
            image = user.capture_view("metrics", medium)
            red, _, blue = image.pixels.transpose(2, 0, 1)
            blue_area = np.sum(blue - red > 25) / image.scale**2
            red_area = np.sum(red - blue > 25) / image.scale**2
            assert blue_area > 2000, medium
            assert (red_area > 2000) == has_errors, medium


def test_comparison_draws_boundary_and_table_row_per_loss(open_app):
    user = open_app("outlier", optimizer="exact")
    user.click_button("Compare losses")
    user.run_until_idle()
    for medium in MEDIA:
        canvas = user.capture_view("data", medium)
        table = user.capture_view("compare", medium)
        for frame in user.playback.compared_frames:
            color = get_theme().get_loss_color(frame.scene.loss)
            assert table.count(color) > 15, (medium, frame.scene.loss.name)
            if frame.has_boundary:
                assert (
                    canvas.get_fraction_with_color(color, sample_contour_points(0, frame.theta), 4)
                    > 0.2
                ), medium
        assert table.count(get_theme().accent) > 50, medium


def render_without_cache(plot):
    """Return the pixels of `plot` rendered with caching disabled, then restore the caches."""
    cache_modes = {item: item.cacheMode() for item in plot.scene().items()}
    for is_cached in (False, True):
        plot.has_static_chart = is_cached
        plot.plotItem.setOpacity(not is_cached)
        plot.resetCachedContent()
        for item, mode in cache_modes.items():
            item.setCacheMode(mode if is_cached else item.CacheMode.NoCache)
        if not is_cached:
            pixels = image_to_array(plot.grab().toImage())
    return pixels


def test_cached_axes_and_curves_match_uncached_rendering(trained_user):
    changes = (
        lambda: None,
        lambda: trained_user.press_keys("3"),
        lambda: trained_user.scroll_wheel(trained_user.canvas, QPoint(200, 200), dy=240),
        lambda: trained_user.scroll_wheel(
            trained_user.find_plot("margins"), QPoint(200, 100), dy=-240
        ),
        lambda: trained_user.click((3, 3)),
        lambda: trained_user.window.resize(1100, 800),
        lambda: trained_user.click_button("Clear"),
    )
    plots = [trained_user.find_plot(view) for view in ("data", "margins", "training")]
    for change_index, apply_change in enumerate(changes):
        for plot in plots:
            plot.grab()
        apply_change()
        trained_user.run_until_idle()
        for plot in plots:
            cached_pixels = image_to_array(plot.grab().toImage())
            area = plot.view_transform.pixel_rect.toRect()
            assert np.abs(cached_pixels - render_without_cache(plot)).max() < 40, (
                change_index,
                plot.objectName(),
            )
            for tick_label_pixels in (
                cached_pixels[area.bottom() + 8 :][:12],
                cached_pixels[area.top() :, : area.left() - 4],
            ):
                assert match_color(tick_label_pixels, get_theme().muted_text).sum() > 20, (
                    change_index,
                    plot.objectName(),
                )
