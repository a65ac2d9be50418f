"""Optimal scores, probabilities and thresholds, against closed forms and scikit-learn."""

import json

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.multiclass import OneVsRestClassifier

import lossexplorer
from lossexplorer.cli import main
from tests.support.reference_models import make_logistic_regression

PROBABILITIES = np.array([0.001, 0.1, 0.3, 0.49, 0.51, 0.8, 0.999])


def generate_gaussian_clusters(size, class_count=2, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.integers(class_count, size=size)
    return rng.normal(size=(size, 2)) + np.array([(-1, 0), (1, 0), (0, 2)])[labels], labels


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["log", "brier", "(1 - sigmoid(m))^2"], logit(PROBABILITIES)),
        (["exponential", "e^-m + 3"], logit(PROBABILITIES) / 2),
        (["square", "squared-hinge", "modified-huber"], 2 * PROBABILITIES - 1),
        (["hinge", "max(0, 1 - m)"], np.sign(2 * PROBABILITIES - 1)),
        (["zero-one", "ramp", "sigmoid"], np.sign(2 * PROBABILITIES - 1) * np.inf),
        (["perceptron"], 0 * PROBABILITIES),
    ],
)
def test_best_score_matches_closed_form(names, expected):
    for name in names:
        np.testing.assert_allclose(
            lossexplorer.loss(name).best_score(PROBABILITIES), expected, atol=1e-5
        )


def test_loss_methods_preserve_shape_and_reject_invalid_input():
    log_loss = lossexplorer.loss("Log")
    assert log_loss.value(0) == np.log(2)
    assert log_loss.slope(0) == -0.5
    assert log_loss.best_score(0.5) == 0
    assert type(log_loss.value(0)) is float
    assert log_loss.best_score([[0], [1]]).tolist() == [[-np.inf], [np.inf]]
    assert lossexplorer.loss("exponential").best_score(1) == np.inf
    assert lossexplorer.loss("hinge").slope([0, 1, 2]).tolist() == [-1, -1, 0]
    assert lossexplorer.loss("focal", gamma=0).value(1.5) == pytest.approx(log_loss.value(1.5))
    for invalid_call in (
        lambda: log_loss.best_score(1.5),
        lambda: log_loss.value("x"),
        lambda: lossexplorer.loss(3),
    ):
        with pytest.raises(lossexplorer.InputError):
            invalid_call()


@pytest.mark.parametrize(("loss", "class_count"), [("log", 2), ("softmax", 3), ("log", 3)])
def test_probabilities_match_sklearn(loss, class_count):
    points, labels = generate_gaussian_clusters(300, class_count)
    reference = make_logistic_regression(tol=1e-10)
    reference = (OneVsRestClassifier(reference) if loss == "log" else reference).fit(points, labels)
    actual = lossexplorer.fit(points, labels, loss=loss).predict_proba(points)
    np.testing.assert_allclose(actual, reference.predict_proba(points), atol=1e-5)


@pytest.mark.parametrize("loss", ["log", "exponential", "brier"])
def test_probabilities_converge_to_true_posterior(loss):
    points, labels = generate_gaussian_clusters(50_000)
    probabilities = lossexplorer.fit(points, labels, loss=loss).predict_proba(points)[:, 1]
    assert np.abs(probabilities - expit(2 * points[:, 0])).max() < 0.03


@pytest.mark.parametrize(
    ("loss", "class_count"), [("label-smoothing", 2), ("label-smoothing", 3), ("brier", 3)]
)
def test_saturated_model_recovers_class_frequencies(loss, class_count):
    counts = np.array([[7, 2, 1], [1, 4, 5], [3, 3, 4]])[:, :class_count]
    points = np.array([(0, 0), (1, 0), (0, 1)])
    point_indices, labels = np.divmod(
        np.repeat(np.arange(counts.size), counts.ravel()), class_count
    )
    probabilities = lossexplorer.fit(
        points[point_indices], labels, loss=loss, smoothing=0.3
    ).predict_proba(points)
    np.testing.assert_allclose(probabilities, counts / counts.sum(axis=1, keepdims=True), atol=1e-4)


def test_predict_proba_rejects_loss_without_inverse_link():
    with pytest.raises(lossexplorer.InputError, match="learns only which class is more probable"):
        lossexplorer.fit("overlap", loss="hinge").predict_proba([(0, 0)])


@pytest.mark.parametrize("loss", ["log", "softmax"])
def test_threshold_changes_predictions_but_not_weights(loss, tmp_path):
    points, labels = generate_gaussian_clusters(200)
    default_fit, thresholded_fit = (
        lossexplorer.fit(points, labels, loss=loss, threshold=threshold) for threshold in (None, -2)
    )
    scores = (
        default_fit.scores(points) @ [-1, 1] if loss == "softmax" else default_fit.scores(points)
    )
    assert thresholded_fit.weights == default_fit.weights
    assert (thresholded_fit.predict(points) == (scores > -2)).all()
    assert (
        thresholded_fit.errors
        == (thresholded_fit.predict(points) != labels).sum()
        > default_fit.errors
    )
    assert thresholded_fit.auc == pytest.approx(metrics.roc_auc_score(labels, scores))
    thresholded_fit.save(tmp_path / "fit.lossx")
    assert json.loads((tmp_path / "fit.lossx").read_text("utf-8"))["view"]["threshold"] == -2


def test_cli_accepts_threshold_and_reports_auc(capsys):
    main(["fit", "imbalanced", "--threshold", "-2.3", "--test-share", "0.5", "--json"])
    record = json.loads(capsys.readouterr().out)
    assert record == lossexplorer.fit("imbalanced", threshold=-2.3, test_share=0.5).record
    assert record["threshold"] == -2.3
    assert 0.5 < record["test_auc"] != record["auc"]
    for invalid_arguments in (["three", "--threshold", "1"], ["overlap", "--threshold", "nan"]):
        assert main(["fit", *invalid_arguments]) == 2


def test_multiclass_auc_is_mean_over_class_margins():
    points, labels = generate_gaussian_clusters(300, 3)
    fit = lossexplorer.fit(points, labels, loss="softmax")
    scores = fit.scores(points)
    class_margins = [scores[:, k] - np.delete(scores, k, axis=1).max(axis=1) for k in range(3)]
    class_aucs = [metrics.roc_auc_score(labels == k, class_margins[k]) for k in range(3)]
    assert fit.auc == pytest.approx(np.mean(class_aucs))
