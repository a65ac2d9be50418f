"""Three computations of a misclassified point's log loss. Only one is numerically stable."""

from typing import NamedTuple

import numpy as np

from lossexplorer.core.arrays import Array
from lossexplorer.core.losses import LOSSES

MAX_CLAMPED_LOSS = 100.0  # PyTorch's BCELoss clamps each logarithm at −100


class LogLossVariants(NamedTuple):
    from_probability: Array  # infinite once the float32 probability rounds to 1
    clamped: Array
    from_score: Array


def evaluate_log_loss_variants(scores: Array) -> LogLossVariants:
    """Return the log loss of a point with target t = 0 at each of `scores`."""
    with np.errstate(divide="ignore"):
        probabilities = 1 / (1 + np.exp(-scores.astype(np.float32)))  # float32 throughout
        from_probability = -np.log(1 - probabilities).astype(float)
    clamped = np.minimum(from_probability, MAX_CLAMPED_LOSS)
    return LogLossVariants(from_probability, clamped, LOSSES["log"].compute_value(-scores))
