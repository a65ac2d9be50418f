"""Format the trace of an optimizer step as sentences and equations."""

from typing import NamedTuple

from lossexplorer.core.arrays import Array
from lossexplorer.core.optimizers.adaboost import BoostingTrace, PerfectStumpTrace
from lossexplorer.core.optimizers.one_vs_rest import OneVsRestTrace
from lossexplorer.core.optimizers.perceptron import PerceptronTrace
from lossexplorer.core.optimizers.trace import JumpReason, JumpTarget, JumpTrace, StepTrace
from lossexplorer.core.optimizers.trust_region_newton import CanonicalizationTrace, TrustRegionTrace
from lossexplorer.core.optimizers.update_rules import (
    ADAM_EPSILON,
    AdamUpdate,
    GradientUpdate,
    MomentumUpdate,
    NewtonUpdate,
    UpdateRuleTrace,
)
from lossexplorer.core.optimizers.zero_one import SearchKind, ZeroOneTrace

_JUMP_TARGET_TEMPLATES = frozendict(
    {
        JumpTarget.FINAL_SOLUTION: "the final solution",
        JumpTarget.INITIAL_THETA: "the initial boundary",
        JumpTarget.BEST_VISITED: "the best boundary visited",
        JumpTarget.MAX_MARGIN_SEPARATOR: "the maximum-margin boundary",
        JumpTarget.SEPARATOR: "a separating boundary",
        JumpTarget.RESCALED_THETA: "the same boundary with smaller weights",
        JumpTarget.LONGER_SEARCH_RESULT: "the best boundary of a longer search",
        JumpTarget.REFERENCE_SOLUTION: "the exact solver’s solution",
        JumpTarget.RESTART_POINT: "restart point {restart_number}",
        JumpTarget.MIN_NORM_SOLUTION: "the minimum-norm solution",
    }
)
_JUMP_REASON_TEMPLATES = frozendict(
    {
        JumpReason.DEPENDS_ON_INITIAL_THETA: (
            "The perceptron’s result depends on its initialization."
        ),
        JumpReason.WARM_START_DISCARDED: (
            "Otherwise it could end on a boundary that another loss found."
        ),
        JumpReason.UPDATES_DO_NOT_CONVERGE: "The updates show no sign of converging.",
        JumpReason.MARGIN_TOO_NARROW: ("The margin is too narrow for {update_count:,} updates."),
        JumpReason.OBJECTIVE_TOO_LARGE: "J was too large to compute a step.",
        JumpReason.MINIMIZER_NOT_UNIQUE: "The minimizer is not unique.",
        JumpReason.INFIMUM_NOT_ATTAINED: "The loss has no minimum to converge to.",
        JumpReason.STOPPED_WITH_ERRORS: "The steps stopped with points misclassified.",
        JumpReason.NONCONVEX_LOSS: "The loss is not convex, so another local minimum may be lower.",
        JumpReason.RESTARTS_EXHAUSTED: "No restart point is left to try.",
        JumpReason.RESTARTS_SUBOPTIMAL: "No restart reached as low a loss.",
        JumpReason.SEARCH_SUBOPTIMAL: "The search did not reach it.",
        JumpReason.ROUNDOFF_STALL: "Round-off stalled the steps before it.",
    }
)


class Equation(NamedTuple):
    """One line of a hand calculation. `template` is `formula` with a {} for each operand."""

    formula: str
    template: str
    operands: tuple[Array | float, ...]
    result: Array | float

    @classmethod
    def from_value(cls, formula: str, result: Array | float) -> Equation:
        """Create an equation with no intermediate form."""
        return cls(formula, "", (), result)


def describe_jump_target(trace: StepTrace) -> str:
    """Return the destination of a jump as a noun phrase, or "" if the step was not a jump."""
    match trace:
        case JumpTrace():
            return _JUMP_TARGET_TEMPLATES[trace.target].format(restart_number=trace.restart_number)
        case OneVsRestTrace() if trace.jump_target:
            return f"{describe_jump_target(trace.class_trace)} of one class"
    return ""


def describe_step(trace: StepTrace) -> str:
    """Return the sentences for the worked step, or "" if the optimizer's title is sufficient."""
    match trace:
        case JumpTrace():
            description = f"A jump to {describe_jump_target(trace)}."
            if trace.reason is None:
                return description
            reason = _JUMP_REASON_TEMPLATES[trace.reason].format(update_count=trace.update_count)
            return f"{description} {reason}"
        case OneVsRestTrace():
            row = trace.class_index + 1
            description = describe_step(trace.class_trace)
            return f"Each class is trained one-vs-rest. Row {row} of θ: {description}"
        case TrustRegionTrace():
            return _describe_trust_region_step(trace)
        case CanonicalizationTrace(breaks_tie=True):
            return (
                "A point on the boundary counts as misclassified, "
                "so the last step shifts b slightly."
            )
        case CanonicalizationTrace():
            return "The last step rounds to 0 each entry below 1e−5, since J is as low there."
        case PerceptronTrace():
            return _describe_perceptron_step(trace)
        case ZeroOneTrace(is_accepted=True):
            return f"It tries {_describe_candidates(trace)}. One is better, so the boundary moves."
        case ZeroOneTrace():
            return f"It tries {_describe_candidates(trace)}. None is better, so it stays."
        case PerfectStumpTrace():
            return "One stump makes no error."
        case BoostingTrace(stump_index=index):
            stump = "the constant stump" if index is None else f"stump {index + 1}"
            return (
                "A round of AdaBoost. "
                f"With each point weighted by its loss, {stump} has the lowest error, ε."
            )
        case UpdateRuleTrace(uses_log_objective=True):
            return "J overflows, so g is the gradient of ln J."
    return ""


def describe_jump(trace: StepTrace) -> str:
    """Return the status line's sentence for a jump or a restart, or "" for any other step."""
    if trace.jump_target:
        return f"Jumped to {describe_jump_target(trace)}."
    match trace:
        case OneVsRestTrace():
            return describe_jump(trace.class_trace)
        case TrustRegionTrace() if trace.restart_number:
            return f"Descending from restart point {trace.restart_number}."
    return ""


def build_equations(trace: StepTrace) -> list[Equation]:
    """Return the equations of the step, in order of evaluation."""
    match trace:
        case JumpTrace() | CanonicalizationTrace():
            return [Equation.from_value("θ", trace.theta)]
        case OneVsRestTrace():
            return build_equations(trace.class_trace)
        case TrustRegionTrace():
            return _build_trust_region_equations(trace)
        case UpdateRuleTrace():
            return _build_update_rule_equations(trace)
        case PerceptronTrace():
            formula = "θ ← θ + r·d" if trace.is_standardized else "θ ← θ + r·y·(x, 1)"
            return [
                Equation(formula, "{} + {}·{}", (theta, learning_rate, direction), next_theta)
                for theta, learning_rate, direction, next_theta in trace.updates
            ]
        case ZeroOneTrace():
            equations = [Equation.from_value("J", trace.previous_value)]
            if trace.is_accepted:
                equations.append(Equation.from_value("θ", trace.next_theta))
                equations.append(Equation.from_value("J", trace.candidate_value))
            return equations
        case BoostingTrace():
            operands = (1 - trace.weighted_error, trace.weighted_error)
            return [Equation("vote = 0.5·ln((1 − ε) / ε)", "0.5·ln({} / {})", operands, trace.vote)]
    return []


def _describe_trust_region_step(trace: TrustRegionTrace) -> str:
    if trace.solution.damping:
        step_norm = trace.solution.step_norm
        text = f"Trust-region Newton, with the smallest μ that limits ‖d‖ to {step_norm:.3g}."
    else:
        text = "Trust-region Newton takes a full step, so μ = 0."
    if width := trace.smoothing_width:
        text += f" The loss is smoothed, also in the table, over a width of {width:.2g}."
    if trace.sample_indices is not None:
        text += f" It uses a sample of {len(trace.sample_indices):,} points."
    if trace.uses_qr:
        text += " Round-off stalled it, so d is computed in QR coordinates."
    elif trace.metric is not None:
        text += " Norms are measured in standardized coordinates, by the matrix M."
    return text


def _describe_perceptron_step(trace: PerceptronTrace) -> str:
    indices = trace.sample_indices
    assert indices is not None
    if len(indices) > 1:
        text = f"{len(indices)} of the perceptron’s updates, each on a misclassified point."
    else:
        text = f"The perceptron’s update, on misclassified point {indices[0] + 1}."
    if trace.has_adaptive_rate:
        text += " Each learning rate r is chosen to change the scores by a few percent."
    if trace.is_standardized:
        text += " The direction d is y·(x, 1) in standardized coordinates."
    return text


def _describe_candidates(trace: ZeroOneTrace) -> str:
    if trace.search_kind is SearchKind.ROTATION_ABOUT_ORIGIN:
        return "every boundary through the origin"
    if trace.search_kind is SearchKind.LINE_SEARCH:
        return "the boundaries along two directions"
    assert trace.sample_indices is not None
    pivot_count = len(trace.sample_indices)
    pivots = "one point" if pivot_count == 1 else f"{pivot_count} points"
    return f"the boundaries through {pivots}"


def _build_trust_region_equations(trace: TrustRegionTrace) -> list[Equation]:
    step = trace.solution.step
    damping = trace.solution.damping
    operands: tuple[Array | float, ...]
    if trace.uses_qr:
        direction = Equation.from_value("d", step)
    elif trace.metric is None:
        operands = (trace.hessian, damping, trace.gradient)
        direction = Equation("d = −(H + μ·I)⁻¹g", "−({} + {}·I)⁻¹ {}", operands, step)
    else:
        operands = (trace.hessian, damping, trace.metric, trace.gradient)
        direction = Equation("d = −(H + μ·M)⁻¹g", "−({} + {}·{})⁻¹ {}", operands, step)
    return [direction, Equation("θ ← θ + d", "{} + {}", (trace.theta, step), trace.theta + step)]


def _build_update_rule_equations(trace: UpdateRuleTrace) -> list[Equation]:
    update = trace.update
    equations: list[Equation]
    match update:
        case GradientUpdate():
            symbol = "g"
            equations = []
        case MomentumUpdate(velocity, gradient, previous):
            symbol = "v"
            equations = [Equation("v ← 0.9·v + g", "0.9·{} + {}", (previous, gradient), velocity)]
        case AdamUpdate():
            symbol = "d"
            equations = _build_adam_equations(update)
        case NewtonUpdate(direction, gradient, hessian):
            symbol = "d"
            equations = [Equation("d = H⁻¹g", "{}⁻¹ {}", (hessian, gradient), direction)]
    operands = (trace.theta, trace.learning_rate, update.direction)
    return [*equations, Equation(f"θ ← θ − r·{symbol}", "{} − {}·{}", operands, trace.next_theta)]


def _build_adam_equations(update: AdamUpdate) -> list[Equation]:
    old_u, old_v, _ = update.previous
    u, v, _ = update.current
    return [
        Equation("u ← 0.9·u + 0.1·g", "0.9·{} + 0.1·{}", (old_u, update.gradient), u),
        Equation("v ← 0.999·v + 0.001·g²", "0.999·{} + 0.001·{}²", (old_v, update.gradient), v),
        Equation(
            "d = (u / (1 − 0.9ᵗ)) / (√(v / (1 − 0.999ᵗ)) + ε)",
            "({} / {}) / (√({} / {}) + {})",
            (u, update.first_bias_correction, v, update.second_bias_correction, ADAM_EPSILON),
            update.direction,
        ),
    ]
