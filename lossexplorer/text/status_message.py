"""The status message of a run. It states only what is known for the model in use."""

from typing import NamedTuple

import numpy as np

from lossexplorer.core.bidi import isolate_rtl_text
from lossexplorer.core.solvers.reference_solver import Solution, SolverStatus
from lossexplorer.experiment.algorithm import AlgorithmKind
from lossexplorer.experiment.frame import Frame
from lossexplorer.experiment.scene import Scene
from lossexplorer.text.formatting import format_count, format_number
from lossexplorer.text.step_trace import describe_jump, describe_jump_target

NEGLIGIBLE_SMOOTHING_WIDTH = 1e-6
DERIVATIVE_TOLERANCE = 1e-6
SAME_THETA_TOLERANCE = 1e-9  # relative
# Limits on the simulated steps that detect overshooting.
MAX_LOOKAHEAD_STEPS = 20
MAX_LOOKAHEAD_EVALUATIONS = 2_000_000  # steps × examples
OVERSHOOT_RELATIVE_INCREASE = 0.01
# The number of characters that fit on one line of the status line in a 1024 px window.
MAX_SINGLE_LINE_LENGTH = 145
ZERO_GRADIENT_REASON = (
    "The zero-one loss is piecewise constant, so its gradient is 0 and the boundary cannot move."
)

# Each name is written as it appears in the middle of a sentence.
METHOD_NAMES = frozendict(
    {
        AlgorithmKind.TRUST_REGION_NEWTON: "trust-region Newton",
        AlgorithmKind.GRADIENT_DESCENT: "gradient descent",
        AlgorithmKind.SGD: "SGD",
        AlgorithmKind.MOMENTUM: "momentum",
        AlgorithmKind.ADAM: "Adam",
        AlgorithmKind.NEWTON: "Newton’s method",
        AlgorithmKind.PERCEPTRON: "perceptron algorithm",
        AlgorithmKind.ADABOOST: "AdaBoost",
        AlgorithmKind.ZERO_ONE_SEARCH: "zero-one search",
        AlgorithmKind.EXACT: "exact solver",
    }
)


class SceneTerms(NamedTuple):
    """The user-facing names of a scene's model and objective."""

    model_family: str  # the hypothesis class, such as "linear boundary through the origin"
    objective_name: str  # such as "hinge loss"


def get_scene_terms(scene: Scene) -> SceneTerms:
    settings = scene.settings
    family = f"{settings.features.replace('stumps', 'stump')} boundary"
    if not settings.bias:
        family += " through the origin" if scene.model.feature_map.is_identity else " with no bias"
    is_regularized = (settings.l1 or settings.l2) and not scene.loss.is_scale_invariant
    objective = "regularized loss" if is_regularized else f"{scene.loss.display_name} loss"
    weighted = "weighted " if settings.class_weight else ""
    return SceneTerms(family, weighted + objective)


def format_status_message(
    frame: Frame, reference: Solution | None, is_playing: bool = False, threshold: float = 0
) -> str:
    data = frame.scene.data
    if not len(data):
        return "Click the canvas to add a point. Right-click to add one of the other class."
    if not frame.scene.is_trainable:
        missing_class = isolate_rtl_text(data.class_names[int(data.class_counts.argmin())])
        return f"Training needs two classes: now add a point of class {missing_class}."
    error_text = f"{frame.evaluation.error_count:,} of {len(data):,} points misclassified"
    if threshold:  # views that apply `threshold` report a different error count
        error_text += " at threshold 0"
    if test_evaluation := frame.test_evaluation:
        error_text += (
            f" (test: {test_evaluation.error_count:,} of {len(test_evaluation.margins):,})"
        )
    state = frame.state
    algorithm = frame.scene.algorithm
    method = METHOD_NAMES[algorithm.kind]
    trace = state.trace if state.steps_since_data_change and algorithm.is_self_tuning else None
    if state.status:
        terms = get_scene_terms(frame.scene)
        heading, reason = _TERMINATION_FORMATTERS[state.status](frame, reference, terms)
        if trace and trace.jump_target:
            reason += f" The last step jumped to {describe_jump_target(trace)}."
        message = f"{heading} ({method}): {error_text}. {reason}"
        if len(message) <= MAX_SINGLE_LINE_LENGTH:
            return message
        return f"{heading}: {error_text}. {reason}"
    heading = method[0].upper() + method[1:] if is_playing else f"Paused ({method})"
    note = describe_jump(trace) if trace else ""
    has_zero_gradient = frame.scene.loss.is_zero_one and algorithm.uses_learning_rate
    if has_zero_gradient:
        note = ZERO_GRADIENT_REASON
    elif not (note or is_playing):
        note = _describe_gradient_sources(frame)
    return f"{heading}: {error_text}. {note}".rstrip()


def _describe_gradient_sources(frame: Frame) -> str:
    loss = frame.objective.loss
    if frame.scene.algorithm.is_boosting:
        return "Each round adds the stump with the lowest weighted error."
    if not frame.has_boundary:
        return "Every point has the same score, so there is no decision boundary."
    if np.isinf(frame.evaluation.value):
        return "A point’s margin is so negative that its loss overflows to ∞."
    if loss.is_zero_one and not frame.evaluation.error_count:
        return "No boundary can make fewer errors."
    if loss.is_zero_one:
        return "Each misclassified point has a loss of 1."
    if frame.highlighted_batch is not None:
        batch_size = format_count(len(frame.highlighted_batch), "highlighted point")
        return f"The next minibatch is the {batch_size}."
    if frame.is_one_vs_rest:
        return "Each class is trained one-vs-rest."
    if loss.is_perceptron:
        return "Only misclassified points contribute to the gradient."
    if loss.flat_from_margin is not None and loss.is_convex:
        return _describe_support_vectors(frame, loss.flat_from_margin)
    if frame.scene.settings.class_weight:
        return "A point’s gradient magnitude is |L′(m)| times its class weight."
    return "A point’s gradient magnitude is |L′(m)|."


def _describe_support_vectors(frame: Frame, flat_from_margin: float) -> str:
    margin_text = format_number(flat_from_margin)
    active_count = int(np.count_nonzero(frame.compute_gradient_magnitudes() > 0))
    if not active_count:
        return f"Every margin is at least {margin_text}, so the loss’s gradient is 0."
    if frame.state.status:
        return f"It has {format_count(active_count, 'support vector')}."
    points = f"{format_count(active_count, 'point')} with margin ≤ {margin_text}"
    trace = frame.state.trace
    if trace and trace.smoothing_width > NEGLIGIBLE_SMOOTHING_WIDTH:
        # Every point has a nonzero gradient under the smoothed loss.
        return f"Without smoothing, only the {points} would have a gradient."
    return f"The gradient comes only from the {points}."


type TerminationMessage = tuple[str, str]  # (heading, reason)


def _describe_optimal(
    frame: Frame, reference: Solution | None, terms: SceneTerms
) -> TerminationMessage:
    loss = frame.objective.loss
    evaluation = frame.evaluation
    if not frame.has_boundary:
        return "Done", (
            f"No {terms.model_family} helps here: "
            f"the {terms.objective_name} is lowest with a constant score."
        )
    if frame.is_one_vs_rest:
        return "Done", f"Each class has its lowest {terms.objective_name} against the rest."
    if loss.is_zero_one:
        weighted = "weighted " if frame.scene.settings.class_weight else ""
        return "Done", f"No {terms.model_family} makes fewer {weighted}errors."
    if loss.is_perceptron:
        return "Done", "It stops at the first boundary that separates the classes."
    if (
        reference
        and reference.is_max_margin
        and np.allclose(reference.theta, frame.theta, rtol=SAME_THETA_TOLERANCE, atol=0)
    ):
        loss_amount = "zero" if evaluation.value == 0 else "minimal"
        return "Done", (
            f"More than one {terms.model_family} has {loss_amount} loss; "
            "this one has the maximum margin."
        )
    value = format_number(evaluation.value, 4)
    reason = f"No {terms.model_family} has a lower {terms.objective_name} than this one’s {value}."
    if loss.flat_from_margin is not None:
        reason += " " + _describe_gradient_sources(frame)
    elif not loss.has_unattained_infimum:
        correct_margins = frame.get_loss_margins(0)[:, evaluation.margins > 0]
        is_increasing = loss.compute_derivative(correct_margins) > DERIVATIVE_TOLERANCE
        if penalized_count := int(np.count_nonzero(is_increasing)):
            points = format_count(penalized_count, "point")
            reason += f" It penalizes {points} for too large a margin."
    return "Done", reason


def _describe_no_minimum(
    frame: Frame, reference: Solution | None, terms: SceneTerms
) -> TerminationMessage:
    consequence = f"the {frame.objective.loss.display_name} loss keeps decreasing"
    if frame.scene.algorithm.is_boosting:
        cause = "One stump makes no error"
        if frame.is_one_vs_rest:
            cause += " for some class"
        return "No minimum", f"{cause}, so a larger vote always lowers the loss."
    if frame.evaluation.error_count or frame.is_one_vs_rest:
        return "No minimum", (
            f"Some margins can grow without bound while none shrinks, so {consequence}."
        )
    article = "An" if terms.model_family.startswith("rbf") else "A"
    return "No minimum", f"{article} {terms.model_family} separates the classes, so {consequence}."


def _describe_trivial(
    frame: Frame, reference: Solution | None, terms: SceneTerms
) -> TerminationMessage:
    if frame.is_one_vs_rest:
        return "Not converged", (
            f"No {terms.model_family} separates one of the classes from the rest."
        )
    return (
        "Not converged",
        f"No {terms.model_family} separates the classes, so the updates never end.",
    )


def _describe_best_found(
    frame: Frame, reference: Solution | None, terms: SceneTerms
) -> TerminationMessage:
    cause = (
        "Round-off prevented a proof"
        if frame.objective.loss.is_convex
        else "The loss is not convex"
    )
    return (
        "Done",
        f"This is the best boundary found. {cause}, so a better one may exist.",
    )


def _describe_stopped(
    frame: Frame, reference: Solution | None, terms: SceneTerms
) -> TerminationMessage:
    loss = frame.objective.loss
    value = format_number(frame.evaluation.value)
    algorithm = frame.scene.algorithm
    if loss.is_zero_one and algorithm.uses_learning_rate:
        return "Stuck", ZERO_GRADIENT_REASON
    if algorithm.is_boosting:
        return "Stopped", f"All rounds are complete, and the loss is {value}."
    heading = f"Stopped after {format_count(frame.state.step, 'step')}"
    if reference and reference.status == SolverStatus.NO_MINIMUM:
        return heading, "On these points the loss has no minimum, so training cannot converge."
    if reference and reference.status == SolverStatus.TRIVIAL and not frame.is_one_vs_rest:
        return heading, (
            f"No {terms.model_family} separates the classes, "
            "and the loss is lowest at the trivial solution w = 0."
        )
    advice = " The steps overshoot: try a lower learning rate." if _is_overshooting(frame) else ""
    if not algorithm.has_reference_solution and frame.evaluation.value > 0:
        advice += " More steps or another seed may lower it."
    if not (reference and reference.status == SolverStatus.OPTIMAL):
        return heading, f"The objective is {value}.{advice}"
    gap = max(0.0, frame.evaluation.value - frame.objective.compute_value(reference.theta))
    return heading, f"The objective is {format_number(gap, 2)} above its minimum.{advice}"


def _is_overshooting(frame: Frame) -> bool:
    """Return whether full-batch gradient descent increases J within its next steps."""
    algorithm = frame.scene.algorithm
    if algorithm.kind is not AlgorithmKind.GRADIENT_DESCENT:
        return False
    objective = frame.objective
    theta = frame.theta
    previous_value = np.inf
    for _ in range(min(MAX_LOOKAHEAD_STEPS, MAX_LOOKAHEAD_EVALUATIONS // len(objective))):
        value, gradient, _ = objective.compute_derivatives(theta, order=1)
        if value > previous_value + OVERSHOOT_RELATIVE_INCREASE * abs(previous_value):
            return True
        theta = theta - algorithm.learning_rate * gradient
        previous_value = value
    return False


def _describe_diverged(
    frame: Frame, reference: Solution | None, terms: SceneTerms
) -> TerminationMessage:
    return "Diverged", (
        f"At a learning rate of {format_number(frame.scene.algorithm.learning_rate)} "
        "the steps overshoot. Try a lower one."
    )


_TERMINATION_FORMATTERS = frozendict(
    {
        SolverStatus.OPTIMAL: _describe_optimal,
        SolverStatus.NO_MINIMUM: _describe_no_minimum,
        SolverStatus.TRIVIAL: _describe_trivial,
        SolverStatus.BEST_FOUND: _describe_best_found,
        SolverStatus.STOPPED: _describe_stopped,
        SolverStatus.DIVERGED: _describe_diverged,
    }
)
