"""The step schedule: the number of warmup steps, as a pure function of the problem's size.

Warmup steps are deliberately short, so that the path of θ can be followed. Their number sets the
trust radius, the perceptron's updates per step and the length of the zero-one search. Every
constant here therefore determines results: changing one changes training histories.
"""

from enum import Enum, auto
from typing import NamedTuple

DEFAULT_WARMUP_STEPS = 160
WARM_START_WARMUP_STEPS = 60
TRACKING_WARMUP_STEPS = 4
MIN_WARMUP_STEPS = 15
# Divided by the cost of one step, this gives the warmup steps beyond MIN_WARMUP_STEPS.
WARMUP_COST_BUDGET = 1500


class StepSchedule(Enum):
    """How an optimizer distributes its progress over steps."""

    STANDARD = auto()  # the data is fixed
    TRACKING = auto()  # the data changes after every few steps, and θ tracks the moving minimizer


class ProblemSize(NamedTuple):
    """The dimensions that determine the cost of a trust-region step."""

    sample_count: int
    score_count: int
    feature_cost: int  # operations to compute one score of one example
    hessian_sample_count: int  # examples in the Hessian of a warmup step
    hessian_size: int  # rows of each Hessian
    hessian_count: int  # the class count under one-vs-rest, otherwise 1


def compute_evaluation_cost(size: ProblemSize) -> float:
    """Return the millions of operations in one evaluation of the objective."""
    return size.sample_count * size.score_count * (size.feature_cost + 8) / 1e6


def compute_step_cost(size: ProblemSize) -> float:
    """Return the dimensionless cost of one objective evaluation plus the Hessians of one step."""
    entry_count = size.hessian_size**2
    hessian_cost = size.hessian_sample_count * (entry_count + 300) / 5e6 + entry_count / 5e3
    return compute_evaluation_cost(size) + hessian_cost * size.hessian_count


def compute_warmup_steps(size: ProblemSize, schedule: StepSchedule, *, is_warm_start: bool) -> int:
    """Return the number of warmup steps, which decreases as the cost of a step increases."""
    if schedule is StepSchedule.TRACKING:
        return TRACKING_WARMUP_STEPS
    max_steps = WARM_START_WARMUP_STEPS if is_warm_start else DEFAULT_WARMUP_STEPS
    budgeted_steps = int(WARMUP_COST_BUDGET / (compute_step_cost(size) + 1))
    return min(max_steps, MIN_WARMUP_STEPS + budgeted_steps)
