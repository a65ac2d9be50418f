"""Captions and equations that present scores as probabilities."""

import math

import numpy as np

from lossexplorer.core.arrays import Array
from lossexplorer.core.bidi import isolate_rtl_text
from lossexplorer.core.losses import LOSSES, MarginLoss
from lossexplorer.core.losses.links import SIGMOID_FORMULA, describe_estimand
from lossexplorer.core.losses.margin_variants import compute_sigmoid
from lossexplorer.experiment.analysis.likelihood import Likelihood, ScoreKind
from lossexplorer.text.formatting import format_number

NEAR_ONE_PROBABILITY = 0.999  # from here up, p is formatted as 1 − q to keep its digits
UNDERFLOW_NLL = 700  # nats; exp(−NLL) is close to float64 underflow
MAX_RESOLVABLE_NLL = 1e12  # nats; above it, round-off leaves no digit of the mantissa


type EquationTable = tuple[str, list[tuple[str, str]]]  # a heading, and (name, equation) rows


def get_no_probability_reason(loss: MarginLoss) -> str:
    reason = f"it learns {describe_estimand(loss)}"
    return f"The {loss.display_name} loss’s scores cannot be read as probabilities, since {reason}."


def format_likelihood_captions(likelihood: Likelihood) -> tuple[str, str]:
    """Return the full caption, and a short one for a narrow plot."""
    match likelihood.score_kind:
        case ScoreKind.ONE_VS_REST:
            name = isolate_rtl_text(likelihood.positive_class_name)
            return f"p is for {name} against the rest: no softmax.", f"p is for {name} alone."
        case ScoreKind.BINARY:
            return (
                "Each dot shows a point’s label t, 0 or 1, at its score s.",
                "Dots: labels t.",
            )
        case ScoreKind.SOFTMAX:
            return (
                "Here s = true-class logit − logsumexp(others), so σ(s) is the softmax.",
                "σ(s) is the softmax.",
            )


def format_equivalent_losses(likelihood: Likelihood, index: int) -> EquationTable:
    """Format the loss of point `index` under each of its names, each computed independently."""
    margin = likelihood.margins[index : index + 1]
    target = int(likelihood.label_signs[index] > 0)
    score = margin * likelihood.label_signs[index]
    if likelihood.inverse_link.formula == SIGMOID_FORMULA:
        return _format_sigmoid_losses(margin, score, target)

    # With any other inverse link, the NLL is not the log loss of the margin.
    inverse_link = likelihood.inverse_link
    label_probability = format_number(inverse_link(margin)[0])
    positive_probability = format_number(inverse_link(score)[0])
    nll = format_number(likelihood.compute_pointwise_nll(margin)[0])
    heading = f"t = {target},  s = {format_number(score[0])},  p = {positive_probability}"
    return heading, [
        ("p", inverse_link.formula),
        ("NLL", f"−ln P(its label) = −ln {label_probability} = {nll}"),
        ("its loss", f"L(m) = {format_number(inverse_link.loss.compute_value(margin)[0])}"),
    ]


def _format_sigmoid_losses(margin: Array, score: Array, target: int) -> EquationTable:
    """Format the NLL, binary cross-entropy and log loss. `margin` and `score` have shape (1,)."""
    log_positive = -float(np.logaddexp(0, -score)[0])
    log_negative = -float(np.logaddexp(0, score)[0])
    label_probability = float(compute_sigmoid(margin)[0])
    if 0 < label_probability < 0.5:
        nll = -math.log(label_probability)
    else:
        nll = -(log_positive if target else log_negative)
    if label_probability < NEAR_ONE_PROBABILITY:
        probability_text = format_number(label_probability)
    else:
        probability_text = f"(1 − {format_number(compute_sigmoid(-margin)[0])})"
    cross_entropy = -target * log_positive - (1 - target) * log_negative
    positive_probability = format_number(compute_sigmoid(score)[0])
    heading = f"t = {target},  s = {format_number(score[0])},  p = σ(s) = {positive_probability}"
    return heading, [
        ("NLL", f"−ln P(its label) = −ln {probability_text} = {format_number(nll)}"),
        ("BCE", f"−t·ln p − (1 − t)·ln(1 − p) = {format_number(cross_entropy)}"),
        ("log loss", f"ln(1 + e⁻ᵐ) = {format_number(LOSSES['log'].compute_value(margin)[0])}"),
    ]


def format_likelihood_product(likelihood: Likelihood) -> str:
    """Format the product of the label probabilities, computed in log space to avoid underflow."""
    nll = likelihood.negative_log_likelihood
    is_abbreviated = len(likelihood.margins) > 2
    first_probabilities = likelihood.inverse_link(likelihood.margins[: 1 if is_abbreviated else 2])
    factors = " × ".join(format_number(probability, 2) for probability in first_probabilities)
    if is_abbreviated:
        factors += " × …"
    if UNDERFLOW_NLL <= nll < MAX_RESOLVABLE_NLL:
        exponent, log_mantissa = divmod(-nll / math.log(10), 1)
        product = f"{10**log_mantissa:.2f}e−{-int(exponent)}"
    else:
        product = format_number(math.exp(-nll))
    return f"{factors} = {product},  −ln of it = {format_number(nll)}"
