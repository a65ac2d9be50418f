"""The playback rate of a run, in steps per second. It never affects the steps themselves."""

import math
from weakref import WeakKeyDictionary

from lossexplorer.core.optimizers.base import OptimizerState
from lossexplorer.core.optimizers.schedule import StepSchedule, compute_evaluation_cost
from lossexplorer.experiment.run import Run

STEPS_PER_SECOND = 60
MIN_STEPS_PER_SECOND = 2
LONG_RUN_STEP_COUNT = 240  # later steps play at LONG_RUN_STEPS_PER_SECOND
LONG_RUN_STEPS_PER_SECOND = 3 * STEPS_PER_SECOND
# A descent on separable data terminates early, so its first steps play more slowly.
SEPARABLE_STEPS_PER_SECOND = 45
SEPARABLE_STEP_COUNT = 150
SEARCH_PLAYBACK_SECONDS = 2.5
MAX_DRY_RUN_EVALUATION_COST = 0.01  # about 1,000 examples
# A network's minimum rate in a new run, after a data change and during a drag, and its maximum.
NETWORK_INITIAL_STEPS_PER_SECOND = 30
NETWORK_RESUMED_STEPS_PER_SECOND = 60
NETWORK_DRAG_STEPS_PER_SECOND = 180
NETWORK_MAX_STEPS_PER_SECOND = 600

_is_separable_cache: WeakKeyDictionary[Run, bool] = WeakKeyDictionary()
_dry_run_cache: WeakKeyDictionary[Run, int] = WeakKeyDictionary()


def compute_steps_per_second(run: Run) -> float:
    """Return the current rate at speed 1, chosen so that `auto` finishes in 2 to 5 seconds."""
    scene = run.scene
    algorithm = run.algorithm
    state = run.latest_frame.state
    if algorithm.is_automatic and algorithm.uses_learning_rate:
        return _compute_network_steps_per_second(state, run.schedule)
    if not algorithm.is_self_tuning or algorithm.is_boosting:
        return STEPS_PER_SECOND
    if state.steps_since_data_change > LONG_RUN_STEP_COUNT:
        return LONG_RUN_STEPS_PER_SECOND
    if scene.warm_start_theta is not None:
        return STEPS_PER_SECOND
    step_count = math.inf
    if _is_small_and_separable(run):
        if not scene.loss.is_scale_invariant:
            is_early = state.steps_since_data_change < SEPARABLE_STEP_COUNT
            return SEPARABLE_STEPS_PER_SECOND if is_early else STEPS_PER_SECOND
        step_count = _count_dry_run_steps(run)
    elif scene.loss.is_zero_one and scene.model.feature_map.is_identity:
        step_count = len(run.objective)  # one step per pivot
    return min(max(step_count / SEARCH_PLAYBACK_SECONDS, MIN_STEPS_PER_SECOND), STEPS_PER_SECOND)


def _compute_network_steps_per_second(state: OptimizerState, schedule: StepSchedule) -> float:
    """Return a rate that increases with the step, since most of the progress is early."""
    if schedule is StepSchedule.TRACKING:
        min_rate = NETWORK_DRAG_STEPS_PER_SECOND
    elif state.step > state.steps_since_data_change:
        min_rate = NETWORK_RESUMED_STEPS_PER_SECOND
    else:
        min_rate = NETWORK_INITIAL_STEPS_PER_SECOND
    return min(max(state.steps_since_data_change, min_rate), NETWORK_MAX_STEPS_PER_SECOND)


def _is_small_and_separable(run: Run) -> bool:
    """Return whether a dry run is inexpensive, and the reference solution has no errors."""
    reference = run.reference_solution
    if reference is None:
        return False
    if run not in _is_separable_cache:
        is_small = compute_evaluation_cost(run.problem_size) < MAX_DRY_RUN_EVALUATION_COST
        _is_separable_cache[run] = (
            is_small and run.objective.evaluate(reference.theta).error_count == 0
        )
    return _is_separable_cache[run]


def _count_dry_run_steps(run: Run) -> int:
    """Count the steps of a search by running it, since it stops at its first θ with no errors."""
    if run not in _dry_run_cache:
        state = run.initial_state
        for state in run.iter_states(run.initial_state):
            if state.steps_since_data_change >= SEARCH_PLAYBACK_SECONDS * STEPS_PER_SECOND:
                break
        _dry_run_cache[run] = state.steps_since_data_change
    return _dry_run_cache[run]
