"""The steps of standardization, z = (x − mean) / std, shared by the scaler and the solvers."""

import numpy as np

from lossexplorer.core.arrays import BATCH_SIZE, Array, make_batch_slices
from lossexplorer.core.features.lazy_features import FeatureMatrix


def compute_mean_and_std(
    features: FeatureMatrix,
    feature_count: int,
    *,
    with_mean: bool = True,
    batch_size: int = BATCH_SIZE,
) -> tuple[Array, Array]:
    """Return the mean and standard deviation of the first `feature_count` rows of `features`.

    `features` has shape (n_features, n_samples). Without `with_mean` the mean is 0, and the
    deviation is the root mean square. `batch_size` sets the summation order, and so the round-off.
    """
    sample_count = features.shape[1]
    mean = np.zeros(feature_count)
    if with_mean:
        for batch in make_batch_slices(sample_count, batch_size):
            mean += features[:feature_count, batch].sum(axis=1)
        mean /= sample_count
    sum_of_squares = np.zeros(feature_count)
    for batch in make_batch_slices(sample_count, batch_size):
        deviations = features[:feature_count, batch] - mean[:, None]
        sum_of_squares += np.vecdot(deviations, deviations)
    return mean, np.sqrt(sum_of_squares / sample_count)


def replace_constant_std(std: Array, tolerance: Array, replacement: Array | float) -> Array:
    """Return `std`, with `replacement` for constant features, where it is within `tolerance`."""
    return np.where(std > tolerance, std, replacement)


def make_inverse_transform(mean: Array, inverse_std: Array) -> Array:
    """Return the matrix that maps (w, b) on standardized features to (w, b) on the originals."""
    matrix = np.diag(np.append(inverse_std, 1.0))
    matrix[-1, :-1] = -mean * inverse_std
    return matrix
