"""Classification metrics computed from the objective of a scene."""

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from lossexplorer.core.metrics.classification import compute_classification_metrics
from lossexplorer.experiment.run import Run


@pytest.mark.parametrize("class_count", [2, 5])
def test_metrics_match_scikit_learn_including_undefined_values(make_scene, class_count):
    generator = np.random.default_rng(0)
    points = generator.normal(size=(200, 2))
    labels = generator.integers(class_count, size=200)
    objective = Run(make_scene(points, labels, loss="cross-entropy")).objective
    coefficients = generator.normal(size=(class_count, 3))
    coefficients[0, 2] -= 100
    scores = coefficients[:, :2] @ points.T + coefficients[:, 2:]
    actual = compute_classification_metrics(objective, coefficients.ravel())
    expected = precision_recall_fscore_support(
        labels, scores.argmax(axis=0), average=None, zero_division=np.nan
    )
    assert (actual.confusion_matrix == confusion_matrix(labels, scores.argmax(axis=0))).all()
    assert np.array(actual[2:]) == pytest.approx(np.array(expected[:3]), nan_ok=True)
    assert np.isnan(actual.precision[0])


def test_tied_score_counts_as_misclassified(make_scene):
    assert compute_classification_metrics(Run(make_scene()).objective, np.zeros(3)).accuracy == 0
