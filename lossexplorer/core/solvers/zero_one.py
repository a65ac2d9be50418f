"""Minimizes the zero-one loss: exactly for small 2D problems, otherwise by local search."""

import math
from copy import replace

import numpy as np

from lossexplorer.core.arrays import Array
from lossexplorer.core.losses import LOSSES
from lossexplorer.core.objective.base import Objective
from lossexplorer.core.solvers.hard_margin import fit_hard_margin_svm
from lossexplorer.core.solvers.newton import build_nested_subsamples, minimize_with_newton
from lossexplorer.core.solvers.rotational_sweep import find_min_error_line
from lossexplorer.core.solvers.zero_one_local_search import run_zero_one_local_search

MAX_SWEEP_SAMPLES = 2000

SURROGATE_STOP_VALUE = 1e-6  # the logistic warm start stops at this J
VALUE_TIE_TOLERANCE = 1e-12  # in units of J
MIN_WEIGHT_MAGNITUDE = 1e-3  # a refit needs a larger standardized weight to define a boundary
MIN_ABS_MARGIN = 1e-6  # a refit with a sample closer to its boundary is rejected
UNIT_NORM_TOLERANCE = 1e-14  # relative


def can_use_rotational_sweep(objective: Objective) -> bool:
    return len(objective) <= MAX_SWEEP_SAMPLES and objective.parameter_count == 3


def minimize_zero_one_loss(objective: Objective, preferred_theta: Array) -> tuple[Array, bool]:
    """Return the best θ found, with ‖w‖ = 1, and whether it is proven optimal."""
    standardized, inverse_transform = objective.standardized
    separator = fit_hard_margin_svm(standardized)[0]
    is_exact = can_use_rotational_sweep(objective)
    if separator is not None:
        return normalize_weights(inverse_transform @ separator), True
    if is_exact:
        points = objective.features[:2, :].T
        theta = find_min_error_line(
            points,
            objective.targets,
            objective.sample_weight,
            objective.has_bias,
            objective.rounding_error,
        )
    else:
        surrogate = build_nested_subsamples(replace(standardized, loss=LOSSES["log"]))[0]
        initial_theta = minimize_with_newton(
            surrogate, np.zeros(objective.parameter_count), stop_value=SURROGATE_STOP_VALUE
        ).theta
        theta = inverse_transform @ run_zero_one_local_search(
            standardized.features, objective.targets, objective.sample_weight, initial_theta
        )
    max_value = objective.compute_value(theta) + VALUE_TIE_TOLERANCE
    # If `preferred_theta` is as good, keep its correctly classified set, so that the boundary does
    # not jump between tied optima.
    reference_theta = (
        preferred_theta if objective.compute_value(preferred_theta) <= max_value else theta
    )
    correct_indices = np.flatnonzero(objective.compute_pairwise_margins(reference_theta) > 0)
    max_margin_theta = (
        fit_hard_margin_svm(standardized.select_subset(correct_indices))[0]
        if len(correct_indices)
        else None
    )
    if (
        max_margin_theta is not None
        and np.abs(max_margin_theta[:-1]).max(initial=0) > MIN_WEIGHT_MAGNITUDE
    ):
        evaluation = objective.evaluate(inverse_transform @ max_margin_theta)
        if evaluation.value <= max_value and np.abs(evaluation.margins).min() > MIN_ABS_MARGIN:
            theta = inverse_transform @ max_margin_theta
    return normalize_weights(theta), is_exact


def normalize_weights(theta: Array) -> Array:
    """Return `theta` scaled to ‖w‖ = 1, or unchanged if w = 0."""
    weight_norm = math.hypot(*theta[:-1].tolist()) or 1.0
    return (
        theta if math.isclose(weight_norm, 1, rel_tol=UNIT_NORM_TOLERANCE) else theta / weight_norm
    )
