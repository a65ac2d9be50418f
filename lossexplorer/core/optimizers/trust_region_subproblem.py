"""The trust-region subproblem: minimize the quadratic model of J within a radius."""

import math
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from lossexplorer.core.arrays import Array
from lossexplorer.core.conditioning import compute_principal_axes
from lossexplorer.core.objective.base import Derivatives, Objective
from lossexplorer.core.solvers.qr_newton import compute_hessian_factor
from lossexplorer.core.standardization import make_inverse_transform, replace_constant_std

MIN_THETA_NORM = 0.7  # a lower bound on the ‖θ‖ that scales the radius
MAX_FEATURE_SCALE = 30  # an RMS feature value above this, or below its inverse, is preconditioned
MAX_RELATIVE_MEAN = 0.999  # a feature whose mean exceeds this fraction of its RMS is preconditioned
RELATIVE_ROUNDOFF = 1e-14
MIN_REDUCTION_RATIO = 0.1  # a step with a lower ρ is rejected
RADIUS_SHRINK_FACTOR = 4
MAX_DAMPING_ITERATIONS = 20
MAX_SQUARED_RELATIVE_NORM = 1.01  # (‖d‖ / radius)² at which the search for μ stops
_preconditioner_cache: WeakKeyDictionary[Objective, Array | None] = WeakKeyDictionary()


class TrustRegionStep(NamedTuple):
    """d = −(H + μI)⁻¹g, with the smallest μ for which ‖d‖ is within the radius."""

    step: Array
    damping: float  # μ
    step_norm: float
    reduction_ratio: float  # ρ = actual / predicted reduction (Nocedal and Wright, 4.4)


class TrustRegionSubproblem:
    """The quadratic model at `theta` of J, smoothed over `smoothing_width`."""

    def __init__(
        self, objective: Objective, theta: Array, smoothing_width: float, *, use_qr: bool = False
    ) -> None:
        """`use_qr` is slower, but avoids the precision that an outlier costs when forming H."""
        self._objective = objective
        self._theta = theta
        self._smoothing_width = smoothing_width
        self.derivatives: Derivatives = objective.compute_derivatives(theta, smoothing_width)
        _, gradient, hessian = self.derivatives
        self.is_finite = math.isfinite(self.derivatives.value + gradient.sum() + hessian.sum())
        if objective not in _preconditioner_cache:
            _preconditioner_cache[objective] = _compute_preconditioner(objective)
        self.preconditioner = _preconditioner_cache[objective]
        basis = np.eye(len(theta))
        scaled_theta = theta
        if self.preconditioner is not None:
            basis = self.preconditioner
            scaled_theta = np.linalg.solve(self.preconditioner, theta).astype(float)
        self.theta_norm = max(math.hypot(*scaled_theta.tolist()), MIN_THETA_NORM)
        if use_qr and self.is_finite:  # in coordinates in which H is the identity
            self._eigenbasis = compute_principal_axes(
                compute_hessian_factor(objective, theta, smoothing_width),
                objective.relative_precision,
            )[0]
            curvatures = [1.0] * self._eigenbasis.shape[1]
            self.theta_norm = math.inf
        else:
            # Exclude parameters that J does not depend on, such as a disabled bias.
            basis = basis.compress(np.logical_or(gradient, hessian.diagonal()) & self.is_finite, 1)
            eigenvalues, eigenvectors = np.linalg.eigh(basis.T.dot(hessian).dot(basis))
            self._eigenbasis = basis.dot(eigenvectors)
            curvatures = eigenvalues.tolist()
        min_curvature = RELATIVE_ROUNDOFF * max(map(abs, curvatures), default=0) + 1e-150
        # (g, h) along each eigenvector. At this size, Python floats are faster than arrays.
        # Where the curvature is zero, a negligible derivative is round-off.
        self._axis_derivatives = [
            (g, h)
            if abs(h) > min_curvature or abs(g) > RELATIVE_ROUNDOFF * abs(self.derivatives.value)
            else (0.0, min_curvature * 2)
            for g, h in zip(gradient.dot(self._eigenbasis).tolist(), curvatures, strict=True)
        ]
        self._min_damping = max(
            [0.0, *(min_curvature - 1.001 * h for _, h in self._axis_derivatives)]
        )
        newton_step = self._compute_damped_step(self._min_damping)
        self.newton_step_norm = math.hypot(*newton_step)
        self.newton_predicted_reduction = (
            -sum(d * g for d, (g, _) in zip(newton_step, self._axis_derivatives, strict=True)) / 2
        )

    def solve(self, radius: float) -> TrustRegionStep | None:
        """Return an acceptable step, shrinking `radius` as needed, or None if there is none."""
        while radius > 0:
            damping = self._find_damping(radius)
            components = self._compute_damped_step(damping)
            predicted_reduction = -sum(
                d * (g + h * d / 2)
                for d, (g, h) in zip(components, self._axis_derivatives, strict=True)
            )
            if not predicted_reduction > 1e-16 * abs(self.derivatives.value) + 1e-300:
                break
            step = self._eigenbasis.dot(components)
            step_norm = math.hypot(*components)
            # Without smoothing, the next step reuses these derivatives, so include the Hessian.
            order = 0 if self._smoothing_width else 2
            trial = self._objective.compute_derivatives(
                self._theta + step, self._smoothing_width, order
            )
            reduction_ratio = (self.derivatives.value - trial.value) / predicted_reduction
            if reduction_ratio > MIN_REDUCTION_RATIO:
                return TrustRegionStep(step, damping, step_norm, reduction_ratio)
            radius = min(radius, step_norm) / RADIUS_SHRINK_FACTOR
        return None

    def _compute_damped_step(self, damping: float) -> list[float]:
        return [-g / (h + damping) for g, h in self._axis_derivatives]

    def _find_damping(self, radius: float) -> float:
        """Find μ by Newton's method on 1/‖d‖, which is nearly linear (Moré and Sorensen, 1983)."""
        damping = max(
            [self._min_damping, *(abs(g) / radius - h for g, h in self._axis_derivatives)]
        )
        for _ in range(MAX_DAMPING_ITERATIONS):
            relative_step = [d / radius for d in self._compute_damped_step(damping)]
            squared_norm = sum(d * d for d in relative_step)
            if not squared_norm > MAX_SQUARED_RELATIVE_NORM:
                break
            derivative = sum(
                d * d / (h + damping)
                for d, (_, h) in zip(relative_step, self._axis_derivatives, strict=True)
            )
            damping += squared_norm * (math.sqrt(squared_norm) - 1) / derivative
        return damping


def _compute_preconditioner(objective: Objective) -> Array | None:
    """Return the map from standardized weights to θ, or None if the features are well scaled."""
    features = objective.feature_subsample[:-1]
    rms = np.sqrt(np.vecdot(features, features) / features.shape[1])
    means = features.sum(axis=1) / features.shape[1] * objective.has_bias
    max_rms = rms.max(initial=1e-100)
    if (
        1 / MAX_FEATURE_SCALE < max_rms < MAX_FEATURE_SCALE
        and (np.abs(means) <= MAX_RELATIVE_MEAN * rms).all()
    ):
        return None
    deviations = features.std(axis=1) if objective.has_bias else rms
    scales = 1 / replace_constant_std(
        deviations, RELATIVE_ROUNDOFF * rms + 1e-100, np.maximum(rms, 1.0)
    )
    matrix = make_inverse_transform(means, scales)
    return np.kron(np.eye(objective.score_count), matrix).astype(float)
