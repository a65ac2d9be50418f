"""Computes the reference solution for any loss: θ, and what is proven about it.

`theta` has shape (n_parameters,) throughout.
"""

from collections.abc import Callable, Iterable, Iterator
from copy import replace
from enum import StrEnum
from functools import partial
from typing import NamedTuple

import numpy as np

from lossexplorer.core.arrays import Array
from lossexplorer.core.losses import LOSSES
from lossexplorer.core.objective.base import Objective
from lossexplorer.core.solvers.cutting_planes import (
    can_use_cutting_planes,
    minimize_with_cutting_planes,
)
from lossexplorer.core.solvers.duality import (
    GAP_TOLERANCE_FACTOR,
    certify_duality_gap,
    compute_lower_bound,
)
from lossexplorer.core.solvers.hard_margin import (
    compute_certified_min_margin,
    fit_hard_margin_svm,
    has_recession_direction,
)
from lossexplorer.core.solvers.hinge_aggregation import is_hinge_like, minimize_hinge
from lossexplorer.core.solvers.newton import (
    SMOOTHING_WIDTHS,
    approximate_minimizer,
    build_nested_subsamples,
    exceeds_operation_budget,
    minimize_with_newton,
)
from lossexplorer.core.solvers.qr_newton import minimize_with_qr
from lossexplorer.core.solvers.zero_one import (
    can_use_rotational_sweep,
    minimize_zero_one_loss,
    normalize_weights,
)

# If J has no minimum, the reported θ is scaled so that its smallest margin has this value.
SEPARABLE_TARGET_MARGIN = 4.0
# Duality gaps that certify a minimum, in units of J. The loose one applies where round-off in the
# margins changes J by more than the strict one.
DUALITY_GAP_TOLERANCE = 1e-7
LOOSE_GAP_TOLERANCE = 2e-5
# At the solver's accuracy, a smaller |margin| cannot be distinguished from 0.
TIE_MARGIN_TOLERANCE = 1e-8

KINK_OVERSHOOT = 1e-12  # relative to the margin from which the loss is flat
MIN_WARM_START_L2 = 1e-3  # keeps the convex warm start finite
NONCONVEX_SMOOTHING_WIDTH = 0.1  # in margin units
WARM_START_INFLATION = 1e-9  # relative increase of θ between QR runs
SEPARATION_RELATIVE_ERROR = 5  # round-off allowed in each term of a margin, in units of ε
MAX_MARGIN_ROUNDOFF = 1e-9  # limit for reusing a bound from standardized features
ASYMPTOTIC_MARGIN = 1e6  # the loss at this margin approximates its infimum
VALUE_TOLERANCE = 1e-10  # increase in J allowed when simplifying θ
NULL_EIGENVALUE_TOLERANCE = 1e-13  # relative to the Gram matrix's largest eigenvalue
RELATIVE_BIAS_OFFSET = 1e-12  # relative to the largest entry of |θ|
SMALL_WEIGHT_TOLERANCE = 1e-5  # on standardized weights
CONTRIBUTION_TOLERANCE = 1e-12  # relative to the largest contribution of a weight to the scores


class SolverStatus(StrEnum):
    OPTIMAL = "optimal"
    NO_MINIMUM = "no_minimum"
    TRIVIAL = "trivial"
    BEST_FOUND = "best_found"
    STOPPED = "stopped"
    DIVERGED = "diverged"


class Solution(NamedTuple):
    theta: Array
    status: SolverStatus
    # The initial points of the multi-start search, for a non-convex loss.
    restart_thetas: tuple[Array, ...] = ()
    # True if `theta` represents a set, or a diverging sequence, of separating hyperplanes.
    is_separating: bool = False
    # True if `theta` is also certified to have the maximum margin.
    is_max_margin: bool = False
    one_vs_rest_solutions: tuple[Solution, ...] = ()

    def with_transform(self, transform: Callable[[Array], Array]) -> Solution:
        """Return the solution with `transform` applied to `theta` and to `restart_thetas`."""
        return replace(
            self,
            theta=transform(self.theta),
            restart_thetas=tuple(map(transform, self.restart_thetas)),
        )


def combine_statuses(statuses: Iterable[SolverStatus]) -> SolverStatus:
    """Return the status of a sum of problems: the last of `statuses` in declaration order."""
    return max(statuses, key=list(SolverStatus).index)


@np.errstate(over="ignore", invalid="ignore")  # the line search rejects steps that overflow
def solve_objective(objective: Objective, preferred_theta: Array) -> Solution:
    """Return the reference solution. Zero-one ties are resolved toward `preferred_theta`."""
    loss = objective.loss
    if objective.one_vs_rest_objectives:
        return _solve_one_vs_rest(objective, preferred_theta)
    # This occurs for decision stumps on coincident samples, without a bias.
    if not objective.free_parameter_mask.any():
        return Solution(np.zeros(objective.parameter_count), SolverStatus.OPTIMAL)
    if loss.is_zero_one:
        solution = _solve_zero_one(objective, preferred_theta)
    elif loss.is_scale_invariant:
        solution = _solve_perceptron(objective)
    elif loss.is_convex:
        solution = _solve_convex(objective)
    else:
        solution = _solve_nonconvex(objective)
    solution = solution.with_transform(partial(_zero_unused_bias, objective))
    theta = _zero_roundoff_weights(objective, solution.theta)
    return replace(solution, theta=break_boundary_ties(objective, theta))


def _solve_one_vs_rest(objective: Objective, preferred_theta: Array) -> Solution:
    binary_objectives = objective.one_vs_rest_objectives
    solutions = [
        solve_objective(*arguments)
        for arguments in zip(
            binary_objectives, objective.get_coefficient_matrix(preferred_theta), strict=True
        )
    ]
    status = combine_statuses(solution.status for solution in solutions)
    if (
        status == SolverStatus.BEST_FOUND
        and objective.loss.is_convex
        and not objective.loss.is_scale_invariant
    ):
        # An outlier's margin may be positive only through round-off, which differs once the
        # coefficient rows are stacked.
        separate_value = sum(
            binary_objective.compute_value(solution.theta)
            for binary_objective, solution in zip(binary_objectives, solutions, strict=True)
        )
        if (
            objective.compute_value(np.concatenate([solution.theta for solution in solutions]))
            > separate_value + LOOSE_GAP_TOLERANCE
        ):
            solutions = list(
                map(_make_robust_to_roundoff, binary_objectives, solutions, strict=False)
            )
    return Solution(
        np.concatenate([solution.theta for solution in solutions]),
        status,
        one_vs_rest_solutions=tuple(solutions),
    )


def _make_robust_to_roundoff(objective: Objective, solution: Solution) -> Solution:
    if solution.status != SolverStatus.BEST_FOUND or not can_use_cutting_planes(objective):
        return solution
    cutting_plane_theta = minimize_with_cutting_planes(objective, np.inf)
    return solution if cutting_plane_theta is None else replace(solution, theta=cutting_plane_theta)


def _solve_zero_one(objective: Objective, preferred_theta: Array) -> Solution:
    theta, is_proven = minimize_zero_one_loss(objective, preferred_theta)
    if can_use_rotational_sweep(objective) or (
        is_proven and compute_certified_min_margin(objective, theta) > 0
    ):
        return Solution(theta, SolverStatus.OPTIMAL)
    # Extreme feature values can hide a separating hyperplane from the local search.
    if can_use_cutting_planes(objective):
        solution = _solve_perceptron(objective)
        if solution.is_separating:
            normalized_theta = normalize_weights(solution.theta)
            if not objective.evaluate(normalized_theta).error_count:
                return Solution(normalized_theta, SolverStatus.OPTIMAL)
    return Solution(theta, SolverStatus.BEST_FOUND)


def _solve_perceptron(objective: Objective) -> Solution:
    """Solve a scale-invariant loss. A positive minimum hinge loss proves non-separability."""
    hinge_objective = replace(objective, loss=LOSSES["hinge"])
    solution = _solve_convex(hinge_objective)
    # The separator was certified before rescaling, which may have consumed its allowance for
    # round-off.
    still_separates = solution.is_separating and not objective.evaluate(solution.theta).error_count
    if still_separates or compute_certified_min_margin(objective, solution.theta) > 0:
        return solution
    is_proven = solution.status == SolverStatus.OPTIMAL and not solution.is_separating
    return Solution(
        np.zeros(objective.parameter_count),
        SolverStatus.TRIVIAL if is_proven else SolverStatus.BEST_FOUND,
    )


def _is_minimized_by_separation(objective: Objective) -> bool:
    loss = objective.loss
    return not objective.is_regularized and (
        loss.has_unattained_infimum or loss.flat_from_margin is not None
    )


def _find_separating_solution(
    objective: Objective, known_theta: Array | None = None
) -> Solution | None:
    """Return a solution if the hard-margin SVM or `known_theta` provably separates, else None."""
    standardized, inverse_transform = objective.standardized
    svm_theta, is_max_margin = fit_hard_margin_svm(standardized)
    flat_from_margin = objective.loss.flat_from_margin
    for theta in (None if svm_theta is None else inverse_transform @ svm_theta, known_theta):
        if theta is not None and (margin := compute_certified_min_margin(objective, theta)) > 0:
            # Exceed the kink slightly, to allow for round-off.
            target_margin = (
                SEPARABLE_TARGET_MARGIN
                if flat_from_margin is None
                else flat_from_margin * (1 + KINK_OVERSHOOT)
            )
            status = SolverStatus.NO_MINIMUM if flat_from_margin is None else SolverStatus.OPTIMAL
            is_max_margin &= theta is not known_theta
            return Solution(
                target_margin / margin * theta,
                status,
                is_separating=True,
                is_max_margin=is_max_margin,
            )
    return None


def _solve_nonconvex(objective: Objective) -> Solution:
    """Return the best local minimum of a multi-start search."""
    status = SolverStatus.BEST_FOUND
    is_joint = objective.loss.strategy.is_joint
    convex_loss = LOSSES["cross-entropy" if is_joint else "log"]
    if _is_minimized_by_separation(objective):
        # Separability does not depend on the loss, so it is tested with a convex one.
        convex_solution = _solve_convex(replace(objective, loss=convex_loss))
        if convex_solution.status == SolverStatus.NO_MINIMUM:
            if solution := _find_separating_solution(objective, convex_solution.theta):
                return solution
            # With a softmax, decreasing one other class's probability increases the rest, which may
            # increase the loss.
            if objective.loss.has_unattained_infimum and not is_joint:
                status = convex_solution.status
    standardized, inverse_transform = objective.standardized
    smallest_subsample, *larger_subsamples = build_nested_subsamples(standardized)
    zero_theta = np.zeros(objective.parameter_count)
    convex_theta = _minimize_on_subsamples(
        replace(
            smallest_subsample,
            loss=convex_loss,
            l2=max(smallest_subsample.l2, MIN_WARM_START_L2),
            l1=0.0,
        )
    )[0].theta
    initial_thetas: tuple[Array, ...] = (convex_theta, convex_theta * 3, convex_theta * 0.3)
    if not is_joint:
        zero_one_objective = replace(smallest_subsample, loss=LOSSES["zero-one"], l2=0.0, l1=0.0)
        zero_one_theta, _ = minimize_zero_one_loss(zero_one_objective, zero_theta)
        initial_thetas = (
            convex_theta,
            zero_one_theta * 4,
            zero_one_theta * 30,
            convex_theta * 3,
            zero_one_theta,
            convex_theta * 0.3,
        )
    # Wider smoothing would remove the local minimum that an initial point targets.
    results = [
        minimize_with_newton(
            smallest_subsample, initial_theta, max_smoothing_width=NONCONVEX_SMOOTHING_WIDTH
        )
        for initial_theta in initial_thetas
    ]
    theta = min(results, key=lambda result: result.value).theta
    for subsample in larger_subsamples:
        theta = minimize_with_newton(
            subsample, theta, max_smoothing_width=NONCONVEX_SMOOTHING_WIDTH
        ).theta
    solution = Solution(theta, status, restart_thetas=initial_thetas).with_transform(
        inverse_transform.dot
    )
    return replace(solution, theta=_canonicalize_theta(objective, solution.theta))


def _solve_convex(objective: Objective) -> Solution:
    """Try increasingly robust solvers until a candidate is certified."""
    initial_solution, lower_bound = _minimize_on_subsamples(objective)
    separation_threshold = _compute_separation_threshold(objective)
    candidates = []
    if initial_solution.is_separating:
        return initial_solution
    if initial_solution.status == SolverStatus.STOPPED and exceeds_operation_budget(objective):
        return replace(initial_solution, status=SolverStatus.BEST_FOUND)
    for theta, tolerance in _iter_candidate_solutions(objective, initial_solution.theta):
        candidates.append(theta)
        value = objective.compute_value(theta)
        if value < separation_threshold and not objective.evaluate(theta).error_count:
            if solution := _find_separating_solution(objective, theta):
                return solution
        elif value - lower_bound <= GAP_TOLERANCE_FACTOR * DUALITY_GAP_TOLERANCE:
            return Solution(
                _canonicalize_theta(objective, theta, minimize_norm=False), SolverStatus.OPTIMAL
            )
        elif certificate := certify_duality_gap(objective, theta, tolerance):
            can_diverge = objective.loss.has_unattained_infimum and not objective.is_regularized
            is_divergent = can_diverge and has_recession_direction(
                objective, certificate.null_space
            )
            if is_divergent:
                return Solution(theta, SolverStatus.NO_MINIMUM)
            if is_divergent is not None:
                return Solution(_canonicalize_theta(objective, theta), SolverStatus.OPTIMAL)
    return Solution(_select_best_theta(objective, candidates), SolverStatus.BEST_FOUND)


def _iter_candidate_solutions(
    objective: Objective, initial_theta: Array
) -> Iterator[tuple[Array, float]]:
    """Yield candidate minimizers, each with the duality gap tolerance for its certificate."""
    # The residual that smoothing leaves in a zero weight would invalidate the certificate.
    yield (
        _canonicalize_theta(objective, initial_theta, minimize_norm=False)
        if objective.l1
        else initial_theta,
        DUALITY_GAP_TOLERANCE,
    )
    if exceeds_operation_budget(objective):
        return
    warm_start = np.zeros(objective.parameter_count)
    separation_threshold = _compute_separation_threshold(objective)
    candidates = [initial_theta]
    for iteration, smoothing_width in enumerate(
        [0.0] * 3 if objective.is_smooth else SMOOTHING_WIDTHS
    ):
        theta = minimize_with_qr(objective, warm_start, smoothing_width, separation_threshold)
        if (
            smoothing_width <= DUALITY_GAP_TOLERANCE
            or objective.compute_value(theta) < separation_threshold
        ):
            yield theta, DUALITY_GAP_TOLERANCE
        # The minimizer is linear in the smoothing width, so extrapolate. Otherwise scale θ up
        # slightly: an outlier exactly where its loss reaches 0 would block every step.
        warm_start = theta + (
            (theta - candidates[-1]) / 10
            if smoothing_width and iteration > 1
            else WARM_START_INFLATION * theta
        )
        candidates.append(theta)
        if 0 < smoothing_width < np.median(objective.compute_margin_error_bound(theta)):
            break
    for theta in sorted(candidates, key=objective.compute_value)[:2]:
        yield theta, LOOSE_GAP_TOLERANCE
    best_value = objective.compute_value(_select_best_theta(objective, candidates))
    if (
        can_use_cutting_planes(objective)
        and (cutting_plane_theta := minimize_with_cutting_planes(objective, best_value)) is not None
    ):
        yield cutting_plane_theta, LOOSE_GAP_TOLERANCE
        best_value = min(best_value, objective.compute_value(cutting_plane_theta))
    # θ misclassifies nothing, but its margins are too small to certify: allow for more round-off.
    if (
        can_use_cutting_planes(objective)
        and best_value < separation_threshold
        and (
            cutting_plane_theta := minimize_with_cutting_planes(
                objective, separation_threshold, SEPARATION_RELATIVE_ERROR
            )
        )
        is not None
    ):
        yield cutting_plane_theta, LOOSE_GAP_TOLERANCE


def _select_best_theta(objective: Objective, thetas: list[Array]) -> Array:
    return min(thetas, key=lambda theta: np.nan_to_num(objective.compute_value(theta), nan=np.inf))


def _minimize_on_subsamples(objective: Objective) -> tuple[Solution, float]:
    """Return a solution from Newton's method on nested subsamples, and a lower bound on J.

    This fast path suffices unless the features are badly scaled.
    """
    standardized, inverse_transform = objective.standardized
    theta = np.zeros(objective.parameter_count)
    minimize_exactly = minimize_hinge if is_hinge_like(objective) else minimize_with_newton
    for subsample in build_nested_subsamples(standardized):
        minimize = approximate_minimizer if subsample is not standardized else minimize_exactly
        separation_threshold = _compute_separation_threshold(subsample)
        result = minimize(subsample, theta, separation_threshold)
        if result.value < separation_threshold and (
            solution := _find_separating_solution(objective)
        ):
            return solution, -np.inf
        # The previous subsample gave a poor warm start.
        if result.is_unconverged and result.value >= separation_threshold and theta.any():
            cold_start_result = minimize(subsample, 0 * theta, separation_threshold)
            result = min(result, cold_start_result, key=lambda candidate: candidate.value)
        theta = result.theta
    solution = Solution(
        inverse_transform @ theta,
        SolverStatus.STOPPED if result.is_unconverged else SolverStatus.BEST_FOUND,
    )
    # The bound is invalid if J loses too much precision in the original feature units.
    is_imprecise = (
        standardized is not objective
        and objective.compute_margin_error_bound(solution.theta).max() > MAX_MARGIN_ROUNDOFF
    )
    if is_imprecise:
        return solution, -np.inf
    return solution, compute_lower_bound(standardized, result, DUALITY_GAP_TOLERANCE)


def _compute_separation_threshold(objective: Objective) -> float:
    """Return the J below which no sample can be misclassified, or −∞ if that does not apply."""
    if not _is_minimized_by_separation(objective):
        return -np.inf
    boundary_loss, asymptotic_loss = objective.loss.compute_value(
        np.array([0.0, ASYMPTOTIC_MARGIN])
    )
    return float(
        asymptotic_loss + (boundary_loss - asymptotic_loss) * objective.sample_weight.min()
    )


def _canonicalize_theta(objective: Objective, theta: Array, *, minimize_norm: bool = True) -> Array:
    """Return `theta` with minimum norm and small weights zeroed, where J does not increase."""
    standardized, inverse_transform = objective.standardized
    simplifications = [_zero_small_weights]
    if minimize_norm:
        simplifications.insert(0, project_to_min_norm)
    for simplify in simplifications:
        standardized_theta = theta
        if standardized is not objective:
            standardized_theta = np.linalg.solve(
                inverse_transform + np.diag(inverse_transform.diagonal() == 0), theta
            ).astype(float)
        simplified_theta = simplify(standardized, standardized_theta)
        if simplified_theta is not standardized_theta and _is_no_worse(
            objective, inverse_transform @ simplified_theta, theta
        ):
            theta = inverse_transform @ simplified_theta
    return theta


def _is_no_worse(objective: Objective, theta: Array, reference_theta: Array) -> bool:
    return (
        objective.compute_value(theta) <= objective.compute_value(reference_theta) + VALUE_TOLERANCE
    )


def project_to_min_norm(objective: Objective, theta: Array) -> Array:
    """Return the θ of minimum ‖w‖ with the same scores, if the features are rank-deficient."""
    active_rows = slice(None if objective.has_bias else -1)
    features = objective.feature_subsample[active_rows]
    eigenvalues, eigenvectors = np.linalg.eigh(features @ features.T)
    null_space = eigenvectors[
        :, eigenvalues < NULL_EIGENVALUE_TOLERANCE * eigenvalues.max(initial=0)
    ]
    if not null_space.size:
        return theta
    coefficients = objective.get_coefficient_matrix(theta).T.copy()
    penalty_scales = objective.get_coefficient_matrix(objective.penalty_scale)[0, active_rows, None]
    scaled_weights = penalty_scales * coefficients[active_rows]
    coordinates = np.linalg.lstsq(penalty_scales * null_space, scaled_weights)[0]
    coefficients[active_rows] -= null_space @ coordinates
    return coefficients.T.ravel()


def break_boundary_ties(objective: Objective, theta: Array) -> Array:
    """Shift the bias slightly, so that round-off does not decide samples on the boundary.

    With round coordinates, the optimal boundary often passes through a sample. Such a tie counts as
    misclassified, but round-off could put the sample on either side.
    """
    if objective.score_count > 1 or objective.loss.is_scale_invariant or not objective.has_bias:
        return theta
    abs_margins = np.abs(objective.evaluate(theta).margins)
    tie_mask = abs_margins < TIE_MARGIN_TOLERANCE
    # There is no decision boundary, or no tie.
    if tie_mask.all() or not tie_mask.any():
        return theta
    # The ties are exact.
    if not (theta[-1] or abs_margins[tie_mask].any() or np.any(objective.rounding_error)):
        return theta
    bias_offset = abs_margins[tie_mask].max() + RELATIVE_BIAS_OFFSET * np.abs(theta).max()
    shifted_theta = np.append(
        theta[:-1], theta[-1] - np.copysign(bias_offset, objective.targets[tie_mask].sum())
    )
    return (
        shifted_theta
        if objective.compute_value(theta) + DUALITY_GAP_TOLERANCE
        >= objective.compute_value(shifted_theta)
        else theta
    )


def _zero_small_weights(objective: Objective, theta: Array) -> Array:
    small_mask = (np.abs(theta) < SMALL_WEIGHT_TOLERANCE) & (theta != 0)
    return np.where(small_mask, 0.0, theta) if small_mask.any() else theta


def _zero_unused_bias(objective: Objective, theta: Array) -> Array:
    coefficients = objective.get_coefficient_matrix(theta).copy()
    coefficients[:, -1] *= objective.has_bias
    # Adding 0.0 converts −0.0 to 0.0.
    return coefficients.ravel() + 0.0


def _zero_roundoff_weights(objective: Objective, theta: Array) -> Array:
    """Set to 0 each weight whose contribution to the scores is round-off, unless J increases."""
    contributions = (
        np.abs(objective.get_coefficient_matrix(theta))
        * np.abs(objective.feature_subsample).max(axis=1)
    ).ravel()
    cleaned_theta = np.where(
        contributions <= CONTRIBUTION_TOLERANCE * contributions.max(), 0.0, theta
    )
    if np.array_equal(cleaned_theta, theta):
        return theta
    original_evaluation = objective.evaluate(theta)
    cleaned_evaluation = objective.evaluate(cleaned_theta)
    adds_errors = (
        objective.loss.is_scale_invariant
        and cleaned_evaluation.error_count > original_evaluation.error_count
    )
    return (
        cleaned_theta
        if cleaned_evaluation.value <= original_evaluation.value + VALUE_TOLERANCE
        and not adds_errors
        else theta
    )
