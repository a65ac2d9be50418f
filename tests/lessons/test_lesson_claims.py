"""Claims in the bundled lessons, verified by running their scenes. tests/ui covers the tasks."""

import re
from copy import replace
from functools import cache

import numpy as np
import pytest

from lossexplorer.cli import main
from lossexplorer.core.losses import CLASSIC_LOSSES
from lossexplorer.core.losses.convexity import compare_chord_to_curve
from lossexplorer.core.losses.softmax import compute_softmax
from lossexplorer.experiment.analysis.loss_comparison import ComparisonEntry, compare_losses
from lossexplorer.experiment.analysis.regularization_path import (
    REGULARIZATION_STRENGTHS,
    fit_regularization_path,
)
from lossexplorer.experiment.analysis.resampling import ResamplingRequest, fit_resamples
from lossexplorer.experiment.analysis.true_error import compute_true_error_rates
from lossexplorer.experiment.predictions import compute_frame_calibration, compute_split_roc
from lossexplorer.experiment.run import Run
from lossexplorer.experiment.view_options import ViewOptions
from lossexplorer.io.bundled_resources import (
    EXAMPLE_ASSIGNMENT_NAME,
    LESSON_TITLES,
    get_resource_path,
)
from lossexplorer.io.loading import open_lesson
from lossexplorer.lessons.expressions import ExpressionContext
from lossexplorer.lessons.markup import find_expressions
from lossexplorer.lessons.rendering import render_step_html
from lossexplorer.lessons.validation import find_step_problems
from lossexplorer.text.step_trace import describe_jump_target
from tests.support.scene_training import run_step_by_step

MARGIN_GRID = np.linspace(-8, 8, 321)
# The lesson that introduces each term.
LESSON_NAME_BY_TERM = {
    "decision boundary": "score-and-margin",
    "hyperplane": "score-and-margin",
    "misclassified": "score-and-margin",
    "error rate": "counting-errors",
    "gradient": "counting-errors",
    "surrogate": "counting-errors",
    "support vector": "hinge",
    "regularization": "hinge",
    "differentiable": "log-loss",
    "learning rate": "log-loss",
    "local minimum": "convexity",
    "logit": "three-names",
    "false positive": "loss-and-goal",
    "validation": "choosing-a-penalty",
}
INFORMAL_TERM_PATTERN = re.compile(
    r"\b(?:pull\w*|cost\w*|the line|wrong\w*|chances?|price|pays?|charges?|slopes?|kink|lit)\b",
    re.IGNORECASE,
)


class StepEvaluator:
    """A lesson step and its initial frame. Calling it evaluates an expression."""

    def __init__(self, step):
        self.step = step
        self.scene = step.scene
        self.initial_frame = Run(step.scene).latest_frame
        self.context = ExpressionContext(
            self.step, self.initial_frame, self.step.view_options, self.step.highlighted_index
        )

    def __call__(self, expression):
        return self.context.evaluate_expression(expression)

    def train_to_completion(self, **settings):
        return Run(self.scene.with_settings(**settings)).run_to_completion()

    def collect_snapshots(self):
        return run_step_by_step(self.scene).snapshots


def load_step_evaluators(name):
    return [StepEvaluator(step) for step in open_lesson(name).steps]


@cache
def render_lesson_html(name):
    """Return the HTML of every step's text, question, choices and answer, in reading order."""
    parts = []
    for step in open_lesson(name).steps:
        step_html = render_step_html(ExpressionContext.from_revealed_step(step), str)
        parts += [step_html.text, step_html.question, *step_html.choices, step_html.answer]
    return " ".join(parts)


@pytest.mark.parametrize(("term", "expected_name"), LESSON_NAME_BY_TERM.items())
def test_term_is_bold_at_first_occurrence(term, expected_name):
    name = next(name for name in LESSON_TITLES if term in render_lesson_html(name).lower())
    assert name == expected_name
    assert render_lesson_html(name).lower().partition(term)[0].endswith("<b>")


@pytest.mark.parametrize("name", [*LESSON_TITLES, EXAMPLE_ASSIGNMENT_NAME])
def test_lesson_has_no_informal_terms(name):
    plain_text = re.sub("<.*?>", "", render_lesson_html(name).replace("<br>", " "))
    # The misclassification cost is a standard term, and is not a loss.
    allowed_terms = {"cost", "costs"} if name == "choosing-a-threshold" else set()
    assert set(INFORMAL_TERM_PATTERN.findall(plain_text)) <= allowed_terms


def test_margin_plot_shows_only_introduced_losses():
    introduced_losses = set()
    for name in LESSON_TITLES:
        for step in open_lesson(name).steps:
            introduced_losses.add(step.scene.settings.loss)
            for _, options in step.stored_scenes:
                plotted_losses = options.plotted_losses
                if plotted_losses is None:
                    plotted_losses = options.compared_losses or CLASSIC_LOSSES
                if "margins" not in options.hidden_cards:
                    assert set(plotted_losses) <= introduced_losses, name


def test_lessons_command_lists_every_lesson_file(capsys):
    main(["lessons"])
    names = capsys.readouterr().out.splitlines()
    assert names == [*LESSON_TITLES, EXAMPLE_ASSIGNMENT_NAME]
    assert sorted(names) == sorted(path.stem for path in get_resource_path("lessons").iterdir())


@pytest.mark.parametrize("name", LESSON_TITLES)
def test_lesson_numbers_are_computed_and_tasks_start_incomplete(name):
    assert open_lesson(name).title == LESSON_TITLES[name]
    for evaluator in load_step_evaluators(name):
        text = " ".join((evaluator.step.text, evaluator.step.question, evaluator.step.answer))
        assert all(
            np.isfinite(evaluator(expression))
            for expression in find_expressions(text)
            if expression != "equation"
        )
        assert not list(find_step_problems(evaluator.step))
        assert bool(evaluator.step.solution) == bool(evaluator.step.task)
        # A literal number must be part of a definition, a keyboard key, or an evaluated margin.
        evaluated_margins = set(re.findall(r" at -?([\d.]+)\}", text))
        literal_numbers = set(
            re.findall(r"(?<![\w.])[0-9]+(?:\.[0-9]+)?", re.sub("{.*?}", "", text))
        )
        assert literal_numbers <= {"0", "1", "2", "6"} | evaluated_margins
        assert not evaluator.context.is_task_complete()


@pytest.mark.parametrize(
    ("name", "step_number", "position"),
    [("hinge", 4, (-2.6, -1.3)), ("square-loss", 2, (4, 3)), ("square-loss", 3, (-3, -3))],
)
def test_task_is_incomplete_where_answer_would_be_false(name, step_number, position):
    step = open_lesson(name).steps[step_number - 1]
    moved_scene = step.scene.with_fields(
        data=step.scene.data.with_point_moved(step.highlighted_index or 0, np.array(position))
    )
    assert not ExpressionContext.from_scene(
        step, step.scene_with_view._replace(scene=moved_scene)
    ).is_task_complete()
    assert ExpressionContext.from_revealed_step(step).is_task_complete()


def test_score_and_margin_lesson_claims_hold():
    score_step, product_step, misclassified_step, distance_step = load_step_evaluators(
        "score-and-margin"
    )
    assert score_step("s") > 0 < score_step("y")
    assert product_step("y") == -1
    assert product_step("m") == -product_step("s") > 0
    assert misclassified_step("m") < 0 == misclassified_step("errors at end")
    assert (
        distance_step("distance")
        == pytest.approx(distance_step("m") / np.hypot(1, 0.5))
        != distance_step("m")
    )


def test_counting_errors_lesson_claims_hold():
    loss_step, zero_gradient_step, manual_step, minimum_step, _ = load_step_evaluators(
        "counting-errors"
    )
    assert loss_step("loss") == pytest.approx(loss_step("errors") / loss_step("n"))
    assert loss_step("zero-one at -0.1") == loss_step("zero-one at -3")
    assert np.array_equal(
        zero_gradient_step.train_to_completion().theta, zero_gradient_step.initial_frame.theta
    )
    assert manual_step("errors at end") < manual_step("goal")
    random_thetas = np.random.default_rng(0).normal(size=(20_000, 3))
    min_error_count = round(
        minimum_step.initial_frame.objective.compute_values(random_thetas).min() * minimum_step("n")
    )
    assert min_error_count == minimum_step("errors at end") < minimum_step("errors")


def test_perceptron_lesson_claims_hold():
    derivative_step, separable_step, overlap_step, scaling_step = load_step_evaluators("perceptron")
    assert derivative_step("cost") == -derivative_step("m") > 0
    assert (
        separable_step("errors at end")
        == 0
        < separable_step("gap at end")
        < separable_step("gap after hinge") / 4
    )
    assert overlap_step.train_to_completion().state.status == "trivial"
    halved_evaluation = scaling_step.initial_frame.objective.evaluate(
        scaling_step.initial_frame.theta / 2
    )
    assert halved_evaluation.error_count == scaling_step("errors")
    assert halved_evaluation.value == pytest.approx(scaling_step("loss") / 2)


def test_hinge_lesson_claims_hold():
    inside_margin_step, support_vector_step, max_margin_step, _, soft_margin_step = (
        load_step_evaluators("hinge")
    )
    assert 0 < inside_margin_step("m") < 1
    assert inside_margin_step("cost") > 0
    final_frame = support_vector_step.train_to_completion()
    support_only_frame = Run(
        support_vector_step.scene.with_fields(
            data=support_vector_step.scene.data.without_points(
                final_frame.compute_gradient_magnitudes() == 0
            )
        )
    ).run_to_completion()
    assert support_only_frame.objective.compute_value(final_frame.theta) == pytest.approx(
        support_only_frame.evaluation.value, abs=1e-8
    )
    assert support_vector_step("pulling at end") < support_vector_step("n") / 2
    margins = max_margin_step.train_to_completion().evaluation.margins
    labels = max_margin_step.scene.data.labels
    assert [margins[labels == label].min() for label in (0, 1)] == pytest.approx([1, 1])
    *_, last_descent_snapshot, jump_snapshot = max_margin_step.collect_snapshots()
    assert last_descent_snapshot.objective_value == 0
    assert describe_jump_target(jump_snapshot.state.trace) == "the maximum-margin boundary"
    assert max_margin_step("pulling at end") <= 3 < soft_margin_step("pulling at end")
    assert soft_margin_step("length at end") < max_margin_step("length at end")


def test_log_loss_lesson_claims_hold():
    smooth_step, norm_growth_step, scaling_step, regularized_step = load_step_evaluators("log-loss")
    assert smooth_step("log at -6") - smooth_step("log at -5") == pytest.approx(1, abs=0.01)
    assert smooth_step("pulling at end") == smooth_step("n")
    snapshots = norm_growth_step.collect_snapshots()[-200:]
    assert not any(snapshot.error_rate for snapshot in snapshots)
    assert (np.diff([np.hypot(*snapshot.state.theta[:2]) for snapshot in snapshots]) > 0).all()
    assert scaling_step("errors") == 0
    assert scaling_step.train_to_completion().state.status == "no_minimum"
    assert regularized_step.train_to_completion().state.status == "optimal"


def test_exponential_loss_lesson_claims_hold():
    paused_step, outlier_step, comparison_step, boosting_step = load_step_evaluators(
        "exponential-loss"
    )
    assert not paused_step.step.view_options.is_playing
    assert (
        max(CLASSIC_LOSSES["log"].compute_gradient_magnitude(MARGIN_GRID))
        <= max(CLASSIC_LOSSES["hinge"].compute_gradient_magnitude(MARGIN_GRID))
        == 1
    )
    assert (
        outlier_step.step.highlighted_index
        == outlier_step.initial_frame.evaluation.margins.argmin()
    )
    assert outlier_step("pull") > 5 * outlier_step("pull at end")
    assert outlier_step("errors at end") > outlier_step("errors after log")
    moved_scene = comparison_step.scene.with_fields(
        data=comparison_step.scene.data.with_point_moved(
            comparison_step.step.highlighted_index, np.array([2.2, 3.6])
        )
    )

    def compute_rotation_angle(loss):
        thetas = (
            comparison_step.train_to_completion(loss=loss).theta,
            Run(moved_scene.with_settings(loss=loss)).run_to_completion().theta,
        )
        return abs(np.subtract(*(np.arctan2(*theta[:2]) for theta in thetas)))

    assert compute_rotation_angle("exponential") > max(
        compute_rotation_angle("log"), compute_rotation_angle("hinge")
    )
    rounds = boosting_step.collect_snapshots()
    assert rounds[1].error_rate > 0 == rounds[-1].error_rate


def test_square_loss_lesson_claims_hold():
    baseline_step, large_loss_step, large_margin_step, outlier_step = load_step_evaluators(
        "square-loss"
    )
    frame = baseline_step.initial_frame
    scores = frame.theta @ frame.objective.features
    assert np.mean((frame.objective.targets - scores) ** 2) == pytest.approx(baseline_step("loss"))
    assert baseline_step("errors at end") <= baseline_step("errors after log") + 1
    assert large_loss_step("cost") > large_loss_step("cost under hinge")
    assert large_margin_step("m") > 1 < large_margin_step("cost")
    assert outlier_step("errors at end") > 0 == outlier_step("errors after hinge")


def test_convexity_lesson_claims_hold():
    convex_step, strict_step, nondifferentiable_step, nonconvex_step, unique_minimum_step = (
        load_step_evaluators("convexity")
    )
    assert convex_step("middle") < convex_step("average")
    strictly_convex_names = [
        name for name, loss in CLASSIC_LOSSES.items() if loss.is_strictly_convex
    ]
    assert strictly_convex_names == ["log", "exponential", "square"]
    assert strict_step("clearance") > 0
    assert nondifferentiable_step("a") < 1 < nondifferentiable_step("b")
    assert (
        compare_chord_to_curve(
            nondifferentiable_step.scene.loss,
            nondifferentiable_step("a"),
            nondifferentiable_step("b"),
        ).relation
        == "above"
    )
    assert not nonconvex_step.scene.loss.is_convex
    for initial_hyperplane in ((-2, 2, 0), (4, -1, 0)):
        final_frame = Run(
            unique_minimum_step.scene.with_initial_hyperplane(initial_hyperplane)
        ).run_to_completion()
        assert final_frame.theta == pytest.approx(
            unique_minimum_step.train_to_completion(optimizer="exact").theta, abs=0.01
        )


def test_three_names_lesson_claims_hold():
    sigmoid_step, likelihood_step, bce_step, logarithm_base_step, precision_step = (
        load_step_evaluators("three-names")
    )
    assert sigmoid_step("chance") == pytest.approx(1 / (1 + np.exp(-sigmoid_step("s"))))
    assert -np.log(likelihood_step("likelihood")) == pytest.approx(likelihood_step("sum"))
    assert likelihood_step("likelihood at end") > likelihood_step("likelihood")
    assert bce_step("y") == -1
    assert bce_step("cost") == pytest.approx(-np.log(bce_step("chance")))
    assert logarithm_base_step("log at 0") / np.log(2) == 1
    assert 1 / (1 + np.exp(-np.float32(precision_step("float32_limit")))) == 1
    assert 1 / (1 + np.exp(-np.float32(precision_step("float32_limit") - 0.01))) < 1


def test_many_classes_lesson_claims_hold():
    scores_step, loss_step, comparison_step, gradient_step = load_step_evaluators("many-classes")
    assert scores_step("classes") == 3
    assert loss_step("cost") == pytest.approx(-np.log(loss_step("chance")))
    revealed_loss = ExpressionContext.from_revealed_step(loss_step.step).evaluate_expression("cost")
    assert 2 < revealed_loss < 3  # Within the range of the plot.
    sigmoid_sums = (
        1 / (1 + np.exp(-comparison_step.train_to_completion(loss="log").class_scores))
    ).sum(axis=0)
    assert np.abs(sigmoid_sums - 1).max() > 0.1
    assert compute_softmax(comparison_step.train_to_completion().class_scores).sum(
        axis=0
    ) == pytest.approx(1)
    true_errors = [
        comparison_step(f"true_error after {loss}")
        for loss in comparison_step.step.view_options.compared_losses
    ]
    assert np.ptp(true_errors) < 0.015
    assert gradient_step("chance") + gradient_step("pull") == pytest.approx(1)


def test_loss_and_goal_lesson_claims_hold():
    imbalanced_step, balanced_step, overfit_step, regularized_step = load_step_evaluators(
        "loss-and-goal"
    )
    assert (
        imbalanced_step("accuracy at end")
        >= imbalanced_step("majority")
        > 0.6
        > imbalanced_step("recall at end")
    )
    balanced_context = ExpressionContext(
        balanced_step.step,
        balanced_step.train_to_completion(class_weight="balanced"),
        ViewOptions(),
        None,
    )
    assert balanced_context.is_task_complete()
    assert all(
        balanced_context.evaluate_expression(expression) < balanced_step(expression)
        for expression in ("precision", "accuracy")
    )
    assert balanced_context.evaluate_expression("false_alarms") > balanced_step("false_alarms")
    assert overfit_step("loss at end") < 0.01 < 1 < overfit_step("test_loss at end")
    assert overfit_step("errors at end") == 0 < overfit_step("test_errors at end")
    *descent_snapshots, jump_snapshot = overfit_step.collect_snapshots()
    test_losses = [snapshot.test_loss for snapshot in descent_snapshots]
    assert descent_snapshots[-1].state.jump_count == 0
    assert jump_snapshot.state.jump_count == 1
    # The test loss decreases and then increases before the jump.
    assert min(test_losses) < test_losses[0] / 2 < 1 < test_losses[-1]
    assert np.array_equal(
        overfit_step.scene.test_data.points, regularized_step.scene.test_data.points
    )
    improvement_ratios = [
        overfit_step(expression) / regularized_step(expression)
        for expression in ("test_loss at end", "test_errors at end")
    ]
    assert improvement_ratios[0] > 4 * improvement_ratios[1] >= 4


def test_noisy_labels_lesson_claims_hold():
    label_noise_step, symmetric_step, outlier_step, bounded_step, small_sample_step = (
        load_step_evaluators("noisy-labels")
    )

    def remove_label_noise(evaluator):
        return evaluator.scene.with_resampled_data(
            replace(evaluator.scene.dataset_spec, label_noise=0)
        )

    def fit_loss_on_resamples(scene, loss):
        return fit_resamples(ResamplingRequest.from_scene(scene.with_settings(loss=loss)))

    def compute_excess_errors(evaluator, loss):
        """Return the true error minus the Bayes error for each resampled fit."""
        return np.array(
            [
                np.subtract(*compute_true_error_rates(frame))
                for frame in fit_loss_on_resamples(evaluator.scene, loss).final_frames
            ]
        )

    clean_scene = remove_label_noise(label_noise_step)
    coordinates = label_noise_step.scene.points.T
    assert label_noise_step("flipped") == np.count_nonzero(
        label_noise_step.scene.data.labels != clean_scene.data.labels
    )
    bayes_predictions = [
        scene.distribution.compute_probabilities(coordinates).argmax(axis=0)
        for scene in (clean_scene, label_noise_step.scene)
    ]
    assert np.array_equal(*bayes_predictions)
    for loss in symmetric_step.step.view_options.compared_losses:
        assert symmetric_step(f"true_error after {loss}") < symmetric_step("bayes_error") + 0.01
        assert compute_excess_errors(symmetric_step, loss).mean() < 0.015
        clean_frame = Run(clean_scene.with_settings(loss=loss)).run_to_completion()
        assert symmetric_step(f"length after {loss}") < np.hypot(*clean_frame.theta[:2])
        assert (
            fit_loss_on_resamples(symmetric_step.scene, loss).disagreement_rate
            > fit_loss_on_resamples(clean_scene, loss).disagreement_rate
        )
    for loss in ("log", "hinge"):
        assert (
            Run(remove_label_noise(outlier_step).with_settings(loss=loss))
            .run_to_completion()
            .evaluation.error_count
            == 0
        )
        assert outlier_step(f"true_error after {loss}") > outlier_step("bayes_error") + 0.08
    assert (
        np.mean(
            compute_excess_errors(outlier_step, "hinge")
            < compute_excess_errors(outlier_step, "log")
        )
        > 0.5
    )
    assert compute_excess_errors(outlier_step, "hinge").max() > 0.1
    assert np.array_equal(outlier_step.scene.data.labels, bounded_step.scene.data.labels)
    assert (
        np.ptp(
            bounded_step.scene.loss.compute_value(MARGIN_GRID)
            + bounded_step.scene.loss.compute_value(-MARGIN_GRID)
        )
        < 1e-12
    )
    for loss in ("sigmoid", "ramp", "zero-one"):
        assert bounded_step(f"true_error after {loss}") < bounded_step("bayes_error") + 0.02
    assert (
        compute_excess_errors(bounded_step, "sigmoid").mean()
        < compute_excess_errors(bounded_step, "log").mean() / 3
    )
    disagreement_rates = [
        fit_loss_on_resamples(bounded_step.scene, loss).disagreement_rate
        for loss in ("sigmoid", "log")
    ]
    assert disagreement_rates[0] < disagreement_rates[1] / 3
    assert (
        small_sample_step("true_error at end") > small_sample_step("true_error after hinge") + 0.02
    )
    assert (
        compute_excess_errors(small_sample_step, "sigmoid").mean()
        > compute_excess_errors(small_sample_step, "hinge").mean() + 0.01
    )
    assert (
        small_sample_step("errors at end")
        < small_sample_step("errors after hinge")
        == small_sample_step("flipped")
    )
    assert not small_sample_step.scene.loss.is_convex


def test_all_together_lesson_claims_hold():
    curves_step, baseline_step, outlier_step, rings_step, nonlinear_step = load_step_evaluators(
        "all-together"
    )
    assert curves_step.step.view_options.uses_bold_curves
    zero_one_values = CLASSIC_LOSSES["zero-one"].compute_value(MARGIN_GRID)
    values_in_bits = {
        loss.name: loss.compute_value(MARGIN_GRID) / (np.log(2) if loss.is_in_nats else 1)
        for loss in CLASSIC_LOSSES.values()
    }
    assert [
        name for name, values in values_in_bits.items() if (values < zero_one_values).any()
    ] == ["perceptron"]
    minimum_mask = compare_losses(
        [
            ComparisonEntry.from_frame(baseline_step.train_to_completion(loss=name))
            for name in CLASSIC_LOSSES
        ]
    ).column_minimum_mask
    assert minimum_mask.diagonal().all()
    assert baseline_step("length after perceptron") < baseline_step("length after log") / 10
    assert not minimum_mask.all(axis=1).any()
    assert baseline_step("errors after log") - baseline_step("errors after zero-one") <= 2
    assert outlier_step("errors after exponential") > outlier_step("errors after hinge")
    assert rings_step("errors after zero-one") > rings_step("n") / 4
    assert np.array_equal(nonlinear_step.scene.points, rings_step.scene.points)
    assert (
        nonlinear_step.train_to_completion(l2=0).state.status
        == "no_minimum"
        != nonlinear_step.train_to_completion().state.status
    )
    assert nonlinear_step("errors after hinge") == nonlinear_step("errors after log") == 0


@pytest.mark.parametrize(
    "expression", ["", "nothing", "errors at", "errors after m", "goal", "log at x"]
)
def test_unknown_expression_evaluates_to_none(expression):
    evaluator = StepEvaluator(open_lesson("hinge").steps[0])
    assert (
        ExpressionContext(
            replace(evaluator.step, task=None), evaluator.initial_frame, ViewOptions(), None
        ).evaluate_expression(expression)
        is None
    )


def test_what_a_loss_estimates_lesson_claims_hold():
    log_step, square_step, hinge_step, perceptron_step, calibration_step = load_step_evaluators(
        "what-a-loss-estimates"
    )
    for probability in (0.05, 0.3, 0.8):
        best_scores = [
            ExpressionContext(
                evaluator.step,
                evaluator.initial_frame,
                ViewOptions(positive_probability=probability),
                None,
            ).evaluate_expression("best_score")
            for evaluator in (log_step, square_step, hinge_step, perceptron_step)
        ]
        assert best_scores == pytest.approx(
            [
                np.log(probability / (1 - probability)),
                2 * probability - 1,
                np.sign(probability - 0.5),
                0,
            ],
            abs=1e-5,
        )
    calibration = compute_frame_calibration(calibration_step.train_to_completion(), 1)
    lower_bounds, upper_bounds = calibration.compute_wilson_interval()
    assert (
        (lower_bounds < calibration.prob_pred) & (calibration.prob_pred < upper_bounds)
    ).sum() >= 9
    assert calibration_step("brier at end") < calibration_step("brier at start") / 2


def test_choosing_a_threshold_lesson_claims_hold():
    drag_step, costs_step, rule_step = load_step_evaluators("choosing-a-threshold")
    assert drag_step("misses at end") > drag_step("goal") > 0
    solution_context = ExpressionContext.from_revealed_step(drag_step.step)
    assert solution_context.evaluate_expression("misses") == drag_step("goal")
    assert solution_context.evaluate_expression("false_alarms") > drag_step("false_alarms")
    assert costs_step("bill at end") > costs_step("least_bill at end")
    final_frame = costs_step.train_to_completion()
    assert (
        compute_split_roc(final_frame, final_frame.train_split, 1).find_min_cost_threshold(10) < 0
    )
    assert rule_step("break_even") == 1 / 11
    assert rule_step("threshold") == pytest.approx(rule_step("break_even_score")) == np.log(1 / 10)
    assert rule_step("bill at end") < 1.2 * rule_step("least_bill at end")


def test_choosing_a_penalty_lesson_claims_hold():
    overfit_step, underfit_step, selection_step, sparse_step, final_step = load_step_evaluators(
        "choosing-a-penalty"
    )
    path = fit_regularization_path(selection_step.scene, "l2")
    lasso_path = fit_regularization_path(sparse_step.scene, "l1")
    selected_frame = selection_step.train_to_completion(
        l2=REGULARIZATION_STRENGTHS[path.best_index]
    )
    assert overfit_step("test_errors at end") / overfit_step("test_n") > 3 * overfit_step(
        "errors at end"
    ) / overfit_step("n")
    assert overfit_step("test_loss at end") > 5 * overfit_step("loss at end")
    assert (
        underfit_step("length at end")
        < np.linalg.norm(selected_frame.decision_weights[:, :-1]) / 10
    )
    assert underfit_step("errors at end") > 3 * selected_frame.evaluation.error_count
    for evaluator in (overfit_step, underfit_step):
        assert evaluator("test_errors at end") > selected_frame.test_evaluation.error_count
    assert (np.diff(path.train_metrics.mean_losses) > 0).all()
    assert (
        (np.diff(path.test_metrics.mean_losses) > 0) == (np.arange(49) >= path.best_index)
    ).all()
    assert (
        selected_frame.test_evaluation.mean_loss
        < selection_step("goal")
        < 1.05 * selected_frame.test_evaluation.mean_loss
    )
    assert path.weights.all()
    assert not lasso_path.weights[-1].any()
    nonzero_mask = (
        sparse_step.train_to_completion(
            l1=REGULARIZATION_STRENGTHS[lasso_path.best_index]
        ).decision_weights[0, :-1]
        != 0
    )
    assert list(nonzero_mask) == list(lasso_path.weights[lasso_path.best_index] != 0)
    assert 0 < nonzero_mask.mean() < 0.5
    zero_frame = sparse_step.train_to_completion(l1=REGULARIZATION_STRENGTHS[-1])
    assert not zero_frame.theta.any()
    assert zero_frame.evaluation.error_count == sparse_step("n")
    assert zero_frame.test_evaluation.error_count == sparse_step("test_n")
    # The regularization path would reveal the solution of the following task.
    assert "tabs" in underfit_step.step.view_options.hidden_cards
    # The final step evaluates the selected model on a sample that is disjoint from the other two.
    solution_frame = ExpressionContext.from_revealed_step(selection_step.step).frame
    assert final_step.train_to_completion().theta == pytest.approx(solution_frame.theta, abs=1e-3)
    fresh_data = final_step.scene.test_data
    dataset_spec = selection_step.scene.dataset_spec
    assert np.array_equal(fresh_data.labels, dataset_spec.generate_test_data().labels)
    assert fresh_data.points == pytest.approx(dataset_spec.generate_test_data().points)
    assert not np.isin(fresh_data.points, dataset_spec.generate_data().points).any()
    test_error_rate = final_step("test_errors at end") / final_step("test_n")
    assert test_error_rate > solution_frame.test_evaluation.error_count / selection_step("test_n")


def test_network_lesson_claims_hold():
    linear_step, hidden_units_step, feature_space_step, spiral_step = load_step_evaluators(
        "network"
    )
    assert linear_step("errors at end") > linear_step("n") / 4
    assert (
        hidden_units_step("errors at end")
        == spiral_step("errors at end")
        == 0
        < feature_space_step("errors at start")
    )
    final_frame = feature_space_step.train_to_completion()
    hidden_features = final_frame.scene.model.score_model.compute_features(
        final_frame.theta, final_frame.objective.features
    )
    assert len(hidden_features[:-1]) == 2
    assert (
        (final_frame.decision_weights[0] @ hidden_features > 0) == final_frame.scene.data.labels
    ).all()


def test_why_cross_entropy_lesson_claims_hold():
    vanishing_gradient_step, log_loss_step, overfit_step = load_step_evaluators("why-cross-entropy")
    assert (
        replace(vanishing_gradient_step.scene.settings, loss="log") == log_loss_step.scene.settings
    )
    assert (
        vanishing_gradient_step("errors") == log_loss_step("errors") == vanishing_gradient_step("n")
    )
    assert np.median(vanishing_gradient_step.initial_frame.compute_gradient_magnitudes()) < 0.01
    assert np.median(log_loss_step.initial_frame.compute_gradient_magnitudes()) > 0.99
    assert vanishing_gradient_step("errors at end") >= vanishing_gradient_step("n") / 3
    assert log_loss_step("errors at end") == 0
    assert overfit_step("test_loss at end") > 3 * overfit_step("test_loss")
    assert overfit_step("test_errors at end") <= overfit_step("test_errors")
    assert np.median(overfit_step.train_to_completion().evaluation.margins) > 2 * np.median(
        overfit_step.initial_frame.evaluation.margins
    )
