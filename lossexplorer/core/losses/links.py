"""Conditional risk minimizers and inverse links, computed numerically from a loss.

If P(y = +1) = p, a score s has conditional risk p·L(s) + (1 − p)·L(−s). If the minimizer is a
one-to-one function of p, the inverse link recovers p from a score (Reid and Williamson, 2010).
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import override

import numpy as np

from lossexplorer.core.arrays import Array, make_batch_slices
from lossexplorer.core.losses import MarginLoss
from lossexplorer.core.losses.margin_variants import compute_sigmoid
from lossexplorer.core.losses.softmax import SoftmaxLabelSmoothingLoss, compute_softmax

SIGMOID_FORMULA = "σ(s)"
SCALED_SIGMOID_FORMULA = "σ(2s)"
CLIPPED_LINEAR_FORMULA = "(1 + s) / 2, clipped"
_ESTIMAND_DESCRIPTIONS = frozendict(
    {
        SIGMOID_FORMULA: "the log-odds: s = ln(p / (1 − p))",
        SCALED_SIGMOID_FORMULA: "the log-odds: s = ½·ln(p / (1 − p))",
        CLIPPED_LINEAR_FORMULA: "the probability: s = 2p − 1",
    }
)
_SCORE_MAGNITUDES = np.geomspace(1e-6, 1e4, 1200)
_SCORE_GRID = np.concatenate([-_SCORE_MAGNITUDES[::-1], [0.0], _SCORE_MAGNITUDES])
# Probabilities above ½. The risk is symmetric, so those below ½ are redundant.
_PROBABILITY_GRID = np.concatenate([np.linspace(0.505, 0.99, 60), [0.995, 0.999]])
_PROBABILITY_BATCH_SIZE = 256
_REFINEMENT_COUNT = 8
_REFINEMENT_GRID_SIZE = 17
_RISK_TOLERANCE = 1e-14  # relative
_CONSTANT_SCORE_TOLERANCE = 1e-4
_ROUND_TRIP_TOLERANCE = 0.05  # relative to the distance of p from ½ or 1
_LINK_MATCH_TOLERANCE = 1e-6  # in probability
_MAX_PROBABILITY = 1 - 1e-12


@dataclass(frozen=True)
class InverseLink:
    """The map from a score to the probability of y = +1."""

    loss: MarginLoss
    max_abs_score: float  # the magnitude of the optimal score as p → 1

    def __call__(self, scores: Array) -> Array:
        if self.formula == SIGMOID_FORMULA:
            return compute_sigmoid(scores)
        return _compute_inverse_link(
            self.loss, scores.clip(-self.max_abs_score, self.max_abs_score)
        )

    def invert_smoothing(self, probabilities: Array) -> Array:
        """Remove the effect of label smoothing, if the loss has any, from `probabilities`."""
        return probabilities

    @property
    def formula(self) -> str:
        return _identify_link_formula(self.loss, self.max_abs_score)


@dataclass(frozen=True)
class LabelSmoothingInverseLink(InverseLink):
    """The inverse link for label smoothing, whose softmax estimates (1 − ε)·p + ε / K."""

    loss: SoftmaxLabelSmoothingLoss

    @override
    def __call__(self, scores: Array) -> Array:
        return self.invert_smoothing(compute_sigmoid(scores))

    @override
    def invert_smoothing(self, probabilities: Array) -> Array:
        epsilon = self.loss.epsilon
        return np.asarray((probabilities - epsilon / self.loss.class_count) / (1 - epsilon)).clip(
            0, 1
        )

    @property
    @override
    def formula(self) -> str:
        return "(σ(s) − ε / K) / (1 − ε), clipped"


@np.errstate(all="ignore")
def minimize_conditional_risk(loss: MarginLoss, probabilities: Array) -> Array:
    """Return the optimal score for each probability of y = +1.

    The result is 0 if no score has a lower risk, and ±∞ if the infimum is approached in the limit.
    """
    optimal_scores = np.empty(len(probabilities))
    for batch in make_batch_slices(len(probabilities), _PROBABILITY_BATCH_SIZE):
        p = probabilities[batch]
        candidates = _search_optimal_scores(loss, p)
        min_risk = _compute_conditional_risk(loss, p, candidates)
        extreme_scores = np.where(p == 0.5, 1.0, np.sign(candidates)) * _SCORE_MAGNITUDES[-1]
        risk_limit = min_risk + _RISK_TOLERANCE * np.abs(min_risk)
        candidates = np.where(
            _compute_conditional_risk(loss, p, extreme_scores) <= risk_limit,
            extreme_scores * np.inf,
            candidates,
        )
        optimal_scores[batch] = np.where(
            _compute_conditional_risk(loss, p, 0 * p) <= risk_limit, 0.0, candidates
        )
    return optimal_scores


@lru_cache(maxsize=64)  # views call this on every repaint
def compute_optimal_score(loss: MarginLoss, probability: float) -> float:
    return float(minimize_conditional_risk(loss, np.array([probability]))[0])


def apply_class_weight(probabilities: Array, weight: float) -> Array:
    """Return the effective probability of y = +1 if that class has relative weight `weight`."""
    return weight * probabilities / (weight * probabilities + 1 - probabilities)


def compute_class_probabilities(loss: MarginLoss, class_scores: Array) -> Array:
    """Return probabilities of shape (n_classes, n_samples). `loss` must have an inverse link."""
    link = find_inverse_link(loss)
    assert link
    if len(class_scores) == 2:
        scores = class_scores[1] - class_scores[0]
        return link(np.stack([-scores, scores]))
    if loss.strategy.is_joint:
        probabilities = link.invert_smoothing(compute_softmax(class_scores))
    else:
        probabilities = link(class_scores)
    probabilities = np.where(probabilities.any(axis=0), probabilities, 1.0)
    return np.asarray(probabilities / probabilities.sum(axis=0))


@lru_cache(maxsize=64)
def describe_estimand(loss: MarginLoss) -> str:
    """Return the phrase that completes "The loss learns …"."""
    loss = loss.to_binary()
    if link := find_inverse_link(loss):
        return _ESTIMAND_DESCRIPTIONS.get(link.formula, "the probability, but distorted")
    optimal_scores = minimize_conditional_risk(loss, _PROBABILITY_GRID)
    if not optimal_scores.any():
        return "nothing: 0 is best whatever p is"
    if not is_classification_calibrated(loss):
        return "not even which class is more probable"
    is_constant = np.allclose(optimal_scores, optimal_scores[0], atol=_CONSTANT_SCORE_TOLERANCE)
    return (
        "only which class is more probable"
        if is_constant
        else "the more probable class, not always its probability"
    )


@np.errstate(all="ignore")
def _search_optimal_scores(loss: MarginLoss, probabilities: Array) -> Array:
    """Minimize the conditional risk over |s| ≤ 10,000, by iterated grid refinement."""
    p = probabilities[:, None]
    rows = np.arange(len(probabilities))
    scores = _SCORE_GRID[None]
    for _ in range(_REFINEMENT_COUNT):
        risks = _compute_conditional_risk(loss, p, scores)
        scores = np.broadcast_to(scores, risks.shape)
        indices = np.where(np.isnan(risks), np.inf, risks).argmin(axis=1)
        low, high = (scores[rows, (indices + k).clip(0, scores.shape[1] - 1)] for k in (-1, 1))
        optimal_scores = scores[rows, indices]
        scores = np.linspace(low, high, _REFINEMENT_GRID_SIZE, axis=1)
    return np.asarray(optimal_scores)


@lru_cache(maxsize=64)
def find_inverse_link(loss: MarginLoss) -> InverseLink | None:
    """Return the inverse link, or None if the optimal score does not determine the probability."""
    if isinstance(loss, SoftmaxLabelSmoothingLoss) and loss.epsilon:
        return LabelSmoothingInverseLink(loss, np.inf) if loss.epsilon < 1 else None
    recovered = _compute_inverse_link(loss, _search_optimal_scores(loss, _PROBABILITY_GRID))
    tolerances = _ROUND_TRIP_TOLERANCE * np.minimum(1 - _PROBABILITY_GRID, _PROBABILITY_GRID - 0.5)
    if not (np.abs(recovered - _PROBABILITY_GRID) < tolerances).all():
        return None
    max_score = _search_optimal_scores(loss, np.array([_MAX_PROBABILITY]))[0]
    return InverseLink(loss, abs(float(max_score)))


@lru_cache(maxsize=64)
def is_classification_calibrated(loss: MarginLoss) -> bool:
    """Return whether the optimal score has the sign of p − ½ (Bartlett et al., 2006)."""
    optimal_scores = _search_optimal_scores(loss, _PROBABILITY_GRID)
    min_risk = _compute_conditional_risk(loss, _PROBABILITY_GRID, optimal_scores)
    risk_at_zero = _compute_conditional_risk(loss, _PROBABILITY_GRID, 0 * optimal_scores)
    return bool(((optimal_scores > 0) & (min_risk < risk_at_zero)).all())


def _compute_conditional_risk(loss: MarginLoss, probabilities: Array, scores: Array) -> Array:
    positive_risk = probabilities * loss.compute_value(scores)
    negative_risk = (1 - probabilities) * loss.compute_value(-scores)
    # Select the single term at p = 0 and p = 1, because 0·∞ must count as 0.
    risk = np.where(probabilities == 0, negative_risk, positive_risk + negative_risk)
    return np.where(probabilities == 1, positive_risk, risk)


@np.errstate(all="ignore")
def _compute_inverse_link(loss: MarginLoss, scores: Array) -> Array:
    return np.asarray(
        1 / (1 + loss.compute_derivative(scores) / loss.compute_derivative(-scores))
    ).clip(0, 1)


@lru_cache(maxsize=64)
def _identify_link_formula(loss: MarginLoss, max_abs_score: float) -> str:
    scores = np.linspace(-8, 8, 161)
    probabilities = _compute_inverse_link(loss, scores.clip(-max_abs_score, max_abs_score))
    known_links = {
        SIGMOID_FORMULA: compute_sigmoid(scores),
        SCALED_SIGMOID_FORMULA: compute_sigmoid(2 * scores),
        CLIPPED_LINEAR_FORMULA: ((1 + scores) / 2).clip(0, 1),
    }
    matches = (
        name
        for name, p in known_links.items()
        if np.allclose(probabilities, p, rtol=0, atol=_LINK_MATCH_TOLERANCE)
    )
    return next(matches, "L′(−s) / (L′(s) + L′(−s))")
