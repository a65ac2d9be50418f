"""The conditional risk, calibration, ROC and gradient magnitude views, and the loss guide."""

import numpy as np
import pytest
from PySide6.QtCore import QRect, QUrl
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QTextBrowser
from scipy.special import expit, logit
from sklearn import metrics

import lossexplorer
from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.ui.export.formats import encode_figure
from lossexplorer.ui.plotting.plot import ThemedPlot
from lossexplorer.ui.widgets.theme import get_theme
from tests.support.pixels import PAGE_SCALE, ViewImage, image_to_array, match_color, rasterize_file

MEDIA = ("screen", "png", "svg", "pdf")


def capture_panel_plot(user, view, plot_name, medium):
    """Return the image of plot `plot_name` in panel `view`, rendered to `medium`."""
    if medium == "screen":
        return user.capture_view(plot_name)
    with user.create_figure(view) as figure:
        plot = figure.findChild(ThemedPlot, plot_name)
        pixels = rasterize_file(encode_figure(figure, f".{medium}"), medium)
        rect = QRect(
            plot.mapTo(figure, plot.rect().topLeft()) * PAGE_SCALE, plot.size() * PAGE_SCALE
        )
        transform = plot.view_transform
        pixels = pixels[rect.top() : rect.bottom(), rect.left() : rect.right()]
    return ViewImage(pixels, lambda x, y: transform.map_to_pixel(x, y) * PAGE_SCALE, PAGE_SCALE)


def open_primary_tab(open_app, tab, *arguments, **settings):
    user = open_app(
        *arguments, options=ViewOptions(active_tab=tab, primary_card="tabs"), **settings
    )
    user.run_until_idle()
    return user


def compute_scores_and_labels(user):
    scores = user.frame.theta @ np.vstack([user.frame.points, np.ones(len(user.scene.data))])
    return scores, user.scene.data.labels == 1


def test_dragging_probability_moves_risk_minimizer_along_log_odds(open_app):
    user = open_primary_tab(open_app, "best-score")
    path = [user.map_to_pixel("bestByShare", p, 0) for p in (0.8, 0.5, 0.25)]
    user.drag(*path, widget=user.find_plot("bestByShare"))
    assert user.workspace.options.positive_probability == 0.25
    assert (
        "best score is −1.1. The log loss learns the log-odds"
        in user.find_plot("bestScore").format_headline()
    )
    color = get_theme().get_loss_color(user.scene.loss)
    risk_points = [
        (s, -0.25 * np.log(expit(s)) - 0.75 * np.log(expit(-s))) for s in (-4, -2.5, 0.5, 1.2)
    ]
    for medium in MEDIA:
        assert (
            capture_panel_plot(user, "best-score", "branches", medium).get_fraction_with_color(
                color, risk_points
            )
            == 1
        )
        curve = [(p, logit(p)) for p in (0.05, 0.12, 0.7, 0.9)]
        assert (
            capture_panel_plot(user, "best-score", "bestByShare", medium).get_fraction_with_color(
                color, curve
            )
            == 1
        )


def test_class_weights_shift_optimal_score(open_app):
    user = open_primary_tab(open_app, "best-score", loss="e^-m", class_weight=(1.0, 4.0))
    assert user.find_plot("bestScore").optimal_score == pytest.approx(
        np.log(4 * 0.8 / 0.2) / 2, abs=1e-5
    )


def test_calibration_offers_log_loss_then_matches_predict_proba(open_app):
    user = open_primary_tab(open_app, "calibration", loss="hinge")
    assert (
        "learns only which class is more probable"
        in user.find_plot("calibration").unavailable_reason.message
    )
    assert not user.find_plot("reliability").isVisible()
    user.click_button("Use the log loss")
    user.workspace.document.apply_edit("test", user.scene.with_test_split(generate_new=True))
    user.run_until_idle()
    test_data = user.scene.test_data
    calibration = user.find_plot("calibration").statistics.result[2]
    probabilities = lossexplorer.fit("overlap").predict_proba(test_data.points)[:, 1]
    assert calibration.brier_score == pytest.approx(
        metrics.brier_score_loss(test_data.labels, probabilities), abs=1e-6
    )
    assert "200 test points" in user.find_plot("calibration").format_headline()
    bin_positions = [
        (probabilities[bin_mask].mean(), test_data.labels[bin_mask].mean())
        for bin_mask in (probabilities < 0.1, probabilities > 0.9)
    ]
    for medium in MEDIA:
        image = capture_panel_plot(user, "calibration", "reliability", medium)
        assert (
            image.get_fraction_with_color(
                get_theme().get_loss_color(user.scene.loss), bin_positions, 0
            )
            == 1
        )
    # In a narrow plot, the bin counts use two rows to avoid overlap.
    for width, expected_row_count in ((700, 1), (220, 2)):
        plot = user.find_plot("reliability")
        plot.setFixedWidth(width)
        header_pixels = user.capture_view("reliability").pixels[
            : int(22 * plot.magnification), 100:
        ]
        text_row_mask = (header_pixels.max(axis=2) < 150).any(axis=1)
        assert (
            np.count_nonzero(np.diff(text_row_mask.astype(int), prepend=0) == 1)
            == expected_row_count
        )


@pytest.mark.parametrize("tab", ["probability", "calibration", "roc"])
def test_view_without_points_offers_builtin_dataset(open_app, tab):
    user = open_primary_tab(open_app, tab, "empty")
    user.click_button("Use a built-in data set")
    assert user.scene.is_trainable
    assert not any(
        getattr(plot, "unavailable_reason", None)
        for plot in user.get_card("tabs").findChildren(ThemedPlot)
    )


def test_roc_drag_updates_threshold_line_and_confusion_matrix(open_app):
    user = open_primary_tab(open_app, "roc", "imbalanced")
    theta = user.frame.theta
    (scores, positive_mask) = compute_scores_and_labels(user)
    user.drag(*(user.map_to_pixel("roc", x, 1) for x in (0, 0.4)), widget=user.find_plot("roc"))
    threshold = user.workspace.options.threshold
    expected_matrix = metrics.confusion_matrix(positive_mask, scores > threshold)
    assert expected_matrix[0, 1] / expected_matrix[0].sum() == pytest.approx(0.4, abs=0.02)
    assert (user.frame.theta == theta).all()
    operating_point = (
        expected_matrix[0, 1] / expected_matrix[0].sum(),
        expected_matrix[1, 1] / expected_matrix[1].sum(),
    )
    for medium in MEDIA:
        image = capture_panel_plot(user, "roc", "roc", medium)
        assert image.has_color(get_theme().accent, operating_point, 7)
        assert image.has_color(get_theme().get_loss_color(user.scene.loss), (0.8, 1))
    threshold_positions = [
        ((threshold - theta[2] - theta[1] * y) / theta[0], y) for y in (-3, -2.5, 2.5)
    ]
    assert (
        user.capture_view("data").get_fraction_with_color(get_theme().accent, threshold_positions)
        >= 2 / 3
    )
    user.open_tab("Metrics")
    assert (user.metrics.confusion_matrix == expected_matrix).all()


def test_miss_cost_selects_min_cost_threshold(open_app):
    user = open_primary_tab(open_app, "roc", "imbalanced")
    scores, positive_mask = compute_scores_and_labels(user)
    user.select_menu_item("false negative cost", "If a false negative costs 10 false positives")
    costs = [
        10 * (positive_mask & (scores <= threshold)).sum()
        + (~positive_mask & (scores > threshold)).sum()
        for threshold in (user.workspace.options.threshold, *scores)
    ]
    assert costs[0] == min(costs)
    assert f"costs {costs[0]} (the minimum)" in user.find_plot("threshold").format_headline()
    assert "The Bayes threshold is −2.3." in user.find_plot("threshold").format_headline()
    user.click_button("threshold", "data")
    assert user.workspace.options.threshold == 0


def test_multiclass_threshold_offsets_selected_class_score(open_app):
    options = ViewOptions(active_tab="metrics", selected_class=2, threshold=3.0)
    user = open_app("five", loss="softmax", options=options)
    user.run_until_idle()
    scores = user.frame.class_scores - 3.0 * (np.arange(5) == 2)[:, None]
    expected_matrix = metrics.confusion_matrix(user.scene.data.labels, scores.argmax(axis=0))
    assert (user.metrics.confusion_matrix == expected_matrix).all()
    user.open_tab("Threshold")
    counts = user.find_plot("threshold").statistics.result.roc_analysis.compute_confusion_counts(
        3.0
    )
    assert counts.true_positives == expected_matrix[2, 2]
    assert counts.true_positives + counts.false_positives == expected_matrix[:, 2].sum()
    assert user.capture_view("data").count(get_theme().accent) > 200


def test_margin_plot_draws_gradient_magnitude_curve(open_app):
    user = open_app(loss="square", options=ViewOptions(plotted_losses=()))
    user.select_menu_item("curves", "Gradient magnitude curve")
    user.run_until_idle()
    image = user.capture_view("margins")
    color = get_theme().get_loss_color(user.scene.loss)
    assert (
        image.get_fraction_with_color(color, [(m, 2 * abs(1 - m)) for m in (-0.9, 2.6, 2.9)]) == 1
    )
    assert not image.has_color(color, (2.6, 1.6**2))
    mean = np.mean(2 * np.abs(1 - user.frame.evaluation.margins))
    assert user.loss_totals[0] == f"mean {mean:.3g}"


def test_loss_guide_link_opens_scene_and_undo_restores_data(user):
    user.click((0.1, 3))
    edited_data = user.scene.data
    (guide_action,) = [
        action for action in user.window.actions() if action.text() == "Which loss should I use?"
    ]
    guide_action.trigger()
    page = user.window.findChild(QTextBrowser)
    assert 'href="exponential/2"' in page.toHtml()
    page.anchorClicked.emit(QUrl("exponential/2"))
    assert user.scene.loss.name == "exponential"
    assert user.scene.dataset_spec.name == "outlier"
    assert user.workspace.options.shows_gradient_curve
    user.workspace.document.undo()
    assert user.scene.data is edited_data


def test_copying_slow_figure_does_not_block_window(open_app, qtbot):
    user = open_app(options=ViewOptions(active_tab="penalty"))
    clipboard = QGuiApplication.clipboard()
    clipboard.clear()
    user.press_keys("Ctrl+C")
    assert clipboard.image().isNull()
    qtbot.waitUntil(lambda: not clipboard.image().isNull())
    color = get_theme().get_loss_color(user.scene.loss)
    pixels = image_to_array(clipboard.image())
    assert match_color(pixels[len(pixels) // 2 :, pixels.shape[1] * 2 // 3 :], color).sum() > 200
    user.press_keys("Ctrl+C")  # Closing the window must cancel this pending export.


def test_comparison_rows_are_sorted_by_test_error_count(open_app, make_scene):
    scene = make_scene("far", optimizer="exact").with_test_split(generate_new=True)
    user = open_app(
        scene=scene, options=ViewOptions(active_tab="compare", compared_losses=("square", "hinge"))
    )
    user.run_until_idle()
    names = [loss.name for loss in user.find_plot("compare").row_losses]
    test_data = scene.test_data
    fits = [lossexplorer.fit("far", loss=name, optimizer="exact") for name in names]
    error_counts = [
        int(((model.scores(test_data.points) > 0) != test_data.labels).sum()) for model in fits
    ]
    assert error_counts == sorted(user.comparison.test_error_counts)
    assert error_counts[0] < error_counts[-1]
