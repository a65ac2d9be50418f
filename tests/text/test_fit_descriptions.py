"""Text that describes a fit or a dataset, checked against independent calculations."""

from copy import replace
from itertools import combinations

import numpy as np
import pytest
from PySide6.QtGui import QTextLayout
from scipy.optimize import linprog

from lossexplorer import Fit
from lossexplorer.core.datasets.generators import DATASET_GENERATORS, MIN_SAMPLE_COUNT
from lossexplorer.core.losses import LOSSES
from lossexplorer.experiment.analysis.likelihood import compute_likelihood
from lossexplorer.experiment.analysis.resampling import ResamplingRequest, fit_resamples
from lossexplorer.experiment.run import Run
from lossexplorer.experiment.scene import DatasetSpec
from lossexplorer.text.fit_report import format_fit_report
from lossexplorer.text.likelihood import format_likelihood_product, get_no_probability_reason
from lossexplorer.text.readouts import describe_model, describe_point
from lossexplorer.text.resampling import describe_resampling
from lossexplorer.text.true_error import get_no_distribution_reason

SQUARE_POINTS = [[-1, -1], [-1, 1], [1, -1], [1, 1]]


def build_frame(scene, theta):
    return Run(replace(scene, initial_theta=np.array(theta))).latest_frame


def test_empty_class_is_omitted_from_fit_classes(make_scene):
    fit = Fit(make_scene(SQUARE_POINTS, [0, 1, 3, 3], l2=0.1, optimizer="exact"))
    assert len(fit.classes) == len(fit.weights) == 3
    scores = np.array(SQUARE_POINTS) @ np.transpose(fit.weights) + fit.bias
    assert (
        np.take(fit.classes, scores.argmax(axis=1)).tolist() == fit.predict(SQUARE_POINTS).tolist()
    )


def test_equation_hides_roundoff_but_keeps_significant_small_weight(make_scene):
    roundoff_frame = build_frame(make_scene(SQUARE_POINTS, [0, 0, 1, 1]), [1, 5.9e-17, -2e-16])
    assert describe_model(roundoff_frame, ["a", "b"]) == "s = 1.00 a + 0 b + 0"
    assert "e−1" not in format_fit_report(roundoff_frame, None)
    large_scale_frame = build_frame(
        make_scene(np.multiply(SQUARE_POINTS, (1, 1e11)), [0, 0, 1, 1]), [1, 2e-11, 0]
    )
    assert "2e−11 b" in describe_model(large_scale_frame, ["a", "b"])


@pytest.mark.parametrize(
    ("name", "features", "expected"),
    [
        ("overlap", "linear", "s = 1.00 a + 2.00 b"),
        ("overlap", "cubic", "s = w·φ(x), from 9 cubic features"),
        ("overlap", "network", "s = w·φ(x), from 8 learned features"),
        ("three", "linear", "For each class, s = w·x. The highest wins"),
    ],
)
def test_equation_omits_disabled_bias(make_scene, name, features, expected):
    scene = make_scene(name, features=features, bias=False, steps=0)
    frame = (
        build_frame(scene, [1.0, 2.0, 0.0])
        if scene.model.has_linear_boundary
        else Run(scene).latest_frame
    )
    assert describe_model(frame, ["a", "b"]) == expected
    assert "+ 0\n" not in format_fit_report(frame, None)


def test_equation_counts_only_active_stumps(make_scene):
    frame = Run(make_scene(loss="exponential", features="stumps", steps=1)).run_to_completion()
    assert describe_model(frame, ["a", "b"]) == "s = w·φ(x) + b, from 1 stump"


def test_point_readout_matches_expected_values(make_scene):
    scene = make_scene(SQUARE_POINTS, [0, 1, 1, 1], loss="square", class_weight="balanced")
    actual = describe_point(build_frame(scene, [3.0, 4.0, 9.0]), 0, 0)
    assert actual == "y = −1   s = 2   m = −2   distance −0.4   loss 9   gradient 12"
    scene = make_scene(SQUARE_POINTS, [0, 1, 2, 2], loss="hinge")
    actual = describe_point(build_frame(scene, [0, 0, 3.0, 0, 0, 0.5, 0, 0, 1]), 0, 1)
    assert actual == "multiclass margin 2   m = −0.5   loss 1.5   gradient 1"


def test_fit_report_matches_expected_values(make_scene):
    scene = make_scene(SQUARE_POINTS, [0, 1, 0, 1], loss="perceptron", l2=1.0)
    actual = format_fit_report(build_frame(scene, [2.0, 1.0, 0.0]), None, threshold=2).splitlines()
    assert actual[0] == "Points     4"
    assert actual[2] == "Loss       perceptron (regularization does not apply)"
    assert actual[4] == "Objective  0.5"  # the scores are −3, −1, 1 and 3
    assert actual[-1] == "At the threshold 2, of 4 points: 1 false negative, 0 false positives."


def test_resampling_disagreement_is_averaged_over_all_pairs(make_scene):
    scene = make_scene()
    resamples = fit_resamples(ResamplingRequest.from_scene(scene))
    predictions = [
        scene.points @ frame.theta[:2] + frame.theta[2] > 0 for frame in resamples.final_frames
    ]
    disagreement = np.mean([first != second for first, second in combinations(predictions, 2)])
    expected = (
        f"{len(predictions)} fresh samples: two fits disagree on {disagreement:.1%} of points"
    )
    assert describe_resampling([resamples]) == expected


def test_only_unedited_generated_dataset_has_distribution(make_scene):
    scene = make_scene()
    edited = scene.with_fields(data=scene.data.with_point_moved(0, np.zeros(2)), is_edited=True)
    assert get_no_distribution_reason(scene) == ""
    assert edited.distribution is None
    assert get_no_distribution_reason(edited).startswith("Edited points")
    assert get_no_distribution_reason(make_scene(SQUARE_POINTS, [0, 0, 1, 1])).startswith(
        "Only a generated set"
    )


@pytest.mark.parametrize("name", ["hinge", "perceptron", "zero-one", "ramp"])
def test_loss_without_probability_has_same_minimizer_for_two_probabilities(name):
    scores = np.linspace(-3, 3, 61)
    compute_loss = LOSSES[name].compute_value
    risks = [
        (p * compute_loss(scores) + (1 - p) * compute_loss(-scores)).round(12) for p in (0.6, 0.9)
    ]
    assert risks[0].argmin() == risks[1].argmin()
    assert "cannot be read as probabilities" in get_no_probability_reason(LOSSES[name])


def test_likelihood_uses_inverse_link_of_loss(make_scene):
    scene = make_scene(SQUARE_POINTS, [0, 0, 1, 1], loss="square")
    likelihood = compute_likelihood(build_frame(scene, [0.5, 0, 0]), 0)
    assert "= 0.316," in format_likelihood_product(likelihood)  # 0.75⁴
    zero_likelihood = compute_likelihood(build_frame(scene, [-2.0, 0, 0]), 0)
    assert format_likelihood_product(zero_likelihood).endswith("= 0,  −ln of it = ∞")


@pytest.mark.parametrize(
    ("name", "is_separable"),
    [("overlap", False), ("separable", True), ("outlier", False), ("far", True)],
)
def test_dataset_separability_matches_description(name, is_separable):
    for seed, size in enumerate((MIN_SAMPLE_COUNT, MIN_SAMPLE_COUNT + 1, 11, 200)):
        for noise in (0, DATASET_GENERATORS[name].default_noise, 1):
            data = DatasetSpec(name, size, noise, seed).generate_data()
            rows = np.column_stack([data.points, np.ones(size)]) * (1 - 2.0 * data.labels[:, None])
            result = linprog(np.zeros(3), rows, -np.ones(size), bounds=(None, None))
            assert result.success == is_separable, (size, noise)


@pytest.mark.parametrize(("loss", "expected_index"), [("square", 0), ("(1 + m)^2", 3)])
def test_least_likely_index_identifies_lowest_label_probability(make_scene, loss, expected_index):
    scene = make_scene([[1, 0], [0, 0], [0, 1], [2, 0]], [0, 0, 1, 1], loss=loss)
    assert (
        compute_likelihood(build_frame(scene, [0.3, 0, 0]), 0).least_likely_index == expected_index
    )


@pytest.mark.parametrize("names", [["الطول", "الوزن"], ["גובה", "משקל"]])
def test_right_to_left_names_preserve_equation_order(make_scene, qapp, names):
    text = describe_model(
        build_frame(make_scene(SQUARE_POINTS, [0, 0, 1, 1]), [1.0, -2.0, 3.0]), names
    )
    layout = QTextLayout(text)
    layout.beginLayout()
    line = layout.createLine()
    layout.endLayout()
    parts = "1.00", names[0], "2.00", names[1], "3.00"
    x_positions = [line.cursorToX(text.index(part) + 1)[0] for part in parts]
    assert x_positions == sorted(x_positions)
