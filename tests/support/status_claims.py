"""A pattern for every status and step message, with an independent check of its claim."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from pytest import approx
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from lossexplorer.experiment.algorithm import resolve_algorithm
from lossexplorer.experiment.frame import Frame
from lossexplorer.experiment.run import Run
from lossexplorer.text.step_trace import build_equations, describe_jump_target
from tests.support.ill_conditioned_fits import (
    HINGE_LOSSES,
    JOINT_LOSSES,
    FitCase,
    compute_min_error_rate,
    has_exact_recession_direction,
    is_separable,
    mpmath,
    to_mpf_array,
)

OFFSET_HINGE = "1 + max(0, 1 - m)"
LOSS_FUNCTIONS = {
    OFFSET_HINGE: lambda m: 1 + np.maximum(0, 1 - m),
    "squared-hinge": lambda m: np.maximum(0, 1 - m) ** 2,
    "zero-one": lambda m: 1.0 * (m <= 0),
    "perceptron": lambda m: np.maximum(0, -m),
    "log": lambda m: np.logaddexp(0, -m),
    "exponential": lambda m: np.exp(-m),
    "square": lambda m: (1 - m) ** 2,
    "ramp": lambda m: np.clip(1 - m, 0, 1),
    **dict.fromkeys(HINGE_LOSSES, lambda m: np.maximum(0, 1 - m)),
}
NON_CONVEX_LOSSES = ("zero-one", "ramp")
OPTIMIZER_METHODS = {
    "gd": "Gradient descent",
    "sgd": "SGD",
    "momentum": "Momentum",
    "adam": "Adam",
    "newton": "Newton’s method",
    "exact": "Exact solver",
}
LOSS_METHODS = {"perceptron": "Perceptron algorithm", "zero-one": "Zero-one search"}


@dataclass
class ClaimContext:
    """Reference quantities for one frame of a run. Only the features come from the app."""

    run: Run
    frame: Frame

    def __post_init__(self):
        self.scene = self.frame.scene
        self.state = self.frame.state
        self.theta = self.frame.theta
        self.settings = self.scene.settings
        self.labels = self.scene.data.labels.astype(int)
        self.loss = self.settings.loss
        self.trace = self.state.trace
        self.theta_history = [
            snapshot.state.theta
            for snapshot in self.run.snapshots
            if snapshot.state.step <= self.state.step
        ]
        self.previous_theta = self.theta_history[-2:][0]
        self.features = self.frame.objective.features[:, :].T
        self.class_count = len(set(self.labels))
        self.sample_weights = np.ones(len(self.labels))
        if self.settings.class_weight:
            self.sample_weights = (
                len(self.labels) / self.class_count / np.bincount(self.labels)[self.labels]
            )
        self.is_one_vs_rest = self.class_count > 2 and self.loss not in JOINT_LOSSES

    @property
    def learning_rate(self):
        return resolve_algorithm(self.settings).learning_rate

    @cached_property
    def margin_rows(self):
        """Margin coefficients, in the layout of `FitCase.build_margin_rows`."""
        one_hot = np.eye(self.class_count)
        class_count = self.class_count
        features = self.features
        if class_count == 2 or self.is_one_vs_rest:
            signs = 2 * one_hot[int(class_count == 2) :, self.labels] - 1
            return list((signs[..., None] * features)[:, :, None])
        other_classes = (self.labels[:, None] + np.arange(1, class_count)) % class_count
        contrasts = one_hot[self.labels, None] - one_hot[other_classes]
        return [(contrasts[..., None] * features[:, None, None]).reshape(*other_classes.shape, -1)]

    @cached_property
    def repeated_rows(self):
        """Margin coefficients with each point repeated in proportion to its class weight."""
        repeat_counts = (self.sample_weights / self.sample_weights.min()).round().astype(int)
        return [rows.repeat(repeat_counts, axis=0) for rows in self.margin_rows]

    def compute_pairwise_margins(self, theta=None):
        """Return margins of shape (n_subproblems, n_samples, n_other_classes)."""
        theta = self.theta if theta is None else theta
        if self.scene.model.network:
            scores = self.frame.objective.compute_scores(theta)
            return (scores * (2 * self.labels - 1))[None, :, None]
        thetas = theta.reshape(len(self.margin_rows), -1)
        return np.array(
            [
                rows @ subproblem_theta
                for rows, subproblem_theta in zip(self.margin_rows, thetas, strict=True)
            ]
        )

    @property
    def margins(self):
        if not self.is_one_vs_rest:
            return self.compute_pairwise_margins()[0].min(axis=1)
        scores = self.features @ self.theta.reshape(self.class_count, -1).T
        true_class_mask = np.eye(self.class_count, dtype=bool)[self.labels]
        return scores[true_class_mask] - np.where(true_class_mask, -np.inf, scores).max(axis=1)

    @np.errstate(over="ignore")
    def compute_objective(self, theta=None, smoothing_width=0.0, indices=slice(None)):
        theta = self.theta if theta is None else theta
        margins = self.compute_pairwise_margins(theta)
        if self.loss == "cross-entropy":
            losses = np.logaddexp(0, logsumexp(-margins, axis=2, keepdims=True))
        elif smoothing_width:
            losses = (1 - margins + np.hypot(1 - margins, smoothing_width)) / 2
        else:
            uses_min_margin = self.loss == "multiclass-hinge"
            losses = LOSS_FUNCTIONS[self.loss](
                margins.min(axis=2, keepdims=True) if uses_min_margin else margins
            )
        mean_loss = np.average(
            losses.sum(axis=(0, 2))[indices], weights=self.sample_weights[indices]
        )
        weights = theta[self.scene.model.weight_mask]
        return mean_loss + (self.settings.l2 and self.settings.l2 / 2 * weights @ weights)

    def estimate_gradient(self, theta, **options):
        offsets = 1e-7 * np.eye(len(theta))
        differences = [
            self.compute_objective(theta + offset, **options)
            - self.compute_objective(theta - offset, **options)
            for offset in offsets
        ]
        return np.array(differences) / 2e-7

    @cached_property
    def min_objective(self):
        if self.loss == "zero-one":
            return sum(compute_min_error_rate(to_mpf_array(rows)) for rows in self.repeated_rows)
        case = FitCase(None, self.labels, {"loss": self.loss, "l2": self.settings.l2})
        return sum(
            case.compute_objective(rows, case.solve_reference(rows)) for rows in self.repeated_rows
        )

    @property
    def separability(self):
        return [is_separable(to_mpf_array(rows)) for rows in self.margin_rows]

    @property
    def has_no_minimum(self):
        has_recession_direction = any(
            has_exact_recession_direction(to_mpf_array(rows)) for rows in self.margin_rows
        )
        return has_recession_direction and not self.settings.l2

    @property
    def has_constant_scores(self):
        return np.ptp(self.compute_pairwise_margins()[0, :, 0] * (2 * self.labels - 1)) < 1e-6

    @property
    def is_max_margin(self):
        """Whether some subproblem's theta attains the margin of the hard-margin SVM."""
        thetas = self.theta.reshape(len(self.margin_rows), -1)
        weight_mask = self.scene.model.weight_mask[: thetas.shape[1]]
        for rows, theta in zip(self.margin_rows, thetas, strict=True):
            rows = rows.reshape(-1, len(theta))
            if (rows @ theta).min() > 0:
                theta = theta / (rows @ theta).min()
                margin_constraint = {
                    "type": "ineq",
                    "fun": lambda candidate, rows=rows: rows @ candidate - 1,
                }
                result = minimize(
                    lambda candidate: candidate**2 @ weight_mask,
                    2 * theta,
                    constraints=margin_constraint,
                    tol=1e-10,
                )
                if theta**2 @ weight_mask == approx(result.fun, rel=3e-4):
                    return True
        return False

    def matches_model_name(self, kind):
        name = f"{self.settings.features.removesuffix('s')} boundary"
        if not self.settings.bias:
            name += " through the origin" if self.settings.features == "linear" else " with no bias"
        return kind == name

    def matches_objective_name(self, name):
        base_name = "regularized loss" if self.settings.l2 else f"{self.loss} loss"
        prefix = "weighted " if self.settings.class_weight else ""
        return name == prefix + base_name

    def count_support_vectors(self):
        return np.count_nonzero(self.margins <= 1 + 1e-6 * (self.loss in HINGE_LOSSES))

    def has_monotonic_descent(self, learning_rate, steps=20):
        theta = self.theta
        values = [self.compute_objective()]
        for _ in range(steps):
            theta = theta - learning_rate * self.estimate_gradient(theta)
            values.append(self.compute_objective(theta))
        return (np.diff(values) <= 0).all()


def parse_approx(text):
    """Return an `approx` that equals any number that rounds to `text`."""
    text = text.replace("−", "-").replace(",", "").replace("∞", "inf")
    digits = len(text.partition("e")[0].replace(".", "").lstrip("-0"))
    return approx(float(text), rel=0.51 * 10.0 ** (1 - max(digits, 2)), abs=1e-9)


def get_expected_method(context):
    """Return the name of the training method, derived from the settings alone."""
    settings = context.settings
    if settings.optimizer != "auto":
        return OPTIMIZER_METHODS[settings.optimizer]
    if settings.features == "network":
        return "Adam"
    if (settings.loss, settings.features, settings.l2) == ("exponential", "stumps", 0):
        return "AdaBoost"
    return LOSS_METHODS.get(settings.loss, "Trust-region Newton")


def matches_status_heading(
    context, prefix, method, error_count, total, test_error_count, test_total
):
    expected_method = get_expected_method(context)
    if method or prefix == "Paused":
        assert method.lower() == expected_method.lower()
    if test_total:
        scores = context.scene.test_data.points @ context.theta[:2] + context.theta[2]
        margins = scores * (2 * context.scene.test_data.labels - 1)
        assert int(test_error_count) == (margins <= 0).sum()
        assert int(test_total) == len(margins)
    steps = re.search(r"\d+", prefix)
    if steps:
        assert int(steps[0]) == len(context.theta_history) - 1
    assert (prefix in (expected_method, "Paused")) == (context.state.status is None)
    matches_errors = (context.margins <= 0).sum() == parse_approx(error_count)
    return matches_errors and len(context.margins) == parse_approx(total)


def is_step_equation_satisfied(context, step_norm=None):
    """Return whether the displayed gradient is that of J, and the step solves the system."""
    assert has_lower_objective(context)
    step = context.state.theta - context.previous_theta
    (equation, _) = build_equations(context.trace)
    if context.is_one_vs_rest or not equation.operands:  # One-vs-rest or QR step.
        return (
            context.compute_objective()
            < context.compute_objective(context.previous_theta) + context.trace.smoothing_width
        )
    hessian, damping, *metric, gradient = equation.operands
    metric = metric[0] if metric else np.eye(len(step))
    if np.abs(context.features).max() < 100 and context.loss not in ("ramp", "multiclass-hinge"):
        indices = (
            slice(None) if context.trace.sample_indices is None else context.trace.sample_indices
        )
        numerical_gradient = context.estimate_gradient(
            context.previous_theta, smoothing_width=context.trace.smoothing_width, indices=indices
        )
        assert gradient == approx(
            numerical_gradient, abs=1e-5 if not 0 < context.trace.smoothing_width < 1e-4 else 0.1
        )
        assert (hessian + damping * metric) @ step == approx(-gradient, abs=1e-6)
        assert step_norm is None or (step @ metric @ step) ** 0.5 == parse_approx(step_norm)
    return (damping == 0) == (step_norm is None)


def has_lower_objective(context):
    indices = slice(None) if context.trace.sample_indices is None else context.trace.sample_indices
    current, previous = (
        context.compute_objective(theta, indices=indices)
        for theta in (context.theta, context.previous_theta)
    )
    return current < previous + context.class_count * context.trace.smoothing_width + 1e-12


def has_valid_perceptron_updates(context, update_count=1, first_point_number=None):
    if context.is_one_vs_rest:
        return (context.compute_pairwise_margins(context.previous_theta) <= 0).any()
    rows = context.margin_rows[0][:, 0]
    theta = context.previous_theta
    for point, equation in zip(
        context.trace.sample_indices, build_equations(context.trace), strict=True
    ):
        assert rows[point] @ theta <= 1e-9 * np.abs(rows[point]) @ np.abs(theta)
        assert rows[point] @ equation.result > rows[point] @ theta
        theta = equation.result
    return len(context.trace.sample_indices) == int(update_count) and first_point_number in (
        None,
        str(context.trace.sample_indices[0] + 1),
    )


def has_small_score_change(context):
    previous, current = (
        context.compute_pairwise_margins(theta) for theta in (context.previous_theta, context.theta)
    )
    scale = max(np.linalg.norm(previous), 0.6 * previous.size**0.5)
    return np.linalg.norm(current - previous) < 0.04 * scale * len(build_equations(context.trace))


def matches_search_candidates(context, candidates):
    if context.is_one_vs_rest:
        return candidates == "the boundaries through one point"
    pivots = re.search(r"(one|\d+) point", candidates)
    if pivots:
        return len(context.trace.sample_indices) == int(pivots[1].replace("one", "1"))
    if candidates == "every boundary through the origin":
        return context.compute_objective() == approx(context.min_objective)
    return (
        candidates == "the boundaries along two directions"
        and context.settings.features != "linear"
    )


def is_best_stump_selected(context, stump=None):
    updates = (context.theta - context.previous_theta).reshape(len(context.margin_rows), -1)
    names = [None]
    for rows, margins, update in zip(
        context.margin_rows,
        context.compute_pairwise_margins(context.previous_theta),
        updates,
        strict=True,
    ):
        losses = np.exp(-margins[:, 0])
        edges = np.abs(losses @ (rows[:, 0] < 0) / losses.sum() - 0.5)
        for stump_index in np.flatnonzero(update):
            assert edges[stump_index] == approx(edges.max())
            names.append(
                "the constant stump"
                if stump_index == len(update) - 1
                else f"stump {stump_index + 1}"
            )
    return stump in names


def is_best_iterate(context):
    compute_cost = (
        (lambda theta: (context.compute_pairwise_margins(theta) <= 0).sum())
        if context.loss == "perceptron"
        else context.compute_objective
    )
    # The perceptron's last update is not evaluated.
    return (
        compute_cost(context.theta)
        <= min(map(compute_cost, context.theta_history[:-2] or context.theta_history)) + 1e-6
    )


def matches_jump_target(context, target):
    assert describe_jump_target(context.trace) == target or context.is_one_vs_rest
    if context.is_one_vs_rest:
        return "maximum" not in target or context.is_max_margin
    if target.startswith("restart point"):
        return context.loss in NON_CONVEX_LOSSES
    best_previous_value = min(map(context.compute_objective, context.theta_history[:-1]))
    return {
        "the final solution": lambda: context.state.status,
        "the initial boundary": lambda: np.array_equal(
            context.theta, context.run._build_problem(None).get_initial_theta()
        ),
        "the maximum-margin boundary": lambda: context.is_max_margin,
        "a separating boundary": lambda: context.margins.min() > 0,
        "the best boundary visited": lambda: is_best_iterate(context),
        "the best boundary of a longer search": lambda: (
            context.compute_objective() < best_previous_value
        ),
        "the exact solver’s solution": lambda: (
            context.compute_objective() < context.compute_objective(context.previous_theta)
        ),
        "the same boundary with smaller weights": lambda: (
            context.theta / context.previous_theta
            == approx(context.theta[0] / context.previous_theta[0])
            and 0 < context.theta[0] / context.previous_theta[0] < 1
        ),
        "the minimum-norm solution": lambda: (
            context.theta[:-1]
            == approx(
                np.linalg.pinv(np.diff(context.features[:, :-1], axis=0))
                @ np.diff(context.features @ context.previous_theta),
                abs=1e-5,
            )
        ),
    }[target]()


def uses_log_objective_gradient(context):
    log_gradient = (
        -softmax(-context.compute_pairwise_margins(context.previous_theta).ravel())
        @ context.margin_rows[0][:, 0]
    )
    has_overflowed = context.compute_objective(context.previous_theta) == np.inf
    step = context.previous_theta - context.theta
    return has_overflowed and step == approx(context.learning_rate * log_gradient)


def is_sensitive_to_initial_theta(context):
    scene = replace(context.scene.with_settings(steps=None), warm_start_theta=None)
    final_thetas = [
        Run(replace(scene, initial_theta=theta)).run_to_completion().theta
        for theta in (context.previous_theta, context.theta)
    ]
    return not np.allclose(*final_thetas)


def has_extreme_coordinates(context):
    return np.abs(context.scene.points).max() > 1e4


NUMBER_PATTERN = r"([\d.,e−]*\d|∞)"
MODEL_PATTERN = r"(\w+ boundary(?: through the origin| with no bias)?)"
OBJECTIVE_PATTERN = r"((?:weighted )?(?:regularized loss|[\w-]+ loss))"
# Unescaped periods match any character, which is harmless here.
CLAIMS = {
    # Status messages during training.
    r"Click the canvas to add a point. Right-click to add one of the other class.": (
        lambda context: not len(context.labels)
    ),
    r"Training needs two classes: now add a point of class (.+)\.": lambda context, name: (
        context.class_count == 1 and context.scene.data.class_names[context.labels[0]] not in name
    ),
    r"([A-Z][\w ’-]+?)(?: \(([^)]+)\))?: (\S+) of (\S+) points misclassified(?: at threshold 0)?"
    r"(?: \(test: (\d+) of (\d+)\))?.": matches_status_heading,
    r"Each round adds the stump with the lowest weighted error.": (
        lambda context: not context.state.step or is_best_stump_selected(context)
    ),
    r"Every point has the same score, so there is no decision boundary.": lambda context: (
        context.has_constant_scores
    ),
    r"A point’s margin is so negative that its loss overflows to ∞.": lambda context: (
        context.compute_objective() == np.inf
    ),
    r"No boundary can make fewer errors.": (
        lambda context: context.frame.evaluation.error_count == 0
    ),
    r"Each misclassified point has a loss of 1.": (
        lambda context: (context.scene.loss.compute_value(np.array([-9.0, 0.0])) == 1).all()
    ),
    r"The next minibatch is the (\d+) highlighted points?.": lambda context, count: (
        len(context.frame.highlighted_batch) == int(count)
        and context.theta - context.run.preview_next_state(context.state).theta
        == approx(
            context.learning_rate
            * context.estimate_gradient(context.theta, indices=context.frame.highlighted_batch),
            abs=1e-7,
        )
    ),
    r"Each class is trained one-vs-rest.(?! Row)": lambda context: (
        context.is_one_vs_rest
        and context.frame.evaluation.value == approx(context.compute_objective())
    ),
    r"Only misclassified points contribute to the gradient.": lambda context: np.array_equal(
        context.frame.compute_gradient_magnitudes() > 0, context.margins <= 0
    ),
    r"Every margin is at least 1, so the loss’s gradient is 0.": lambda context: (
        not context.count_support_vectors()
    ),
    r"Without smoothing, only the (\S+) points? with margin ≤ 1 would have a gradient.": (
        lambda context, count: (
            context.trace.smoothing_width > 0
            and context.count_support_vectors() == parse_approx(count)
        )
    ),
    r"(?:The gradient comes only from the|It has) (\S+) "
    r"(?:point|support vector)(s?)(?: with margin ≤ 1)?\.": (
        lambda context, count, plural_suffix: (
            context.count_support_vectors() == parse_approx(count)
            and (count == "1") == (not plural_suffix)
        )
    ),
    r"A point’s gradient magnitude is \|L′\(m\)\| times its class weight.": lambda context: (
        context.frame.compute_gradient_magnitudes()
        == approx(
            context.sample_weights * estimate_gradient_magnitudes(context), abs=1e-5, rel=1e-5
        )
    ),
    r"A point’s gradient magnitude is \|L′\(m\)\|.": lambda context: (
        context.frame.compute_gradient_magnitudes()
        == approx(estimate_gradient_magnitudes(context), abs=1e-5, rel=1e-5)
        or context.loss == "ramp"
    ),
    r"Descending from restart point \d.": lambda context: (
        context.state.jump_count and has_lower_objective(context)
    ),
    r"(?:Jumped to|A jump to|The last step jumped to) ([^.]+).": matches_jump_target,
    # Final status messages.
    rf"No {MODEL_PATTERN} helps here: the {OBJECTIVE_PATTERN} is lowest with a constant score.": (
        lambda context, kind, name: (
            context.matches_model_name(kind)
            and context.matches_objective_name(name)
            and context.has_constant_scores
            and is_at_minimum(context)
        )
    ),
    rf"Each class has its lowest {OBJECTIVE_PATTERN} against the rest.": lambda context, name: (
        context.is_one_vs_rest and context.matches_objective_name(name) and is_at_minimum(context)
    ),
    rf"No {MODEL_PATTERN} makes fewer (weighted )?errors.": lambda context, kind, weighted: (
        context.matches_model_name(kind)
        and bool(weighted) == bool(context.settings.class_weight)
        and is_at_minimum(context)
    ),
    r"It stops at the first boundary that separates the classes.": lambda context: (
        [
            context.compute_pairwise_margins(theta).min() > 0 for theta in context.theta_history
        ].index(True)
        == len(context.theta_history) - 1
    ),
    rf"More than one {MODEL_PATTERN} has (zero|minimal) loss; this "
    r"one has the maximum margin.": lambda context, kind, minimum_text: (
        context.matches_model_name(kind)
        and context.compute_objective()
        == context.compute_objective(2 * context.theta + 1e-3 * np.eye(len(context.theta))[0])
        and context.compute_objective() == approx(float(minimum_text != "zero"), abs=1e-14)
        and context.is_max_margin
    ),
    rf"No {MODEL_PATTERN} has a lower {OBJECTIVE_PATTERN} than this one’s "
    rf"{NUMBER_PATTERN}.": lambda context, kind, name, value: (
        context.matches_model_name(kind)
        and context.matches_objective_name(name)
        and context.compute_objective() == parse_approx(value)
        and is_at_minimum(context)
    ),
    r"It penalizes (\d+) points? for too large a margin.": lambda context, count: (
        context.loss == "square" and np.count_nonzero(context.margins > 1 + 5e-7) == int(count)
    ),
    r"One stump makes no error( for some class)?(?:, so a larger vote always lowers the loss)?\.": (
        lambda context, class_text: any(
            (rows > 0).all(axis=0).any() or (rows < 0).all(axis=0).any()
            for rows in context.margin_rows
        )
    ),
    r"Some margins can grow without bound while none shrinks, so the \S+ "
    r"loss keeps decreasing.": (lambda context: context.has_no_minimum),
    rf"An? {MODEL_PATTERN} separates the classes, "
    r"so the \S+ loss keeps decreasing.": lambda context, kind: (
        context.matches_model_name(kind)
        and context.margins.min() > 0
        and context.compute_objective(2 * context.theta) < context.compute_objective()
    ),
    rf"No {MODEL_PATTERN} separates "
    r"one of the classes from the rest.": (
        lambda context, kind: context.matches_model_name(kind) and not all(context.separability)
    ),
    rf"No {MODEL_PATTERN} separates the classes, (?:so the updates never end|and "
    r"the loss is lowest at the trivial solution w = 0).": (
        lambda context, kind: (
            context.matches_model_name(kind)
            and context.loss == "perceptron"
            and not any(context.separability)
        )
    ),
    r"This is the best boundary found.": lambda context: is_best_iterate(context),
    r"Round-off prevented a proof, so a better one may exist.": has_extreme_coordinates,
    r"The loss is not convex, so (?:a better one may "
    r"exist|another local minimum may be lower).": lambda context: (
        LOSS_FUNCTIONS[context.loss](np.array(0.0))
        > LOSS_FUNCTIONS[context.loss](np.array([-2.0, 2.0])).mean()
    ),
    r"The zero-one loss is piecewise constant, so its gradient is 0 "
    r"and the boundary cannot move.": lambda context: (
        context.loss == "zero-one"
        and not context.estimate_gradient(context.theta).any()
        and np.array_equal(context.theta, context.theta_history[0])
    ),
    r"(?:All rounds are complete, and the loss "
    rf"is|The objective is) {NUMBER_PATTERN}\.(?!\d)": (
        lambda context, value: context.compute_objective() == parse_approx(value)
    ),
    r"On these points the loss has no minimum, so training cannot converge.": lambda context: (
        context.has_no_minimum
    ),
    r"The steps overshoot: try a lower learning rate.": lambda context: (
        not context.has_monotonic_descent(context.learning_rate)
        and context.has_monotonic_descent(context.learning_rate / 100)
    ),
    r"More steps or another seed may lower it.": lambda context: (
        context.scene.model.network and context.compute_objective()
    ),
    rf"The objective is {NUMBER_PATTERN} above its minimum.": lambda context, suboptimality: (
        context.compute_objective() - context.min_objective == parse_approx(suboptimality)
    ),
    rf"At a learning rate of {NUMBER_PATTERN} the steps overshoot. Try a lower one.": (
        lambda context, learning_rate: (
            context.learning_rate == parse_approx(learning_rate)
            and context.compute_objective()
            > 1e6 * context.compute_objective(context.theta_history[0])
        )
    ),
    # The worked step.
    r"Trust-region Newton, with the smallest μ that limits "
    r"‖d‖ to ([\d.e+-]*\d).": is_step_equation_satisfied,
    r"Trust-region Newton takes a full step, so μ = 0.": is_step_equation_satisfied,
    r"The loss is smoothed, also in the table, over a width of ([\d.e-]*\d).": (
        lambda context, width: context.trace.smoothing_width == parse_approx(width)
    ),
    r"It uses a sample of (\S+) points.": lambda context, count: (
        len(context.trace.sample_indices) == parse_approx(count)
        and len(context.trace.sample_indices) < len(context.labels)
    ),
    r"Round-off stalled it, so d is computed in "
    r"QR coordinates.": has_extreme_coordinates,
    r"Norms are measured in standardized coordinates, by the matrix M.": lambda context: (
        build_equations(context.trace)[0].operands[2][:-1, :-1].diagonal()
        == approx((context.features[:, :-1] ** 2).mean(axis=0), rel=1e-3)
    ),
    r"The last step rounds to 0 each entry below 1e−5, since J is as low there.": lambda context: (
        np.array_equal(
            context.theta, context.previous_theta * (np.abs(context.previous_theta) >= 1e-5)
        )
        and context.compute_objective() <= context.compute_objective(context.previous_theta) + 1e-9
    ),
    r"A point on the boundary counts as misclassified, "
    r"so the last step shifts b slightly.": lambda context: (
        0 < abs(context.theta[-1] - context.previous_theta[-1]) < 1e-7
        and context.theta[:-1] == approx(context.previous_theta[:-1], abs=1e-5)
        and ((context.margins < 0) & (context.margins > -1e-7)).any()
    ),
    r"Each class is trained one-vs-rest. Row (\d) of θ:": lambda context, row: (
        context.is_one_vs_rest and int(row) <= context.class_count
    ),
    r"The perceptron’s update, on misclassified point (\d+).": (
        lambda context, point: has_valid_perceptron_updates(context, first_point_number=point)
    ),
    r"(\d+) of the perceptron’s updates, each on "
    r"a misclassified point.": has_valid_perceptron_updates,
    r"Each learning rate r is chosen to change "
    r"the scores by a few percent.": has_small_score_change,
    r"The direction d is y·\(x, 1\) in standardized coordinates.": lambda context: (
        context.features @ build_equations(context.trace)[0].operands[2]
        == approx(
            standardize_features(context)
            @ standardize_features(context)[context.trace.sample_indices[0]]
            * (2 * context.labels[context.trace.sample_indices[0]] - 1),
            rel=1e-4,
            abs=1e-4,
        )
    ),
    r"It tries ([^.]+).": matches_search_candidates,
    r"One is better, so the boundary moves.": lambda context: (
        context.compute_objective() < context.compute_objective(context.previous_theta)
    ),
    r"None is better, so it stays.": lambda context: (
        context.is_one_vs_rest
        or np.array_equal(
            context.compute_pairwise_margins() > 0,
            context.compute_pairwise_margins(context.previous_theta) > 0,
        )
    ),
    r"A round of AdaBoost. With each point weighted by its loss, (the constant "
    r"stump|stump \d+) has the lowest error, ε.": (is_best_stump_selected),
    r"J overflows, so g is the gradient of ln J.": uses_log_objective_gradient,
    # Reasons for a jump.
    r"The minimizer is not unique.": lambda context: (
        context.is_one_vs_rest
        or context.compute_objective() == context.compute_objective(2 * context.theta) == 0
        or context.compute_objective()
        == approx(context.compute_objective(context.previous_theta), abs=1e-5)
    ),
    r"The steps stopped with points misclassified.": lambda context: (
        context.compute_pairwise_margins(context.previous_theta).min() <= 0
    ),
    r"The loss has no minimum to converge to.": lambda context: context.has_no_minimum,
    r"J was too large to compute a step.": lambda context: (
        context.compute_objective(context.previous_theta) > 1e12
    ),
    r"(?:No restart reached as low a loss|The search did not reach it|Round-off stalled the "
    r"steps before it).": (
        lambda context: (
            context.is_one_vs_rest
            or context.compute_objective() < context.compute_objective(context.previous_theta)
        )
    ),
    r"No restart point is left to try.": lambda context: context.state.jump_count >= 3,
    r"The perceptron’s result depends on its initialization.": is_sensitive_to_initial_theta,
    r"Otherwise it could end on a boundary that another loss found.": lambda context: (
        context.scene.warm_start_theta is context.previous_theta
    ),
    r"The updates show no sign of converging.": lambda context: (
        has_extreme_coordinates(context) or not all(context.separability)
    ),
    r"The margin is too narrow for \S+ updates.": lambda context: (
        context.margins.min()
        > 0
        >= max(
            context.compute_pairwise_margins(theta).min() for theta in context.theta_history[:-1]
        )
    ),
}


def is_at_minimum(context):
    value = context.compute_objective()
    # Losses are nonnegative, so a value of 0 needs no reference solution.
    return value <= (value and context.min_objective) + 1e-4


def estimate_gradient_magnitudes(context):
    """Return |L′| at each point's margin, which is the log-sum-exp margin for a softmax."""
    loss_function = LOSS_FUNCTIONS["log" if context.loss == "cross-entropy" else context.loss]
    margins = -logsumexp(-context.compute_pairwise_margins()[0], axis=1)
    return np.abs(loss_function(margins + 1e-6) - loss_function(margins - 1e-6)) / 2e-6


def standardize_features(context):
    columns = context.features[:, :-1]
    return np.column_stack(
        [(columns - columns.mean(axis=0)) / columns.std(axis=0), context.features[:, -1]]
    )


def find_claim(text):
    """Return the first match of a `CLAIMS` pattern at the start of `text`, and its predicate."""
    for pattern, predicate in CLAIMS.items():
        match = re.match(pattern, text)
        if match:
            return match, predicate
    return None, None


@mpmath.workdps(100)
def assert_claims_hold(text, context):
    """Assert that every sentence of `text` matches a pattern in `CLAIMS` and is true."""
    while text:
        match, predicate = find_claim(text)
        assert match, f"No pattern in CLAIMS matches: {text}"
        assert predicate(context, *match.groups()), (
            f"False at step {context.state.step}: {match[0]}"
        )
        text = text[match.end() :].lstrip()
