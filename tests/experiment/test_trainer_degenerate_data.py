"""Fits to small, badly scaled lattices match reference values from linear programs."""

from copy import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog, minimize
from scipy.special import logsumexp

import lossexplorer
from lossexplorer.core.losses import LOSSES
from lossexplorer.experiment.run import Run

EXAMPLE_COUNT = 6
DEGREES = {"linear": 1, "quadratic": 2, "cubic": 3}
LATTICE_POINTS = st.tuples(st.integers(-3, 3), st.integers(-3, 3))
SCALE_FACTORS = st.sampled_from([1.0, 1e-9, 1e-4, 0.3, 1e4, 1e9])


def limit_examples(count):
    return settings(max_examples=count, derandomize=True, deadline=None, database=None)


class LatticeCase(NamedTuple):
    lattice: np.ndarray
    labels: np.ndarray
    scale: tuple
    shift: int
    options: dict
    copies: int = 1  # Multiplicity of every point except the first.

    def fit_loss(self, loss):
        points = (self.lattice + self.shift) * np.array(self.scale)
        points = points.repeat(self.repeat_counts, axis=0)
        labels = self.labels.repeat(self.repeat_counts, axis=0)
        return lossexplorer.fit(points, labels, loss=loss, optimizer="auto", **self.options)

    @property
    def repeat_counts(self):
        return np.array([1] + [self.copies] * (len(self.labels) - 1))

    @property
    def sample_weights(self):
        weights = self.options["class_weight"]
        counts = np.bincount(self.labels, self.repeat_counts)
        class_weights = 1 / counts if weights == "balanced" else np.array(weights, float)
        point_weights = class_weights[self.labels]
        return point_weights * self.repeat_counts / (point_weights @ self.repeat_counts)

    @property
    def features(self):
        """Features that, without regularization, span the same scores at any scale."""
        x, y = self.lattice.T / 3
        degree = DEGREES[self.options["features"]]
        total_degrees = range(0 if self.options["bias"] else 1, degree + 1)
        return np.array(
            [
                x ** (total - power) * y**power
                for total in total_degrees
                for power in range(total + 1)
            ]
        ).T

    def build_problems(self, loss):
        """Return margin coefficients per problem: (n_samples, n_other_classes, n_parameters)."""
        classes = np.eye(self.labels.max() + 1)
        features = self.features
        if loss.strategy.is_joint:
            pairwise_margins = [np.delete(classes[y] - classes, y, axis=0) for y in self.labels]
            return [
                np.array(
                    [np.kron(*factors) for factors in zip(pairwise_margins, features, strict=True)]
                )
            ]
        signs = 2 * classes[self.labels].T - 1
        return [(y[:, None] * features)[:, None] for y in signs[len(classes) == 2 :]]


@st.composite
def generate_cases(draw, class_counts=(2,), features=("linear",)):
    count = draw(st.sampled_from(class_counts))
    lattice = np.array(draw(st.lists(LATTICE_POINTS, min_size=count, max_size=9)))
    labels = np.array([*range(count), *(draw(st.integers(0, count - 1)) for _ in lattice[count:])])
    degeneracy = draw(st.sampled_from(["any", "conflicting", "equal", "collinear", "singleton"]))
    if degeneracy == "conflicting":
        duplicate_slice = slice(draw(st.integers(1, len(labels))))
        lattice = np.vstack([lattice, lattice[duplicate_slice]])
        labels = np.append(labels, (labels[duplicate_slice] + 1) % count)
    elif degeneracy == "equal":
        lattice[:] = lattice[0]
    elif degeneracy == "collinear":
        lattice = lattice[:, :1] * draw(LATTICE_POINTS) + draw(LATTICE_POINTS)
    elif degeneracy == "singleton":
        labels[1:] = np.maximum(labels[1:], 1)
    options = {
        "features": draw(st.sampled_from(features)),
        "bias": draw(st.sampled_from([True, True, False])),
        "standardize": draw(st.booleans()),
        "class_weight": draw(st.sampled_from([(1,) * count, "balanced", (20, 1, 3)[:count]])),
    }
    is_shift_invariant = options["bias"] and (
        options["features"] == "linear" or options["standardize"]
    )
    shift = draw(st.sampled_from([0, 1000])) if is_shift_invariant else 0
    return LatticeCase(lattice, labels, (draw(SCALE_FACTORS), draw(SCALE_FACTORS)), shift, options)


def is_separable(margins):
    rows = margins.reshape(-1, margins.shape[-1])
    return linprog(0 * rows[0], -rows, -np.ones(len(rows)), bounds=(None, None)).success


def is_quasi_separable(margins):
    rows = margins.reshape(-1, margins.shape[-1])
    return linprog(-rows.sum(axis=0), -rows, np.zeros(len(rows)), bounds=(-1, 1)).fun < -1e-7


def get_expected_status(loss, margins):
    if loss.is_scale_invariant:
        return "trivial" if loss.is_convex and not is_separable(margins) else "optimal"
    # A nonconvex softmax loss need not decrease when only one class is separable.
    has_recession_direction = (
        is_separable if loss.strategy.is_joint and not loss.is_convex else is_quasi_separable
    )
    if loss.has_unattained_infimum and has_recession_direction(margins):
        return "no_minimum"
    return "optimal" if loss.is_convex or is_separable(margins) else "best_found"


def compute_convex_minimum(loss, margins, sample_weights):
    count, other_class_count, parameter_count = margins.shape
    if not loss.is_piecewise_linear:

        def compute_mean_loss(theta):
            if loss.strategy.is_joint and loss.name == "label-smoothing":
                scores = np.pad(-margins @ theta, ((0, 0), (1, 0)))  # Column 0: true class.
                return (logsumexp(scores, axis=1) - 0.1 * scores.mean(axis=1)) @ sample_weights
            pairwise_margins = (
                -logsumexp(-margins @ theta, axis=1)
                if loss.strategy.is_joint
                else margins[:, 0] @ theta
            )
            return np.minimum(loss.compute_value(pairwise_margins), 1e30) @ sample_weights

        return minimize(compute_mean_loss, np.zeros(parameter_count), method="SLSQP", tol=1e-10).fun
    slacks = np.eye(count).repeat(other_class_count, axis=0)
    if loss.strategy.sums_pairwise_losses:
        slacks = np.eye(count * other_class_count)
        sample_weights = sample_weights.repeat(other_class_count)
    rows = np.hstack([margins.reshape(-1, parameter_count), slacks])
    bounds = [(None, None)] * parameter_count + [(0, None)] * len(sample_weights)
    return linprog(
        [0] * parameter_count + [*sample_weights], -rows, -np.ones(len(rows)), bounds=bounds
    ).fun


def compute_min_error_rate(margins, sample_weights):
    """Return the minimum error rate, sampling near each vertex of the hyperplane arrangement."""
    rows = margins[:, 0]
    generator = np.random.default_rng(0)
    constraint_normals = np.vstack([rows, np.eye(rows.shape[1])])
    vertices = [
        np.linalg.svd(normals)[2][-1]
        for normals in combinations(constraint_normals, rows.shape[1] - 1)
    ]
    candidate_thetas = np.array(vertices)[:, None] + 1e-6 * generator.normal(
        size=(400, rows.shape[1])
    )
    return ((np.vstack([candidate_thetas, -candidate_thetas]) @ rows.T <= 0) @ sample_weights).min()


def assert_finite(fit):
    assert np.isfinite([*np.ravel(fit.weights), *np.ravel(fit.bias), fit.objective]).all()
    assert "nan" not in repr(fit).split()


def assert_expected_result(loss, case):
    loss = loss.to_multiclass(3) if case.labels.max() == 2 else loss
    fit = case.fit_loss(loss.name)
    problems = case.build_problems(loss)
    assert_finite(fit)
    uses_exact_sweep = case.options["features"] == "linear" and fit.n <= 2000
    statuses = {get_expected_status(loss, problem) for problem in problems}
    penalizes_large_margins = loss.name in ("square", "label-smoothing")
    if all(map(is_separable, problems)) and not penalizes_large_margins:
        assert fit.errors == 0
    elif loss.name == "zero-one" and not uses_exact_sweep:
        statuses.add("best_found")
    status_precedence = ["optimal", "no_minimum", "trivial", "best_found"]
    assert fit.status == max(statuses, key=status_precedence.index)
    if loss.name == "zero-one" and fit.status == "optimal":
        expected_minimum = sum(
            compute_min_error_rate(problem, case.sample_weights)
            for problem in problems
            if not is_separable(problem)
        )
        assert fit.objective == pytest.approx(expected_minimum, abs=1e-9)
    if loss.is_convex and not loss.is_scale_invariant:
        expected_minimum = sum(
            compute_convex_minimum(loss, problem, case.sample_weights) for problem in problems
        )
        # If the infimum is unattained, a separating fit stops at a minimum margin of 4.
        truncated_term_count = loss.has_unattained_infimum * sum(
            problem.shape[1] for problem in problems if is_separable(problem)
        )
        tolerance = truncated_term_count * np.exp(-4) + (
            1e-4 if fit.status == "no_minimum" else 1e-6
        )
        assert expected_minimum - 1e-4 <= fit.objective <= expected_minimum + tolerance


@pytest.mark.parametrize("loss", LOSSES)
@limit_examples(EXAMPLE_COUNT)
@given(case=generate_cases())
def test_degenerate_data_reaches_expected_status_and_objective(loss, case):
    assert_expected_result(LOSSES[loss], case)


@pytest.mark.parametrize("loss", LOSSES)
@limit_examples(EXAMPLE_COUNT // 2)
@given(case=generate_cases((3, 2), tuple(DEGREES)))
def test_multiclass_and_polynomial_fits_reach_expected_status_and_objective(loss, case):
    assert_expected_result(LOSSES[loss], case)


@pytest.mark.parametrize("loss", LOSSES)
@limit_examples(EXAMPLE_COUNT // 4)
@given(case=generate_cases((2, 3)))
def test_single_point_affects_fit_among_thousands_of_duplicates(loss, case):
    assert_expected_result(LOSSES[loss], case._replace(copies=1100))


@pytest.mark.parametrize("loss", LOSSES)
@limit_examples(EXAMPLE_COUNT // 3)
@given(case=generate_cases(), seed=st.integers(0, 99))
def test_mixed_coordinate_magnitudes_give_finite_fit(loss, case, seed):
    exponents = np.random.default_rng(seed).integers(-9, 10, case.lattice.shape)
    fit = case._replace(scale=10.0**exponents, shift=0).fit_loss(loss)
    assert_finite(fit)
    assert fit.status not in ("diverged", "stopped")
    if not LOSSES[loss].is_scale_invariant:
        assert fit.objective <= LOSSES[loss].compute_value(np.zeros(1))[0] + 1e-6


@pytest.mark.parametrize("loss", LOSSES)
@limit_examples(EXAMPLE_COUNT // 4)
@given(case=generate_cases((2, 3), ("rbf", "stumps")))
def test_rbf_and_stump_objectives_do_not_exceed_zero_weight_objective(loss, case):
    fit = case.fit_loss(loss)
    loss = LOSSES[loss]
    assert_finite(fit)
    assert fit.status != "diverged"
    if loss.is_convex and not loss.is_scale_invariant:
        linear_problems = case._replace(
            options={**case.options, "features": "linear"}
        ).build_problems(loss)
        assert fit.objective <= 1e-6 + sum(
            compute_convex_minimum(loss, 0 * margins, case.sample_weights)
            for margins in linear_problems
        )


def test_separator_invalidated_by_round_off_is_discarded(make_scene):
    points = [((k % 7 - 0.25) * 1e-9, k * k % 11 * 1e-9) for k in range(12)]
    settings = {"loss": "sigmoid", "l2": 0.1, "features": "rbf", "class_weight": (1.0, 2.0)}
    frame = Run(make_scene(points, [1, 0, 1] * 4, **settings)).run_to_completion()
    assert frame.state.status == "best_found"
    assert frame.evaluation.value <= frame.objective.compute_value(np.zeros_like(frame.theta))


def test_loss_with_extreme_derivative_terminates():
    result = lossexplorer.fit("overlap", loss="log(1 + exp(exp(sigmoid(m / 1e-190))))")
    assert result.status == "best_found"
    assert np.log1p(np.e) <= result.objective <= np.log1p(np.e**np.e)


def test_perceptron_converges_from_largest_loadable_theta(make_scene):
    scene = replace(
        make_scene("separable", loss="perceptron"), initial_theta=np.array([1, -1e200, 0])
    )
    frame = Run(scene).run_to_completion()
    assert frame.state.status == "optimal"
    assert frame.evaluation.error_count == 0
