"""Preconditioning: changes of basis that preserve the problem and improve solver accuracy."""

import numpy as np

from lossexplorer.core.arrays import Array
from lossexplorer.core.features.lazy_features import FeatureMatrix, LazyFeatures
from lossexplorer.core.standardization import (
    compute_mean_and_std,
    make_inverse_transform,
    replace_constant_std,
)

MACHINE_EPSILON = float(np.finfo(float).eps)

# Features are standardized if std, 1 / std or |mean| / std reaches this ratio. A large matrix is
# slow to copy, so its limit is higher.
_MAX_SCALE_RATIO = 5
_MAX_SCALE_RATIO_LARGE_MATRIX = 50
_LARGE_MATRIX_ENTRIES = 5e6
# A feature whose std is within either tolerance varies only by round-off.
_CONSTANT_RELATIVE_TOLERANCE = 1e-14
_CONSTANT_ABSOLUTE_TOLERANCE = 1e-100
_ZERO_COLUMN_TOLERANCE = 1e-150


def standardize_features(
    features: FeatureMatrix, feature_subsample: Array
) -> tuple[FeatureMatrix, Array] | None:
    """Return standardized features, and the matrix that maps their coefficients back to θ.

    Both arguments have shape (n_features + 1, n_samples), with the bias row last. Return None if
    `feature_subsample` is already well scaled.
    """
    has_bias = bool(feature_subsample[-1, 0])
    feature_count = len(features) - 1
    mean, std = compute_mean_and_std(feature_subsample, feature_count, with_mean=has_bias)
    is_large = len(features) * features.shape[1] >= _LARGE_MATRIX_ENTRIES
    max_ratio = _MAX_SCALE_RATIO_LARGE_MATRIX if is_large else _MAX_SCALE_RATIO
    if all(
        1 / max_ratio < scale < max_ratio and abs(center) < max_ratio * scale
        for center, scale in zip(mean.tolist(), std.tolist(), strict=True)
    ):
        return None
    mean, std = compute_mean_and_std(features, feature_count, with_mean=has_bias)
    tolerance = np.maximum(
        _CONSTANT_RELATIVE_TOLERANCE * np.abs(mean), _CONSTANT_ABSOLUTE_TOLERANCE
    )
    # A constant feature is scaled to 0, so that its weight stays 0.
    inverse_std = 1 / replace_constant_std(std, tolerance, np.inf)
    inverse_transform = make_inverse_transform(mean, inverse_std)

    def standardize_in_place(columns: Array) -> Array:
        columns[:-1] -= mean[:, None]
        columns[:-1] *= inverse_std[:, None]
        return columns

    if isinstance(features, LazyFeatures):
        transform = features.transform
        standardized = LazyFeatures(
            lambda points: standardize_in_place(transform(points)), features.points, len(features)
        )
        return standardized, inverse_transform
    return standardize_in_place(features.copy()), inverse_transform


def compute_r_factor(matrix: Array) -> Array:
    """Return the R of the QR factorization, for which Rᵀ·R = matrixᵀ·matrix."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def compute_principal_axes(matrix: Array, tolerance: float) -> tuple[Array, Array, Array]:
    """Return a whitening basis of `matrix`, its relative singular values, and a null-space basis.

    Basis vectors are columns, and `matrix @ basis` has orthonormal columns. A direction is null if
    its relative singular value is at most `tolerance`. Columns are equilibrated before the SVD, so
    their scale does not affect the rank.
    """
    column_count = matrix.shape[1]
    r_factor = compute_r_factor(np.vstack([matrix, np.zeros((column_count, column_count))]))
    scales = np.abs(r_factor).max(axis=0, initial=0)
    identity = np.eye(len(r_factor))
    is_nonzero = scales > _ZERO_COLUMN_TOLERANCE
    _, singular_values, axes = np.linalg.svd(r_factor[:, is_nonzero] / scales[is_nonzero])
    axes = identity[:, is_nonzero] / scales[is_nonzero] @ axes.T
    relative_values = singular_values / singular_values.max(initial=0)
    is_significant = relative_values > tolerance
    null_basis = np.hstack([axes[:, ~is_significant], identity[:, ~is_nonzero]])
    basis = axes[:, is_significant] / singular_values[is_significant]
    return basis, relative_values[is_significant], null_basis
