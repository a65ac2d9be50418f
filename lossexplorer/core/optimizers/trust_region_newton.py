"""Trust-region Newton (Nocedal and Wright, 2006, chapter 4), starting with short warmup steps.

A non-differentiable objective is smoothed, with a width that decreases as the steps proceed
(continuation). A nonconvex loss then restarts from other points. No step uses the reference
solution: it only determines the final status, or is jumped to.
"""

import math
from copy import replace
from dataclasses import dataclass

import numpy as np

from lossexplorer.core.arrays import Array, IntArray
from lossexplorer.core.objective.base import Objective
from lossexplorer.core.optimizers.base import (
    MethodState,
    OptimizationProblem,
    OptimizerState,
    get_separator_target,
)
from lossexplorer.core.optimizers.schedule import DEFAULT_WARMUP_STEPS
from lossexplorer.core.optimizers.trace import JumpReason, JumpTarget, JumpTrace, StepTrace
from lossexplorer.core.optimizers.trust_region_subproblem import (
    TrustRegionStep,
    TrustRegionSubproblem,
)
from lossexplorer.core.solvers.duality import compute_self_concordance_bound
from lossexplorer.core.solvers.reference_solver import (
    SEPARABLE_TARGET_MARGIN,
    Solution,
    SolverStatus,
    break_boundary_ties,
    project_to_min_norm,
)

# Trust radii, relative to ‖θ‖.
WARMUP_RELATIVE_RADIUS = 0.02  # at the first of DEFAULT_WARMUP_STEPS
MAX_INITIAL_RELATIVE_RADIUS = 0.3
MAX_RELATIVE_RADIUS = 10
RADIUS_GROWTH_FACTOR = 3
GOOD_REDUCTION_RATIO = 0.5  # above this, the radius grows

# Smoothing widths, in units of margin.
WIDE_SMOOTHING_WIDTH = 0.3
MEDIUM_SMOOTHING_WIDTH = 0.03
NARROW_SMOOTHING_WIDTH = 3e-3
INITIAL_SMOOTHING_WIDTHS = (
    WIDE_SMOOTHING_WIDTH,
    MEDIUM_SMOOTHING_WIDTH,
    NARROW_SMOOTHING_WIDTH,
    1e-5,
    1e-8,
)
RESTART_SMOOTHING_WIDTH = 0.1  # a larger width would remove the local minima
FINAL_DESCENT_SMOOTHING_WIDTH = 1e-4
MIN_SMOOTHING_WIDTH = 1e-9
LARGE_SAMPLE_MIN_SMOOTHING_WIDTH = 1e-4
WARMUP_SMOOTHING_DECAY = 0.03  # the factor applied to the width over the whole warmup

LARGE_SAMPLE_COUNT = 20_000  # above this, warmup steps use a subsample
WARMUP_SUBSAMPLE_SIZE = 4096
MIN_FULL_BATCH_CHECK_INTERVAL = 8  # steps
FULL_BATCH_WARMUP_STEPS = 4
RESTART_WARMUP_STEPS = 2
MAX_STEPS_AFTER_WARMUP = 200
MAX_STEPS_PER_RESTART = 18
MAX_TRACE_HESSIAN_SIZE = 11  # rows and columns of H kept in a trace

# Beyond these, a step is lost to round-off.
MAX_OBJECTIVE_VALUE = 1e12
MAX_THETA_NORM = 1e15

# Tolerances in J.
MIN_INITIAL_DECREASE = 1e-11
EQUAL_VALUE_TOLERANCE = 1e-10
RESTART_TIE_TOLERANCE = 1e-7
# Tolerances relative to J.
REDUCTION_TOLERANCE = 1e-15
LARGE_SAMPLE_REDUCTION_TOLERANCE = 1e-11
OPTIMALITY_TOLERANCE = 1e-9
UNATTAINED_INFIMUM_TOLERANCE = 1e-6

MARGIN_TOLERANCE = 1e-9
SEPARATOR_RELATIVE_TOLERANCE = 1e-9  # in θ
NEGLIGIBLE_PARAMETER = 1e-5  # in θ


@dataclass(frozen=True, eq=False)
class DescentState(MethodState):
    """The state of a descent from one starting point."""

    warmup_steps: int
    smoothing_width: float
    step_count: int = 0
    trust_radius: float = math.inf  # within which the quadratic model was last accurate
    last_full_batch_value: float | None = None  # J on all examples; None unless subsampling
    restart_count: int = 0
    best_theta: Array | None = None  # the best result of the previous descents
    tied_restart_count: int = 0  # restarts whose result tied with `best_theta`
    is_final_descent: bool = False  # no restart remains
    use_qr: bool = False  # round-off stalled the ordinary steps

    @property
    def in_warmup(self) -> bool:
        return self.step_count < self.warmup_steps

    @property
    def restart_number(self) -> int:
        """The 1-based number of the restart in progress, or 0 if there is none."""
        return 0 if self.is_final_descent else self.restart_count


@dataclass(frozen=True, eq=False)
class TrustRegionTrace(StepTrace):
    """A step d = −(H + μM)⁻¹g. The matrices are truncated to MAX_TRACE_HESSIAN_SIZE."""

    theta: Array
    solution: TrustRegionStep
    gradient: Array
    hessian: Array
    metric: Array | None  # M; None for the identity, and if `uses_qr`
    restart_number: int
    in_warmup: bool
    uses_qr: bool


@dataclass(frozen=True, eq=False)
class CanonicalizationTrace(StepTrace):
    """A final step that sets negligible entries of θ to 0, or shifts the bias to break a tie."""

    theta: Array
    breaks_tie: bool


def take_trust_region_step(problem: OptimizationProblem, state: OptimizerState) -> OptimizerState:
    previous = state.method_state if isinstance(state.method_state, DescentState) else None
    if state.steps_since_data_change and previous:
        descent = previous
    else:
        descent = _initialize_state(problem, state.theta, previous)
    return _try_step(problem, state, descent) or _finish_descent(problem, state, descent)


def uses_warmup_subsample(objective: Objective) -> bool:
    """Return whether warmup steps use a subsample. More scores per example lower the threshold."""
    threshold = max(LARGE_SAMPLE_COUNT / objective.score_count, 2 * WARMUP_SUBSAMPLE_SIZE)
    return len(objective) > threshold


def _initialize_state(
    problem: OptimizationProblem, theta: Array, previous: DescentState | None = None
) -> DescentState:
    """Start a descent at `theta`. `previous` is the state before the data changed."""
    objective = problem.objective
    full_batch_value = objective.compute_value(theta) if uses_warmup_subsample(objective) else None
    descent = DescentState(problem.warmup_steps, 0.0, last_full_batch_value=full_batch_value)
    if objective.is_smooth:
        return descent
    # Too much smoothing would move θ away from a minimizer, so find a width that decreases J.
    active_objective, _ = _get_active_objective(objective, descent)
    value = active_objective.compute_value(theta)
    # While tracking, an unconverged θ is not at a minimizer, so fewer widths need testing.
    previous_width = previous.smoothing_width if problem.is_tracking and previous else 0.0
    was_unconverged = previous_width > NARROW_SMOOTHING_WIDTH / 10
    widths: tuple[float, ...]
    if not was_unconverged:
        widths = INITIAL_SMOOTHING_WIDTHS
    elif previous_width < NARROW_SMOOTHING_WIDTH:
        widths = (MEDIUM_SMOOTHING_WIDTH,)
    else:
        widths = (WIDE_SMOOTHING_WIDTH, MEDIUM_SMOOTHING_WIDTH)
    for width in widths:
        subproblem = TrustRegionSubproblem(active_objective, theta, width)
        solution = subproblem.solve(_compute_trust_radius(subproblem, descent))
        if not subproblem.is_finite or (
            solution
            and active_objective.compute_value(theta + solution.step) < value - MIN_INITIAL_DECREASE
        ):
            return replace(descent, smoothing_width=max(width, NARROW_SMOOTHING_WIDTH))
    if full_batch_value is not None or was_unconverged:
        return replace(descent, smoothing_width=NARROW_SMOOTHING_WIDTH)
    return replace(
        descent,
        smoothing_width=_get_min_smoothing_width(objective),
        step_count=problem.warmup_steps + MAX_STEPS_AFTER_WARMUP,
    )


def _try_step(
    problem: OptimizationProblem, state: OptimizerState, descent: DescentState
) -> OptimizerState | None:
    """Return the state after one step, or None if this descent has terminated."""
    theta = state.theta
    max_steps = MAX_STEPS_PER_RESTART if descent.restart_number else MAX_STEPS_AFTER_WARMUP
    if descent.step_count >= descent.warmup_steps + max_steps:
        return None
    # Each check evaluates every example, so larger data sets are checked less often.
    interval = max(MIN_FULL_BATCH_CHECK_INTERVAL, len(problem.objective) // LARGE_SAMPLE_COUNT)
    if descent.last_full_batch_value is not None and (descent.step_count + 1) % interval == 0:
        full_batch_value = problem.objective.compute_value(theta)
        if not full_batch_value < descent.last_full_batch_value:
            return _try_step(problem, state, _switch_to_full_batch(descent))
        descent = replace(descent, last_full_batch_value=full_batch_value)

    objective, sample_indices = _get_active_objective(problem.objective, descent)
    solution = None
    if not _has_reached_target_margin(objective, theta, in_warmup=descent.in_warmup):
        subproblem = TrustRegionSubproblem(
            objective, theta, descent.smoothing_width, use_qr=descent.use_qr
        )
        is_well_scaled = (
            subproblem.is_finite
            and subproblem.derivatives.value < MAX_OBJECTIVE_VALUE
            and subproblem.theta_norm < MAX_THETA_NORM
        )
        if not is_well_scaled and (rescaled_state := _try_shrink_theta(problem, state)):
            return rescaled_state
        min_reduction = _compute_min_reduction(objective, subproblem.derivatives.value, descent)
        if subproblem.newton_predicted_reduction > min_reduction:
            solution = subproblem.solve(_compute_trust_radius(subproblem, descent))
    elif sample_indices is None:
        return None

    if sample_indices is not None and (solution is None or not descent.in_warmup):
        return _try_step(problem, state, _switch_to_full_batch(descent))
    if solution is None:
        if descent.smoothing_width > _get_min_smoothing_width(objective):
            width = descent.smoothing_width / 10
            descent = replace(descent, smoothing_width=width, trust_radius=math.inf)
            return _try_step(problem, state, descent)
        return None
    trace = _build_step_trace(subproblem, solution, theta, descent, sample_indices)
    return state.with_step(theta + solution.step, trace, _advance_descent(descent, solution))


def _compute_min_reduction(objective: Objective, value: float, descent: DescentState) -> float:
    """Return the predicted reduction in J below which the descent has converged."""
    is_large = len(objective) > LARGE_SAMPLE_COUNT
    tolerance = LARGE_SAMPLE_REDUCTION_TOLERANCE if is_large else REDUCTION_TOLERANCE
    min_reduction = tolerance * abs(value) + 1e-22
    if descent.smoothing_width and not descent.in_warmup:
        min_reduction += 1e-3 * descent.smoothing_width / len(objective)
    return min_reduction


def _advance_descent(descent: DescentState, solution: TrustRegionStep) -> DescentState:
    trust_radius = solution.step_norm
    if solution.reduction_ratio > GOOD_REDUCTION_RATIO:
        trust_radius *= RADIUS_GROWTH_FACTOR
    width = descent.smoothing_width
    if descent.in_warmup:
        width *= WARMUP_SMOOTHING_DECAY ** (1 / descent.warmup_steps)
    return replace(
        descent, step_count=descent.step_count + 1, trust_radius=trust_radius, smoothing_width=width
    )


def _get_active_objective(
    objective: Objective, descent: DescentState
) -> tuple[Objective, IntArray | None]:
    """Return the objective that the next step uses, and its sample indices (None for all)."""
    if descent.last_full_batch_value is None:
        return objective, None
    return objective.get_subsample(WARMUP_SUBSAMPLE_SIZE)


def _switch_to_full_batch(descent: DescentState) -> DescentState:
    """Stop subsampling, and shorten the warmup because full-batch steps are expensive."""
    warmup_steps = min(descent.warmup_steps, descent.step_count + FULL_BATCH_WARMUP_STEPS)
    return replace(
        descent, last_full_batch_value=None, warmup_steps=warmup_steps, trust_radius=math.inf
    )


def _get_min_smoothing_width(objective: Objective) -> float:
    is_large = len(objective) > LARGE_SAMPLE_COUNT
    return LARGE_SAMPLE_MIN_SMOOTHING_WIDTH if is_large else MIN_SMOOTHING_WIDTH


def _has_reached_target_margin(objective: Objective, theta: Array, *, in_warmup: bool) -> bool:
    """Return whether `theta` separates the classes, so that further steps only rescale it."""
    loss = objective.loss
    if objective.is_regularized or not (loss.has_unattained_infimum or loss.flat_from_margin):
        return False
    if loss.flat_from_margin:
        target_margin = loss.flat_from_margin
    elif in_warmup:
        target_margin = SEPARABLE_TARGET_MARGIN * (1 - MARGIN_TOLERANCE)
    else:
        target_margin = MARGIN_TOLERANCE
    evaluation = objective.evaluate(theta)
    return evaluation.error_count == 0 and bool(evaluation.margins.min() >= target_margin)


def _compute_trust_radius(subproblem: TrustRegionSubproblem, descent: DescentState) -> float:
    """Return a radius that grows exponentially from the middle of the warmup.

    During the warmup it is also limited to a fraction of the Newton step (a cubic ease-out).
    """
    warmup_steps = max(descent.warmup_steps, 1)
    if descent.step_count < warmup_steps:
        log_growth = 5 * max(descent.step_count / warmup_steps - 0.5, 0)
    else:
        log_growth = 2.5 + 0.15 * (descent.step_count - warmup_steps)
    initial_radius = WARMUP_RELATIVE_RADIUS * DEFAULT_WARMUP_STEPS / warmup_steps
    relative_radius = min(initial_radius, MAX_INITIAL_RELATIVE_RADIUS) * math.exp(log_growth)
    relative_radius = min(relative_radius, MAX_RELATIVE_RADIUS)
    radius = min(descent.trust_radius, relative_radius * subproblem.theta_norm)
    remaining_steps = descent.warmup_steps - descent.step_count
    if remaining_steps <= 1:
        return radius
    return min(radius, (1 - (1 - 1 / remaining_steps) ** 3) * subproblem.newton_step_norm)


def _try_shrink_theta(problem: OptimizationProblem, state: OptimizerState) -> OptimizerState | None:
    """Scale down a θ so large that steps are lost to round-off, if that decreases J."""
    if state.steps_since_data_change:
        return None
    objective = problem.objective
    direction = state.theta / (np.abs(state.theta).max() or 1.0)
    max_margin = np.abs(objective.compute_pairwise_margins(direction)).max() or 1.0
    theta = direction * (SEPARABLE_TARGET_MARGIN / max_margin)
    if objective.compute_value(theta) >= objective.compute_value(state.theta):
        return None
    jump = JumpTrace(theta, JumpTarget.RESCALED_THETA, JumpReason.OBJECTIVE_TOO_LARGE)
    return state.with_jump(jump, _initialize_state(problem, theta))


def _build_step_trace(
    subproblem: TrustRegionSubproblem,
    solution: TrustRegionStep,
    theta: Array,
    descent: DescentState,
    sample_indices: IntArray | None,
) -> TrustRegionTrace:
    block = slice(MAX_TRACE_HESSIAN_SIZE)
    metric = None
    if not descent.use_qr and subproblem.preconditioner is not None:
        inverse = np.linalg.inv(subproblem.preconditioner)
        metric = (inverse.T @ inverse)[block, block].copy()
    return TrustRegionTrace(
        theta,
        solution,
        subproblem.derivatives.gradient,
        subproblem.derivatives.hessian[block, block].copy(),
        metric,
        descent.restart_number,
        in_warmup=descent.in_warmup,
        uses_qr=descent.use_qr,
        sample_indices=sample_indices,
        uses_gradient=True,
        smoothing_width=descent.smoothing_width,
    )


def _finish_descent(
    problem: OptimizationProblem, state: OptimizerState, descent: DescentState
) -> OptimizerState:
    """Restart a terminated descent, or finish with the status that can be proved."""
    objective = problem.objective
    if _is_certified_optimal(objective, state.theta):
        reference = Solution(state.theta, SolverStatus.OPTIMAL)
    else:
        reference = problem.get_reference_solution()
    if reference.is_separating:
        return _finish_at_separator(objective, state, reference)
    if reference.restart_thetas and not descent.is_final_descent:
        return _restart_from_next_point(objective, state, descent, reference)
    reference_value = objective.compute_value(reference.theta)
    has_no_minimum = reference.status == SolverStatus.NO_MINIMUM
    tolerance = UNATTAINED_INFIMUM_TOLERANCE if has_no_minimum else OPTIMALITY_TOLERANCE
    max_value = reference_value + tolerance * max(abs(reference_value), 1)
    if objective.compute_value(state.theta) <= max_value:
        return _canonicalize_solution(objective, state, reference)
    if not objective.loss.is_convex:
        jump = JumpTrace(
            reference.theta, JumpTarget.LONGER_SEARCH_RESULT, JumpReason.RESTARTS_SUBOPTIMAL
        )
        return state.with_jump(jump, status=reference.status)
    if not descent.use_qr:
        width = 0.0 if objective.is_smooth else MEDIUM_SMOOTHING_WIDTH
        if next_state := _try_step(problem, state, DescentState(0, width, use_qr=True)):
            return next_state
    jump = JumpTrace(reference.theta, JumpTarget.REFERENCE_SOLUTION, JumpReason.ROUNDOFF_STALL)
    return state.with_jump(jump, status=reference.status)


def _finish_at_separator(
    objective: Objective, state: OptimizerState, reference: Solution
) -> OptimizerState:
    if np.allclose(state.theta, reference.theta, rtol=SEPARATOR_RELATIVE_TOLERANCE, atol=0):
        return replace(state, status=reference.status)
    if objective.compute_pairwise_margins(state.theta).min() <= 0:
        reason = JumpReason.STOPPED_WITH_ERRORS
    elif objective.loss.flat_from_margin:
        reason = JumpReason.MINIMIZER_NOT_UNIQUE
    else:
        reason = JumpReason.INFIMUM_NOT_ATTAINED
    jump = JumpTrace(reference.theta, get_separator_target(reference), reason)
    return state.with_jump(jump, status=reference.status)


def _is_certified_optimal(objective: Objective, theta: Array) -> bool:
    """Return whether the derivatives at `theta` prove optimality, so that no solver is needed."""
    if not objective.is_self_concordant:
        return False
    derivatives = objective.compute_derivatives(theta)
    lower_bound = compute_self_concordance_bound(objective, theta, derivatives)
    return derivatives.value - lower_bound < EQUAL_VALUE_TOLERANCE


def _restart_from_next_point(
    objective: Objective, state: OptimizerState, descent: DescentState, reference: Solution
) -> OptimizerState:
    """Jump to the next multi-start point, or to the best result if none remains."""
    best_theta = descent.best_theta
    tied_count = descent.tied_restart_count
    if best_theta is None:
        best_theta = state.theta
    else:
        improvement = objective.compute_value(best_theta) - objective.compute_value(state.theta)
        if improvement > RESTART_TIE_TOLERANCE:
            best_theta = state.theta
        elif abs(improvement) <= RESTART_TIE_TOLERANCE:
            tied_count += 1
    restart_count = descent.restart_count
    # If the first two restarts tie with the first descent, a second local minimum is unlikely.
    appears_unimodal = restart_count == tied_count == 2
    if restart_count < len(reference.restart_thetas) and not appears_unimodal:
        next_descent = DescentState(
            RESTART_WARMUP_STEPS,
            0.0 if objective.is_smooth else RESTART_SMOOTHING_WIDTH,
            restart_count=restart_count + 1,
            best_theta=best_theta,
            tied_restart_count=tied_count,
        )
        jump = JumpTrace(
            reference.restart_thetas[restart_count],
            JumpTarget.RESTART_POINT,
            JumpReason.NONCONVEX_LOSS,
            restart_number=restart_count + 1,
        )
        return state.with_jump(jump, next_descent)
    width = 0.0 if objective.is_smooth else FINAL_DESCENT_SMOOTHING_WIDTH
    jump = JumpTrace(best_theta, JumpTarget.BEST_VISITED, JumpReason.RESTARTS_EXHAUSTED)
    return state.with_jump(jump, DescentState(0, width, is_final_descent=True))


def _canonicalize_solution(
    objective: Objective, state: OptimizerState, reference: Solution
) -> OptimizerState:
    """Among minimizers with equal J, select that of minimum norm, with negligible entries at 0."""
    theta = state.theta
    max_value = objective.compute_value(theta) + EQUAL_VALUE_TOLERANCE
    min_norm_theta = project_to_min_norm(objective, theta)
    if not (reference.theta * objective.penalty_scale).any() and objective.loss.is_convex:
        min_norm_theta = reference.theta
    is_distinct = np.abs(min_norm_theta - theta).max() > NEGLIGIBLE_PARAMETER
    if is_distinct and objective.compute_value(min_norm_theta) <= max_value:
        jump = JumpTrace(
            break_boundary_ties(objective, min_norm_theta),
            JumpTarget.MIN_NORM_SOLUTION,
            JumpReason.MINIMIZER_NOT_UNIQUE,
        )
        return state.with_jump(jump, status=reference.status)
    rounded = np.where(np.abs(theta) < NEGLIGIBLE_PARAMETER, 0.0, theta)
    rounded = rounded if objective.compute_value(rounded) <= max_value else theta
    final_theta = break_boundary_ties(objective, rounded)
    if np.array_equal(final_theta, theta):
        return replace(state, status=reference.status)
    trace = CanonicalizationTrace(final_theta, breaks_tie=final_theta is not rounded)
    return state.with_step(final_theta, trace, status=reference.status)
