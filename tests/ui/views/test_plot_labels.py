"""Square ROC plots, the names of weights, and the names of scores and outcomes."""

from itertools import pairwise

import pytest

from lossexplorer.cli import main
from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.ui.widgets.theme import get_theme
from tests.support.pixels import image_to_array, match_blended_color, to_rgb


@pytest.mark.parametrize("size", [(1024, 768), (1600, 700), (1100, 1200)])
def test_roc_and_precision_recall_plots_are_square(open_app, size):
    user = open_app(options=ViewOptions(active_tab="roc"))
    user.window.resize(*size)
    user.run_until_idle()
    user.window.grab()
    for name in ("roc", "precisionRecall"):
        rect = user.find_plot(name).view_transform.pixel_rect
        assert rect.width() == pytest.approx(rect.height(), abs=1)


@pytest.mark.parametrize(
    ("features", "expected_names"),
    [
        ("linear", {"x₁", "x₂"}),
        ("quadratic", {"x₁", "x₂", "x₁²", "x₁x₂", "x₂²"}),
    ],
)
def test_weight_curves_have_disjoint_labels(open_app, features, expected_names):
    user = open_app(options=ViewOptions(active_tab="penalty"), features=features)
    user.run_until_idle()
    plot = user.find_plot("penaltyWeights")
    pixels = image_to_array(plot.grab().toImage())
    labels = plot.compute_weight_labels()
    assert {text for text, _, _ in labels} == expected_names
    rects = [plot.transform().mapRect(rect) for _, rect, _ in labels]
    assert all(upper.bottom() <= lower.top() + 0.1 for upper, lower in pairwise(rects))
    for rect in (rect.toRect() for rect in rects):
        label_pixels = pixels[rect.top() : rect.bottom(), rect.left() : rect.right(), :3]
        assert match_blended_color(label_pixels, get_theme().text, to_rgb(get_theme().card)).any()


def test_only_largest_rbf_weights_are_labeled(open_app):
    user = open_app(options=ViewOptions(active_tab="penalty"), features="rbf")
    user.run_until_idle()
    path = user.find_plot("penalty").regularization_path.result
    magnitudes = dict(zip(path.weight_names, abs(path.weights[0]), strict=True))
    labels = user.find_plot("penaltyWeights").compute_weight_labels()
    assert {text for text, _, _ in labels} == set(sorted(magnitudes, key=magnitudes.get)[-5:])


@pytest.mark.parametrize(
    ("view", "loss", "expected_text"),
    [
        ("probability", "log", "logit s"),
        ("probability", "square", "score s"),
        ("metrics", "log", ">FP<"),
        ("roc", "log", "false positive rate"),
    ],
)
def test_export_uses_standard_terms(qapp, tmp_path, view, loss, expected_text):
    path = tmp_path / "figure.svg"
    main(["render", "overlap", "--loss", loss, "--view", view, "-o", str(path)])
    assert expected_text in path.read_text(encoding="utf-8")
