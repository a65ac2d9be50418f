"""The objective on a two-dimensional slice of parameter space through the final parameters."""

from dataclasses import dataclass

import numpy as np
lazy from contourpy import contour_generator

from lossexplorer.core.arrays import Array
from lossexplorer.core.objective.base import Objective
from lossexplorer.experiment.model_spec import ModelSpec

MAX_SURFACE_POINTS = 1500  # a larger data set is subsampled
CONTOUR_BAND_COUNT = 12
SHADES_PER_BAND = 8
MAX_OBJECTIVE_MAGNITUDE = 1e100  # replaces overflowed and NaN values
MIN_WEIGHT_NORM = 1e-100  # avoids division by zero

# The grid has twice as many columns as rows. The edges of a discontinuous loss need a finer grid.
CONTINUOUS_ROW_COUNT = 70
DISCONTINUOUS_ROW_COUNT = 120
FINE_ROW_COUNT = 320
FINE_GRID_SIZE_LIMIT = 900  # n_samples × n_parameters
LEVEL_DECIMALS = 12  # objective values that agree to this many decimals are one level
MERGED_RANK_RANGE = 150  # its square root is about CONTOUR_BAND_COUNT

EXTENT_TO_CENTER_RATIO = 2.6  # the half extent, relative to the center's largest coordinate
MIN_SCORE_HALF_RANGE = 5  # the half extent changes the farthest point's score by at least this


@dataclass(frozen=True, eq=False)
class ParameterSlice:
    """A slice along two weights or, if `is_polar`, along the angle and offset at a fixed ‖w‖."""

    anchor_theta: Array
    is_polar: bool
    parameter_indices: tuple[int, int] = (0, 1)  # the indices in θ of the two weights

    @classmethod
    def from_theta(
        cls, anchor_theta: Array, model: ModelSpec, class_index: int, is_polar: bool
    ) -> ParameterSlice:
        """Slice along two weights of one score: x₁ and x₂, or the largest two of local features."""
        dimension = model.feature_map.output_dimension
        offset = class_index % model.score_count * dimension
        magnitudes = np.abs(anchor_theta[offset : offset + dimension - 1])
        if model.feature_map.is_local:
            x_index, y_index = sorted(np.argsort(-magnitudes)[:2].tolist())
        else:
            x_index = 0
            y_index = 1
        return cls(anchor_theta, is_polar, (offset + x_index, offset + y_index))

    @property
    def weight_norm(self) -> float:
        return float(np.hypot(*self.anchor_theta[:2])) or 1.0

    def map_to_thetas(self, xs: Array, ys: Array) -> Array:
        """Map slice coordinates, each (n_points,), to parameters, (n_points, n_parameters)."""
        thetas = np.tile(self.anchor_theta, (len(xs), 1))
        if self.is_polar:
            angles = np.radians(xs)
            thetas[:] = self.weight_norm * np.column_stack([np.cos(angles), np.sin(angles), -ys])
        else:
            thetas[:, self.parameter_indices[0]] = xs
            thetas[:, self.parameter_indices[1]] = ys
        return thetas

    def project_thetas(self, thetas: Array) -> tuple[Array, Array]:
        """Project `thetas`, (n_points, n_parameters), to x and y coordinates in the slice."""
        if not self.is_polar:
            return thetas[:, self.parameter_indices[0]], thetas[:, self.parameter_indices[1]]
        norms = np.hypot(thetas[:, 0], thetas[:, 1])
        offsets = -thetas[:, 2] / np.maximum(norms, MIN_WEIGHT_NORM)
        angles = np.degrees(np.arctan2(thetas[:, 1], thetas[:, 0]))
        center_angle = self._center_angle_degrees
        wrapped_angles = (angles - center_angle + 180) % 360 + center_angle - 180
        return wrapped_angles, offsets

    def compute_extent(
        self, objective: Objective, aspect_ratio: float
    ) -> tuple[float, float, float, float]:
        """Return (left, right, bottom, top) for a plot whose width / height is `aspect_ratio`."""
        features = objective.feature_subsample
        radius = (
            float(np.hypot(*features[np.mod(self.parameter_indices, len(features))]).max()) or 1.0
        )
        if self.is_polar:
            return (
                self._center_angle_degrees - 180,
                self._center_angle_degrees + 180,
                -radius,
                radius,
            )
        x, y = (self.anchor_theta.take(self.parameter_indices) / 2).tolist()
        half_extent = max(
            EXTENT_TO_CENTER_RATIO * abs(x),
            EXTENT_TO_CENTER_RATIO * abs(y),
            MIN_SCORE_HALF_RANGE / radius,
        )
        half_width = half_extent * max(aspect_ratio, 1)
        half_height = half_extent / min(aspect_ratio, 1)
        return x - half_width, x + half_width, y - half_height, y + half_height

    @property
    def _center_angle_degrees(self) -> float:
        radians = np.arctan2(self.anchor_theta[1], self.anchor_theta[0])
        degrees = np.degrees(radians)
        return 90.0 * round(float(degrees) / 90)


@dataclass(frozen=True, eq=False)
class LossSurface:
    parameter_slice: ParameterSlice
    extent: tuple[float, float, float, float]
    normalized_heights: Array  # (n_rows, n_columns), top row first; ranks scaled to [0, 1]
    contours: list[Array]
    is_subsampled: bool
    objective_values: Array  # in the layout of `normalized_heights`

    @property
    def colorbar_ticks(self) -> dict[float, float]:
        """The objective value by height. Heights are ranks, so each is read from a grid cell."""
        cell_indices = [
            np.abs(self.normalized_heights - height).argmin() for height in (0.0, 0.5, 1.0)
        ]
        return {
            float(self.normalized_heights.flat[index]): float(self.objective_values.flat[index])
            for index in cell_indices
        }


def compute_loss_surface(
    objective: Objective, parameter_slice: ParameterSlice, aspect_ratio: float = 1.5
) -> LossSurface:
    """Evaluate `objective` on a grid over `parameter_slice`."""
    extent = parameter_slice.compute_extent(objective, aspect_ratio)
    is_subsampled = len(objective) > MAX_SURFACE_POINTS
    objective = objective.get_subsample(MAX_SURFACE_POINTS)[0]
    row_count = _select_row_count(objective)
    xs = np.linspace(*extent[:2], 2 * row_count)
    ys = np.linspace(*extent[2:], row_count)
    row_thetas = (parameter_slice.map_to_thetas(xs, np.full(len(xs), y)) for y in ys)
    values = np.array([objective.compute_values(thetas) for thetas in row_thetas])
    values = np.nan_to_num(values, nan=MAX_OBJECTIVE_MAGNITUDE)
    values = values.clip(-MAX_OBJECTIVE_MAGNITUDE, MAX_OBJECTIVE_MAGNITUDE)
    contours: list[Array] = []
    if objective.loss.discontinuities:
        heights = _compute_discrete_heights(values)
    else:
        heights, contours = _compute_heights_and_contours(xs, ys, values)
    return LossSurface(
        parameter_slice, extent, heights[::-1], contours, is_subsampled, values[::-1]
    )


def _select_row_count(objective: Objective) -> int:
    if not objective.loss.discontinuities:
        return CONTINUOUS_ROW_COUNT
    if len(objective) * objective.parameter_count < FINE_GRID_SIZE_LIMIT:
        return FINE_ROW_COUNT
    return DISCONTINUOUS_ROW_COUNT


def _compute_discrete_heights(values: Array) -> Array:
    """Return one height for each distinct value, so that a constant region has one shade."""
    levels, ranks = np.unique(values.round(LEVEL_DECIMALS), return_inverse=True)
    if len(levels) > CONTOUR_BAND_COUNT:
        # The square root keeps the lowest levels distinct and merges the higher ones.
        merged_ranks = np.floor(np.sqrt(ranks * MERGED_RANK_RANGE / len(levels)))
        levels, ranks = np.unique(merged_ranks, return_inverse=True)
    return ranks.reshape(values.shape) / max(len(levels) - 1, 1)


def _compute_heights_and_contours(xs: Array, ys: Array, values: Array) -> tuple[Array, list[Array]]:
    # The radius of the sublevel sets grows evenly, so a minimum is visible at any steepness.
    level_heights = np.linspace(0, 1, SHADES_PER_BAND * CONTOUR_BAND_COUNT + 1)
    levels = np.quantile(values, level_heights**2)
    generator = contour_generator(xs, ys, values)
    contour_levels = np.unique(levels[SHADES_PER_BAND:-1:SHADES_PER_BAND])
    contours = [
        np.asarray(contour) for level in contour_levels for contour in generator.lines(level)
    ]
    # Taking the first of equal levels gives a flat minimum the height 0.
    unique_levels, first_indices = np.unique(levels, return_index=True)
    return np.interp(values, unique_levels, level_heights[first_indices]), contours
