"""The affine transform between a table's original units and training units."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lossexplorer.core.arrays import Array, select_stratified_indices
from lossexplorer.core.errors import InputError
from lossexplorer.core.standardization import compute_mean_and_std, replace_constant_std

_MAX_SUBSAMPLE_SIZE = 2000
_ROUNDOFF_TOLERANCE = 1e-15  # a smaller relative difference is round-off
_MAX_MAGNITUDE = 1e100
_MIN_SCALE = 1e-200


@dataclass(frozen=True)
class StandardScaler:
    """The transform from x to the training coordinate (x − shift) / scale."""

    shift: tuple[float, float] = (0.0, 0.0)
    scale: tuple[float, float] = (1.0, 1.0)
    # The extent of the data in training units, which feature maps such as `rbf` cover.
    center: tuple[float, float] = (0.0, 0.0)
    half_extent: tuple[float, float] = (3.0, 3.0)

    def __post_init__(self) -> None:
        locations = (*self.shift, *self.center)
        scales = (*self.scale, *self.half_extent)
        if not (
            max(map(abs, locations)) <= _MAX_MAGNITUDE
            and _MIN_SCALE <= min(scales) <= max(scales) <= _MAX_MAGNITUDE
        ):
            raise InputError(
                f"The units are out of range: offsets must be at most {_MAX_MAGNITUDE:g} in "
                f"magnitude, and scales from {_MIN_SCALE:g} to {_MAX_MAGNITUDE:g}."
            )

    @classmethod
    def from_points(cls, points: Array, *, standardize: bool, with_mean: bool) -> StandardScaler:
        """Fit a scaler to `points`, of shape (n_samples, 2).

        Without `standardize` the transform is the identity, and only the extent is measured.
        """
        if not len(points):
            return cls()
        if not standardize and len(points) > _MAX_SUBSAMPLE_SIZE:  # an estimate suffices
            points = points[select_stratified_indices(len(points), _MAX_SUBSAMPLE_SIZE)]
        # Subtracting the first sample makes a constant column's standard deviation exactly 0.
        offsets = np.subtract(points.T, points[0, :, None], order="C")
        mean_offset, std = compute_mean_and_std(offsets, 2, batch_size=len(points))
        mean = points[0] + mean_offset
        std = replace_constant_std(std, _ROUNDOFF_TOLERANCE * np.abs(mean), 1.0)
        x_mean, y_mean = mean.tolist()
        x_std, y_std = std.tolist()
        if not standardize:
            return cls(center=(x_mean, y_mean), half_extent=(2 * x_std, 2 * y_std))
        if with_mean:
            return cls((x_mean, y_mean), (x_std, y_std), half_extent=(2.0, 2.0))
        center = (x_mean / x_std, y_mean / y_std)
        return cls(scale=(x_std, y_std), center=center, half_extent=(2.0, 2.0))

    @cached_property
    def roundoff_error(self) -> Array:
        """The error in each training coordinate from round-off in the original units."""
        error: Array = np.abs(self.shift) / self.scale * np.finfo(float).eps
        return error

    def transform(self, points: Array) -> Array:
        return self.transform_transposed(np.reshape(points, (-1, 2))).T.reshape(np.shape(points))

    def transform_transposed(self, points: Array, output: Array | None = None) -> Array:
        """Transform (n_samples, 2) `points` to shape (2, n_samples), a much faster layout."""
        output = np.empty((2, len(points))) if output is None else output
        for axis, row in enumerate(output):
            np.subtract(points[:, axis], self.shift[axis], row)
            row /= self.scale[axis]
            if self.scale[axis] == 1 and self.shift[axis]:  # a constant column: zero its round-off
                row[np.abs(row) <= 10 * _ROUNDOFF_TOLERANCE * abs(self.shift[axis])] = 0.0
        return output

    def inverse_transform(self, points: Array) -> Array:
        return points * self.scale + self.shift

    def inverse_transform_hyperplane(self, theta: Array) -> Array:
        """Convert (w₁, w₂, b) from training units to original units."""
        weights = theta[:2] / self.scale
        bias = theta[2] - weights @ self.shift
        return np.array(
            [*weights, bias if abs(bias) > _ROUNDOFF_TOLERANCE * abs(theta[2]) else 0.0]
        )

    def transform_hyperplane(self, hyperplane: Array) -> Array:
        """Convert (w₁, w₂, b) from original units to training units."""
        return np.append(hyperplane[:2] * self.scale, hyperplane[2] + hyperplane[:2] @ self.shift)
