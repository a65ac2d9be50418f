"""The zero-one solvers, against brute force in exact rational arithmetic."""

from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest

from lossexplorer.core.solvers.rotational_sweep import find_min_error_line
from lossexplorer.core.solvers.zero_one_local_search import (
    MACHINE_EPSILON,
    run_zero_one_local_search,
)


def compute_brute_force_minimum(points, signs, weights, bias=True):
    """Return the minimum weighted error over perturbed boundaries through each pair of points."""
    rational_points = [[Fraction(value) for value in point] for point in points.tolist()]
    denominator = max(value.denominator for point in rational_points for value in point)
    integer_points = [(int(x * denominator), int(y * denominator)) for x, y in rational_points]
    pairs = (
        combinations(set(integer_points), 2)
        if bias
        else [((0, 0), q) for q in integer_points if any(q)]
    )
    minimum = min(weights[signs > 0].sum(), weights[signs < 0].sum()) if bias else weights.sum()
    for (px, py), (qx, qy) in pairs:
        normal_offsets = [(qx - px) * (y - py) - (qy - py) * (x - px) for x, y in integer_points]
        tangent_offsets = [(qx - px) * (x - px) + (qy - py) * (y - py) for x, y in integer_points]
        pivots = (
            {
                2 * tangent + 1
                for tangent, normal in zip(tangent_offsets, normal_offsets, strict=True)
                if normal == 0
            }
            if bias
            else {0}
        )
        for pivot in pivots:
            for rotation_sign in (1, -1):
                scores = [
                    normal or rotation_sign * (2 * tangent - pivot)
                    for normal, tangent in zip(normal_offsets, tangent_offsets, strict=True)
                ]
                margins = signs * [(score > 0) - (score < 0) for score in scores]
                minimum = min(minimum, weights[margins <= 0].sum(), weights[margins >= 0].sum())
    return minimum


def compute_sweep_error(points, signs, weights, bias=True, **options):
    theta = find_min_error_line(points, signs, weights, bias, **options)
    margins = signs * (points @ theta[:2] + theta[2])
    assert np.hypot(*theta[:2]) == pytest.approx(1, abs=1e-15)
    assert bias or theta[2] == 0
    assert np.all((margins != 0) | (not bias and ~points.any(axis=1)))
    return weights[margins <= 0].sum()


def generate_signs_and_weights(size, rng):
    return rng.choice([-1.0, 1.0], size), rng.integers(1, 4, size).astype(float)


def generate_lattice_points(size, rng):
    return rng.integers(-2, 3, (size, 2)).astype(float)


POINT_GENERATORS = {
    "general": lambda size, rng: rng.normal(size=(size, 2)),
    "lattice": generate_lattice_points,
    "collinear": lambda size, rng: (
        np.outer(rng.integers(-4, 5, size), rng.integers(-2, 3, 2)) + 1.0
    ),
    "all equal": lambda size, rng: np.tile(generate_lattice_points(1, rng), (size, 1)),
    "tiny": lambda size, rng: 1e-9 * rng.normal(size=(size, 2)),
    "huge": lambda size, rng: 1e30 * rng.uniform(-1, 1, (size, 2)),
    "unlike columns": lambda size, rng: rng.normal(size=(size, 2)) * rng.permutation([1e-9, 1e9]),
    "offset lattice": lambda size, rng: generate_lattice_points(size, rng) + np.array([1e9, -3e3]),
    "one far point": lambda size, rng: np.vstack(
        [rng.normal(size=(size - 1, 2)), rng.normal(0, 1e9, 2)]
    ),
    "mixed sizes": lambda size, rng: (
        rng.normal(size=(size, 2)) * 10 ** rng.uniform(-9, 9, (size, 1))
    ),
}


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("layout", POINT_GENERATORS)
def test_sweep_attains_exact_minimum(layout, bias):
    rng = np.random.default_rng(1)
    for size in [*range(1, 15)] * 2:
        points = POINT_GENERATORS[layout](size, rng)
        problem = (points, *generate_signs_and_weights(size, rng), bias)
        assert compute_sweep_error(*problem) == compute_brute_force_minimum(*problem)


@pytest.mark.parametrize("offset", [0.0, 0.7, 2020.3, 1e9])
def test_collinear_decimals_remain_collinear_after_standardization(offset):
    rng = np.random.default_rng(2)
    for _ in range(25):
        grid = generate_lattice_points(20, rng)
        (signs, weights) = generate_signs_and_weights(20, rng)
        decimals = grid * [0.1, 0.3] + offset
        shift = decimals.mean(axis=0)
        scale = decimals.std(axis=0)
        rounding_error = MACHINE_EPSILON * np.abs(shift) / scale if offset > 1e4 else 0.0
        minimum = compute_brute_force_minimum(grid, signs, weights)
        assert compute_sweep_error(decimals, signs, weights) == minimum
        assert (
            compute_sweep_error(
                (decimals - shift) / scale, signs, weights, rounding_error=rounding_error
            )
            == minimum
        )


def test_points_differing_by_roundoff_are_merged():
    rng = np.random.default_rng(3)
    for _ in range(40):
        grid = generate_lattice_points(16, rng) + 3
        (signs, weights) = generate_signs_and_weights(16, rng)
        points = grid * (1 + MACHINE_EPSILON * rng.integers(-1, 2, grid.shape))
        assert compute_sweep_error(points, signs, weights) == compute_brute_force_minimum(
            grid, signs, weights
        )


def test_only_contradictory_duplicates_are_misclassified():
    points = np.random.default_rng(4).normal(size=(1500, 2))
    signs = np.sign(points @ [0.3, -1.0] + 0.2)
    points = np.vstack([points, points[:40]])
    signs = np.append(signs, -signs[:40])
    assert compute_sweep_error(points, signs, np.ones(1540)) == 40


def test_two_points_yield_perpendicular_bisector():
    theta = find_min_error_line(
        np.array([[0.0, 1.0], [0.0, 3.0]]), np.array([-1.0, 1.0]), np.ones(2)
    )
    assert theta == pytest.approx([0, 1, -2], abs=1e-3)


def generate_gaussian_problem(size, dimensions, seed):
    rng = np.random.default_rng(seed)
    signs, weights = generate_signs_and_weights(size, rng)
    features = rng.normal(size=(dimensions + 1, size)) + signs / np.sqrt(dimensions)
    features[-1] = 1.0
    return features, signs, weights


def compute_weighted_error(theta, features, signs, weights):
    return weights[signs * (theta @ features) <= 0].sum()


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("layout", POINT_GENERATORS)
def test_local_search_never_increases_error_and_avoids_zero_margins(layout, bias):
    rng = np.random.default_rng(5)
    points = POINT_GENERATORS[layout](14, rng)
    (signs, weights) = generate_signs_and_weights(14, rng)
    problem = (np.vstack([points.T, np.full(14, float(bias))]), signs, weights)
    optimal_theta = find_min_error_line(points, signs, weights, bias)
    for initial_theta in (np.zeros(3), np.array([1.0, -1.0, 0.0]), optimal_theta):
        theta = run_zero_one_local_search(*problem, initial_theta)
        assert compute_weighted_error(theta, *problem) <= compute_weighted_error(
            initial_theta, *problem
        )
        assert np.all((theta @ problem[0] != 0) | ~problem[0].any(axis=0))
        assert bias or theta[2] == 0


def test_local_search_approximates_exact_minimum():
    for seed in range(4):
        problem = generate_gaussian_problem(500, 2, seed)
        theta = run_zero_one_local_search(*problem, np.array([-1.0, 0.0, 3.0]))
        assert compute_weighted_error(theta, *problem) <= 1.05 * compute_sweep_error(
            problem[0][:2].T, *problem[1:]
        )


@pytest.mark.parametrize(("size", "dimensions"), [(300, 50), (40_000, 2), (40_000, 9)])
def test_local_search_matches_bayes_boundary_deterministically(size, dimensions):
    problem = generate_gaussian_problem(size, dimensions, 6)
    bayes_theta = np.append(np.ones(dimensions), 0.0)
    theta = run_zero_one_local_search(*problem, -bayes_theta)
    assert compute_weighted_error(theta, *problem) <= 1.01 * compute_weighted_error(
        bayes_theta, *problem
    )
    assert np.array_equal(theta, run_zero_one_local_search(*problem, -bayes_theta))
