"""A classifier's error rate on the distribution of a generated data set."""

from typing import NamedTuple

import numpy as np

from lossexplorer.experiment.frame import Frame
from lossexplorer.experiment.predictions import predict_labels


class TrueErrorRates(NamedTuple):
    classifier_error: float
    bayes_error: float


def compute_true_error_rates(
    frame: Frame, threshold: float = 0.0, positive_class_index: int = 1
) -> TrueErrorRates:
    """Return the error rates by quadrature, or NaN if the distribution is unknown.

    Class `positive_class_index` is predicted where its score leads by more than `threshold`.
    """
    if (distribution := frame.scene.distribution) is None:
        return TrueErrorRates(np.nan, np.nan)
    labels = predict_labels(frame, distribution.quadrature_nodes.T, threshold, positive_class_index)
    return TrueErrorRates(distribution.compute_error_rate(labels), distribution.bayes_error)
